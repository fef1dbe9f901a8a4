/* Marking a fiber's stack. Two threads switch to the fiber and away from it, pass an object to it
 * through their registers, read the object from it while it is parked, and free it.
 *
 * Mirrors stack_catch_up, thread_take_stack and round_answer (threads/safepoint.c); stack_behind,
 * stack_set_running and stack_claim (threads/stack.c); and riffle_fiber_free. What is done under
 * the stack's lock is one step. frames.pml covers the pass that pins.
 *
 * Holds: if anything holds the object when marking ends, the object is marked; and a worker never
 * reads the fiber while a thread runs on it.
 *
 * BROKEN_NO_CATCH_UP   a thread switches to a fiber that is behind without reading it
 * BROKEN_FREE_UNREAD   a thread frees such a fiber without reading it
 * BROKEN_READ_EARLY    a fiber counts as read although its thread has not answered */

#define THREADS 2
#define NOBODY THREADS

mtype = { OFF, ENTERING, ON };

/* Each of these says whether it holds the object. */
bool in_fiber, held[THREADS];

bool marked, started, freed;
bool behind = true; /* the fiber has not been read for the pass */
byte runner = NOBODY;
mtype marking = OFF, sees[THREADS] = OFF;
bool asked[THREADS];

inline keep(holds_it) { marked = marked || (holds_it) }

inline thread_take_stack() {
    keep(in_fiber && marking == ON && behind)
}

inline stack_set_running() {
#ifdef BROKEN_READ_EARLY
    behind = (marking != ON)
#else
    behind = (sees[_pid] != ON)
#endif
}

/* `held` stands for the thread's registers and for its own stack. */
inline round_answer() {
    asked[_pid] = false;
    if
    :: sees[_pid] != ON ->
       sees[_pid] = marking;
       keep(held[_pid] && marking == ON);
       if
       :: runner == _pid ->
          keep(in_fiber && marking == ON && behind);
          stack_set_running()
       :: else
       fi
    :: else
    fi
}

active [THREADS] proctype thread() {
    started;
    do
    :: d_step {
           runner == NOBODY && !freed -> runner = _pid;
#ifndef BROKEN_NO_CATCH_UP
           thread_take_stack();
#endif
           stack_set_running()
       }
    :: d_step { runner == _pid -> runner = NOBODY }
    :: d_step { runner == _pid -> in_fiber = held[_pid] }
    :: d_step { runner == _pid || runner == NOBODY -> held[_pid] = in_fiber }
    :: held[_pid] = false
    :: d_step {
           runner == NOBODY && !freed -> freed = true;
#ifndef BROKEN_FREE_UNREAD
           thread_take_stack();
#endif
           in_fiber = false
       }
    :: d_step { asked[_pid] -> round_answer() }
    od
}

inline round(state) {
    d_step { marking = state; asked[0] = true; asked[1] = true }
    !asked[0] && !asked[1]
}

active proctype control() {
    atomic {
        if
        :: in_fiber = true
        :: held[1] = true
        fi;
        started = true
    }
    round(ENTERING);
    round(ENTERING);
    round(ON);
    d_step { /* stack_trace */
        assert(!behind || runner == NOBODY);
        keep(behind && in_fiber);
        behind = false
    }
    assert(marked || !(in_fiber || held[0] || held[1]))
}
