/* A signal at any step of the inline load, store and allocation, while two cycles run and each
 * tries to move the one object that a slot holds. An interrupted thread counts as parked and runs
 * on, so whole cycles may pass between two of its steps.
 *
 * Mirrors riffle_load_, riffle_store_ and riffle_bump_ (include/riffle/fast_paths.h), signal_handle
 * (threads/interruption.c), thread_arm_context, thread_disarm and round_answer, and cycle_phases.
 * handshake.pml vouches for the requests. A slow path cannot be interrupted, and is one step here.
 *
 * Holds: the address that a load gives is the object's, and stays so for as long as the thread
 * holds it; a store lands with the barriers that it has read; and an object is only ever begun in a
 * buffer that the thread still owns.
 *
 * BROKEN_FLAG_FIRST      a load reads `forwarding` before the slot
 * BROKEN_CODE_ONLY       a narrow load decodes its value after it has read `forwarding`
 * BROKEN_NO_SECOND_LOOK  a load trusts the collection set, and does not read `forwarding` again
 * BROKEN_NO_STORING      the handler interrupts a store
 * BROKEN_FRESH_STAYS     arming leaves the fresh buffer, in which stores skip the slow path
 * BROKEN_LIMIT_FIRST     an allocation reads the limit before it moves the top
 * BROKEN_TORN_BUFFER     the handler interrupts an allocation that has moved the top
 * BROKEN_MOVES_ANYWAY    objects move under a thread that was interrupted while it computed */

#define CYCLES 2
#define EVERY_LOAD 2

mtype = { RUNNING, ASKED, PARKED };

/* Addresses are numbered from 1, and each move takes the next. */
byte home = 1, slot = 1;
byte collected; /* the address that is in the collection set, or 0 */
bool marking, forwarding, may_copy, pinning, stays;
bool has_buffer; /* the thread's, as the collector sees it */

/* The thread's context and record. */
mtype state = RUNNING;
byte sees_forwarding;
bool sees_marking, has_fresh, has_limit, top_moved, storing, armed;

byte value;  /* a register that a scan understands */
byte unseen; /* one that it does not: a narrow code, or an address that foreign code has mangled */
byte captured;
bool in_foreign_code, computing;
bool outdated; /* for the assertions only: the collector has gone on since the store began */

inline pin(address) { stays = stays || (pinning && address == collected) }

inline thread_fill_context() {
    sees_marking = marking;
    sees_forwarding = forwarding;
    has_fresh = has_buffer;
    has_limit = has_buffer && state != ASKED
}

inline thread_disarm() {
    if
    :: armed ->
       pin(captured);
       stays = stays || (pinning && computing);
       state = RUNNING; armed = false; captured = 0;
       thread_fill_context()
    :: else
    fi
}

inline riffle_load_slow() {
    d_step {
        thread_disarm();
        value = slot;
        unseen = 0;
        if
        :: sees_forwarding && value == collected && home == collected && may_copy && !stays ->
           home++
        :: sees_forwarding && value == collected && home == collected && !may_copy -> stays = true
        :: else
        fi;
        value = (sees_forwarding && value == collected -> home : value)
    }
}

inline riffle_load() {
#ifdef BROKEN_FLAG_FIRST
    flag = sees_forwarding;
#endif
    d_step { unseen = slot; value = 0 }
#ifndef BROKEN_CODE_ONLY
    d_step { value = unseen; unseen = 0 }
#endif
#ifndef BROKEN_FLAG_FIRST
    flag = sees_forwarding;
#endif
    if
    :: flag ->
       flag = ((value | unseen) == collected);
#ifndef BROKEN_NO_SECOND_LOOK
       flag = (flag || sees_forwarding == EVERY_LOAD)
#endif
    :: else
    fi;
    if
    :: flag -> riffle_load_slow()
    :: else -> d_step { value = value | unseen; unseen = 0 }
    fi;
    flag = 0
}

inline riffle_store() {
    d_step { storing = true; outdated = armed }
    if
    :: has_fresh /* the slot lies in that buffer */
    :: true ->
       if
       :: sees_marking -> d_step { thread_disarm(); outdated = false }
       :: else
       fi
    fi;
    d_step { assert(!outdated); storing = false }
}

inline riffle_new() {
#ifdef BROKEN_LIMIT_FIRST
    flag = has_limit;
    top_moved = true;
#else
    top_moved = true;
    flag = has_limit;
#endif
    if
    :: flag -> d_step { assert(has_buffer); top_moved = false; flag = 0 } /* the header */
    :: else ->
       top_moved = false;
       d_step { thread_disarm(); has_buffer = true; thread_fill_context() }
    fi
}

active proctype thread() {
    byte flag;
    do
    :: riffle_load()
    :: assert(!value || value == home)
    :: value = 0
    :: riffle_store()
    :: riffle_new()
    :: d_step { value -> unseen = value; value = 0; in_foreign_code = true }
       d_step { assert(unseen == home); value = unseen; unseen = 0; in_foreign_code = false }
    :: d_step { /* riffle_poll */
           armed || state == ASKED ->
           thread_disarm();
           pin(value);
           computing = computing && state != ASKED;
           state = RUNNING;
           thread_fill_context()
       }
    od
}

#if defined(BROKEN_NO_STORING)
#define thread_may_leave (!top_moved)
#elif defined(BROKEN_TORN_BUFFER)
#define thread_may_leave (!storing)
#else
#define thread_may_leave (!storing && !top_moved)
#endif

/* The handler, and interruption_settle. Anywhere but in foreign code, the thread may have been
 * stopped by a host's own handler that sleeps, and then it does not count as computing. */
active proctype signal() {
end:
    do
    :: d_step {
           state == ASKED && thread_may_leave ->
           captured = value;
           computing = in_foreign_code;
           armed = true; sees_marking = true; sees_forwarding = EVERY_LOAD; has_limit = false;
#ifndef BROKEN_FRESH_STAYS
           has_fresh = false;
#endif
           state = PARKED; has_buffer = false; outdated = storing
       }
    od
}

/* Follows a change of the barriers, in the same step. */
inline world_ask() {
    state = (state == RUNNING -> ASKED : state);
    has_limit = false
}

active proctype control() {
    byte cycle;
    for (cycle : 1 .. CYCLES) {
        d_step { marking = true; world_ask() }
        state != ASKED;

        d_step { /* concurrent_pin */
            collected = home; stays = false; may_copy = false; pinning = true;
            marking = false; forwarding = true;
            world_ask()
        }
        state != ASKED;
        d_step {
            pin(captured);
#ifndef BROKEN_MOVES_ANYWAY
            stays = stays || computing;
#endif
            pinning = false; may_copy = true
        }

        home = (home == collected && !stays -> home + 1 : home);
        slot = home;
        d_step { forwarding = false; world_ask() }
        state != ASKED;
        collected = 0
    }
}
