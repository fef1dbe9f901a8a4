/* The collector arms a late thread at any step of its inline load, store and allocation, and of its
 * calls into the library, while two cycles each try to move the object that a slot holds. An
 * absent thread counts as parked and runs on, so whole cycles may pass between two of its steps.
 * Between safepoints nobody can see what it holds.
 *
 * Mirrors riffle_load_, riffle_store_ and riffle_bump_ (include/riffle/fast_paths.h), threads/arming.c,
 * call_begin and call_end (threads/safepoint.h), threads/watch.c, and keeping_gather
 * (collect/keeping.c). handshake.pml vouches for the requests, and init_mark.pml for what is marked.
 *
 * Holds: an address that the thread has loaded stays its object's until the next safepoint; a store
 * lands with the barriers that it has read, or else the collector knows its slot; and an object is
 * only ever begun in a buffer that the thread still owns.
 *
 * BROKEN_FLAG_FIRST      a load reads its flag before the slot
 * BROKEN_NO_SECOND_LOOK  a load trusts the collection set, and does not read the flag again
 * BROKEN_NO_STORING      a store names its slot only after it has read the flags
 * BROKEN_FRESH_STAYS     arming leaves the fresh buffer, in which stores skip the slow path
 * BROKEN_LIMIT_FIRST     an allocation reads the limit before it moves the top
 * BROKEN_TORN_BUFFER     the collector takes a buffer whose top is beyond its objects
 * BROKEN_TRUSTS_ARMING   it does not check that the thread has left the armed fields alone
 * BROKEN_IGNORES_BUSY    it goes on without a thread that is inside the library
 * BROKEN_MOVES_UNLISTED  objects move before those of an unwatched thread have been listed
 * BROKEN_BARRIER_RENEWS  a barrier's slow path is taken for a safepoint
 * BROKEN_LAPSES_ABSENT   watching lapses during an absence */

#define CYCLES 2
#define EVERY_LOAD 2
#define bit_of(address) (1 << (address))

mtype = { RUNNING, ASKED, PARKED };

/* Addresses are numbered from 1, and each move takes the next. Sets of them are masks. */
byte home = 1, slot = 1, vacated;
byte collected; /* the address that is in the collection set, or 0 */
bool marking, forwarding, may_copy, pinning, stays;
bool locked;

/* The thread's context and record. */
mtype state = RUNNING;
byte slow_loads = EVERY_LOAD;
bool slow_stores, has_fresh, has_limit, top_moved, storing, busy, armed;
bool sees_forwarding, has_buffer, watched = true, absent;
byte log;

/* What the collector keeps for it. */
byte kept;
bool unlisted, knows_store;

byte value;    /* what the thread holds */
bool outdated; /* for the assertions only: the collector has gone on since the store read a flag */

inline pin(addresses) { stays = stays || (pinning && ((addresses) & bit_of(collected))) }

inline fill_flags() {
    slow_stores = marking;
    slow_loads = (watched -> EVERY_LOAD : sees_forwarding)
}

inline fill_buffer() { has_fresh = has_buffer; has_limit = has_buffer && !absent }

inline arm_flags() { slow_stores = true; slow_loads = EVERY_LOAD }

inline arm_buffer() {
#ifndef BROKEN_FRESH_STAYS
    has_fresh = false;
#endif
    has_limit = false
}

inline absence_begin() {
    unlisted = unlisted || (!watched && !absent);
    kept = kept | log; log = 0;
    watched = watched || !absent; absent = true; knows_store = storing;
    state = PARKED; has_buffer = false; outdated = true
}

inline call_begin() {
    busy = true;
    if
    :: armed ->
       d_step {
           !locked ->
           if
           :: absent -> state = RUNNING; sees_forwarding = forwarding; fill_flags(); fill_buffer()
           :: else
           fi
       }
    :: else
    fi;
    d_step { storing = false; outdated = false; knows_store = false }
}

inline call_end(is_armed) {
    if
    :: is_armed ->
       d_step {
           !locked ->
           if
           :: absent || state == ASKED -> absence_begin(); arm_flags(); arm_buffer()
           :: else -> armed = false; fill_flags(); fill_buffer()
           fi
       }
    :: else
    fi;
    busy = false
}

/* A capture sees what the thread holds. */
inline watch_renew() { absent = false; log = (value -> bit_of(value) : 0) }

inline safepoint() {
    d_step {
        if
        :: state == ASKED -> sees_forwarding = forwarding; pin(bit_of(value)); state = RUNNING
        :: else
        fi;
        watch_renew()
    }
}

inline riffle_load_slow() {
    call_begin();
    d_step {
        value = slot;
        if
        :: sees_forwarding && value == collected && home == collected && may_copy && !stays ->
           vacated = vacated | bit_of(home); home++
        :: sees_forwarding && value == collected && home == collected && !may_copy -> stays = true
        :: else
        fi;
        value = (sees_forwarding && value == collected -> home : value);
        log = (watched -> log | bit_of(value) : log)
    }
    if
#ifdef BROKEN_LAPSES_ABSENT
    :: d_step { watched -> watched = false; log = 0 } fill_flags()
#else
    :: d_step { watched && !absent -> watched = false; log = 0 } fill_flags()
#endif
#ifdef BROKEN_BARRIER_RENEWS
    :: d_step { absent = false; log = 0 }
#endif
    :: true
    fi;
    call_end(armed)
}

inline riffle_load() {
#ifdef BROKEN_FLAG_FIRST
    flag = slow_loads;
#endif
    value = slot;
#ifndef BROKEN_FLAG_FIRST
    flag = slow_loads;
#endif
    if
    :: flag ->
#ifdef BROKEN_NO_SECOND_LOOK
       flag = (flag == EVERY_LOAD || value == collected)
#else
       flag = (value == collected);
       flag = (flag || slow_loads == EVERY_LOAD)
#endif
    :: else
    fi;
    if
    :: flag -> d_step { flag = 0; value = 0 } riffle_load_slow()
    :: else
    fi
}

inline riffle_store() {
#ifndef BROKEN_NO_STORING
    storing = true;
#endif
    if
    :: d_step { has_fresh -> outdated = absent } /* the slot lies in that buffer */
    :: d_step { flag = slow_stores; outdated = absent }
    fi;
    if
    :: flag -> flag = 0; call_begin(); call_end(armed)
    :: else ->
#ifdef BROKEN_NO_STORING
       storing = true;
#endif
       d_step { assert(!outdated || knows_store); storing = false; knows_store = false }
    fi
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
       call_begin();
       safepoint();
       has_buffer = true;
       flag = armed; /* with no fence, call_end may read this before the context is written */
       fill_flags();
       fill_buffer();
       call_end(flag);
       flag = 0
    fi
}

active proctype thread() {
    byte flag;
    do
    :: riffle_load()
    :: assert(!(vacated & bit_of(value)))
    :: value = 0
    :: riffle_store()
    :: riffle_new()
    od
}

/* The requester, while it waits for the thread's answer. */
inline answer_await() {
    do
    :: state != ASKED -> break
    :: d_step { state == ASKED -> locked = true; armed = true }
       d_step { arm_flags() }
       d_step { arm_buffer() }
#ifdef BROKEN_IGNORES_BUSY
       away = true;
#else
       away = !busy;
#endif
#ifndef BROKEN_TRUSTS_ARMING
       away = away && slow_stores && slow_loads == EVERY_LOAD && !has_limit;
#ifndef BROKEN_FRESH_STAYS
       away = away && !has_fresh;
#endif
#endif
#ifndef BROKEN_TORN_BUFFER
       away = away && !top_moved;
#endif
       d_step {
           if
           :: away && state == ASKED -> absence_begin()
           :: else
           fi;
           away = false; locked = false
       }
    od;
    skip
}

/* Follows a change of the barriers, in the same step. */
inline world_ask() {
    state = (state == RUNNING -> ASKED : state);
    has_limit = false
}

/* Between collections, and once marking has begun, every object is where the slot says. */
inline keeping_gather() { kept = (unlisted -> kept | bit_of(home) : kept); unlisted = false }

active proctype control() {
    byte cycle;
    bool away;
    for (cycle : 1 .. CYCLES) {
        d_step { kept = (absent -> kept : 0); marking = true; world_ask() }
        answer_await();
        d_step { keeping_gather() }
        if
        :: d_step { home++; slot = home } /* another thread stores a new object */
        :: true
        fi;

        d_step { /* concurrent_pin */
            collected = home; stays = false; may_copy = false; pinning = true;
            marking = false; forwarding = true;
            world_ask()
        }
        answer_await();
        d_step {
            pin(kept);
#ifndef BROKEN_MOVES_UNLISTED
            stays = stays || unlisted;
#endif
            pinning = false; may_copy = true
        }

        d_step {
            if
            :: home == collected && !stays -> vacated = vacated | bit_of(home); home++
            :: else
            fi
        }
        slot = home;
        d_step { forwarding = false; world_ask() }
        answer_await();
        d_step { collected = 0; keeping_gather() }
    }
}
