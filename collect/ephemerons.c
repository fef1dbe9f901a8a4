#include "collect/ephemerons.h"

#include <string.h>

/* Bounds the table. A heap of nothing but ephemerons and keys then has chains of about ten. */
#define HEAP_BYTES_PER_BUCKET 512

/* These stay between collections, so that a few ephemerons cost no system call. */
#define MIN_BUCKETS ((size_t)8192)

bool ephemerons_init(struct ephemerons *ephemerons, size_t max_heap) {
    size_t most = size_max(max_heap / HEAP_BYTES_PER_BUCKET, MIN_BUCKETS);
    ephemerons->bucket_count = MIN_BUCKETS;
    return area_init(&ephemerons->buckets, most * WORD) &&
           area_grow(&ephemerons->buckets, MIN_BUCKETS * WORD);
}

void ephemerons_destroy(struct ephemerons *ephemerons) {
    area_destroy(&ephemerons->buckets);
}

void ephemerons_defer(struct ephemerons *ephemerons, riffle_ephemeron *ephemeron) {
    ephemeron->next = EXCHANGE(&ephemerons->pending, ephemeron, RELAXED);
}

static void table_insert(struct ephemerons *ephemerons, riffle_ephemeron *ephemeron) {
    riffle_ephemeron **bucket = ephemerons_bucket(ephemerons, ephemeron->key);
    ephemeron->next_in_bucket = *bucket;
    *bucket = ephemeron;
}

static void table_double(struct ephemerons *ephemerons) {
    if (area_grow(&ephemerons->buckets, 2 * ephemerons->bucket_count * WORD)) {
        memset(ephemerons->buckets.start, 0, ephemerons->bucket_count * WORD);
        ephemerons->bucket_count *= 2;
        for (riffle_ephemeron *pair = ephemerons->waiting; pair; pair = pair->next) {
            table_insert(ephemerons, pair);
        }
    }
}

void ephemerons_await_key(struct ephemerons *ephemerons, riffle_ephemeron *ephemeron) {
    if (++ephemerons->count == 2 * ephemerons->bucket_count) {
        table_double(ephemerons);
    }
    FETCH_OR(header_place(ephemeron->key), HEADER_AWAITED, RELAXED);
    table_insert(ephemerons, ephemeron);
    ephemeron->next = ephemerons->waiting;
    ephemerons->waiting = ephemeron;
}

riffle_ephemeron *ephemerons_take(struct ephemerons *ephemerons) {
    riffle_ephemeron *ephemeron = ephemerons->waiting;
    if (ephemeron) {
        ephemerons->waiting = ephemeron->next;
        *ephemerons_bucket(ephemerons, ephemeron->key) = NULL;
        FETCH_AND(header_place(ephemeron->key), ~HEADER_AWAITED, RELAXED);
    } else {
        ephemerons->count = 0;
        ephemerons->bucket_count = MIN_BUCKETS;
        area_shrink(&ephemerons->buckets, MIN_BUCKETS * WORD);
    }
    return ephemeron;
}
