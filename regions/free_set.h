/* The free set: who may allocate where, and the heap's two limits.
 *
 * `used` never passes max_heap, and for the program it stops short by the evacuation reserve.
 * `committed` never passes max_heap either, outside a full collection; where it is in the way,
 * free pages elsewhere go back to the system first (commit.h). */
#ifndef REGIONS_FREE_SET_H
#define REGIONS_FREE_SET_H

#include "base/lock.h"
#include "regions/holes.h"
#include "regions/huge_pages.h"
#include "regions/space.h"

/* The two never fill the same region at once. */
enum taker { FOR_PROGRAM, FOR_COLLECTOR };

/* A request for more than MIN_GAP has an open region of its own, so that its search does not throw
 * away the small gaps that others could use. */
enum { OPEN_SMALL, OPEN_MEDIUM, OPEN_KINDS };

/* The sets of regions to take from. ROOMY is those of GAPPED that are nearly empty, or have a long
 * gap. */
enum source { SOURCE_EMPTY, SOURCE_UNCOMMITTED, SOURCE_GAPPED, SOURCE_ROOMY, SOURCES };

struct free_set {
    struct space *space;
    size_t max_heap; /* only free_set_narrow changes it */

    /* Policy, set from above. Atomic. */
    size_t reserve;   /* what the program must leave for evacuation */
    size_t goal;      /* beyond this, the program fills any gap rather than commit more */
    unsigned sharers; /* the attached threads, each of which may leave a span unfilled */
    bool spares_gaps; /* it goes a little further first, since young cycles are slow among gaps */

    struct lock release_lock; /* one thread at a time gives pages back; see also sweep.h */
    struct lock lock;         /* guards the rest; the first three may be read without it */
    size_t used, committed;
    uint64_t allocated; /* by the program, ever */
    uint64_t opened;    /* of whole regions taken by anybody, ever; atomic */
    size_t returned;    /* counted in `allocated`, handed back, and not yet taken again */
    size_t spare;       /* committed, in empty regions and free large pages */
    size_t spare_low;   /* the least that `spare` has been since uncommit last looked */

    /* For a span, by the program: since the last whole-heap mark, and in the period before. */
    size_t largest_request[2];

    bool growing; /* atomic: the program has taken the last of the empty regions */
    bool refused; /* the system refused the last addresses that were to be opened */
    uint32_t cycle;
    uint32_t forked_in; /* the cycle of the last fork: older regions may be shared */
    bool marking;       /* what the program fills now may come to hold stale references */
    bool sweeping;      /* old regions' bitmaps are being rewritten, so the collector keeps out */
    struct region *open[2][OPEN_KINDS];
    uint64_t *sources[SOURCES];

    struct holes holes;      /* of the large range */
    uint64_t *large_spare;   /* by page */
    size_t large_page_limit; /* no object may reach beyond this page */
    size_t large_old_bytes;  /* the sweep's, with no lock */
    size_t large_spare_end;  /* no spare page from this one on can be given back */
    size_t tables_size;
};

bool free_set_init(struct free_set *set, struct space *space, size_t max_heap);
void free_set_destroy(struct free_set *set);

/* In a pause: lowers max_heap to what narrow slots reach, and gives up the addresses beyond their
 * codes. The first says whether all of those are unused. */
bool free_set_may_narrow(const struct free_set *set);
void free_set_narrow(struct free_set *set);

/* Closes the program's regions and starts a new epoch. A handshake must then retire every buffer.
 */
void free_set_begin_marking(struct free_set *set);

/* Once no thread can store a reference to an object that is yet to move. */
void free_set_end_marking(struct free_set *set, struct condemned condemned);
void free_set_end_sweeping(struct free_set *set);

/* Lets go of a taker's open regions. Gaps left in the program's cannot be used until the next
 * sweep. */
void free_set_close(struct free_set *set, enum taker taker);

/* In a full collection: takes every region that has objects out of the set. */
void free_set_withdraw_all(struct free_set *set);

/* What a cycle may do with a region. */
enum withdrawal {
    WITHDRAWN,   /* it is the caller's until free_set_add */
    IN_USE,      /* its old objects are part of the cycle, but its gaps are somebody else's */
    NOT_IN_CYCLE /* it had no objects as the cycle began */
};
enum withdrawal free_set_withdraw(struct free_set *set, struct region *region);

/* Puts back a withdrawn region: whole if it has no old bytes, and otherwise with the gaps that are
 * in the line table. */
void free_set_add(struct free_set *set, struct region *region, size_t free_bytes,
                  size_t largest_gap);

/* The free bytes that lie among old objects. */
struct gap_census {
    size_t scattered; /* where the program allocates, though slowly */
    size_t unusable;  /* in regions with no gap for the largest of its recent requests */
};
struct gap_census free_set_count_gaps(struct free_set *set);

/* The first gap of `least` bytes or more in a stretch of a region, cut to it. If there is none, it
 * is empty and lies at the stretch's end. `least` is not 0. */
struct range free_set_gap(const struct space *space, struct range range, size_t least);
uintptr_t free_set_gap_start(const struct space *space, struct range range, size_t least);

size_t free_set_gap_bytes(const struct space *space, struct range range);

static inline size_t free_set_used(const struct free_set *set) {
    return LOAD(&set->used, RELAXED);
}

static inline size_t free_set_committed(const struct free_set *set) {
    return LOAD(&set->committed, RELAXED);
}

static inline uint64_t free_set_allocated(const struct free_set *set) {
    return LOAD(&set->allocated, RELAXED);
}

static inline struct large_bits free_set_large_bits(const struct free_set *set) {
    return (struct large_bits){.taken = set->holes.taken, .spare = set->large_spare};
}

/* The least that a taker asks of a gap. */
static inline size_t taker_smallest_gap(enum taker taker) {
    return taker == FOR_PROGRAM ? MIN_GAP : LINE_SIZE;
}

/* How much more the program may take. */
static inline size_t free_set_room(const struct free_set *set) {
    return size_less(set->max_heap, free_set_used(set) + LOAD(&set->reserve, RELAXED));
}

/* The books, for spans.c, large.c and commit.c. Under the lock. */
void free_set_charge(struct free_set *set, enum taker taker, size_t bytes);
void free_set_take_spare(struct free_set *set, size_t bytes);
void free_set_list(struct free_set *set, const struct region *region);
void free_set_unlist(struct free_set *set, const struct region *region);

/* After pages have been given back: lowers the space's two extents, which bound every pass, and
 * closes the addresses beyond them. */
void free_set_shrink(struct free_set *set);

/* Counts `bytes` more as committed, which lie in `range`, and opens its addresses. Gives false if
 * max_heap or the system does not allow that. huge_pages_after_commit must follow. */
bool free_set_commit(struct free_set *set, struct range range, size_t bytes);

/* The region's remaining gaps count as used until it is next swept. */
void free_set_drop_gaps(struct free_set *set, struct region *region);

#endif
