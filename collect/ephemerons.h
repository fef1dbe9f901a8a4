/* Ephemerons whose keys marking has not reached, resolved in linear time.
 *
 * A worker that meets one puts it on the pending list. Between jobs, when nobody is tracing, each
 * is looked at once more: if its key still has no mark, it goes in a table by key, and the key's
 * header gets a bit. Whoever later traces an object with that bit traces the values that wait for
 * it. Setting the bit while workers ran would race with one that has just read the header.
 *
 * All links are in the ephemerons themselves, so none of this can run out of memory. The table
 * doubles as they come, if it can, and shrinks again when they have been taken out. */
#ifndef COLLECT_EPHEMERONS_H
#define COLLECT_EPHEMERONS_H

#include "object/types.h"
#include "os/area.h"

struct ephemerons {
    riffle_ephemeron *pending; /* atomic */
    riffle_ephemeron *waiting; /* all that are in the table */
    size_t count;              /* of those */
    struct area buckets;
    size_t bucket_count; /* a power of two */
};

bool ephemerons_init(struct ephemerons *ephemerons, size_t max_heap);
void ephemerons_destroy(struct ephemerons *ephemerons);

/* Any worker. */
void ephemerons_defer(struct ephemerons *ephemerons, riffle_ephemeron *ephemeron);

/* Between jobs. */
void ephemerons_await_key(struct ephemerons *ephemerons, riffle_ephemeron *ephemeron);

/* Takes one out of the table, and its key's bit with it. NULL once the table is empty. No lookup
 * may follow until then. */
riffle_ephemeron *ephemerons_take(struct ephemerons *ephemerons);

/* Those that wait for `key` are on this chain, among others. */
static inline riffle_ephemeron **ephemerons_bucket(const struct ephemerons *ephemerons, ref_t key) {
    riffle_ephemeron **buckets = ephemerons->buckets.start;
    return &buckets[bits_mix(key) & (ephemerons->bucket_count - 1)];
}

#endif
