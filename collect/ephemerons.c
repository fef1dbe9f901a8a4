#include "collect/ephemerons.h"

#include "os/pages.h"

/* A heap of nothing but ephemerons and keys has chains of about ten. Only used pages cost memory.
 */
#define HEAP_BYTES_PER_BUCKET 512

bool ephemerons_init(struct ephemerons *ephemerons, size_t max_heap) {
    ephemerons->bucket_count = (size_t)1 << floor_log2(max_heap / HEAP_BYTES_PER_BUCKET);
    ephemerons->buckets = pages_reserve(ephemerons->bucket_count * WORD);
    return ephemerons->buckets != NULL;
}

void ephemerons_destroy(struct ephemerons *ephemerons) {
    pages_unreserve(ephemerons->buckets, ephemerons->bucket_count * WORD);
}

void ephemerons_defer(struct ephemerons *ephemerons, riffle_ephemeron *ephemeron) {
    ephemeron->next = EXCHANGE(&ephemerons->pending, ephemeron, RELAXED);
}

void ephemerons_await_key(struct ephemerons *ephemerons, riffle_ephemeron *ephemeron) {
    riffle_ephemeron **bucket = ephemerons_bucket(ephemerons, ephemeron->key);
    FETCH_OR(header_place(ephemeron->key), HEADER_AWAITED, RELAXED);
    ephemeron->next_in_bucket = *bucket;
    *bucket = ephemeron;
    ephemeron->next = ephemerons->waiting;
    ephemerons->waiting = ephemeron;
}

riffle_ephemeron *ephemerons_take(struct ephemerons *ephemerons) {
    riffle_ephemeron *ephemeron = ephemerons->waiting;
    if (ephemeron) {
        ephemerons->waiting = ephemeron->next;
        *ephemerons_bucket(ephemerons, ephemeron->key) = NULL;
        FETCH_AND(header_place(ephemeron->key), ~HEADER_AWAITED, RELAXED);
    }
    return ephemeron;
}
