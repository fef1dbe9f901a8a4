/* Which parts of the heap may have huge pages.
 *
 * A huge page is resident as a whole: one touch brings all of it in, and khugepaged later refills
 * any part that was given back. So a stretch of that size keeps the advice to be huge only while
 * all of it is committed, or none. The exception is the stretch that the heap is growing into.
 *
 * Each change of advice along the heap makes one more mapping, and the system limits those. Past a
 * bound, stretches that could be huge stay small. Both calls need the free set's lock. */
#ifndef REGIONS_HUGE_PAGES_H
#define REGIONS_HUGE_PAGES_H

#include "regions/space.h"

/* The committed pages of the large range, with a bit for each: those in use, and the free ones. */
struct large_bits {
    const uint64_t *taken, *spare;
};

/* Pages of the range have been committed, and are not yet touched. */
void huge_pages_after_commit(struct space *space, struct large_bits large, struct range range);

/* Pages of the range have been given back. */
void huge_pages_after_release(struct space *space, struct large_bits large, struct range range);

#endif
