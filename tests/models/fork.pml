/* A fork that suspends the cycle. One thread forks twice, and each time the model follows either
 * the parent or the child. That thread may then ask for a collection or borrow `collecting`.
 * Another thread does one of those things, overwrites its root, or works in the gang.
 *
 * Mirrors api/fork.c, control/control.c, gang_run and gang_work (base/gang.c), and cycle_work,
 * cycle_begin_phase and cycle_resume (concurrent/cycle.c); each inline has the name of its
 * function. There is one heap. A cycle marks one object, which the other thread's root holds, and
 * then sweeps two stripes. latches.pml has the tables' latches, demands.pml the escalation to a
 * full collection, and marking.pml the end of marking.
 *
 * Holds, in both processes: each phase begins once, and ends with all of its work done; the object
 * is traced; a borrower finds no cycle under way; and every fork ends and every demand is answered.
 * The parent finishes a suspended cycle without being asked to.
 *
 * BROKEN_NO_STOP         a fork does not stop the threads, so a barrier may be half done
 * BROKEN_OPEN_GATE       an interrupted job does not wait for its workers to leave
 * BROKEN_BEGIN_AGAIN     a resumed phase begins again
 * BROKEN_DROP_ROOT       the child drops the other thread's root with no barrier
 * BROKEN_LATE_CLEAR      the parent clears `forking` after it has released `collecting`
 * BROKEN_NO_WAKE         a fork does not wake the control thread that gave way to it
 * BROKEN_NO_RESUME       a borrower does not finish a suspended cycle
 * BROKEN_STALE_BORROWERS the child keeps the parent's count of borrowers */

#define FORKS 2
#define STRIPES 2

#define FORKER 0
#define OTHER 1

#define IDLE 0
#define MARK 1
#define SWEEP 2

mtype = { UNMARKED, MARKED, QUEUED, TRACED }; /* a MARKED object is in some thread's hands */
mtype = { UNLISTED, WANTS_ROOM, WANTS_CYCLE, TAKEN };

byte process; /* how many forks lie between the first process and this one */

bool collecting, started = true, suspended, forking;
bool woken; /* `wake` has changed since the control thread read it */
bool due;   /* the trigger wants a cycle */
byte borrowers;
mtype demand[2] = UNLISTED;

bool running, stopping; /* the other thread is between two safepoints; a pause is asked for */

byte phase;
bool degenerated, gate_open, inside;
mtype object = UNMARKED;
bool root_holds, root_unread;
byte stripes, swept;

byte begun; /* for the assertions only: the last phase that has begun */

#define wants_room (demand[FORKER] == WANTS_ROOM || demand[OTHER] == WANTS_ROOM)
#define interrupted (!degenerated && (forking || wants_room))
#define has_work (root_unread || object == QUEUED || stripes > 0)

inline lock_acquire() { d_step { !collecting -> collecting = true } }

inline world_stop() { stopping = true; !running }

/* The marker's step, or the sweep's. It has taken its work some time before it has done it. */
inline job_step() {
    if
    :: d_step {
           root_unread ->
           root_unread = false;
           object = (root_holds && object == UNMARKED -> QUEUED : object)
       }
    :: d_step { object == QUEUED -> object = MARKED }; object = TRACED
    :: d_step { stripes > 0 -> stripes-- }; swept++
    :: !has_work
    fi
}

inline gang_run() {
    do
    :: interrupted -> break
    :: else ->
       gate_open = true;
       job_step();
#ifdef BROKEN_OPEN_GATE
       d_step { !inside || interrupted -> gate_open = false };
#else
       d_step { !inside -> gate_open = false };
#endif
       if
       :: has_work
       :: else -> break
       fi
    od
}

/* It reads the interrupt again after the job, and takes none to mean that the job is finished. */
inline cycle_work() {
    do
    :: gang_run();
       if
       :: !interrupted -> break
       :: interrupted && !wants_room -> suspended = true; break
       :: interrupted && wants_room -> world_stop(); degenerated = true
       fi
    od
}

inline cycle_begin_phase() {
    d_step {
#ifdef BROKEN_BEGIN_AGAIN
        suspended = false;
#endif
        if
        :: suspended -> suspended = false
        :: else ->
           assert(begun < phase);
           begun = phase;
           if
           :: phase == MARK -> root_holds = (process == 0); root_unread = true;
                               object = (root_holds -> UNMARKED : TRACED)
           :: else -> stripes = STRIPES
           fi
        fi
    }
}

#define answered(t) (demand[t] == WANTS_CYCLE || demand[t] == WANTS_ROOM && !degenerated -> \
                     demand[t] : UNLISTED)

inline collection_conclude() {
    d_step {
        assert(swept == STRIPES);
        demand[FORKER] = answered(FORKER);
        demand[OTHER] = answered(OTHER);
        phase = IDLE; begun = IDLE; swept = 0; degenerated = false; stopping = false
    }
}

/* From the start of a cycle, or from the phase in which it was suspended. */
inline cycle_phases() {
    do
    :: cycle_begin_phase();
       do
       :: cycle_work();
          if
          :: suspended -> break
          :: !suspended && phase == SWEEP -> break
          :: d_step { !suspended && phase == MARK && !running && object == QUEUED }
          :: d_step {
                 !suspended && phase == MARK && !running && object != QUEUED ->
                 assert(object == TRACED);
                 phase = SWEEP; root_holds = false
             };
             break
          fi
       od;
       if
       :: suspended -> break
       :: !suspended && begun == SWEEP -> collection_conclude(); break
       :: else
       fi
    od
}

#define taken(t) (demand[t] == WANTS_CYCLE -> TAKEN : demand[t])

proctype control(byte own_process) {
    bool gave_way, idle;
    {
        do
        :: woken = false;
           gave_way = !gave_way && borrowers;
           if
           :: gave_way -> idle = true
           :: else ->
              lock_acquire();
              d_step { /* control_step */
                  idle = !suspended && !due && demand[FORKER] == UNLISTED &&
                         demand[OTHER] == UNLISTED;
                  if
                  :: !idle && !suspended ->
                     demand[FORKER] = taken(FORKER); demand[OTHER] = taken(OTHER);
                     due = false; phase = MARK
                  :: else
                  fi
              };
              if
              :: idle
              :: else -> cycle_phases()
              fi;
              collecting = false
           fi;
           if
           :: idle ->
end_idle:     d_step { woken -> idle = false }
           :: else
           fi
        od
    } unless { process != own_process }
}

inline control_demand(t, kind) {
    if
    :: atomic { !started -> started = true; run control(process) }
    :: started
    fi;
    demand[t] = kind;
    woken = true;
    demand[t] == UNLISTED
}

/* With control_give_back. */
inline control_borrow() {
    borrowers++;
    lock_acquire();
#ifndef BROKEN_NO_RESUME
    do
    :: suspended ->
       cycle_phases();
       if
       :: suspended -> collecting = false; lock_acquire()
       :: else
       fi
    :: else -> break
    od;
#endif
    atomic { assert(phase == IDLE); borrowers-- };
    collecting = false;
    woken = true
}

inline root_overwrite() {
    d_step { !stopping -> running = true };
    if
    :: d_step { phase == MARK && root_holds && object == UNMARKED -> object = MARKED };
       object = QUEUED;
       root_holds = false
    :: else
    fi;
    running = false
}

/* As one of the gang's own threads, which no pause stops. */
inline gang_work() {
    d_step { gate_open -> inside = true };
    job_step();
    inside = false
}

active proctype other() {
    {
        if
        :: root_overwrite()
        :: gang_work()
        :: control_demand(OTHER, WANTS_ROOM)
        :: control_demand(OTHER, WANTS_CYCLE)
        :: control_borrow()
        :: skip
        fi
    } unless { process != 0 }
}

inline fork_begin() {
    borrowers++;
    forking = true;
    lock_acquire();
#ifndef BROKEN_NO_STOP
    if
    :: suspended -> world_stop()
    :: else
    fi
#endif
}

/* The other threads end wherever they are, as this step changes `process`. */
inline heap_forget_other_threads() {
    d_step {
        process++;
        running = false;
#ifndef BROKEN_DROP_ROOT
        object = (phase == MARK && root_holds && object == UNMARKED -> QUEUED : object);
#endif
        root_holds = false;
#ifndef BROKEN_STALE_BORROWERS
        borrowers = 0;
#endif
        started = false; forking = false; demand[OTHER] = UNLISTED;
        gate_open = false; inside = false
    }
}

inline fork_end() {
    if
    :: heap_forget_other_threads()
    ::
#ifndef BROKEN_LATE_CLEAR
       forking = false;
#endif
       borrowers--
    fi;
    stopping = false;
    collecting = false;
#ifdef BROKEN_LATE_CLEAR
    forking = false;
#endif
#ifndef BROKEN_NO_WAKE
    woken = true
#endif
}

active proctype forker() {
    byte forks;
    atomic { due = true; run control(0) };
    do
    :: forks < FORKS -> fork_begin(); fork_end(); forks++
    :: forks > 0 -> forks = 0; break
    od;
    if
    :: control_demand(FORKER, WANTS_CYCLE)
    :: control_borrow()
    :: skip
    fi;
    !started || !suspended
}
