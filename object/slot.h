/* How a slot of each kind (slot_kinds.h) is read and written. When an object moves, the word in a
 * slot changes by the same distance, so tags and offsets survive.
 *
 * A narrow slot holds the reference's distance from the heap's base, in words. A heap's addresses
 * reach further than that, but beyond NARROW_LINEAR it uses only those of large objects, which
 * start on pages; so the remaining codes count pages. */
#ifndef OBJECT_SLOT_H
#define OBJECT_SLOT_H

#include "object/slot_kinds.h"

typedef void slot_visitor(void *argument, void *slot, slot_kind_t kind);

#define NARROW_SIZE ((size_t)4)
#define NARROW_MAX_HEAP (32 * GB)
#define NARROW_LINEAR (NARROW_MAX_HEAP - 256 * MB)
#define NARROW_PAGE (4 * KB)

/* Every large object's address lies this far into its first page, which aligns it to 16. */
#define LARGE_LEAD (2 * WORD)

static inline size_t slot_size(slot_kind_t kind) {
    return slot_is_narrow(kind) ? NARROW_SIZE : WORD;
}

/* An aligned address that lies with the word's object, if it has one: in the same region, or on the
 * same large object's pages. Unless the slot is an inner one, it is the object's own. */
ALWAYS_INLINE ref_t word_address(uintptr_t word, slot_kind_t kind) {
    if (slot_is_tagged(kind)) {
        bool matches = (RIFFLE_PACK_(word) & kind >> 8) == kind >> 32;
        return matches ? word & RIFFLE_ADDRESS_BITS_ : 0;
    }
    if (slot_is_conservative(kind)) {
        return word & RIFFLE_ADDRESS_BITS_;
    }
    return slot_is_exact(kind) ? word : align_up(word, WORD);
}

/* How far from its base a heap's paged codes begin. A heap that is large enough to have any keeps
 * this just below its base, since a slot is read knowing only that. */
static inline size_t *narrow_paged_start(uintptr_t base) {
    return (size_t *)base - 1;
}

static inline ref_t narrow_decode(uintptr_t base, uint32_t code) {
    size_t offset = code * WORD;
    if (UNLIKELY(offset > NARROW_LINEAR)) {
        offset = *narrow_paged_start(base) + (code - NARROW_LINEAR / WORD - 1) * NARROW_PAGE +
                 LARGE_LEAD;
    }
    return code ? base + offset : 0;
}

static inline uint32_t narrow_encode(uintptr_t base, ref_t ref) {
    size_t offset = ref ? ref - base : 0;
    return (uint32_t)(LIKELY(offset <= NARROW_LINEAR)
                          ? offset / WORD
                          : NARROW_LINEAR / WORD + 1 +
                                (offset - *narrow_paged_start(base)) / NARROW_PAGE);
}

/* The word, with no barrier; a narrow slot's is decoded. Acquire: the object, and its region's
 * epoch, are as new as the reference. */
ALWAYS_INLINE ref_t slot_read(uintptr_t base, const void *slot, slot_kind_t kind) {
    return slot_is_narrow(kind) ? narrow_decode(base, LOAD((const riffle_half_ *)slot, ACQUIRE))
                                : LOAD((const slot_t *)slot, ACQUIRE);
}

ALWAYS_INLINE void slot_write(uintptr_t base, void *slot, slot_kind_t kind, ref_t ref) {
    if (slot_is_narrow(kind)) {
        STORE((riffle_half_ *)slot, narrow_encode(base, ref), RELEASE);
    } else {
        STORE((slot_t *)slot, ref, RELEASE);
    }
}

/* Gives what the slot held, which is `expected` if the swap was made. */
ALWAYS_INLINE ref_t slot_swap(uintptr_t base, void *slot, slot_kind_t kind, ref_t expected,
                              ref_t ref) {
    if (slot_is_narrow(kind)) {
        uint32_t code = narrow_encode(base, expected);
        CAS((riffle_half_ *)slot, &code, narrow_encode(base, ref), SEQ_CST, SEQ_CST);
        return narrow_decode(base, code);
    }
    CAS((slot_t *)slot, &expected, ref, SEQ_CST, SEQ_CST);
    return expected;
}

#endif
