#include "base/overflow.h"

#include "os/pages.h"

#define BLOCK_BYTES (OVERFLOW_BLOCK / 8)

struct overflow overflow_over(uint64_t *bits, uint64_t *summary, size_t limit) {
    return (struct overflow){
        .bits = bits, .filled = summary, .touched = summary + overflow_summary_size(limit) / 2 / 8};
}

void overflow_add(struct overflow *overflow, size_t number) {
    size_t block = number / OVERFLOW_BLOCK;
    if (bits_get(overflow->bits, number)) {
        return;
    }
    if (!bits_get(overflow->touched, block)) {
        bits_put(overflow->touched, block, true);
        overflow->end = size_max(overflow->end, block + 1);
        STORE(&overflow->bytes, overflow->bytes + BLOCK_BYTES, RELAXED);
    }
    bits_put(overflow->bits, number, true);
    bits_put(overflow->filled, block, true);
    overflow->lowest = overflow->count ? size_min(overflow->lowest, number) : number;
    STORE(&overflow->count, overflow->count + 1, RELAXED);
}

size_t overflow_take(struct overflow *overflow) {
    for (;;) {
        size_t block = overflow->lowest / OVERFLOW_BLOCK;
        size_t end = (block + 1) * OVERFLOW_BLOCK;
        overflow->lowest = bits_find(overflow->bits, overflow->lowest, end, true);
        if (overflow->lowest < end) {
            bits_put(overflow->bits, overflow->lowest, false);
            STORE(&overflow->count, overflow->count - 1, RELAXED);
            return overflow->lowest;
        }
        bits_put(overflow->filled, block, false);
        overflow->lowest = bits_find(overflow->filled, block, overflow->end, true) * OVERFLOW_BLOCK;
    }
}

void overflow_reset(struct overflow *overflow) {
    for (struct range run = {0, 0}; run.end < overflow->end;) {
        run = bits_run(overflow->touched, run.end, overflow->end, true);
        pages_discard((char *)overflow->bits + run.start * BLOCK_BYTES,
                      range_size(run) * BLOCK_BYTES);
        bits_fill(overflow->touched, run.start, run.end, false);
        bits_fill(overflow->filled, run.start, run.end, false);
    }
    overflow->end = 0;
    STORE(&overflow->count, 0, RELAXED);
    STORE(&overflow->bytes, 0, RELAXED);
}
