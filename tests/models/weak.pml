/* Two threads load and store one weak slot, from marking to the sweep. Nothing else holds its
 * object, which may have a finalizer.
 *
 * Mirrors riffle_load_slow_, reference_is_dead and weak_revive (concurrent/barriers.c);
 * weak_discover; weak_begin, slot_clear and weak_process (collect/weak.c); finalizers_sort; and
 * context_fill. safepoint.pml vouches for pauses and handshakes.
 *
 * Holds (trap 10): a load never gives an object that marking left dead, whether it is then freed
 * or revived for its finalizer, nor NULL for a live one; and clearing undoes no store.
 *
 * BROKEN_NO_KEEP      a load during marking does not keep its object
 * BROKEN_EARLY_OFF    `clearing` goes off before the slots have been cleared
 * BROKEN_NO_HANDSHAKE revival and the sweep do not wait for the loads under way
 * BROKEN_PLAIN_CLEAR  a slot is cleared with a store */

#define THREADS 2

mtype = { NULL, TARGET, LIVE };

mtype slot = TARGET;
bool marked, discovered; /* TARGET's mark bit, and the slot's bit in weak_slots */
bool marking = true, clearing;
bool sees_clearing[THREADS], asked[THREADS], in_barrier[THREADS], blocked[THREADS];

bool dead, stored, holds[THREADS]; /* for the assertions only */

active [THREADS] proctype thread() {
    mtype ref;
    do
    :: d_step { in_barrier[_pid] = true; ref = slot }
       if
       :: sees_clearing[_pid] && ref == TARGET && !marked -> ref = NULL
       :: else
       fi;
#ifndef BROKEN_NO_KEEP
       marked = marked || (marking && ref == TARGET);
#endif
       d_step {
           assert(ref != TARGET || (marked && !dead) || marking);
           assert(ref != NULL || dead);
           holds[_pid] = holds[_pid] || ref == TARGET;
           ref = 0;
           in_barrier[_pid] = false
       }
    :: d_step { slot = LIVE; stored = true }
    :: d_step { holds[_pid] -> slot = TARGET; stored = true }
    :: d_step { asked[_pid] -> asked[_pid] = false } /* thread_answer */
       sees_clearing[_pid] = clearing
    :: d_step { blocked[_pid] = true; asked[_pid] = false }
       blocked[_pid] = false;
       sees_clearing[_pid] = clearing
    od
}

active proctype control() {
    if /* weak_discover */
    :: slot == TARGET ->
       discovered = !marked
    :: else
    fi;

    d_step { /* pause_final_mark */
        !in_barrier[0] && !in_barrier[1] ->
        marking = false;
        dead = !marked;
        assert(!dead || (!holds[0] && !holds[1]));
        clearing = discovered;
        sees_clearing[0] = clearing;
        sees_clearing[1] = clearing
    }

    if
    :: discovered -> /* weak_process */
#ifdef BROKEN_EARLY_OFF
       clearing = false;
#endif
       if
       :: slot == TARGET && !marked ->
#ifdef BROKEN_PLAIN_CLEAR
          slot = NULL
#else
          slot = (slot == TARGET -> NULL : slot)
#endif
       :: else
       fi;
       clearing = false;
#ifndef BROKEN_NO_HANDSHAKE
       asked[0] = !blocked[0];
       asked[1] = !blocked[1];
       !asked[0] && !asked[1]
#endif
    :: else
    fi;

    if
    :: marked = true /* revived for a finalizer; or freed, and the address holds a new object */
    :: true
    fi;
    assert(!(dead && slot == TARGET) && !(stored && slot == NULL))
}
