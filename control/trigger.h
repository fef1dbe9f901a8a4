/* When the next cycle starts, and what it collects. These are pure functions of plain data, so
 * that the tests can run them against a simulated program.
 *
 * A plan is made once after each collection, in bytes of allocation. Nothing polls: the allocation
 * that passes the mark wakes the control thread, however suddenly the rate has changed. */
#ifndef CONTROL_TRIGGER_H
#define CONTROL_TRIGGER_H

#include "collect/collector.h"

struct trigger_settings {
    enum heuristics heuristics;
    bool generational;
    size_t min_heap;
    size_t max_heap; /* less the evacuation reserve */
    size_t soft_max;
    bool follows_live; /* nobody gave the heap a budget */
};

/* The time that cycles took, and the bytes that the program allocated for it. */
struct trigger_work {
    uint64_t ns, bytes;
};

/* What has been learnt. Zeroed, it stands for a new heap. */
struct trigger_history {
    double rate; /* bytes per nanosecond: the recent peak */
    uint64_t young_ns, whole_ns;
    size_t nursery;
    size_t whole_live, whole_old; /* just after the last whole-heap collection */
    size_t allowance;             /* the least room above the live data; see MAX_ALLOWANCE */
    double felt_share;
    unsigned collections;

    size_t live, used;  /* after the last collection */
    size_t unjudged;    /* allocated while it ran */
    double survival;    /* the share of the nursery that the last young cycle kept */
    double wasted;      /* the share of what was promoted that the last whole-heap one found dead */
    size_t whole_freed; /* by that collection */
    unsigned rest,
        last_rest; /* the whole-heap cycles to come before the next young one; see MAX_REST */
    size_t aged;   /* the part of `live` that is */
    unsigned ageing_rest, last_ageing_rest; /* the same before the next cycle with ageing */
    struct trigger_work period, lately; /* since the last whole-heap cycle began; its latest part */
    bool cramped; /* young cycles have become dearer than a whole-heap one would make them */
    size_t live_at_seeding;
    size_t promoted_ahead; /* while old marking last ran */

    size_t roots, records, scattered,
        unusable;   /* after the last collection; see struct trigger_state */
    bool kept_soft; /* a soft reference has been followed since they were cleared */

    /* Whole-heap collections that found the heap all but full of live data, more than any before,
     * with the program held up for most of the time since the last. */
    unsigned strikes;
    size_t record_live;
};

struct trigger_state {
    size_t used;
    size_t young;   /* the part of that which was allocated since the last cycle began */
    size_t outside; /* how far outside memory has grown since the last whole collection */
    uint64_t since_whole_ns;
    enum old_marking old_marking;
    unsigned threads; /* of the program, that can be running at once */

    /* Free bytes among old objects: those that the program can fill, and those that it cannot. */
    size_t scattered, unusable;

    /* Bytes outside the heap. Every cycle reads the roots, which include the stacks. Only
     * whole-heap cycles read all the records: handles, pins and finalizers. */
    size_t roots, records;
};

/* One finished collection. */
struct trigger_sample {
    bool young, uses_old_marking; /* see struct cycle_plan */
    bool requested;               /* by the program */
    uint64_t old_marking_ns;      /* since the last whole-heap collection */
    uint64_t duration_ns;
    uint64_t interval_ns;       /* since the one before ended */
    size_t allocated;           /* in that interval */
    uint64_t whole_interval_ns; /* since the last whole-heap collection ended */
    size_t live, aged, max_heap;
    double held_share; /* of the time since the last whole-heap collection: paused or stalled */
    double felt_share; /* of the interval: what collecting took from the running threads */
    struct trigger_state after;
    bool kept_soft; /* it followed a soft reference */
};

struct trigger_plan {
    size_t after; /* the bytes that may be allocated before the cycle starts */
    bool young, uses_old_marking, ages; /* see struct cycle_plan */
    uint64_t old_marking_ns; /* the least that old marking should run before that cycle */
    enum cause cause;
    struct selection selection;
    size_t capacity; /* the size that the heap should stay under */

    bool clears_soft; /* in a whole-heap cycle */
    bool give_up; /* it is a leak: run no more cycles, and fail an allocation that finds it so */
};

/* During a cycle, allocations assist while less than `assist_below` is free under `ceiling`. */
struct trigger_pace {
    size_t ceiling, assist_below;
    uint64_t expected_ns;
};

/* Whether the heap is all but full of live data. */
bool trigger_is_at_brim(size_t live, size_t max_heap);

struct trigger_history trigger_learn(struct trigger_history history, struct trigger_sample sample);

struct trigger_plan trigger_plan(struct trigger_settings settings, struct trigger_history history,
                                 struct trigger_state state);

/* How many workers the next cycle should have, if the last had `workers`. */
unsigned trigger_workers(unsigned workers, struct trigger_sample sample);

/* For a cycle that starts with `used` bytes in use. */
struct trigger_pace trigger_pace(struct trigger_settings settings, struct trigger_history history,
                                 size_t used, bool young);

/* For how long a thread that has just allocated `bytes` should help, with `room` left for it. */
uint64_t trigger_assist_ns(struct trigger_pace pace, size_t used, size_t room, size_t bytes);

/* For how long an allocation that has found no room should help, before it stops the program. */
uint64_t trigger_patience_ns(size_t bytes);

/* What a whole-heap cycle evacuates when the aim is a small heap. */
struct selection trigger_tight_selection(enum heuristics heuristics);

#endif
