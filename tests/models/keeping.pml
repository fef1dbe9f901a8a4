/* What marking keeps for an absent thread, over three young cycles. Thread 0 may go absent in any
 * round, even in the middle of an inline store, and thread 1 keeps the rules. They pass one young
 * object between their locals and a slot of an old object. The object may be pinned, so that a
 * thread can take it from malloc memory with no barrier. Thread 0 is watched throughout: an
 * unwatched one has everything kept for it.
 *
 * Mirrors concurrent_init_mark (concurrent/cycle.c), riffle_unpin, thread_let_go (threads/watch.c),
 * and keeping_gather and keeping_guard_stores (collect/keeping.c). absence.pml vouches for arming.
 *
 * Holds: if anything holds the object when marking ends, the object is marked. It stays young, so
 * only a card leads from the slot to it, and a card is kept for as long as it does.
 *
 * BROKEN_UNLOGGED_LOAD    a watched thread does not log what it loads
 * BROKEN_NO_LETTING_GO    unpinning tells no watched thread
 * BROKEN_FORGETS_EARLY    what was let go is dropped at the first gathering
 * BROKEN_SLOT_UNREAD      the slot of an unfinished store is not read before the stacks are
 * BROKEN_SLOT_UNCARDED    that slot gets no card */

#define CYCLES 3

mtype = { OFF, ENTERING, ON };

/* Each of these says whether it holds the object. */
bool slot, held[2], pinned, log, kept, let_go, let_go_before;

bool marked, started, card[2];
bit write_table, sees_table[2];
mtype marking = OFF, sees[2] = OFF;
bool asked[2], stack_marked[2];
bool absent, was_absent, storing, stalled;

inline keep(holds_it) { marked = marked || (holds_it) }

inline keeping_guard_stores() {
#ifndef BROKEN_SLOT_UNREAD
    keep(stalled && slot);
#endif
#ifndef BROKEN_SLOT_UNCARDED
    card[write_table] = card[write_table] || stalled;
#endif
    skip
}

inline barriers_copy() { sees[_pid] = marking; sees_table[_pid] = write_table }

/* An absent thread takes the newest barriers for the length of a call. */
inline call_begin() {
    if
    :: _pid == 0 && absent ->
       barriers_copy();
       stalled = false
    :: else
    fi
}

inline load() {
    d_step {
        call_begin();
        held[_pid] = slot;
#ifndef BROKEN_UNLOGGED_LOAD
        log = log || (_pid == 0 && slot);
#endif
        kept = kept || (absent && log)
    }
}

inline store() {
    if
    :: d_step { /* the slow path, in which the thread cannot go absent */
           sees[_pid] != OFF || (_pid == 0 && absent) ->
           call_begin();
           keep(sees[_pid] != OFF && slot);
           keep(sees[_pid] == ENTERING && held[_pid]);
           card[sees_table[_pid]] = true;
           slot = held[_pid]
       }
    :: d_step { sees[_pid] == OFF && !(_pid == 0 && absent) -> storing = storing || _pid == 0 }
       card[sees_table[_pid]] = true;
       d_step { slot = held[_pid]; storing = storing && _pid != 0 }
    fi
}

inline safepoint() {
    call_begin();
    if
    :: asked[_pid] ->
       asked[_pid] = false;
       barriers_copy();
       keep(held[_pid] && marking == ON && !stack_marked[_pid]);
       stack_marked[_pid] = (marking == ON)
    :: else
    fi;
    if
    :: _pid == 0 -> absent = false; log = held[0]
    :: else
    fi
}

inline riffle_unpin() {
    pinned = false;
    keep(sees[1] != OFF);
#ifndef BROKEN_NO_LETTING_GO
    let_go = true
#endif
}

active [2] proctype thread() {
    started;
    do
    :: load()
    :: store()
    :: held[_pid] = false
    :: d_step { pinned -> held[_pid] = true }
    :: d_step { pinned && _pid == 1 -> riffle_unpin() }
    :: d_step { safepoint() }
    od
}

inline world_ask(state) {
    marking = state;
    asked[0] = !absent; asked[1] = true;
    stack_marked[0] = stack_marked[0] || (absent && state == ON)
}

inline answers_await() {
    do
    :: !asked[0] && !asked[1] -> break
    :: d_step {
           asked[0] -> asked[0] = false; absent = true; was_absent = true;
           kept = kept || log; stalled = storing;
           stack_marked[0] = (marking == ON)
       }
    od;
    skip
}

inline round(state) { d_step { world_ask(state) } answers_await() }

active proctype control() {
    byte cycle;
    atomic {
        if
        :: slot = true; card[0] = true
        :: held[0] = true; log = true
        :: held[1] = true
        :: pinned = true
        fi;
        started = true
    }
    for (cycle : 1 .. CYCLES) {
        d_step {
            kept = kept && absent; was_absent = absent; marked = false;
            stack_marked[0] = false; stack_marked[1] = false;
            write_table = !write_table;
            world_ask(ENTERING)
        }
        answers_await();
        round(ENTERING);
        d_step { keeping_guard_stores(); world_ask(ON) }
        answers_await();
        d_step { /* keeping_gather */
            kept = kept || (was_absent && (let_go || let_go_before));
#ifndef BROKEN_FORGETS_EARLY
            let_go_before = let_go;
#endif
            let_go = false
        }
        keep(pinned);
        keep(card[!write_table] && slot);
        keep(kept);
        round(ON); /* concurrent_final_mark */
        d_step {
            assert(marked || !(slot || held[0] || held[1]));
            card[write_table] = card[write_table] || (card[!write_table] && slot);
            card[!write_table] = false
        }
        round(OFF)
    }
}
