/* The kinds of slot, and how each holds a reference.
 *
 * A narrow slot holds the reference's distance from the heap's base, in words. A heap's addresses
 * may be four times what that reaches, but beyond NARROW_LINEAR there are only large objects, which
 * start on pages; so the remaining codes count pages. */
#ifndef OBJECT_SLOT_H
#define OBJECT_SLOT_H

#include "object/header.h"

enum slot_kind {
    SLOT_WIDE = RIFFLE_WIDE_,
    SLOT_NARROW = RIFFLE_NARROW_,
    SLOT_WEAK = RIFFLE_WEAK_,
    SLOT_SOFT = RIFFLE_SOFT_,
    SLOT_KEY,  /* of an ephemeron. To a barrier both of these are weak slots. */
    SLOT_VALUE /* of an ephemeron */
};

typedef void slot_visitor(void *argument, void *slot, enum slot_kind kind);

#define NARROW_SIZE ((size_t)4)
#define NARROW_MAX_HEAP (32 * GB)
#define NARROW_LINEAR (NARROW_MAX_HEAP - 256 * MB)
#define NARROW_PAGE (4 * KB)

/* Every large object's address lies this far into its first page, which aligns it to 16. */
#define LARGE_LEAD (2 * WORD)

static inline size_t slot_size(enum slot_kind kind) {
    return kind == SLOT_NARROW ? NARROW_SIZE : WORD;
}

static inline bool slot_is_weak(enum slot_kind kind) {
    return kind >= SLOT_WEAK && kind <= SLOT_VALUE;
}

/* Whether it keeps its object alive by itself, while memory is not short. */
static inline bool slot_retains(enum slot_kind kind) {
    return !slot_is_weak(kind) || kind == SLOT_SOFT;
}

static inline ref_t narrow_decode(uintptr_t base, uint32_t code) {
    size_t offset = code * WORD;
    if (UNLIKELY(offset > NARROW_LINEAR)) {
        offset = NARROW_LINEAR + (code - NARROW_LINEAR / WORD - 1) * NARROW_PAGE + LARGE_LEAD;
    }
    return code ? base + offset : 0;
}

static inline uint32_t narrow_encode(uintptr_t base, ref_t ref) {
    size_t offset = ref ? ref - base : 0;
    return (uint32_t)(LIKELY(offset <= NARROW_LINEAR)
                          ? offset / WORD
                          : NARROW_LINEAR / WORD + 1 + (offset - NARROW_LINEAR) / NARROW_PAGE);
}

/* With no barrier. Acquire: the object, and its region's epoch, are as new as the reference. */
ALWAYS_INLINE ref_t slot_read(uintptr_t base, const void *slot, enum slot_kind kind) {
    return kind == SLOT_NARROW ? narrow_decode(base, LOAD((const riffle_half_ *)slot, ACQUIRE))
                               : LOAD((const slot_t *)slot, ACQUIRE);
}

ALWAYS_INLINE void slot_write(uintptr_t base, void *slot, enum slot_kind kind, ref_t ref) {
    if (kind == SLOT_NARROW) {
        STORE((riffle_half_ *)slot, narrow_encode(base, ref), RELEASE);
    } else {
        STORE((slot_t *)slot, ref, RELEASE);
    }
}

/* Gives what the slot held, which is `expected` if the swap was made. */
ALWAYS_INLINE ref_t slot_swap(uintptr_t base, void *slot, enum slot_kind kind, ref_t expected,
                              ref_t ref) {
    if (kind == SLOT_NARROW) {
        uint32_t code = narrow_encode(base, expected);
        CAS((riffle_half_ *)slot, &code, narrow_encode(base, ref), SEQ_CST, SEQ_CST);
        return narrow_decode(base, code);
    }
    CAS((slot_t *)slot, &expected, ref, SEQ_CST, SEQ_CST);
    return expected;
}

#endif
