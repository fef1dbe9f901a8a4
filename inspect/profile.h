/* The allocation profile: sampled objects by call stack, in the text form of tcmalloc's heap_v2,
 * which both the Perl and the Go pprof read and scale up.
 *
 * Each sample has a weak handle. It counts as live from when a collection that began after it has
 * left the handle alone, until one clears it; so garbage that merely awaits a cycle never does. */
#ifndef INSPECT_PROFILE_H
#define INSPECT_PROFILE_H

#include "collect/collector.h"
#include "inspect/output.h"

#define PROFILE_MAX_FRAMES 64

struct call_stack {
    size_t depth;
    uintptr_t frames[PROFILE_MAX_FRAMES]; /* return addresses, the innermost first */
};

struct profile {
    struct collector *collector;
    size_t interval; /* the mean bytes between samples; 0 when off */
    uint64_t draws;  /* atomic */

    struct lock lock; /* guards the rest */
    struct site **buckets;
    struct site *sites; /* the newest first; none is ever removed */
    size_t site_count;
    struct sample *fresh; /* taken since the last collection began */

    /* The control thread's. */
    struct sample *on_trial, *survivors; /* of young objects, and of old ones */
};

/* Gives false if the process is out of memory; it must be destroyed either way. */
bool profile_init(struct profile *profile, struct collector *collector, size_t interval);
void profile_destroy(struct profile *profile);

/* A distance to the next sample. They are exponential, so that no pattern of allocations can fall
 * into step with them, and so that one may be thrown away and drawn again at any time. */
size_t profile_draw(struct profile *profile);

/* By the running thread that allocated it. Without memory, the sample is dropped. */
void profile_add(struct profile *profile, const struct call_stack *stack, ref_t object,
                 size_t size);

struct listener profile_listener(struct profile *profile);

/* Any thread. Gives 0 or ENOMEM. */
int profile_write(struct profile *profile, struct output *output);

#endif
