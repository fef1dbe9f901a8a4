/* The end of marking. The control thread and a second worker trace a chain of three objects, while
 * a thread rearranges it behind the SATB barrier.
 *
 * Mirrors gang_run, gang_work and gate_enter (base/gang.c); marker_step, marker_leave, marker_keep,
 * marker_flush and marker_finish (collect/marker.c); riffle_store_; and concurrent_mark and
 * pause_final_mark (concurrent/cycle.c). safepoint.pml vouches for pauses and handshakes, so here
 * each is one step between two of the thread's operations.
 *
 * Holds: when Final Mark succeeds, no worker is inside the job, nothing is queued, and every object
 * that the thread can reach has been traced, once; and nobody waits for ever.
 *
 * BROKEN_NO_SATB     a store does not log the old value
 * BROKEN_NO_FLUSH    Final Mark trusts the handshakes, and leaves the thread's buffer alone
 * BROKEN_CLOSE_EARLY the gate closes while a worker is inside
 * BROKEN_NO_SIGNAL   the last worker to leave does not wake the control thread */

#define OBJECTS 3 /* numbered from 1; 0 is NULL, and next[0] is a root */
#define OPERATIONS 2
#define BIT(object) (1 << (object))

byte next[OBJECTS + 1];
byte held, captured; /* the thread's local, now and at Init Mark */
bool capture_taken, root_taken;

/* Sets of objects. */
byte marked, traced, satb, pool, queue[2];

bool marking, buffered, in_barrier;
bool gate_open, woken;
byte inside;

/* slot_trace and marker_keep, after the slot has been read. */
inline mark(object, set) {
    set = set | (object && !(marked & BIT(object)) -> BIT(object) : 0);
    marked = marked | (object -> BIT(object) : 0);
    object = 0
}

inline marker_flush() { pool = pool | satb; satb = 0 }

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
           assert(marking && !(traced & BIT(ref)));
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

active proctype thread() {
    byte done, holder, old;
    bool first;
    atomic { /* the heap at Init Mark */
        next[0] = 1; next[1] = 2; next[2] = 3;
        if
        :: held = 0
        :: held = 2; next[1] = 0
        fi;
        captured = held;
        marking = true
    }
end:
    do
    :: d_step { marking && done < OPERATIONS -> done++; held = next[held] }
    :: d_step { marking && done < OPERATIONS -> done++; held = next[0] }
    :: atomic { /* stores NULL or the local, in the root, its object or the local's */
           marking && done < OPERATIONS -> done++;
           in_barrier = true;
           if
           :: holder = 0
           :: holder = next[0]
           :: holder = held
           fi;
           old = next[holder]
       }
#ifndef BROKEN_NO_SATB
       d_step { first = !satb; mark(old, satb); first = first && satb }
       d_step { buffered = buffered || first; first = false }
#endif
       atomic {
           if
           :: next[holder] = 0
           :: next[holder] = held
           fi;
           holder = 0;
           in_barrier = false
       }
    :: d_step { marking && satb -> marker_flush() } /* the buffer is full, or the thread detaches */
    od
}

/* A gang thread or a guest. It may come at any time, and leave with work in hand. */
active proctype worker() {
    byte ref;
    bool more;
end:
    do
    :: d_step { gate_open -> inside++; more = true }
       do
       :: more -> marker_step(1)
       :: break
       od;
       marker_leave(1);
       d_step { inside--; more = false }
#ifndef BROKEN_NO_SIGNAL
       woken = true
#endif
    :: gate_open -> break
    od
}

inline gang_run() {
    do
    :: gate_open = true;
       do
       :: d_step { woken = false; inside++; more = true }
          do
          :: more -> marker_step(0)
          :: else -> break
          od;
          inside--;
          if
#ifdef BROKEN_CLOSE_EARLY
          :: gate_open = false; break
#else
          :: d_step { inside == 0 -> gate_open = false } break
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

active proctype control() {
    byte ref;
    bool more;
    marking;
    do
    :: gang_run();
       if
       :: d_step { buffered -> buffered = false }
          d_step { !in_barrier -> marker_flush() } /* the handshake */
       :: !buffered ->
          atomic { /* pause_final_mark */
              !in_barrier;
#ifndef BROKEN_NO_FLUSH
              marker_flush();
#endif
              do /* marker_finish, which may run out of time */
              :: pool || queue[0] -> marker_step(0)
              :: break
              od;
              marker_leave(0);
              marking = (pool != 0)
          }
          if
          :: marking
          :: else -> break
          fi
       fi
    od;
    assert(inside == 0 && marked == traced);
    assert(chain_is_traced(held) && chain_is_traced(next[0]))
}
