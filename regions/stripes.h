/* The whole heap, cut up for a job: each region is a stripe, and so is each region's worth of the
 * large range. One huge array is therefore shared among workers like anything else.
 *
 * A job is given only the stripes that may hold work for it, so one that is empty costs the reading
 * of a few bytes. */
#ifndef REGIONS_STRIPES_H
#define REGIONS_STRIPES_H

#include <endian.h>

#include "regions/cards.h"
#include "regions/large.h"

struct stripes {
    const struct space *space;
    unsigned wanted; /* a set of enum large_content */
    bool young;
    size_t regions, end;
    size_t next; /* atomic */
};

struct stripe {
    struct region *region; /* NULL in the large range */
    struct range range;
};

/* Covers the regions that have objects, and the stripes of the large range that have any of
 * `wanted`, as far as either is in use by now. With `young` it leaves out the stripes that hold
 * only what was old before the cycle, and that nobody has stored to. */
static inline struct stripes stripes_begin(const struct space *space, unsigned wanted, bool young) {
    size_t regions = space_regions_touched(space);
    return (struct stripes){.space = space,
                            .wanted = wanted,
                            .young = young,
                            .regions = regions,
                            .end = regions + large_stripe_count(space)};
}

static inline bool stripe_is_dirty(const struct space *space, struct range stripe) {
    return cards_any(space, space->cards[0], stripe.start) ||
           cards_any(space, space->cards[1], stripe.start);
}

/* The first region from `index` on that a young cycle may have work in, or `end`. In a large heap
 * it passes over thousands, so it reads a word of each table at a time. A worker may read a region
 * that another has just taken and is changing; it then fails to take that stripe, and looks again.
 */
static inline size_t regions_skip_old(const struct space *space, size_t index, size_t end) {
    for (size_t first = align_down(index, WORD); first < end; first += WORD) {
        uint64_t young = le64toh(LOAD((const riffle_word_ *)(space->epochs + first), RELAXED) |
                                 LOAD((const riffle_word_ *)(space->unsettled + first), RELAXED));
        uint64_t dirty =
            cards_summaries(space->cards[0], first) | cards_summaries(space->cards[1], first);
        uint64_t found = (young | dirty) >> (index - first) * 8;
        if (found) {
            return size_min(index + (size_t)__builtin_ctzl(found) / 8, end);
        }
        index = first + WORD;
    }
    return end;
}

/* The first region from `index` on that the job covers, or `stripes->regions` at least. */
static inline size_t stripes_find_region(const struct stripes *stripes, size_t index) {
    for (; index < stripes->regions; index++) {
        index = stripes->young ? regions_skip_old(stripes->space, index, stripes->regions) : index;
        if (index == stripes->regions || region_has_objects(&stripes->space->regions[index])) {
            break;
        }
    }
    return index;
}

/* The first stripe from `index` on that the job covers, or `stripes->end` at least. */
static inline size_t stripes_find(const struct stripes *stripes, size_t index) {
    const struct space *space = stripes->space;
    index = stripes_find_region(stripes, index);
    if (index < stripes->regions) {
        return index;
    }
    for (; index < stripes->end; index++) {
        size_t large = index - stripes->regions;
        if (large_stripe_has(space, large, stripes->wanted) &&
            (!stripes->young || large_stripe_has(space, large, LARGE_YOUNG) ||
             stripe_is_dirty(space, large_stripe_range(space, large)))) {
            break;
        }
    }
    return index;
}

static inline bool stripes_take(struct stripes *stripes, struct stripe *stripe) {
    const struct space *space = stripes->space;
    size_t index = 0;
    size_t next = LOAD(&stripes->next, RELAXED);
    do {
        index = stripes_find(stripes, next);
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
