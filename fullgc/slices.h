/* A slice: a rising list of regions whose objects slide towards its start. No object leaves its
 * slice, so one worker computes its addresses and moves it with no lock. */
#ifndef FULLGC_SLICES_H
#define FULLGC_SLICES_H

#include "fullgc/preserved.h"
#include "regions/space.h"

#define SLICE_END UINT32_MAX

struct slice {
    _Alignas(CACHE_LINE) uint32_t first, last;
    size_t live_bytes, regions;
    struct preserved_stack preserved;
};

struct slices {
    const struct space *space;
    struct slice *list;
    size_t count;
    uint32_t *next; /* by region: the one that follows it in its slice */

    /* Objects may slide into pages that had been given back, and those would take the heap beyond
     * max_heap. So the pages that they leave must go back at once. */
    bool over_limit;
};

/* The memory is taken once, since there may be none when a full collection needs it. */
bool slices_init(struct slices *slices, const struct space *space, size_t count);
void slices_destroy(struct slices *slices);

/* Deals out every region that has objects, by their marked bytes. The regions that the live data
 * will fill go in equal runs, so that what is dense already stays put. Each of the rest goes to
 * the slice with the least live data, so that all slices end at about the same address. */
void slices_deal(struct slices *slices);

#endif
