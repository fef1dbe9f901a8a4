/* Precise frames in the pass that pins. A stack is at rest, and its one mapped slot holds an object
 * of the collection set. A worker reads the stack, or its thread does as it resumes. If the stack
 * is a parked fiber's, another thread may read the slot meanwhile.
 *
 * Mirrors stack_catch_up and thread_rejoin (threads/safepoint.c), stack_pin (collect/pinning.c),
 * barrier_pin_stack, stack_evacuate (concurrent/evacuator.c), and the end of cycle_phases.
 *
 * Holds: no thread runs with a from-space pointer, whether in a frame or taken from one; a worker
 * never rewrites the frames of a running thread; and nobody reads the collection set once it has
 * been freed.
 *
 * BROKEN_NO_LOCK      a resuming thread does not wait for the worker that has its stack
 * BROKEN_NO_UNHEALED  a resuming thread takes a stack whose words are pinned for one that is healed
 * BROKEN_STILL_DUE    a stack that its thread has healed is left for a worker to heal again
 * BROKEN_FIBER_MOVES  a parked fiber's slots are rewritten, as those of a blocked thread are */

mtype = { RUNNING, ASKED, PARKED };

mtype state = PARKED;
bool is_fiber, started;
bool locked, behind = true, unhealed; /* the stack's */
bool may_copy, stays, moved, freed;   /* the object's */
bool slot_is_original = true;
bool in_program; /* for the assertions only: the thread has left the library */

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { locked = false }

inline evacuate() {
    moved = moved || (may_copy && !stays);
    stays = !moved
}

inline slot_heal() {
    if
    :: slot_is_original && !(stays && freed) ->
       d_step { assert(!freed); evacuate() }
       slot_is_original = !moved
    :: else
    fi
}

active proctype thread() {
    started;
end_at_rest:
    do
    :: state = RUNNING; /* world_unpark, or a switch to the fiber */
#ifndef BROKEN_NO_LOCK
       lock();
#endif
       if
#ifdef BROKEN_NO_UNHEALED
       :: behind -> slot_heal()
#else
       :: behind || unhealed -> slot_heal()
#endif
       :: else
       fi;
       behind = false;
#ifndef BROKEN_STILL_DUE
       unhealed = false;
#endif
#ifndef BROKEN_NO_LOCK
       unlock();
#endif
       in_program = true;
       do
       :: assert(slot_is_original != moved && (moved || stays))
       :: d_step { state == ASKED -> state = RUNNING }
       :: d_step { state = PARKED; in_program = false } break
       od
    od
}

/* It has answered already, so its own stack will not be read again. */
active proctype reader() {
    bool holds_original;
end:
    d_step { is_fiber && state == PARKED -> holds_original = slot_is_original }
    assert(!(holds_original && moved))
}

active proctype control() {
    atomic {
        if
        :: is_fiber = true
        :: true
        fi;
        started = true
    }

    lock(); /* stack_pin */
    if
    :: behind ->
       behind = false;
       if
#ifndef BROKEN_FIBER_MOVES
       :: is_fiber -> stays = true
#endif
       :: else -> unhealed = true
       fi
    :: else
    fi;
    unlock();
    may_copy = true;

    lock(); /* stack_evacuate */
    if
    :: unhealed -> slot_heal(); assert(!in_program); unhealed = false
    :: else
    fi;
    unlock();
    d_step { evacuate() }

    state = (state == RUNNING -> ASKED : state); /* concurrent_final_update_refs */
    state != ASKED;
    freed = true
}
