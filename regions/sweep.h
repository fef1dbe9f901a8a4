/* Turning a finished mark into free space. The sweep reads the bitmaps, and hardly the heap: dead
 * objects are not overwritten, they only lose their bit.
 *
 * Under the option `poison` their pages become unreadable. So a thread that searches for an object
 * while a sweep may be running holds the free set's `release_lock` then. */
#ifndef REGIONS_SWEEP_H
#define REGIONS_SWEEP_H

#include "regions/free_set.h"

/* Promotes the marked objects of a region outside the collection set where they lie, and frees the
 * rest. The marks stay, for updating references. */
void sweep_region(struct free_set *set, struct region *region, struct condemned condemned);

/* The bytes of large objects, after a sweep. */
struct large_census {
    size_t live, aged;            /* as for the regions, the first includes the second */
    size_t newborn, newborn_kept; /* of those that it was the first to judge */
};

/* Frees the dead large objects, and ages or promotes the rest. */
struct large_census sweep_large(struct free_set *set, struct condemned condemned);

/* Forgets a region's buffers: from here on, only its live bitmap says what is an object. */
void sweep_forget_buffers(const struct space *space, const struct region *region);

/* Returns a withdrawn region to the free set, by its live bitmap. Gaps are looked for only if at
 * least `worthwhile` of its bytes are not live. */
void sweep_recycle(struct free_set *set, struct region *region, size_t worthwhile);

/* What a cycle takes for `worthwhile`. Less finds more gaps, and reads more headers for each. */
static inline size_t sweep_worthwhile(const struct free_set *set) {
    bool tight = free_set_used(set) > LOAD(&set->goal, RELAXED) / 4 * 3;
    return set->space->region_size / (tight ? 32 : 8);
}

#endif
