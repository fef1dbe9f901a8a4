/* The full collection: parallel sliding compaction of the whole heap, from any state in which a
 * cycle can be abandoned. It needs no free memory. Afterwards every object is old. */
#ifndef FULLGC_FULL_H
#define FULLGC_FULL_H

#include "collect/collector.h"
#include "fullgc/slices.h"

struct full {
    struct collector *collector;
    struct slices slices;
    struct large_census large;
    size_t preserve_limit; /* atomic; for tests: a tighter limit on a slice's preserved headers */
};

bool full_init(struct full *full, struct collector *collector);
void full_destroy(struct full *full);

/* What the preserved headers take now. Any thread. */
size_t full_table_bytes(const struct full *full);

/* The program must be stopped. Gives the notice that it began, for the caller to end. */
struct notice full_run(struct full *full);

#endif
