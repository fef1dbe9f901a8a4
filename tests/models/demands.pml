/* Cancellation and degeneration. Two threads each ask for room, a cycle or a full collection, at
 * any point of whatever the control thread is doing.
 *
 * Mirrors control/demands.c, control/control.c, control/allocation.c, and cycle_work and
 * cycle_phases (concurrent/cycle.c); each inline has the name of its function. What is done under
 * the demands' lock is one step. Any attempt to allocate may fail.
 *
 * Holds (trap 9): every demand is answered; riffle_collect returns only after a collection that
 * began after the call; no phase ends concurrently while a thread waits for room or a full
 * collection; each phase runs once; room is handed out only in a pause; and it is refused only
 * after a full collection, which has cleared soft references unless the pacer has given up.
 *
 * BROKEN_CLEAR_INTERRUPT the interrupt is cleared on its own, as a cycle begins
 * BROKEN_LATE_SEEN       the control thread reads its event after it has looked for work
 * BROKEN_LATE_TAKE       a cycle answers the demands that came while it ran
 * BROKEN_RESTART         a degeneration starts again from marking */

#define THREADS 2

/* In the order of enum demand_kind. */
#define ROOM 1
#define CYCLE 2
#define FULL 3

#define MARK 0
#define EVACUATE 1
#define UPDATE 2

mtype = { UNLISTED, WAITING, TAKEN, MET, STALE, REFUSED, NONE, DEGENERATE, ABANDON };

byte kind[THREADS];
mtype state[THREADS] = UNLISTED;
bool outdated[THREADS]; /* demand->collections != demands->collections */
bool answered[THREADS], tried[THREADS];
bool signalled[THREADS], woken; /* each event has changed since its waiter read it */
mtype interrupt = NONE;
bool running[THREADS], stopped;

/* For the assertions only: the strongest collection begun since the demand, and ended. */
byte begun[THREADS], ended[THREADS];

#define is_waiting(t, k) (state[t] == WAITING && kind[t] == k)
#define any_waiting(k) (is_waiting(0, k) || is_waiting(1, k))
#define wants_collection(t) (kind[t] > ROOM && state[t] != UNLISTED)
#define max(a, b) (a > b -> a : b)

inline demands_changed() {
    interrupt = (any_waiting(FULL) -> ABANDON : (any_waiting(ROOM) -> DEGENERATE : NONE))
}

inline demands_submit() {
    d_step { state[_pid] = WAITING; demands_changed() }
    woken = true;
    do
    :: signalled[_pid] = false;
       if
       :: answered[_pid] -> break
       :: else -> signalled[_pid]
       fi
    od
}

active [THREADS] proctype thread() {
    if
    :: kind[_pid] = ROOM;
       do
       :: d_step { !stopped -> running[_pid] = true; outdated[_pid] = false }
          running[_pid] = false; /* the attempt has failed */
          demands_submit();
          if
          :: d_step { state[_pid] == STALE -> state[_pid] = UNLISTED; answered[_pid] = false }
          :: else -> assert(state[_pid] == MET || state[_pid] == REFUSED); break
          fi
       od
    :: if
       :: kind[_pid] = CYCLE
       :: kind[_pid] = FULL
       fi;
       demands_submit();
       assert(ended[_pid] >= kind[_pid])
    fi;
    atomic { /* so that all the ways of finishing are one state */
        kind[_pid] = 0; state[_pid] = UNLISTED; answered[_pid] = false; outdated[_pid] = false;
        begun[_pid] = 0; ended[_pid] = 0
    }
}

#define is_settled(t) (state[t] != UNLISTED && state[t] != WAITING && !answered[t])

inline demand_settle(t) {
    state[t] = (is_waiting(t, ROOM) && outdated[t] -> STALE : state[t]);
    any = any || is_settled(t);
    answered[t] = answered[t] || is_settled(t)
}

inline demands_waiting() {
    d_step {
        demand_settle(0);
        demand_settle(1);
        demands_changed();
        wanted = (any_waiting(FULL) -> FULL : (any_waiting(ROOM) -> ROOM : 0));
        wanted = (!wanted && any_waiting(CYCLE) -> CYCLE : wanted)
    }
    d_step { signalled[0] = signalled[0] || any; signalled[1] = signalled[1] || any; any = false }
}

inline demand_take(t, k) {
    state[t] = (state[t] == WAITING && kind[t] != ROOM && kind[t] <= k -> TAKEN : state[t])
}

inline demands_take(k) { demand_take(0, k); demand_take(1, k); demands_changed() }

inline collection_begin(k) {
    d_step {
        begun[0] = (wants_collection(0) -> max(begun[0], k) : 0);
        begun[1] = (wants_collection(1) -> max(begun[1], k) : 0);
        demands_take(k)
    }
}

inline collection_end() { d_step { ended[0] = begun[0]; ended[1] = begun[1] } }

inline demand_serve(t) {
    tried[t] = is_waiting(t, ROOM);
    if
    :: tried[t] -> state[t] = MET
    :: true -> served = served && !tried[t]
    fi
}

inline demands_serve() {
    atomic { assert(stopped); served = true; demand_serve(0); demand_serve(1); demands_changed() }
}

inline demand_refuse(t, untried_too) {
    if
    :: is_waiting(t, ROOM) && (tried[t] || untried_too) ->
       assert(last_resort || given_up);
       state[t] = REFUSED
    :: else
    fi
}

inline demands_refuse(untried_too) {
    d_step { demand_refuse(0, untried_too); demand_refuse(1, untried_too); demands_changed() }
}

inline world_stop() { d_step { !running[0] && !running[1] -> stopped = true } }

/* With control_cycle and cycle_work. A degeneration leaves `stopped` set. */
inline cycle_run() {
#ifdef BROKEN_CLEAR_INTERRUPT
    interrupt = NONE;
#endif
    if
    :: !young -> collection_begin(CYCLE)
    :: else
    fi;
    do
    :: phase <= UPDATE ->
       if
       :: stopped
       :: d_step {
              !stopped && interrupt == NONE -> assert(!any_waiting(ROOM) && !any_waiting(FULL))
          }
       :: !stopped && interrupt == ABANDON -> world_stop(); abandoned = true; break
       :: !stopped && interrupt == DEGENERATE ->
          world_stop();
#ifdef BROKEN_RESTART
          phase = MARK
#endif
       fi;
       d_step { assert(phase == finished); finished++; phase++ }
    :: phase == EVACUATE -> collection_end(); break /* the set is empty */
    :: phase > UPDATE -> collection_end(); break
    od;
#ifdef BROKEN_LATE_TAKE
    atomic { demands_take(CYCLE) }
#endif
    atomic { phase = MARK; finished = 0 }
}

inline degeneration_conclude() {
    if
    :: given_up -> abandoned = true
    :: else ->
       demands_serve();
       if
       :: !served && young -> young = false; cycle_run(); demands_serve()
       :: else
       fi;
       if
       :: abandoned = !served
       :: abandoned = true /* the second poor one in a row */
       fi
    fi
}

inline control_full() {
    collection_begin(FULL);
    last_resort = (interrupt == DEGENERATE);
    collection_end();
    if
    :: given_up -> demands_refuse(true)
    :: else ->
       demands_serve();
       if
       :: !served && last_resort -> demands_serve(); demands_refuse(false)
       :: else
       fi
    fi
}

inline control_collect() {
    if
    :: wanted == FULL -> world_stop(); abandoned = true
    :: wanted == ROOM -> world_stop()
    :: else
    fi;
    if
    :: !abandoned -> cycle_run()
    :: else
    fi;
    if
    :: stopped && !abandoned -> degeneration_conclude()
    :: else
    fi;
    if
    :: abandoned -> control_full()
    :: else
    fi;
    d_step {
        stopped = false; abandoned = false; young = false; served = false; last_resort = false;
        tried[0] = false; tried[1] = false
    }
    if /* pacer_end */
    :: given_up = true
    :: given_up = false
    fi;
    d_step { outdated[0] = (kind[0] == ROOM); outdated[1] = (kind[1] == ROOM) } /* demands_answer */
    demands_waiting()
}

active proctype control() {
    byte wanted, phase, finished;
    bool any, young, abandoned, served, last_resort, given_up;
    do
    ::
#ifndef BROKEN_LATE_SEEN
       woken = false;
#endif
       demands_waiting();
       if
       :: if /* control_decide */
          :: wanted
          :: !wanted && !given_up /* the trigger */
          :: !wanted && !given_up -> young = true
          fi;
          control_collect()
       :: !wanted ->
#ifdef BROKEN_LATE_SEEN
          woken = false;
#endif
end_idle: woken
       fi
    od
}
