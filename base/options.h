/* A heap's settings. option_table.h describes each one, and option_reader.h fills them in. */
#ifndef BASE_OPTIONS_H
#define BASE_OPTIONS_H

#include <limits.h>
#include <riffle.h>

#include "os/machine.h"
#include "os/util.h"

enum mode { MODE_GENERATIONAL, MODE_SATB, MODE_PASSIVE };
enum heuristics {
    HEURISTICS_ADAPTIVE,
    HEURISTICS_STATIC,
    HEURISTICS_COMPACT,
    HEURISTICS_AGGRESSIVE
};

enum log_level { LEVEL_INFO, LEVEL_DEBUG, LEVEL_TRACE };

#define MIN_HEAP_SIZE MB
#define NAME_SIZE 64

/* Every number is a uint64_t, so that one table can fill them all. */
struct options {
    uint64_t max_heap, min_heap, soft_max_heap, region_size;
    uint64_t headroom; /* in percent */
    uint64_t mode, heuristics;
    uint64_t workers, concurrent_workers;
    uint64_t affinity;
    uint64_t uncommit_delay;
    uint64_t interrupt, interrupt_delay, late_warning;
    uint64_t interrupt_signal; /* 0 for any that is free */
    uint64_t verify, help;
    uint64_t check, poison;
    uint64_t move_every, fail_allocation; /* 0 if not given */
    uint64_t log_level;
    uint64_t profile_interval; /* 0 when allocations are not sampled */
    char log[PATH_MAX], trace[PATH_MAX];
    char profile[PATH_MAX], region_map[PATH_MAX], oom_snapshot[PATH_MAX];
    char name[NAME_SIZE];
    char env_prefix[NAME_SIZE]; /* "" when the environment is not read */

    bool max_heap_given, headroom_given, concurrent_workers_given;
    struct machine machine;
};

#endif
