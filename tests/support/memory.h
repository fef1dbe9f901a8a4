/* What the kernel says of the memory of this process. */
#ifndef TESTS_MEMORY_H
#define TESTS_MEMORY_H

#include "tests/support/fixture.h"

/* What Riffle promises: its part of the RSS peaks within this. */
static inline size_t budget_of(size_t max_heap) {
    return max_heap + max_heap / 10 + 8 * MB;
}

/* Makes the peak start again from the present RSS, and gives that. */
size_t resident_peak_reset(void);

/* How far the RSS, or its peak, is above `before`. */
size_t resident_above(size_t before);
size_t resident_peak_above(size_t before);

/* Riffle's part of the RSS: the heap's and its side tables' pages that the kernel says are
 * resident, and its queues and records as the statistics count them. */
size_t resident_of_heap(riffle_heap *heap);

/* The sum of `measure` over the mappings that have, or lack, a flag of /proc/self/smaps. */
size_t mappings_sum(const char *flag, bool has, size_t (*measure)(struct range));

/* For `main`: says why, and gives the exit code of a skipped test. */
int skip_for_shadow_memory(void);

#endif
