/* The forecast: what the collector expects of the program, from the collections so far. It only
 * measures. sizing.h turns it into sizes, and rules.h into the next collection.
 *
 * All three are pure functions of plain data, so the tests run them against a simulated program. */
#ifndef CONTROL_FORECAST_H
#define CONTROL_FORECAST_H

#include "concurrent/cycle.h"

/* The heap at one moment, in bytes. */
struct usage {
    size_t used;
    size_t young;   /* the part of that which was allocated since the last cycle began */
    size_t granted; /* the part of its last capacity that it has committed */

    /* Free bytes among old objects: those that the program can fill, and those that it cannot. */
    size_t scattered, unusable;

    /* Outside the heap. Cycles read the roots, which include the stacks, and the records of
     * handles, pins and finalizers. */
    size_t roots, records;
    size_t owned;        /* by the objects that the last whole-heap collection kept; outside.h */
    size_t owned_growth; /* by those that have become old since */

    unsigned threads; /* of the program, that can be running at once */
    unsigned workers; /* of a cycle */
};

struct cost {
    uint64_t cpu_ns; /* of all workers, and of the threads that read their stacks */
    uint64_t wall_ns;
};

/* One finished collection. Its interval runs from the end of the one before to its own end. */
struct sample {
    enum scope scope;
    struct cost cost; /* with that of the old marking that it inherits */
    uint64_t interval_ns;
    uint64_t program_ns; /* the part of the interval in which each thread ran, added up */
    uint64_t stalled_ns; /* the same for allocations that helped or waited */
    size_t allocated;    /* in the interval, outside the heap too */
    size_t live, aged;   /* the first includes the second */
    size_t revived;      /* the part of `live` that is dead, and waits for finalizers */
    double newborn_kept; /* of a whole-heap one: the share of new bytes that it kept; or -1 */
    bool kept_soft;      /* it followed a soft reference */
    bool crowded;        /* the live data all but fills max_heap */
    bool held_up;        /* the program has mostly waited since the last whole-heap collection */
    struct usage after;
};

/* Zeroed, it stands for a new heap. */
struct forecast {
    double rate;              /* bytes for each nanosecond that a thread of the program runs */
    double peak_rate;         /* bytes for each nanosecond of the clock: the recent peak */
    struct cost young, whole; /* of one cycle */

    /* Shares of bytes. */
    double promoted;     /* of what is allocated: young cycles make it old */
    double newborn_kept; /* of what is allocated: it is alive when a whole-heap cycle first comes */
    double tenured;      /* of what is aged: it survives again */
    double renewed;      /* of the live data: it is replaced between two whole-heap cycles */
    double wasted;       /* of what becomes old: the next whole-heap cycle finds it dead */

    /* After the last collection. */
    struct usage last;
    size_t live, aged;
    uint64_t interval_ns;
    bool was_young;
    unsigned collections;

    /* After the last whole-heap collection. */
    size_t whole_live;
    size_t whole_old;    /* with the gaps that the program cannot fill */
    size_t whole_spread; /* with all gaps */
    unsigned steady; /* how many in a row have found about as much live data as the one before */

    size_t live_at_seeding; /* of the old marking under way, or 0 */
    bool kept_soft;         /* a soft reference has been followed since they were cleared */

    /* Whole-heap collections that found the heap crowded, with more live data than any before, and
     * the program held up. */
    unsigned strikes;
    size_t record_live;
};

struct forecast forecast_learn(struct forecast forecast, struct sample sample);

/* Gaps that the program cannot fill are no better than garbage, until copies fill them. */
static inline size_t usage_old(struct usage usage) {
    return size_less(usage.used, usage.young) + usage.unusable;
}

static inline size_t scaled(size_t bytes, double factor) {
    return (size_t)((double)bytes * factor);
}

static inline double share_of(size_t part, size_t whole) {
    return (double)size_min(part, whole) / (double)size_max(whole, 1);
}

#endif
