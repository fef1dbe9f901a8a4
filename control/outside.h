/* Memory outside the heap that objects own, as the program reports it.
 *
 * Only a whole-heap collection can show how much of it is still needed. What that leaves is the
 * baseline. Growth beyond the baseline by half of an allowance makes the next such collection due,
 * and growth by all of it makes the threads that report more wait for that collection. */
#ifndef CONTROL_OUTSIDE_H
#define CONTROL_OUTSIDE_H

#include "os/util.h"

/* All atomic. Threads race on `low`, which costs the baseline some precision and no more. */
struct outside {
    int64_t bytes;
    uint64_t added; /* the sum of the positive reports */

    /* About the last whole-heap collection. */
    size_t unjudged; /* the growth while it ran, which it could not tell to be needed or not */
    size_t low;      /* the least that `bytes` has been since: finalizers run after it */
    size_t live;     /* in the heap */

    unsigned unreported; /* an enum outside_level, for memory that nobody reports (owned.h) */
};

enum outside_level { OUTSIDE_CALM, OUTSIDE_DUE, OUTSIDE_OVERRUN };

/* Any thread. */
void outside_add(struct outside *outside, ptrdiff_t bytes);
enum outside_level outside_level(const struct outside *outside);

static inline void outside_set_unreported(struct outside *outside, enum outside_level level) {
    STORE(&outside->unreported, level, RELAXED);
}

/* How far it has risen from its lowest since the last whole-heap collection. */
size_t outside_growth(const struct outside *outside);

/* A whole-heap collection has ended. There were `bytes_before` when it began. */
void outside_collected(struct outside *outside, size_t bytes_before, size_t live);

static inline size_t outside_bytes(const struct outside *outside) {
    int64_t bytes = LOAD(&outside->bytes, RELAXED);
    return bytes > 0 ? (size_t)bytes : 0;
}

#endif
