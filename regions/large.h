/* Large objects: each has a run of pages to itself and never moves. */
#ifndef REGIONS_LARGE_H
#define REGIONS_LARGE_H

#include "regions/free_set.h"

/* Pages that have been taken for an object that the collector does not know of yet.
 * Its ranges are of pages' numbers. On a stack, the address of their end would keep the next object
 * alive. */
struct large_claim {
    struct range pages;
    struct range stale; /* the part of them that may not be zero */
};

enum large_status {
    LARGE_TAKEN,
    LARGE_NO_ROOM,
    LARGE_NO_HOLE,    /* there is room, but other large objects leave no run of addresses so long */
    LARGE_OVER_COMMIT /* there is room, once free pages elsewhere have been given back */
};

/* What a stripe of the large range may hold. Each stripe has a set of these as its summary, by
 * which jobs pass over it. An allocation adds to the set, and large_clear_marks makes it exact. */
enum large_content {
    LARGE_ANY = 1,   /* part of an object */
    LARGE_YOUNG = 2, /* of one that is not old */
    LARGE_REFS = 4   /* of one that has references */
};

/* The three steps of an allocation. Collections may run between them, and during the second, so a
 * half-zeroed array is never traced and delays no pause. `size` counts from the first page. */
enum large_status large_take(struct free_set *set, size_t size, struct large_claim *claim);
void large_prepare(const struct space *space, const struct large_claim *claim, bool zero);
ref_t large_publish(const struct space *space, const struct large_claim *claim, header_t header,
                    size_t length);

void large_free(struct free_set *set, ref_t object);

/* At the end of a collection, while no other job reads the stripe's summary. */
void large_clear_marks(const struct space *space, struct range stripe);

/* In the child of a fork: frees the pages that other threads had taken and not published. */
void large_drop_claims(struct free_set *set);

static inline uintptr_t large_page_address(const struct space *space, size_t index) {
    return large_base(space) + (index << space->page_shift);
}

static inline struct large_page *large_page_of(const struct space *space, ref_t object) {
    return &space->large_pages[large_page_index(space, object)];
}

/* The part of the large range beyond which nothing is in use. */
static inline struct range large_range(const struct space *space) {
    return (struct range){large_base(space),
                          large_page_address(space, LOAD(&space->large_pages_touched, RELAXED))};
}

/* How many stripes cover that part. */
static inline size_t large_stripe_count(const struct space *space) {
    return align_up(range_size(large_range(space)), space->region_size) >> space->region_shift;
}

static inline struct range large_stripe_range(const struct space *space, size_t index) {
    uintptr_t start = large_base(space) + (index << space->region_shift);
    return (struct range){start, start + space->region_size};
}

static inline bool large_stripe_has(const struct space *space, size_t index, unsigned content) {
    return LOAD(&space->large_stripes[index], RELAXED) & content;
}

/* The object that owns the page of `address`, or 0. */
ref_t large_at(const struct space *space, uintptr_t address);

/* The first object that owns a page of `range`, or 0. Gives the pages that it owns there in
 * `part`, and moves the range past them. */
ref_t large_next(const struct space *space, struct range *range, struct range *part);

#endif
