/* The cost suite. A run makes garbage three times, and reports the CPU time for each GB: in an
 * empty heap, beside many old things of one kind, and after those have been released. */
#ifndef BENCH_COST_H
#define BENCH_COST_H

#include "harness/workload.h"
#include "memory/memory.h"

struct cell {
    RIFFLE_REF(struct cell) next;
    size_t value;
};
typedef RIFFLE_REF(struct cell) cell_ref;

struct cell *cell_new(size_t value);

/* Ends the run unless the cell is there and has that value. */
void cell_check(const struct cell *cell, size_t value);

/* A large object that holds no reference. Buffers of BUFFER_BYTES leave holes too small for it. */
enum { BUFFER_BYTES = 48000, LARGE_GARBAGE_BYTES = 60000 };

struct trial {
    size_t count;       /* of the things */
    bool large_garbage; /* otherwise it is cells */
    size_t garbage_bytes;
};

/* Makes the things, calls trial_measure, checks them and releases them. */
typedef void trial_fn(const struct trial *trial);

/* Makes all that is live old, and measures beside it. */
void trial_measure(const struct trial *trial);

uint64_t trial_run(const struct config *config, trial_fn *hold, size_t count, bool large_garbage);

/* Defines the workload `name`_cost from the function `name`_hold. `count` is N, at a scale of 1. */
#define COST_WORKLOAD(name, count, large_garbage)                                                  \
    static uint64_t name##_run(const struct config *config) {                                      \
        return trial_run(config, name##_hold, count, large_garbage);                               \
    }                                                                                              \
    const struct workload name##_cost = {#name, 0, 1, name##_run}

#endif
