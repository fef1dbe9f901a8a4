/* A histogram of times. Each is rounded up to two significant decimal digits, so that a percentile
 * is less than a tenth too high, and a round bound such as 2.5 ms is a bucket's exact end. */
#ifndef BASE_DURATIONS_H
#define BASE_DURATIONS_H

#include "os/util.h"

/* 0 to 100 ns, and then 90 for each power of ten up to 100 s. The last takes all that is longer. */
#define DURATION_BUCKETS (101 + 9 * 90 + 1)

/* All atomic. */
struct durations {
    uint64_t count, total_ns, max_ns;
    uint64_t buckets[DURATION_BUCKETS];
};

void durations_add(struct durations *durations, uint64_t ns);

/* How many lie above `low` and up to `high`, which have two significant digits or are NEVER. A
 * `low` of 0 takes in 0 itself. */
uint64_t durations_between(const struct durations *durations, uint64_t low, uint64_t high);

/* The time that so many thousandths of them do not pass. 0 if there are none. */
uint64_t durations_percentile(const struct durations *durations, unsigned thousandths);

#endif
