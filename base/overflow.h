/* Where a trace puts the work that its stack has no room for: a set of numbers, with a bit for
 * each. Adding never fails, and the set costs at most its bits however much is added. It gives
 * the lowest numbers first. One thread at a time may use it. */
#ifndef BASE_OVERFLOW_H
#define BASE_OVERFLOW_H

#include "base/bits.h"

/* One bit of each summary stands for this many numbers, which have 4 KB of bits. */
#define OVERFLOW_BLOCK ((size_t)1 << 15)

struct overflow {
    uint64_t *bits;
    uint64_t *filled;  /* by block: it may hold a number */
    uint64_t *touched; /* by block: it has been written since the last reset */
    size_t lowest;     /* no number in the set is lower */
    size_t end;        /* no block from this one on is touched */
    size_t count;      /* atomic, so that it can be peeked at */
    size_t bytes;      /* atomic, for the statistics: of the touched blocks */
};

/* The size of the summaries of a set of numbers below `limit`. */
static inline size_t overflow_summary_size(size_t limit) {
    return 2 * bits_bytes(limit / OVERFLOW_BLOCK + 1);
}

/* Both tables are zeroed. `bits` must be writable in each block that a number is added to. */
struct overflow overflow_over(uint64_t *bits, uint64_t *summary, size_t limit);

/* Does nothing if the number is in the set. */
void overflow_add(struct overflow *overflow, size_t number);

/* The set must not be empty. */
size_t overflow_take(struct overflow *overflow);

/* Empties the set, and gives its pages back. */
void overflow_reset(struct overflow *overflow);

static inline size_t overflow_count(const struct overflow *overflow) {
    return LOAD(&overflow->count, RELAXED);
}

#endif
