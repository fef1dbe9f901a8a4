/* Private to riffle.h: the code that is compiled into users' programs.
 *
 * Everything here is binary interface. A change to the context, the descriptor, the header word or
 * the card size needs a new RIFFLE_INTERFACE_, so that a stale program fails to link or to start.
 *
 * No slow path is declared pure, leaf or malloc: the compiler must assume that each one changes
 * the context and every slot.
 *
 * The collector may arm a late thread's context at any instruction here, and whole collections may
 * pass before the next one runs (threads/arming.h). Each sequence says how it stays correct. */
#ifndef RIFFLE_FAST_PATHS_H
#define RIFFLE_FAST_PATHS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "describe.h"
#include "version.h"

#if !defined(__linux__) || !defined(__LP64__)
#error "Riffle needs 64-bit Linux"
#endif

#ifdef __cplusplus
extern "C" {
#define RIFFLE_CAST_(T, x) reinterpret_cast<T>(x)
#define RIFFLE_CONVERT_(T, x) static_cast<T>(x)
#else
#define RIFFLE_CAST_(T, x) ((T)(x))
#define RIFFLE_CONVERT_(T, x) ((T)(x))
#endif

/* A thread's view of its heap. The collector writes `limit`, `fresh_size` and the two flags too. */
typedef struct riffle_context {
    uintptr_t top;   /* where the next object starts */
    uintptr_t limit; /* the end of the zeroed bytes; 0 asks the thread to come to a safepoint */

    /* The current allocation buffer. Its objects are newer than the start of the last cycle, so the
     * collector needs neither the values that stores overwrite there nor a card for the new ones.
     */
    uintptr_t fresh_start, fresh_size;

    const void *storing; /* the slot of the inline store that is under way, or NULL */
    uint8_t slow_stores; /* stores outside that buffer take the slow path */
    uint8_t slow_loads;  /* 1: loads of moving objects take the slow path; 2: all loads do */

    /* For the library: it is inside a call; the barriers that the cycle needs; its loads are
     * logged; its stores are audited. */
    uint8_t busy, marking, pinning, forwarding, watched, audited;

    uint8_t region_shift;
    uintptr_t base;
    uintptr_t carded_size; /* slots this far above `base` have a card; 0 without generations */
    uint8_t *cards;
    uintptr_t movable_size; /* headers this far above `base` lie in a region */
    const uint8_t *in_collection_set;
    uintptr_t narrow_size; /* a narrow slot holds the words from `base`, up to this many bytes */

    struct riffle_frame *frames;
    void *thread;
    uintptr_t logged_top; /* for the library, as is the next */
    unsigned unlogged_loads;
} riffle_context;

#define RIFFLE_EVERY_LOAD_ 2
#define RIFFLE_CARD_SHIFT_ 7
#define RIFFLE_TYPE_SHIFT_ 42
#define RIFFLE_BYTES_HEADER_ (UINT64_C(1) << RIFFLE_TYPE_SHIFT_)
#define RIFFLE_REFS_HEADER_ (UINT64_C(2) << RIFFLE_TYPE_SHIFT_)
#define RIFFLE_LENGTH_SHIFT_ 10

/* A short array of bytes or references has no length word, since each length is a type. Those of
 * bytes come first. */
#define RIFFLE_FIRST_SHORT_ 5U
#define RIFFLE_SHORT_BYTES_ 1024U
#define RIFFLE_SHORT_REFS_ 64U

/* The fastest kind of thread-local access. musl refuses it in a library that dlopen loads. */
#ifdef __GLIBC__
#define RIFFLE_TLS_MODEL_ __attribute__((tls_model("initial-exec")))
#else
#define RIFFLE_TLS_MODEL_
#endif

/* The name has the interface's number, so that not even a static link takes a stale object file. */
#define RIFFLE_OWN_CONTEXT_ RIFFLE_CONTEXT_FOR_(RIFFLE_INTERFACE_)
#define RIFFLE_CONTEXT_FOR_(number) RIFFLE_CONTEXT_NAME_(number)
#define RIFFLE_CONTEXT_NAME_(number) riffle_context_layout_##number

#pragma GCC visibility push(default)
extern __thread riffle_context RIFFLE_OWN_CONTEXT_ RIFFLE_TLS_MODEL_;
riffle_context *
riffle_current_context(void) __asm__("riffle_current_context_" RIFFLE_QUOTE_(RIFFLE_INTERFACE_));
void *riffle_allocate_slow_(riffle_type *type);
void *riffle_new_array_slow_(uint64_t header, size_t n);
void *riffle_new_raw_slow_(size_t n);
void riffle_poll_slow_(void);
void *riffle_load_slow_(const void *slot, unsigned kind);
void riffle_store_barrier_(void *slot, unsigned kind, const void *value);
uint32_t riffle_narrow_slow_(const void *value);
bool riffle_cas_(void *slot, unsigned kind, const void *expected, const void *desired);
void *riffle_exchange_(void *slot, unsigned kind, const void *value);
uint64_t riffle_load_word_slow_(const void *slot, uint64_t kind);
bool riffle_cas_word_(void *slot, uint64_t kind, uint64_t expected, uint64_t desired);
bool riffle_is_cleared_(const void *slot, uint64_t kind);
void riffle_copy_weak_(void *to, uint64_t kind, const void *from);
void riffle_check_(const void *slot, uint64_t kind, const void *value, const char *file, int line);

/* The slow paths of the inline barriers. `caller` is for messages. */
uint64_t riffle_load_from_(const void *slot, uint64_t kind, const void *caller);
void riffle_store_from_(void *slot, uint64_t kind, uint64_t word, const void *caller);
void riffle_poll_from_(const void *caller);

/* On x86-64: the same three, but they save every general register (api/stubs.c). */
extern void (*const riffle_stubs_[3])(void);
#pragma GCC visibility pop

#ifndef RIFFLE_CONTEXT
#define RIFFLE_CONTEXT (&RIFFLE_OWN_CONTEXT_)
#endif

/* Keeps the compiler from moving a read or a write across it. It emits no instruction. */
#define RIFFLE_IN_ORDER_() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* Without optimisation, each inlined copy would add all of its locals to the caller's frame.
 *
 * A "far" function is the rare part of a barrier. Its callers should not have to save registers for
 * it. GCC sees which ones a static function uses, provided that this makes no ordinary call, and
 * clang can be told. Elsewhere it is a plain call. */
#ifndef __OPTIMIZE__
#define RIFFLE_INLINE_ static inline
#define RIFFLE_FAR_ static inline
#else
#define RIFFLE_INLINE_ static inline __attribute__((always_inline))
#if defined(__clang__) && __clang_major__ >= 17 && defined(__x86_64__)
#define RIFFLE_FAR_ static __attribute__((noinline, cold, unused, preserve_most))
#else
#define RIFFLE_FAR_ static __attribute__((noinline, cold, unused))
#endif
#endif

#if defined(__OPTIMIZE__) && defined(__x86_64__) && defined(__SSE2__) && !defined(__clang__) &&    \
    !defined(__APX_F__)
/* `result` holds the stub's address, and then what it gives. The call skips the red zone, and the
 * stub's return takes that back. Where the compiler may not use a register, it assumes that every
 * call changes it. */
#define RIFFLE_CALL_STUB_(result, ...)                                                             \
    __asm__ volatile("{lea -128(%%rsp), %%rsp; call *%0|lea rsp, [rsp - 128]; call %0}"            \
                     : "+a"(result)                                                                \
                     : __VA_ARGS__                                                                 \
                     : "memory", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6",     \
                       "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14",        \
                       "xmm15" RIFFLE_MORE_VECTORS_)
#ifdef __AVX512F__
#define RIFFLE_MORE_VECTORS_                                                                       \
    , "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",    \
        "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",  \
        "k6", "k7"
#else
#define RIFFLE_MORE_VECTORS_
#endif
#endif

#define RIFFLE_RARELY_(condition) __builtin_expect((condition), 0)

typedef uintptr_t __attribute__((may_alias)) riffle_word_;
typedef uint32_t __attribute__((may_alias)) riffle_half_;

/* Hides where a pointer came from, so that the compiler keeps the pointer itself for the stack
 * scan to find, and assumes nothing about what lies around it. */
RIFFLE_INLINE_ void *riffle_opaque_(uintptr_t address) {
    void *pointer = RIFFLE_CAST_(void *, address);
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* Takes `size` bytes at `*start`, if the limit allows. The top moves before the limit is read, and
 * the caller writes the header last. So arming that comes earlier zeroes the limit in time, and
 * arming that comes later finds a top with no object below it, and leaves the thread alone. */
RIFFLE_INLINE_ bool riffle_bump_(size_t size, uintptr_t *start) {
    *start = RIFFLE_CONTEXT->top;
    __atomic_store_n(&RIFFLE_CONTEXT->top, *start + size, __ATOMIC_RELAXED);
    RIFFLE_IN_ORDER_();
    if (RIFFLE_RARELY_(*start + size > __atomic_load_n(&RIFFLE_CONTEXT->limit, __ATOMIC_RELAXED))) {
        __atomic_store_n(&RIFFLE_CONTEXT->top, *start, __ATOMIC_RELAXED);
        return false;
    }
    return true;
}

/* Release: another thread may be walking this buffer, to find the object that a word points into.
 */
RIFFLE_INLINE_ void riffle_begin_object_(uintptr_t place, uint64_t word) {
    __atomic_store_n(RIFFLE_CAST_(riffle_word_ *, place), word, __ATOMIC_RELEASE);
}

RIFFLE_INLINE_ void *riffle_new_(riffle_type *type) {
    uintptr_t start = 0;
    if (!riffle_bump_(__atomic_load_n(&type->bump, __ATOMIC_ACQUIRE), &start)) {
        return riffle_allocate_slow_(type);
    }
    riffle_begin_object_(start, type->header);
    return riffle_opaque_(start + 8);
}

/* The header of a short array of bytes or references with `n` elements, or 0 if `n` is 0 or too
 * large for one. */
RIFFLE_INLINE_ uint64_t riffle_short_header_(uint64_t header, size_t n) {
    bool bytes = header == RIFFLE_BYTES_HEADER_;
    uint64_t index = RIFFLE_FIRST_SHORT_ + (bytes ? 0 : RIFFLE_SHORT_BYTES_) + n;
    return n - 1 < (bytes ? RIFFLE_SHORT_BYTES_ : RIFFLE_SHORT_REFS_) - 1
               ? index << RIFFLE_TYPE_SHIFT_
               : 0;
}

RIFFLE_INLINE_ void *riffle_new_array_(uint64_t header, size_t n, bool raw) {
    bool bytes = header == RIFFLE_BYTES_HEADER_;
    uintptr_t start = 0;
    if (RIFFLE_RARELY_(n - 1 >= (bytes ? RIFFLE_SHORT_BYTES_ : RIFFLE_SHORT_REFS_) - 1) ||
        !riffle_bump_(((bytes ? n : n * 8) + 15) & ~UINT64_C(7), &start)) {
        return raw ? riffle_new_raw_slow_(n) : riffle_new_array_slow_(header, n);
    }
    riffle_begin_object_(start, riffle_short_header_(header, n));
    return riffle_opaque_(start + 8);
}

RIFFLE_INLINE_ size_t riffle_length_(const void *array) {
    const riffle_word_ *words =
        RIFFLE_CONVERT_(const riffle_word_ *, riffle_opaque_(RIFFLE_CAST_(uintptr_t, array)));
    size_t index =
        (__atomic_load_n(words - 1, __ATOMIC_RELAXED) >> RIFFLE_TYPE_SHIFT_) - RIFFLE_FIRST_SHORT_;
    return index < RIFFLE_SHORT_BYTES_ + RIFFLE_SHORT_REFS_ ? index % RIFFLE_SHORT_BYTES_
                                                            : words[-2] >> RIFFLE_LENGTH_SHIFT_;
}

RIFFLE_FAR_ void riffle_poll_far_(void) {
#ifdef RIFFLE_CALL_STUB_
    uintptr_t stub = RIFFLE_CAST_(uintptr_t, riffle_stubs_[2]);
    RIFFLE_CALL_STUB_(stub, "D"(__builtin_return_address(0)));
#else
    riffle_poll_from_(__builtin_return_address(0));
#endif
}

RIFFLE_INLINE_ void riffle_poll_(void) {
    if (RIFFLE_RARELY_(__atomic_load_n(&RIFFLE_CONTEXT->limit, __ATOMIC_RELAXED) == 0)) {
        riffle_poll_far_();
    }
}

/* The whole load, in the library. */
RIFFLE_INLINE_ uint64_t riffle_load_call_(const void *slot, uint64_t kind, const void *caller) {
#ifdef RIFFLE_CALL_STUB_
    uint64_t word = RIFFLE_CAST_(uintptr_t, riffle_stubs_[0]);
    RIFFLE_CALL_STUB_(word, "D"(slot), "S"(kind), "d"(caller));
    return word;
#else
    return riffle_load_from_(slot, kind, caller);
#endif
}

/* Whether a load that has read `address`, while some loads are slow, is one of those. The flag is
 * read last, as in every load. */
RIFFLE_INLINE_ bool riffle_needs_call_(uintptr_t address) {
    uintptr_t offset = address - 8 - RIFFLE_CONTEXT->base;
    bool moving =
        offset < RIFFLE_CONTEXT->movable_size &&
        __atomic_load_n(&RIFFLE_CONTEXT->in_collection_set[offset >> RIFFLE_CONTEXT->region_shift],
                        __ATOMIC_RELAXED) != 0;
    RIFFLE_IN_ORDER_();
    return moving || RIFFLE_CONTEXT->slow_loads == RIFFLE_EVERY_LOAD_;
}

RIFFLE_INLINE_ uint64_t riffle_read_(const void *slot) {
    return __atomic_load_n(RIFFLE_CAST_(const riffle_word_ *, slot), __ATOMIC_ACQUIRE);
}

/* These two start the load again, so that their callers need keep only the slot's address. */
RIFFLE_FAR_ uint64_t riffle_load_wide_far_(const void *slot) {
    uint64_t word = riffle_read_(slot);
    return riffle_needs_call_(word)
               ? riffle_load_call_(slot, RIFFLE_WIDE_, __builtin_return_address(0))
               : word;
}

RIFFLE_FAR_ uint64_t riffle_load_far_(const void *slot, uint64_t kind) {
    if (kind == RIFFLE_INNER_ || (kind & 0xff) == RIFFLE_TAGGED_ || kind == RIFFLE_CONSERVATIVE_) {
        uint64_t word = riffle_read_(slot);
        if (!riffle_needs_call_(kind == RIFFLE_INNER_ ? word + 7 : word & RIFFLE_ADDRESS_BITS_)) {
            return word;
        }
    }
    return riffle_load_call_(slot, kind, __builtin_return_address(0));
}

/* For a slot of 64 bits. `kind` is a constant, so only one branch on it is compiled.
 *
 * The flag is read last, when the value is in a register. Arming that comes before that sends the
 * load to the slow path, and arming that comes after it keeps the value, which existed by then. */
RIFFLE_INLINE_ uint64_t riffle_load_word_(const void *slot, uint64_t kind) {
    if (RIFFLE_IS_WEAK_(kind)) {
        return riffle_load_far_(slot, kind);
    }
    uint64_t word = riffle_read_(slot);
    if (RIFFLE_RARELY_(RIFFLE_CONTEXT->slow_loads != 0)) {
        return kind == RIFFLE_WIDE_ ? riffle_load_wide_far_(slot) : riffle_load_far_(slot, kind);
    }
    return word;
}

RIFFLE_INLINE_ void *riffle_load_(const void *slot, unsigned kind) {
    if (kind != RIFFLE_NARROW_) {
        return RIFFLE_CAST_(void *, riffle_load_word_(slot, kind));
    }
    uintptr_t value = __atomic_load_n(RIFFLE_CAST_(const riffle_half_ *, slot), __ATOMIC_ACQUIRE);
    if (value == 0) {
        return NULL;
    }
    if (RIFFLE_RARELY_(value * 8 > RIFFLE_CONTEXT->narrow_size)) {
        return RIFFLE_CAST_(void *, riffle_load_far_(slot, kind));
    }
    value = RIFFLE_CONTEXT->base + value * 8;
    /* Otherwise the compiler may keep only the code, which no scan takes for a reference. */
    __asm__ volatile("" : "+r"(value) : : "memory");
    if (RIFFLE_RARELY_(RIFFLE_CONTEXT->slow_loads != 0) && riffle_needs_call_(value)) {
        value = riffle_load_far_(slot, kind);
    }
    return RIFFLE_CAST_(void *, value);
}

RIFFLE_INLINE_ uint32_t riffle_narrow_(const void *value) {
    uintptr_t offset = RIFFLE_CAST_(uintptr_t, value) - RIFFLE_CONTEXT->base;
    if (RIFFLE_RARELY_(offset > RIFFLE_CONTEXT->narrow_size)) {
        return value ? riffle_narrow_slow_(value) : 0;
    }
    return offset / 8 & UINT32_MAX;
}

/* The summary is read before it is written, since all threads share its few cache lines. */
RIFFLE_INLINE_ void riffle_dirty_(uint8_t *cards, uintptr_t offset, unsigned region_shift) {
    uint8_t *summary = cards - 1 - (offset >> region_shift);
    if (RIFFLE_RARELY_(!__atomic_load_n(summary, __ATOMIC_RELAXED))) {
        __atomic_store_n(summary, 1, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&cards[offset >> RIFFLE_CARD_SHIFT_], 1, __ATOMIC_RELAXED);
}

RIFFLE_INLINE_ void riffle_dirty_card_(const void *slot) {
    uintptr_t offset = RIFFLE_CAST_(uintptr_t, slot) - RIFFLE_CONTEXT->base;
    if (offset < RIFFLE_CONTEXT->carded_size) {
        riffle_dirty_(RIFFLE_CONTEXT->cards, offset, RIFFLE_CONTEXT->region_shift);
    }
}

RIFFLE_FAR_ void riffle_store_far_(void *slot, uint64_t kind, uint64_t word) {
#ifdef RIFFLE_CALL_STUB_
    uintptr_t stub = RIFFLE_CAST_(uintptr_t, riffle_stubs_[1]);
    RIFFLE_CALL_STUB_(stub, "D"(slot), "S"(kind), "d"(word), "c"(__builtin_return_address(0)));
#else
    riffle_store_from_(slot, kind, word, __builtin_return_address(0));
#endif
}

/* The slot is named before the flags are read. Arming that comes later finds it there, and the
 * collector then does what this store's barrier would have done, however late the store lands.
 *
 * A conservative word pins its object even in the fresh buffer (regions/word_pins.h). */
RIFFLE_INLINE_ void riffle_store_(void *slot, uint64_t kind, const void *value) {
    __atomic_store_n(&RIFFLE_CONTEXT->storing, slot, __ATOMIC_RELAXED);
    RIFFLE_IN_ORDER_();
    uintptr_t into_fresh = RIFFLE_CAST_(uintptr_t, slot) - RIFFLE_CONTEXT->fresh_start;
    if (kind == RIFFLE_CONSERVATIVE_ || RIFFLE_RARELY_(into_fresh >= RIFFLE_CONTEXT->fresh_size)) {
        if (RIFFLE_RARELY_(RIFFLE_CONTEXT->slow_stores != 0)) {
            riffle_store_far_(slot, kind, RIFFLE_CAST_(uintptr_t, value));
            return;
        }
        if (!__builtin_constant_p(!value) || value) {
            riffle_dirty_card_(slot);
        }
    }
    if (kind == RIFFLE_NARROW_) {
        __atomic_store_n(RIFFLE_CAST_(riffle_half_ *, slot), riffle_narrow_(value),
                         __ATOMIC_RELEASE);
        __asm__ volatile("" : : "r"(value)); /* no scan takes its code for a reference */
    } else {
        __atomic_store_n(RIFFLE_CAST_(riffle_word_ *, slot), RIFFLE_CAST_(uintptr_t, value),
                         __ATOMIC_RELEASE);
    }
    RIFFLE_IN_ORDER_();
    __atomic_store_n(&RIFFLE_CONTEXT->storing, NULL, __ATOMIC_RELAXED);
}

RIFFLE_INLINE_ void riffle_store_word_(void *slot, uint64_t kind, uint64_t word) {
    riffle_store_(slot, kind, RIFFLE_CAST_(const void *, word));
}

#ifdef __cplusplus
}
#endif

#endif
