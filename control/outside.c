#include "control/outside.h"

/* The least allowance. More collects a small heap less often, and lets more memory lie dead. */
#define MIN_ALLOWANCE (64 * MB)

void outside_add(struct outside *outside, ptrdiff_t bytes) {
    FETCH_ADD(&outside->bytes, bytes, RELAXED);
    if (bytes > 0) {
        FETCH_ADD(&outside->added, (uint64_t)bytes, RELAXED);
        return;
    }
    size_t now = outside_bytes(outside);
    size_t low = LOAD(&outside->low, RELAXED);
    while (now < low && !CAS(&outside->low, &low, now, RELAXED, RELAXED)) {
    }
}

/* A collection costs time in proportion to the live data, so the allowance follows that. It follows
 * the baseline too, or memory that really grows would cost a collection for each fixed step. */
enum outside_level outside_level(const struct outside *outside) {
    size_t baseline = size_less(LOAD(&outside->low, RELAXED), LOAD(&outside->unjudged, RELAXED));
    size_t allowance =
        size_max(size_max(baseline / 2, LOAD(&outside->live, RELAXED)), MIN_ALLOWANCE);
    size_t beyond = size_less(outside_bytes(outside), baseline);
    enum outside_level unreported = LOAD(&outside->unreported, RELAXED);
    if (beyond > allowance || unreported == OUTSIDE_OVERRUN) {
        return OUTSIDE_OVERRUN;
    }
    return beyond > allowance / 2 ? OUTSIDE_DUE : unreported;
}

size_t outside_growth(const struct outside *outside) {
    return size_less(outside_bytes(outside), LOAD(&outside->low, RELAXED));
}

void outside_collected(struct outside *outside, size_t bytes_before, size_t live) {
    size_t now = outside_bytes(outside);
    STORE(&outside->unjudged, size_less(now, bytes_before), RELAXED);
    STORE(&outside->low, now, RELAXED);
    STORE(&outside->live, live, RELAXED);
}
