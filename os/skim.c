#include "os/skim.h"

#include <riffle.h>

#include "os/sanitizers.h"

#define HIGH_BITS ((uint32_t)(RIFFLE_ADDRESS_BITS_ >> 32))

/* Each of these looks for a word whose high half, less its tags, is from `low` to `low + span`. */

static UNSANITIZED uintptr_t skim_portably(struct range words, uint32_t low, uint32_t span) {
    typedef uint32_t __attribute__((vector_size(16), aligned(8), may_alias)) halves_t;
    typedef uint64_t __attribute__((vector_size(16))) pair_t;
    for (; words.start + SKIM_BLOCK <= words.end; words.start += SKIM_BLOCK) {
        halves_t found = {0};
#pragma GCC unroll 16
        for (size_t i = 0; i < SKIM_BLOCK / sizeof found; i++) {
            found |=
                (halves_t)((((const volatile halves_t *)words.start)[i] & HIGH_BITS) - low <= span);
        }
        if ((((pair_t)found)[0] | ((pair_t)found)[1]) >> 32) {
            break;
        }
    }
    return words.start;
}

#ifdef __x86_64__
#include <immintrin.h>

/* The high halves of two vectors go into one, and the least distance above `low` is kept. */
__attribute__((target("avx2"))) static UNSANITIZED uintptr_t skim_with_avx2(struct range words,
                                                                            uint32_t low,
                                                                            uint32_t span) {
    typedef float __attribute__((vector_size(32), aligned(8), may_alias)) halves_t;
    const __m256i bits = _mm256_set1_epi32((int)HIGH_BITS);
    const __m256i lows = _mm256_set1_epi32((int)low);
    const __m256i beyond = _mm256_set1_epi32((int)span + 1);
    for (; words.start + SKIM_BLOCK <= words.end; words.start += SKIM_BLOCK) {
        const volatile halves_t *block = (const volatile halves_t *)words.start;
        __m256i least = beyond;
#pragma GCC unroll 4
        for (size_t i = 0; i < SKIM_BLOCK / sizeof least; i += 2) {
            __m256i high = (__m256i)_mm256_shuffle_ps(block[i], block[i + 1], 0xdd);
            least = _mm256_min_epu32(least, _mm256_sub_epi32(high & bits, lows));
        }
        if (!_mm256_testz_si256(least ^ beyond, least ^ beyond)) {
            break;
        }
    }
    return words.start;
}
#endif

uintptr_t skim(struct range words, struct range addresses) {
    uint32_t low = (uint32_t)(addresses.start >> 32);
    uint32_t span = (uint32_t)(addresses.end >> 32) - low;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        return skim_with_avx2(words, low, span);
    }
#endif
    return skim_portably(words, low, span);
}
