/* Memory outside the heap that objects own, as the program reports it.
 *
 * What is added counts as allocation, so it fills the nursery. The finalizers that give it back run
 * after a collection, so what the survivors own shows only later: it is the least that the count
 * has been before the next collection ends, less what was added too late to be judged. The rules
 * compare that with what the last whole-heap collection left. Growth must show twice in a row,
 * since the next collection may end before the finalizers have had their turn.
 *
 * Nothing bounds this memory as the free set bounds the heap's. So half of an allowance makes the
 * planned collection due, and a thread that adds all of it must wait for that. */
#ifndef CONTROL_OUTSIDE_H
#define CONTROL_OUTSIDE_H

#include "os/util.h"

/* For memory that nobody reports (owned.h). */
enum outside_level {
    OUTSIDE_CALM,
    OUTSIDE_YOUNG_DUE, /* the planned collection should start now */
    OUTSIDE_DUE,       /* a whole-heap one should */
    OUTSIDE_OVERRUN    /* and threads should wait for it */
};

struct outside {
    /* Atomic. Threads race on `low`, which costs it some precision and no more. */
    int64_t bytes;
    uint64_t added;              /* the sum of the positive reports */
    uint64_t due_at, overrun_at; /* of that sum */
    size_t low;                  /* the least that `bytes` has been since the last collection */
    unsigned unreported;         /* an enum outside_level */

    /* The control thread's. */
    uint64_t added_at_begin; /* of the collection under way */
    size_t unjudged;         /* added while the last one ran */
    bool after_whole;        /* that was a whole-heap one */
    size_t last_kept;        /* what its survivors seemed to own */
    size_t owned, growth;    /* see struct usage */
};

/* Any thread. */
void outside_add(struct outside *outside, ptrdiff_t bytes);

static inline size_t outside_bytes(const struct outside *outside) {
    int64_t bytes = LOAD(&outside->bytes, RELAXED);
    return bytes > 0 ? (size_t)bytes : 0;
}

static inline bool outside_is_due(const struct outside *outside) {
    return LOAD(&outside->added, RELAXED) > LOAD(&outside->due_at, RELAXED);
}

static inline bool outside_has_overrun(const struct outside *outside) {
    return LOAD(&outside->added, RELAXED) > LOAD(&outside->overrun_at, RELAXED) ||
           LOAD(&outside->unreported, RELAXED) == OUTSIDE_OVERRUN;
}

static inline void outside_set_unreported(struct outside *outside, enum outside_level level) {
    STORE(&outside->unreported, level, RELAXED);
}

/* For the control thread, around each collection, and with each plan. */
void outside_begin(struct outside *outside);
void outside_end(struct outside *outside, bool young);
void outside_allow(struct outside *outside, size_t allowance);

#endif
