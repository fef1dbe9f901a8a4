/* A simulated program and collector, for the policy in control/. */
#ifndef TESTS_SIMULATION_H
#define TESTS_SIMULATION_H

#include "control/rules.h"

/* The shares are of the bytes that it allocates in the heap. */
struct program {
    double rate;        /* bytes per nanosecond, of all threads */
    double survival;    /* outlives a young cycle */
    double dies_aged;   /* the share of those that does not outlive a second */
    double growth;      /* stays live for good */
    double cached;      /* only soft references keep it; part of `survival` */
    double finalized;   /* is dead, and kept for one collection by a finalizer */
    double splintering; /* for each byte promoted, the gaps left that nothing fits */
    double moving;      /* for the time that tracing it takes, a whole-heap cycle's to move it */
    double owning;      /* for each byte, those outside the heap that it reports */
    double hiding;      /* the same for those that it does not report */
};

struct simulation {
    /* For a test to set. */
    struct situation situation; /* its settings, and the rules to ignore */
    size_t live;
    size_t stuck;          /* used, in gaps beside pins that no cycle can close */
    size_t roots, records; /* outside the heap */
    unsigned threads;
    double trace_rate; /* bytes per nanosecond */

    /* What has happened. A test may reset these. */
    double now, worked, assisted; /* nanoseconds */
    size_t allocated, peak, peak_outside;
    unsigned young_cycles, whole_cycles, overflows, clearings, inheritances;

    struct plan plan;
    struct pace pace;
    bool cycling;
    double ended, whole_ended, began, work, work_left, assisted_at_end, old_work;
    struct cost old_marking;
    size_t old, aged, young, condemned, since_end, committed;
    size_t soft, splinters, scattered, floating, promoted; /* since the last whole-heap cycle */
};

/* Without `follows_live` the heap uses its budget. */
struct simulation simulation_new(size_t max_heap, bool generational, bool follows_live);

void simulate(struct simulation *sim, struct program program, double seconds);

/* The collector's CPU time for each byte allocated, in nanoseconds, once the heap has settled. It
 * resets the counts and the peaks first. */
double simulation_cost(struct simulation *sim, struct program program, double seconds);

#endif
