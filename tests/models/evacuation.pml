/* One object of the collection set and two slots that hold it, from the end of marking to the
 * cleanup. The load barrier comes on one thread at a time. Then a worker and two threads race to
 * copy the object or hold it in place, while the threads load, store, swap, hash and write.
 *
 * Mirrors object_evacuate and evacuator_resolve (concurrent/evacuator.c), pins_make_stay, gclab_keep,
 * slot_resolve and riffle_cas_ (concurrent/barriers.c), riffle_hash, slot_heal and region_update
 * (concurrent/updater.c), and concurrent_pin to concurrent_cleanup (concurrent/cycle.c).
 *
 * Holds: every thread gets the same address; no write, hash or store is lost; a user's CAS fails
 * only if the slot holds something else; only the winning copy exists; and the survivor's own
 * slots are updated.
 *
 * BROKEN_PLAIN_HEAL   a barrier heals with a store (trap 1)
 * BROKEN_CAS_ALIAS    a user's CAS takes the from-space alias for another object (trap 2)
 * BROKEN_LOSER_KEEPS  the loser of a race keeps its copy (trap 3)
 * BROKEN_EARLY_COPY   a barrier copies while another thread has none, so writes are lost (trap 4)
 * BROKEN_EARLY_PASS   until copies begin, a barrier gives the original without holding it in place
 * BROKEN_NO_PIN       a thread that answers does not pin what it holds
 * BROKEN_NO_HANDSHAKE the update does not wait for a barrier's copy to get its bits */

#define THREADS 2

/* Addresses. Process p copies to p + 1. */
#define ORIGINAL 0
#define OTHER 4   /* an object outside the set */
#define NOTHING 5
#define my_copy (_pid + 1)

mtype = { PLAIN, STAYS, FORWARDED };

mtype tag = PLAIN;
byte forwardee;
bool hashed[OTHER], listed[OTHER]; /* listed: a copy has its bits */
byte field[OTHER];
byte slot = ORIGINAL, second_slot = ORIGINAL; /* the threads only load the second */
bool kept, may_copy, freed;
bool has_barrier[THREADS], in_barrier[THREADS];

bool was_hashed, overwritten; /* for the assertions only */
byte writes;

#define home (tag == FORWARDED -> forwardee : ORIGINAL)

inline pins_make_stay(result) {
    if
    :: d_step { tag == PLAIN -> assert(!freed) }
       kept = true;
       d_step { tag = (tag == PLAIN -> STAYS : tag) }
    :: tag != PLAIN
    fi;
    d_step { assert(!freed); result = home }
}

inline object_evacuate(result) {
    if
    :: true -> pins_make_stay(result) /* settled, too large, or no room (trap 5) */
    :: d_step { tag == PLAIN -> header_hashed = hashed[ORIGINAL] }
       hashed[my_copy] = hashed[ORIGINAL];
       field[my_copy] = field[ORIGINAL];
       if
       :: d_step {
              tag == PLAIN && hashed[ORIGINAL] == header_hashed ->
              tag = FORWARDED; forwardee = my_copy
          }
          d_step { listed[my_copy] = true; result = my_copy }
       :: tag != PLAIN || hashed[ORIGINAL] != header_hashed ->
#ifdef BROKEN_LOSER_KEEPS
          listed[my_copy] = true;
#endif
          pins_make_stay(result)
       fi
    fi
}

inline evacuator_resolve(result) {
    if
#ifdef BROKEN_EARLY_COPY
    :: tag == PLAIN ->
#else
    :: tag == PLAIN && may_copy ->
#endif
       object_evacuate(result)
#ifdef BROKEN_EARLY_PASS
    :: tag == PLAIN && !may_copy
#endif
    :: else -> pins_make_stay(result)
    fi
}

/* riffle_load_ and slot_resolve. */
inline load(place, result) {
    d_step { in_barrier[_pid] = true; result = place }
    if
    :: result == ORIGINAL && has_barrier[_pid] && !freed ->
       evacuator_resolve(result);
       if
#ifdef BROKEN_PLAIN_HEAL
       :: result != ORIGINAL -> place = result
#else
       :: d_step { result != ORIGINAL && place == ORIGINAL -> place = result }
#endif
       :: else
       fi
    :: else
    fi;
    in_barrier[_pid] = false
}

inline riffle_cas(expected) {
    d_step { in_barrier[_pid] = true; tried = expected }
    do
    :: d_step { slot == tried -> assert(!overwritten); slot = OTHER; overwritten = true } break
    :: d_step { slot != tried -> tried = slot }
       if
#ifdef BROKEN_CAS_ALIAS
       :: tried == expected
#else
       :: (tried == ORIGINAL -> home : tried) == expected /* reference_as_seen */
#endif
       :: else -> assert(overwritten); break
       fi
    od;
    atomic { in_barrier[_pid] = false; tried = 0 }
}

inline round_answer() {
    if
#ifndef BROKEN_NO_PIN
    :: !has_barrier[_pid] && held == ORIGINAL -> pins_make_stay(held)
#endif
    :: else
    fi;
    has_barrier[_pid] = true
}

inline perhaps_answer() {
    if
    :: !has_barrier[_pid] -> round_answer()
    :: true
    fi
}

active [THREADS] proctype thread() {
    byte held = NOTHING, tried;
    bool header_hashed;
    perhaps_answer();
    if
    :: load(slot, held)
    :: _pid == 0 -> load(second_slot, held)
    fi;
    perhaps_answer();
    if
    :: held != OTHER ->
       d_step { field[held]++; writes++ }
       d_step { assert(held == home); hashed[held] = true; was_hashed = true }
    :: true
    fi;
    if
    :: held != OTHER -> riffle_cas(held)
    :: d_step { slot = OTHER; overwritten = true }
    :: true
    fi;
    d_step { assert(held == OTHER || held == home); held = NOTHING }
    round_answer()
}

/* A thread answers between barriers. */
inline world_handshake() { !in_barrier[0]; !in_barrier[1] }

active proctype control() {
    byte result;
    bool header_hashed, updated;
    has_barrier[0] && has_barrier[1]; /* concurrent_pin */
    may_copy = true;

    object_evacuate(result); /* concurrent_evacuate */
#ifndef BROKEN_NO_HANDSHAKE
    world_handshake();
#endif

    updated = (home == ORIGINAL -> kept : listed[home]); /* region_update */
    slot = (slot == ORIGINAL -> home : slot); /* slot_heal */
    second_slot = home;

    world_handshake(); /* concurrent_final_update_refs */
    freed = (home != ORIGINAL || !kept); /* concurrent_cleanup */

    timeout; /* the threads have finished */
    assert(updated && slot == (overwritten -> OTHER : home));
    assert(field[home] == writes && hashed[home] == was_hashed);
    assert(listed[1] + listed[2] + listed[3] == (home != ORIGINAL))
}
