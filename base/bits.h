/* Plain bit sets, for one writer at a time. Ranges are half-open. */
#ifndef BASE_BITS_H
#define BASE_BITS_H

#include "os/util.h"

static inline size_t bits_bytes(size_t count) {
    return align_up(count, 64) / 8;
}

static inline bool bits_get(const uint64_t *bits, size_t index) {
    return bits[index / 64] >> index % 64 & 1;
}

static inline void bits_put(uint64_t *bits, size_t index, bool value) {
    uint64_t bit = UINT64_C(1) << index % 64;
    bits[index / 64] = value ? bits[index / 64] | bit : bits[index / 64] & ~bit;
}

/* The first index in the range whose bit is `value`, or `to`. */
static inline size_t bits_find(const uint64_t *bits, size_t from, size_t to, bool value) {
    uint64_t flip = value ? 0 : UINT64_MAX;
    while (from < to) {
        uint64_t word = (bits[from / 64] ^ flip) >> from % 64;
        if (word) {
            return size_min(from + (size_t)__builtin_ctzl(word), to);
        }
        from = align_down(from, 64) + 64;
    }
    return to;
}

/* The first run of bits that are `value`, cut to the range. Empty if there is none. */
static inline struct range bits_run(const uint64_t *bits, size_t from, size_t to, bool value) {
    size_t start = bits_find(bits, from, to, value);
    return (struct range){start, bits_find(bits, start, to, !value)};
}

/* The bits of `word` at which `length` set ones in a row begin. Those beyond its top count as set.
 */
static inline uint64_t word_run_starts(uint64_t word, size_t length) {
    uint64_t broken = ~word;
    length = size_min(length, 64);
    for (size_t have = 1, more; have < length; have += more) {
        more = size_min(have, length - have);
        broken |= broken >> more;
    }
    return ~broken;
}

/* The first index in the range at which `length` set bits in a row begin and fit, or `to`. Shorter
 * runs are passed a word at a time. */
static inline size_t bits_find_run(const uint64_t *bits, size_t from, size_t to, size_t length) {
    while (from + length <= to) {
        uint64_t starts = word_run_starts(bits[from / 64], length) >> from % 64;
        if (!starts) {
            from = align_down(from, 64) + 64;
            continue;
        }
        size_t start = from + (size_t)__builtin_ctzl(starts);
        from = bits_find(bits, start, size_min(start + length, to), false);
        if (from == start + length) {
            return start;
        }
    }
    return to;
}

/* One more than the last index below `to` whose bit is set, or 0. */
size_t bits_end(const uint64_t *bits, size_t to);

void bits_fill(uint64_t *bits, size_t from, size_t to, bool value);
size_t bits_count(const uint64_t *bits, size_t from, size_t to);

#endif
