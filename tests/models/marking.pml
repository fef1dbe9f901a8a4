/* The end of marking. The control thread and a second worker trace a chain of three objects, while
 * a thread rearranges it behind the SATB barrier, or takes part of it from a weak slot.
 *
 * Mirrors gang_run and gang_work (base/gang.c); marker_step and marker_leave (collect/marker.c);
 * satb_keep, object_hand_over and satb_close (collect/satb.c); riffle_store_; and concurrent_mark and
 * concurrent_final_mark (concurrent/cycle.c). It begins where init_mark.pml ends. handshake.pml
 * vouches for the handshake, so here it is one step between two of the thread's operations.
 *
 * Holds: once marking has closed, no worker is inside the job, nothing is queued or gets marked,
 * and every object that the thread can reach has been traced, once; and nobody waits for ever.
 *
 * BROKEN_NO_SATB     a store does not log the old value
 * BROKEN_NO_FLUSH    no handshake empties the thread's buffer
 * BROKEN_NO_CLOSING  barriers go on buffering after that handshake
 * BROKEN_NO_GATE     marking closes while a barrier is handing over an object
 * BROKEN_NO_PASSED   the gate does not count the barriers that have come and gone
 * BROKEN_GANG_EARLY  the gang's job ends while a worker is inside
 * BROKEN_NO_SIGNAL   the last worker to leave does not wake the control thread */

#define OBJECTS 3 /* numbered from 1; 0 is NULL, and next[0] is a root */
#define OPERATIONS 2
#define BIT(object) (1 << (object))

byte next[OBJECTS + 1], weak;
byte held, captured; /* the thread's local, now and at Init Mark */
bool capture_taken, root_taken;

/* Sets of objects. */
byte marked, traced, satb, pool, queue[2];

bool started, in_barrier;
bool job_open, woken; /* the gang's */
byte inside;
bool closing, closed; /* the marker's gate, which is one word */
byte handing, passed;

/* ref_judge, and the push that follows it. */
inline mark(object, set) {
    set = set | (object && !(marked & BIT(object)) -> BIT(object) : 0);
    marked = marked | (object -> BIT(object) : 0);
    object = 0
}

inline satb_flush() { pool = pool | satb; satb = 0 }

inline lowest(set, object) {
    object = (set & BIT(1) -> 1 : (set & BIT(2) -> 2 : 3));
    set = set & ~BIT(object)
}

/* Sets `more` if there was work. */
inline marker_step(w) {
    if
    :: queue[w] ->
       d_step {
           lowest(queue[w], ref);
           assert(!closed && !(traced & BIT(ref)));
           traced = traced | BIT(ref);
           ref = next[ref]
       }
       d_step { mark(ref, queue[w]); more = true }
       if
       :: d_step { queue[w] -> pool = pool | queue[w]; queue[w] = 0 } /* work_queue_share */
       :: true
       fi
    :: else ->
       if
       :: d_step { pool -> lowest(pool, ref); queue[w] = BIT(ref); ref = 0; more = true }
       :: !pool ->
          if
          :: d_step { !capture_taken -> capture_taken = true; ref = captured; more = true }
          :: d_step { capture_taken && !root_taken -> root_taken = true; more = true }
             ref = next[0]
          :: capture_taken && root_taken -> more = false
          fi;
          d_step { mark(ref, queue[w]) }
       fi
    fi
}

inline marker_leave(w) { d_step { pool = pool | queue[w]; queue[w] = 0 } }

/* Sets `object` to NULL if it is dead. */
inline satb_keep(object) {
    if
    :: !closing -> d_step { ref = object; mark(ref, satb) }
    :: closing ->
       d_step { handing++; late = closed }
       d_step {
           ref = (late -> 0 : object);
           mark(ref, found);
           object = (marked & BIT(object) -> object : 0);
           late = false
       }
       d_step { pool = pool | found; found = 0 }
#ifdef BROKEN_NO_PASSED
       handing--
#else
       d_step { handing--; passed++ }
#endif
    fi
}

active proctype thread() {
    byte done, holder, old, ref, found;
    bool late;
    atomic { /* the heap at Init Mark */
        next[0] = 1; next[1] = 2; next[2] = 3;
        if
        :: held = 0
        :: held = 2; next[1] = 0
        :: weak = 2; next[1] = 0
        fi;
        captured = held;
        started = true
    }
end:
    do
    :: d_step { done < OPERATIONS -> done++; held = next[held] }
    :: d_step { done < OPERATIONS -> done++; held = next[0] }
    :: d_step { done < OPERATIONS && weak -> done++; in_barrier = true; old = weak }
       satb_keep(old);
       d_step { held = old; old = 0; in_barrier = false }
    :: atomic { /* stores NULL or the local, in the root, its object or the local's */
           done < OPERATIONS -> done++;
           in_barrier = true;
           if
           :: holder = 0
           :: holder = next[0]
           :: holder = held
           fi;
           old = next[holder]
       }
#ifndef BROKEN_NO_SATB
       satb_keep(old);
#endif
       atomic {
           if
           :: next[holder] = 0
           :: next[holder] = held
           fi;
           holder = 0;
           old = 0;
           in_barrier = false
       }
    :: d_step { satb -> satb_flush() } /* the buffer is full, or the thread detaches */
    od
}

/* A gang thread or a guest. It may come at any time, and leave with work in hand. */
active proctype worker() {
    byte ref;
    bool more;
end:
    do
    :: d_step { job_open -> inside++; more = true }
       do
       :: more -> marker_step(1)
       :: break
       od;
       marker_leave(1);
       d_step { inside--; more = false }
#ifndef BROKEN_NO_SIGNAL
       woken = true
#endif
    :: job_open -> break
    od
}

inline gang_run() {
    do
    :: job_open = true;
       do
       :: d_step { woken = false; inside++; more = true }
          do
          :: more -> marker_step(0)
          :: else -> break
          od;
          inside--;
          if
#ifdef BROKEN_GANG_EARLY
          :: job_open = false; break
#else
          :: d_step { inside == 0 -> job_open = false } break
          :: inside > 0 -> woken
#endif
          fi
       od;
       marker_step(0);
       marker_leave(0);
       if
       :: more
       :: else -> break
       fi
    od
}

#define is_traced(object) (!(object) || (traced & BIT(object)))
#define chain_is_traced(start)                                                                     \
    (is_traced(start) && (!start || (is_traced(next[start]) && is_traced(next[next[start]]))))

inline satb_close() {
    if
#ifndef BROKEN_NO_GATE
    :: d_step { handing == 0 -> seen = passed }
       if
       :: !pool -> d_step { closed = (handing == 0 && passed == seen); seen = 0 }
       :: else -> seen = 0
       fi
    :: handing > 0
#else
    :: !pool -> closed = true
    :: else
#endif
    fi
}

active proctype control() {
    byte ref, seen;
    bool more, flushed;
    started;
    do
    :: gang_run();
       if
       :: !flushed ->
#ifndef BROKEN_NO_CLOSING
          closing = true;
#endif
#ifndef BROKEN_NO_FLUSH
          d_step { !in_barrier -> satb_flush() }
#endif
          flushed = true
       :: else
       fi;
       satb_close();
       if
       :: closed -> break
       :: else
       fi
    od;
    assert(inside == 0 && marked == traced);
    assert(chain_is_traced(held) && chain_is_traced(next[0]))
}
