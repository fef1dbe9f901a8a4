/* Old marking, between young cycles, until a whole-heap cycle inherits its marks. The program
 * rearranges three objects meanwhile. Two are old, and the third may be allocated at any time.
 * Each has a strong slot, and the first has a weak slot too.
 *
 * Mirrors collect/old_marking.c, and slot_seed, marker_discover_weak and cards_trace
 * (collect/marker.c). The other models vouch that a cycle marks what was reachable at one instant, so here a cycle is
 * one step. Old marking runs beside the program, and reads a slot in one step and marks in another.
 *
 * Holds: no cycle frees an object that the program can reach, or leaves a weak slot pointing to an
 * object that it has freed.
 *
 * BROKEN_NO_OWED      a young cycle cleans a card without noting it as owed
 * BROKEN_OWED_ONLY    the whole-heap cycle reads the owed cards, and not the program's
 * BROKEN_NO_WEAK_CARD old marking passes a weak slot without noting its card
 * BROKEN_UNFINISHED   the marks are inherited while some marked objects have not been traced
 * BROKEN_NO_ROOTS     the whole-heap cycle trusts the seeds, and does not read the roots again */

#define OBJECTS 3 /* numbered from 1; 0 is NULL */
#define BIT(object) ((1 << (object)) & ~1)
#define HAS(set, object) (((set) & BIT(object)) != 0)

byte next[OBJECTS + 1]; /* next[0] is a root */
byte weak;              /* the first object's */
byte held;              /* the program's local */

/* Sets of objects. Each object has a card to itself. */
byte exists = BIT(1) | BIT(2), old = BIT(1) | BIT(2);
byte dirty, owed, old_marks, queued;
hidden byte marked, work, reachable, turn, each;

bool begun, ended;

#define ROOTS (BIT(next[0]) | BIT(held))
#define TARGET(set, object) (HAS(set, object) -> BIT(next[object]) : 0)
#define TARGETS(set) (TARGET(set, 1) | TARGET(set, 2) | TARGET(set, 3))

/* Adds to `set` all that `work` leads to among `condemned`, short of what is in it already. */
inline spread(set, condemned) {
    for (turn : 1 .. OBJECTS) {
        work = work & (condemned) & ~set;
        set = set | work;
        work = TARGETS(work)
    }
}

/* Frees all but `marked`. `cards` are those whose weak slots the cycle has met. */
inline sweep(cards) {
    weak = (HAS(cards, 1) && !HAS(marked, weak) -> 0 : weak);
    reachable = 0;
    work = ROOTS;
    spread(reachable, ~0);
    assert((reachable & ~marked) == 0);
    assert(!HAS(marked, 1) || !weak || HAS(marked, weak));
    exists = marked;
    old = marked;
    next[3] = (HAS(exists, 3) -> next[3] : 0)
}

inline young_cycle() {
    marked = old;
    work = ROOTS | TARGETS(dirty & old);
    spread(marked, ~old);
    if
    :: !begun -> /* it seeds old marking */
       old_marks = old & (ROOTS | TARGETS(dirty & old) | TARGETS(marked & ~old));
       queued = old_marks;
       begun = true
    :: else
    fi;
    sweep(dirty);
#ifndef BROKEN_NO_OWED
    owed = owed | dirty;
#endif
    dirty = 0
}

inline whole_heap_cycle() {
#ifndef BROKEN_OWED_ONLY
    owed = owed | dirty;
#endif
    marked = old_marks;
    work = TARGETS(owed & old_marks);
#ifndef BROKEN_NO_ROOTS
    work = work | ROOTS;
#endif
    spread(marked, ~0);
    sweep(owed | ~old_marks);
    ended = true
}

active proctype program() {
    atomic {
        next[0] = 1;
        if
        :: next[1] = 2
        :: weak = 2
        fi
    }
end:
    do
    :: d_step { !ended -> held = next[0] }
    :: d_step { !ended && held -> held = next[held] }
    :: d_step { !ended && next[0] == 1 -> held = weak }
    :: d_step { !ended -> held = 0 }
    :: d_step { !ended && !HAS(exists, 3) -> exists = exists | BIT(3); next[3] = held; held = 3 }
    :: d_step { !ended -> next[0] = held }
    :: d_step { !ended && next[0] -> each = next[0]; next[each] = held; dirty = dirty | BIT(each) }
    :: d_step { !ended && held -> next[held] = 0; dirty = dirty | BIT(held) }
    :: d_step { !ended && next[0] == 1 -> weak = held; dirty = dirty | BIT(1) }
    od
}

active proctype control() {
    byte ref;
    next[0];
    do
    :: d_step { young_cycle() }
    :: d_step { /* old_marking_advance */
           queued ->
           each = (HAS(queued, 1) -> 1 : (HAS(queued, 2) -> 2 : 3));
           queued = queued & ~BIT(each);
           ref = next[each];
#ifndef BROKEN_NO_WEAK_CARD
           owed = owed | (each == 1 && HAS(old & ~old_marks, weak) -> BIT(1) : 0)
#endif
       }
       d_step {
           queued = queued | (BIT(ref) & old & ~old_marks);
           old_marks = old_marks | (BIT(ref) & old);
           ref = 0
       }
#ifdef BROKEN_UNFINISHED
    :: begun -> break
#else
    :: begun && !queued -> break
#endif
    od;
    atomic { whole_heap_cycle() }
}
