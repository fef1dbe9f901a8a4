/* The three rounds that begin a young cycle's marking. Threads pass one young object between their
 * locals, a slot of an old object, and a slot of an object that is born during the cycle. The
 * object may be pinned, so that a thread can take it from malloc memory with no barrier.
 *
 * Mirrors concurrent_init_mark (concurrent/cycle.c), round_answer (threads/safepoint.c),
 * riffle_store_, riffle_store_barrier_ (concurrent/barriers.c), and
 * riffle_unpin. handshake.pml vouches for the rounds, and marking.pml for what follows them.
 *
 * Holds: if anything holds the object when marking ends, the object is marked.
 *
 * BROKEN_ONE_ROUND      stacks are marked as the barriers come on
 * BROKEN_NO_MIDDLE      the empty round is left out
 * BROKEN_NO_NEW_VALUE   a thread whose stack is unmarked does not mark what it stores
 * BROKEN_EARLY_FRESH    such a thread skips the barrier in its own buffer */

#define THREADS 3
#define NOBODY THREADS

#define OLD 0
#define BORN 1

mtype = { OFF, ENTERING, ON };

/* Each of these says whether it holds the object. */
bool slot[2], held[THREADS], pinned;

bool marked, started;
bool read_card;     /* the old slot's, in the table that this cycle reads */
byte owner = NOBODY; /* in whose buffer the new object lies, once there is one */
mtype marking = OFF, sees[THREADS] = OFF;
bool asked[THREADS];

#ifdef BROKEN_EARLY_FRESH
#define is_fresh(s) (s == BORN && owner == _pid)
#else
#define is_fresh(s) (s == BORN && owner == _pid && sees[_pid] == ON)
#endif

inline keep(holds_it) { marked = marked || (holds_it) }

inline load(s) { held[_pid] = slot[s] }

/* Stores the local. The thread may lose its CPU between the barrier and the write. */
inline store(s) {
    d_step {
        keep(!is_fresh(s) && sees[_pid] != OFF && slot[s]);
#ifndef BROKEN_NO_NEW_VALUE
        keep(!is_fresh(s) && sees[_pid] == ENTERING && held[_pid]);
#endif
        read_card = read_card || (s == OLD && sees[_pid] == OFF)
    }
    slot[s] = held[_pid]
}

inline round_answer() {
    asked[_pid] = false;
    sees[_pid] = marking;
    keep(held[_pid] && marking == ON && !stack_marked);
    stack_marked = (marking == ON)
}

inline riffle_unpin() {
    pinned = false;
    keep(sees[_pid] != OFF)
}

active [THREADS] proctype thread() {
    bool stack_marked;
    started;
    do
    :: load(OLD)
    :: store(OLD)
    :: d_step { marking == ON && owner == NOBODY -> owner = _pid }
    :: atomic { owner != NOBODY -> load(BORN) }
    :: owner != NOBODY -> store(BORN)
    :: held[_pid] = false
    :: d_step { pinned -> held[_pid] = true }
    :: d_step { pinned -> riffle_unpin() }
    :: d_step { asked[_pid] -> round_answer() }
    od
}

inline round(state) {
    d_step { marking = state; asked[0] = true; asked[1] = true; asked[2] = true }
    !asked[0] && !asked[1] && !asked[2]
}

active proctype control() {
    atomic {
        if
        :: slot[OLD] = true; read_card = true
        :: held[0] = true
        :: held[1] = true
        :: pinned = true
        fi;
        started = true
    }
#ifndef BROKEN_ONE_ROUND
    round(ENTERING);
#ifndef BROKEN_NO_MIDDLE
    round(ENTERING);
#endif
#endif
    round(ON);

    keep(pinned);
    keep(read_card && slot[OLD]);
    round(ON); /* concurrent_final_mark */
    assert(marked || !(slot[OLD] || slot[BORN] || held[0] || held[1] || held[2]))
}
