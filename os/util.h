/* Arithmetic, atomics and compiler hints that every folder uses. */
#ifndef OS_UTIL_H
#define OS_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KB ((size_t)1 << 10)
#define MB ((size_t)1 << 20)
#define GB ((size_t)1 << 30)
#define CACHE_LINE 64

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The builtins, not <stdatomic.h>: slots and headers are plain words that inline C++ code shares.
 * `order` is RELAXED, ACQUIRE, RELEASE, ACQ_REL or SEQ_CST. */
#define LOAD(place, order) __atomic_load_n(place, __ATOMIC_##order)
#define STORE(place, value, order) __atomic_store_n(place, value, __ATOMIC_##order)
#define EXCHANGE(place, value, order) __atomic_exchange_n(place, value, __ATOMIC_##order)
#define FETCH_ADD(place, value, order) __atomic_fetch_add(place, value, __ATOMIC_##order)
#define FETCH_SUB(place, value, order) __atomic_fetch_sub(place, value, __ATOMIC_##order)
#define FETCH_OR(place, value, order) __atomic_fetch_or(place, value, __ATOMIC_##order)
#define FETCH_AND(place, value, order) __atomic_fetch_and(place, value, __ATOMIC_##order)
/* Strong. On failure `*expected` becomes what the place held. */
#define CAS(place, expected, value, success, failure)                                              \
    __atomic_compare_exchange_n(place, expected, value, false, __ATOMIC_##success,                 \
                                __ATOMIC_##failure)

static inline size_t size_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t size_max(size_t a, size_t b) {
    return a > b ? a : b;
}

/* `high` wins where the bounds cross. */
static inline size_t size_clamp(size_t value, size_t low, size_t high) {
    return size_min(size_max(value, low), high);
}

/* a - b, or 0 where that would be negative. */
static inline size_t size_less(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

/* `unit` is a power of two. */
static inline size_t align_down(size_t value, size_t unit) {
    return value & ~(unit - 1);
}

static inline size_t align_up(size_t value, size_t unit) {
    return align_down(value + unit - 1, unit);
}

static inline unsigned floor_log2(size_t value) {
    return 63U - (unsigned)__builtin_clzl(value);
}

/* The finaliser of splitmix64: every input bit affects every output bit. */
static inline uint64_t bits_mix(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* Half-open. */
struct range {
    uintptr_t start, end;
};

static inline size_t range_size(struct range range) {
    return range.end - range.start;
}

static inline bool range_holds(struct range range, uintptr_t address) {
    return address - range.start < range_size(range);
}

enum prefetch_use { TO_READ, TO_WRITE };

/* Prefetches a line for each step from `start` to `end`, and gives where the next step would be. */
ALWAYS_INLINE uintptr_t lines_prefetch(uintptr_t start, uintptr_t end, enum prefetch_use use) {
    for (; start < end; start += CACHE_LINE) {
        if (use == TO_WRITE) {
            __builtin_prefetch((const void *)start, 1);
        } else {
            __builtin_prefetch((const void *)start);
        }
    }
    return start;
}

#endif
