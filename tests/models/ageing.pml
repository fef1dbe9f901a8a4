/* Ageing, over any sequence of young cycles with it and without it. The program allocates three
 * objects and rearranges them, between cycles and during them. Each has one slot, and a card to
 * itself.
 *
 * Mirrors ageing_promote (regions/ageing.c), cards_retire and cards_take_batch (regions/cards.c),
 * cards_trace (collect/marker.c), slot_update_and_remember_aged (concurrent/updater.c), and the
 * fresh buffer of riffle_store_. The other models vouch that a cycle marks what was reachable at one
 * instant, so here marking is one step, and the rest of the cycle another.
 *
 * Holds: no cycle frees an object that the program can reach.
 *
 * BROKEN_NO_KEEP       a cycle with ageing cleans the cards that it has read
 * BROKEN_KEPT_UNREAD   the next cycle does not look for the kept cards
 * BROKEN_COPY_FORGETS  a copy's card is dirtied for a newborn object, but not for an aged one
 * BROKEN_OLD_AT_ONCE   an object that stays in place skips its ageing, though it was fresh */

#define OBJECTS 3 /* numbered from 1; 0 is NULL */
#define BIT(object) ((1 << (object)) & ~1)
#define HAS(set, object) (((set) & BIT(object)) != 0)

byte next[OBJECTS + 1]; /* next[0] is a root */
byte held;              /* the program's local */

/* Sets of objects. `fresh` are those allocated since the last cycle began. */
byte fresh, condemned, aged, old, marked;
byte dirty;      /* cards, since the last cycle began */
byte read, kept; /* dirty before it began; kept by the cycle before */
hidden byte work, reachable, turn, each, moved;

#define EXISTS (fresh | condemned | aged | old)
#define ROOTS (BIT(next[0]) | BIT(held))
#define TARGET(set, object) (HAS(set, object) -> BIT(next[object]) : 0)
#define TARGETS(set) (TARGET(set, 1) | TARGET(set, 2) | TARGET(set, 3))
#define HOLDER(set, object) (HAS(set, next[object]) -> BIT(object) : 0)
#define HOLDERS(set) (HOLDER(set, 1) | HOLDER(set, 2) | HOLDER(set, 3))
#define FORGET(object) next[object] = (HAS(EXISTS, object) -> next[object] : 0)

/* Adds to `set` all that `work` leads to among `within`. */
inline spread(set, within) {
    for (turn : 1 .. OBJECTS) {
        work = work & (within) & ~set;
        set = set | work;
        work = TARGETS(work)
    }
}

inline store(holder, value) {
    each = holder;
    next[each] = value;
    dirty = dirty | (BIT(each) & ~fresh)
}

inline allocate(object) {
    fresh = fresh | BIT(object);
    next[object] = held;
    held = object
}

active proctype program() {
end:
    do
    :: d_step { held = next[0] }
    :: d_step { held -> held = next[held] }
    :: d_step { held = 0 }
    :: d_step { !HAS(EXISTS, 1) -> allocate(1) }
    :: d_step { !HAS(EXISTS, 2) -> allocate(2) }
    :: d_step { !HAS(EXISTS, 3) -> allocate(3) }
    :: d_step { next[0] = held }
    :: d_step { next[0] -> store(next[0], held) }
    :: d_step { held -> store(held, 0) }
    od
}

inline mark() {
    condemned = fresh;
    fresh = 0;
    read = dirty;
    dirty = 0;
#ifdef BROKEN_KEPT_UNREAD
    kept = 0;
#endif
    work = ROOTS | TARGETS((read | kept) & old);
    spread(marked, condemned | aged);
    kept = 0
}

/* With `moves`, every survivor is copied, and so leaves its card behind. */
inline sweep(ages, moves) {
    reachable = 0;
    work = ROOTS;
    spread(reachable, ~0);
    assert((reachable & ~(marked | old | fresh)) == 0);
    moved = (moves -> marked : 0);
    aged = (ages -> marked & condemned : 0);
#ifdef BROKEN_OLD_AT_ONCE
    aged = aged & ~(BIT(held) & ~moved);
#endif
    old = old | (marked & ~aged);
    condemned = 0;
    marked = 0;
#ifndef BROKEN_NO_KEEP
    kept = (ages -> read & ~moved & EXISTS : 0);
#endif
    read = 0;
    dirty = (dirty & ~moved & EXISTS) | (moved & HOLDERS(fresh));
#ifndef BROKEN_COPY_FORGETS
    dirty = dirty | (moved & old & HOLDERS(aged));
#endif
    FORGET(1);
    FORGET(2);
    FORGET(3)
}

active proctype control() {
    do
    :: d_step { mark() }
       if
       :: d_step { sweep(false, false) }
       :: d_step { sweep(false, true) }
       :: d_step { sweep(true, false) }
       :: d_step { sweep(true, true) }
       fi
    od
}
