/* A table's directory, which leads from the first bits of a hash to a segment (extendible hashing).
 * A segment of lesser depth than the directory's fills several adjacent slots.
 *
 * A table changes size by rebuilding: one segment, or two buddies, give way to one or two new ones.
 * The writer allocates first, then takes the latches, copies, and publishes. The old segments are
 * retired and never change again. A reader that is still in one sees its key as it was at some
 * moment of the call. A writer finds the latch retired, and starts again from the directory.
 *
 * Latches are taken in this order: a segment's, its buddy's (only if it is free), the table's. */
#ifndef CONTAINERS_DIRECTORY_H
#define CONTAINERS_DIRECTORY_H

#include "containers/segment.h"

typedef RIFFLE_REF(struct segment) segment_slot;

/* One thread's share of a table's count, which may be below zero. */
struct tally_line {
    ptrdiff_t count; /* atomic */
    char apart[CACHE_LINE - 8];
};

struct riffle_table {
    RIFFLE_REF(segment_slot) directory;    /* a power of two; changes under the latch */
    RIFFLE_REF(struct tally_line) tallies; /* NULL until the table first has two segments */
    uint64_t seed;
    unsigned flags;
    unsigned latch;   /* atomic */
    size_t segments;  /* under the latch */
    size_t resizes;   /* atomic */
    ptrdiff_t count;  /* atomic: what was counted before there were tallies */
    uint64_t shed_at; /* atomic: how many collections had ended when every segment last shed */
    size_t sheddings; /* atomic: how often a segment has dropped dead entries */
};

static inline size_t directory_index(const segment_slot *directory, uint64_t label) {
    return (label >> 32) * riffle_length(directory) >> 32;
}

ALWAYS_INLINE struct segment *directory_find(const riffle_table *table, uint64_t label) {
    const segment_slot *directory = riffle_load(&table->directory);
    return riffle_load(&directory[directory_index(directory, label)]);
}

/* The rest are safepoints, to be called with no latch held. Those that give false set errno. */

bool directory_init(riffle_table *table);

/* Tries to make room in the segment that covers `label`. Gives false only for lack of memory; after
 * a lost race the caller finds the segment full again. */
bool directory_grow(riffle_table *table, uint64_t label);

/* The count at which a segment is worth shrinking. */
static inline size_t directory_sparse_count(const struct segment *segment) {
    return segment_capacity(segment) / 8;
}

/* Merges or shrinks the segment that covers `label`, for as long as it is sparse. */
bool directory_shrink(riffle_table *table, uint64_t label);

#endif
