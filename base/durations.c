#include "base/durations.h"

static size_t bucket_of(uint64_t ns) {
    size_t skipped = 0;
    for (; ns > 100; skipped += 90) {
        ns = (ns - 1) / 10 + 1;
    }
    return size_min(skipped + ns, DURATION_BUCKETS - 1);
}

static uint64_t bucket_end(size_t bucket) {
    if (bucket == DURATION_BUCKETS - 1) {
        return UINT64_MAX;
    }
    uint64_t unit = 1;
    for (; bucket > 100; bucket -= 90) {
        unit *= 10;
    }
    return bucket * unit;
}

void durations_add(struct durations *durations, uint64_t ns) {
    uint64_t max = LOAD(&durations->max_ns, RELAXED);
    FETCH_ADD(&durations->total_ns, ns, RELAXED);
    while (ns > max && !CAS(&durations->max_ns, &max, ns, RELAXED, RELAXED)) {
    }
    FETCH_ADD(&durations->buckets[bucket_of(ns)], 1, RELAXED);
    FETCH_ADD(&durations->count, 1, RELAXED);
}

uint64_t durations_between(const struct durations *durations, uint64_t low, uint64_t high) {
    uint64_t count = 0;
    for (size_t i = low ? bucket_of(low) + 1 : 0, last = bucket_of(high); i <= last; i++) {
        count += LOAD(&durations->buckets[i], RELAXED);
    }
    return count;
}

uint64_t durations_percentile(const struct durations *durations, unsigned thousandths) {
    uint64_t rank = (LOAD(&durations->count, RELAXED) * thousandths + 999) / 1000;
    size_t bucket = 0;
    for (uint64_t seen = 0; bucket < DURATION_BUCKETS - 1; bucket++) {
        seen += LOAD(&durations->buckets[bucket], RELAXED);
        if (seen >= rank) {
            break;
        }
    }
    return size_min(bucket_end(bucket), LOAD(&durations->max_ns, RELAXED));
}
