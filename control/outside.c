#include "control/outside.h"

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

void outside_begin(struct outside *outside) {
    outside->added_at_begin = LOAD(&outside->added, RELAXED);
}

void outside_end(struct outside *outside, bool young) {
    size_t kept = size_less(LOAD(&outside->low, RELAXED), outside->unjudged);
    outside->owned = outside->after_whole ? kept : size_min(outside->owned, kept);
    outside->growth = young ? size_less(size_min(kept, outside->last_kept), outside->owned) : 0;
    outside->last_kept = kept;
    outside->after_whole = !young;
    outside->unjudged = LOAD(&outside->added, RELAXED) - outside->added_at_begin;
    STORE(&outside->low, outside_bytes(outside), RELAXED);
}

void outside_allow(struct outside *outside, size_t allowance) {
    STORE(&outside->due_at, outside->added_at_begin + allowance / 2, RELAXED);
    STORE(&outside->overrun_at, outside->added_at_begin + allowance, RELAXED);
}
