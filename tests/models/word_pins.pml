/* Conservative words. Two threads load an object from a wide slot and from such words, store it in
 * them, and drop it. The marker reads one of the words; the other is in a new object.
 *
 * Mirrors regions/word_pins.h: slot_trace (collect/marker.c), value_keep (concurrent/barriers.c),
 * the conservative branch of riffle_store_, and where concurrent/cycle.c and collect/old_marking.c
 * change `pinning` and clear the bits. marking.pml shows that the object is marked.
 *
 * Holds: if the object is copied, no conservative word leads to the original.
 *
 * BROKEN_FRESH_UNPINNED  a store into the fresh buffer has no barrier
 * BROKEN_EARLY_END       stores stop pinning when they stop marking
 * BROKEN_NOT_INHERITED   the bits of old marking are cleared before the cycle that inherits it */

#define THREADS 2
#define TRACED 0
#define FRESH 1

bool word[2], held[THREADS]; /* each says whether it leads to the original */
bool card;                   /* of the traced word */
bool has_bit, stays, copied;

bool pinning, forwarding, sees_pinning[THREADS], sees_forwarding[THREADS], asked[THREADS];
bool fresh_exists; /* the new object is allocated once marking has begun */

inline store(which) {
    if
#ifdef BROKEN_FRESH_UNPINNED
    :: which == FRESH
    :: else ->
#else
    :: true ->
#endif
       has_bit = has_bit || (sees_pinning[_pid] && held[_pid]);
       card = card || which == TRACED
    fi;
    word[which] = held[_pid]
}

active [THREADS] proctype thread() {
    do
    :: d_step { /* the load barrier on a wide slot; after a copy it gives that */
           stays = stays || (sees_forwarding[_pid] && !copied);
           held[_pid] = !copied
       }
    :: held[_pid] = word[TRACED]
    :: held[_pid] = word[FRESH]
    :: held[_pid] = false
    :: store(TRACED)
    :: fresh_exists -> store(FRESH)
    :: d_step {
           asked[_pid] -> asked[_pid] = false;
           sees_pinning[_pid] = pinning;
           sees_forwarding[_pid] = forwarding;
           stays = stays || (forwarding && held[_pid])
       }
    od
}

inline round() {
    d_step { asked[0] = true; asked[1] = true }
    !asked[0] && !asked[1]
}

active proctype control() {
    bool inherits;
    if
    :: inherits = true; /* a young cycle cleans the card, and old marking then reads the word */
       d_step { asked[0] = true; asked[1] = true; card = false }
       !asked[0] && !asked[1];
       has_bit = has_bit || word[TRACED];
#ifdef BROKEN_NOT_INHERITED
       has_bit = false
#endif
    :: skip
    fi;
    pinning = true;
    round();
    fresh_exists = true;
    has_bit = has_bit || ((card || !inherits) && word[TRACED]);
#ifdef BROKEN_EARLY_END
    pinning = false;
#endif
    round(); /* the weak phase turns marking off */
    d_step { pinning = false; forwarding = true }
    round();
    d_step { copied = !has_bit && !stays }
    assert(!copied || !(word[TRACED] || word[FRESH] || held[0] || held[1]))
}
