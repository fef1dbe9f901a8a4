/* Two threads load and store one weak slot, and copy it to another that the trace never visits,
 * from marking to the sweep. Nothing else holds the slot's object, which may have a finalizer.
 *
 * Mirrors weak_revive and barrier_copy_weak (concurrent/barriers.c); satb_keep and
 * satb_store_weakly (collect/satb.c); marker_discover_weak (collect/marker.c);
 * and slot_clear and weak_process (collect/weak.c).
 * marking.pml vouches for the gate, so here a load passes it in one step. handshake.pml vouches for
 * the handshake.
 *
 * Holds (trap 10): a load never gives an object that marking left dead, whether it is then freed
 * or revived for its finalizer, nor NULL for a live one; no slot is left with a dead object;
 * clearing undoes no store; and the gate's count stays true.
 *
 * BROKEN_NO_KEEP      a load during marking does not keep its object
 * BROKEN_KEEP_LATE    a load keeps its object after marking has closed
 * BROKEN_EARLY_OFF    the barriers go off before the slots have been cleared
 * BROKEN_NO_HANDSHAKE revival and the sweep do not wait for the loads under way
 * BROKEN_COPY_UNGATED marking closes while a copy is under way
 * BROKEN_COPY_UNSEEN  a copy does not discover the slot that it has written
 * BROKEN_GATE_RESET   the count of those inside the gate is lost as marking begins to close
 * BROKEN_PLAIN_CLEAR  a slot is cleared with a store */

#define THREADS 2

mtype = { NULL, TARGET, LIVE };

mtype slot = TARGET, copy = NULL;
bool marked;                      /* TARGET's mark bit */
bool discovered, copy_discovered; /* each slot's bit in weak_slots */
bool marking = true, closed;
byte inside; /* the gate */
bool sees_marking[THREADS] = true, asked[THREADS], parked[THREADS];

bool dead, stored, holds[THREADS]; /* for the assertions only */

inline weak_revive() {
#if defined(BROKEN_KEEP_LATE)
    marked = true
#elif defined(BROKEN_NO_KEEP)
    ref = (marked || !closed -> ref : NULL)
#else
    marked = marked || !closed;
    ref = (marked -> ref : NULL)
#endif
}

inline satb_store_weakly() {
    d_step { inside++; late = closed }
    copy = (late && !marked -> NULL : TARGET);
#ifndef BROKEN_COPY_UNSEEN
    copy_discovered = copy_discovered || (!late && !marked);
#endif
    d_step { assert(inside > 0); inside--; late = false }
}

active [THREADS] proctype thread() {
    mtype ref;
    bool late;
    do
    :: ref = slot;
       if
       :: d_step { sees_marking[_pid] && ref == TARGET -> weak_revive() }
       :: else
       fi;
       d_step {
           assert(ref != TARGET || !dead);
           assert(ref != NULL || dead);
           holds[_pid] = holds[_pid] || ref == TARGET;
           ref = 0
       }
    :: sees_marking[_pid] && slot == TARGET -> satb_store_weakly()
    :: d_step { slot = LIVE; stored = true }
    :: d_step { holds[_pid] -> slot = TARGET; stored = true }
    :: d_step { asked[_pid] -> asked[_pid] = false; sees_marking[_pid] = marking }
    :: d_step { parked[_pid] = true; asked[_pid] = false }
       d_step { parked[_pid] = false; sees_marking[_pid] = marking }
    od
}

inline collector_stop_marking() {
    d_step { marking = false; asked[0] = !parked[0]; asked[1] = !parked[1] }
#ifndef BROKEN_NO_HANDSHAKE
    !asked[0] && !asked[1]
#endif
}

active proctype control() {
    if /* marker_discover_weak */
    :: slot == TARGET ->
       discovered = !marked
    :: else
    fi;

#ifdef BROKEN_GATE_RESET
    inside = 0;
#endif
    d_step { /* satb_close */
#ifndef BROKEN_COPY_UNGATED
        inside == 0;
#endif
        closed = true;
        dead = !marked;
        assert(!dead || (!holds[0] && !holds[1]))
    }

#ifdef BROKEN_EARLY_OFF
    collector_stop_marking();
#endif
    if
    :: discovered && slot == TARGET && !marked -> /* slot_clear */
#ifdef BROKEN_PLAIN_CLEAR
       slot = NULL
#else
       slot = (slot == TARGET -> NULL : slot)
#endif
    :: else
    fi;
    copy = (copy_discovered && !marked -> NULL : copy);
    collector_stop_marking();

    if
    :: marked = true /* revived for a finalizer; or freed, and the address holds a new object */
    :: true
    fi;
    assert(!(dead && (slot == TARGET || copy == TARGET)) && !(stored && slot == NULL))
}
