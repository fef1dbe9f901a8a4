/* The whole heap, cut up for a job: each region is a stripe, and so is each region's worth of the
 * large range. One huge array is therefore shared among workers like anything else.
 *
 * A job is given only the stripes that may hold work for it, so one that is empty costs the reading
 * of a byte. */
#ifndef REGIONS_STRIPES_H
#define REGIONS_STRIPES_H

#include "regions/large.h"

struct stripes {
    const struct space *space;
    unsigned wanted; /* a set of enum large_content */
    size_t regions, end;
    size_t next; /* atomic */
};

struct stripe {
    struct region *region; /* NULL in the large range */
    struct range range;
};

/* Covers the regions that have objects, and the stripes of the large range that have any of
 * `wanted`, as far as either is in use by now. */
static inline struct stripes stripes_begin(const struct space *space, unsigned wanted) {
    size_t regions = space_regions_touched(space);
    return (struct stripes){.space = space,
                            .wanted = wanted,
                            .regions = regions,
                            .end = regions + large_stripe_count(space)};
}

static inline bool stripes_include(const struct stripes *stripes, size_t index) {
    const struct space *space = stripes->space;
    return index < stripes->regions
               ? region_has_objects(&space->regions[index])
               : large_stripe_has(space, index - stripes->regions, stripes->wanted);
}

static inline bool stripes_take(struct stripes *stripes, struct stripe *stripe) {
    const struct space *space = stripes->space;
    size_t index = 0;
    size_t next = LOAD(&stripes->next, RELAXED);
    do {
        for (index = next; index < stripes->end && !stripes_include(stripes, index);) {
            index++;
        }
    } while (next < stripes->end && !CAS(&stripes->next, &next, index + 1, RELAXED, RELAXED));
    if (index >= stripes->end) {
        return false;
    }
    if (index < stripes->regions) {
        stripe->region = &space->regions[index];
        stripe->range = region_range(space, stripe->region);
    } else {
        *stripe = (struct stripe){NULL, large_stripe_range(space, index - stripes->regions)};
    }
    return true;
}

#endif
