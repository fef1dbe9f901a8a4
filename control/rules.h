/* The reasons to collect, as a table of rules. The first that applies makes the plan, and the log
 * and the metrics give its name.
 *
 * A plan is made once after each collection, in bytes of allocation. Nothing polls: the allocation
 * that passes the mark wakes the control thread, however suddenly the rate has changed. */
#ifndef CONTROL_RULES_H
#define CONTROL_RULES_H

#include "control/sizing.h"

struct situation {
    struct settings settings;
    struct forecast forecast;
    struct usage usage;
    uint64_t since_whole_ns;
    enum old_marking old_marking;
    bool owners_are_due;    /* see outside.h */
    unsigned ignored_rules; /* a bit for each cause. Only the tests set one, to show its worth. */
};

struct plan {
    struct collection collection;
    size_t after;                       /* the bytes that may be allocated before it starts */
    size_t capacity, outside_allowance; /* see struct sizes */
    uint64_t old_marking_ns;            /* the least that old marking should run before then */
    bool clears_soft;                   /* in a whole-heap cycle */
    bool give_up; /* it is a leak: run no more cycles, and fail an allocation that finds it so */
};

struct plan rules_plan(const struct situation *now);

/* Whether the heap is all but full of live data. */
bool rules_is_crowded(size_t live, size_t max_heap);

/* What a whole-heap cycle evacuates when the aim is a small heap. */
struct selection rules_tight_selection(enum heuristics heuristics);

#endif
