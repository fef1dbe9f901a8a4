/* The header word, which lies just before the address that the user holds.
 *
 *     63      42  41    40     39      38    37  34 33    2 1   0
 *     |  type   |ended|fixed|awaited|pinned| user  |  hash  | tag |    TAG_PLAIN, TAG_STAYS
 *     |  type   |  word offset of the copy                  | tag |    TAG_FORWARDED
 *
 * A short array's type says its length (types.h). Any other array has a length word before its
 * header, with a tag of its own so that a walk can tell the two apart:
 *
 *     |  length                                  10 | 9   room  2 | tag |    TAG_LENGTH
 *
 * An array from riffle_grow has room for more elements than its length, and those are zero. The
 * collector goes by that *capacity*, which never changes. Other arrays have 0 there.
 *
 * No type has index 0, so a zero word ends a walk. An object's age is not here, but in the bitmaps.
 */
#ifndef OBJECT_HEADER_H
#define OBJECT_HEADER_H

#include <riffle.h>

#include "os/util.h"

#define WORD ((size_t)8)

/* The address of an object's first field, or a word that the collector ignores. */
typedef uintptr_t ref_t;
typedef riffle_word_ slot_t;
typedef uint64_t header_t;

enum tag {
    TAG_PLAIN,
    TAG_STAYS, /* forwarded to itself: it does not move in this collection */
    TAG_FORWARDED,
    TAG_LENGTH
};

#define HEADER_TAG_MASK UINT64_C(3)
#define HEADER_HASH_SHIFT 2
#define HEADER_USER_SHIFT 34
#define HEADER_PINNED (UINT64_C(1) << 38)
#define HEADER_AWAITED (UINT64_C(1) << 39) /* during marking: the key of a waiting ephemeron */
#define HEADER_FOLLOWS HEADER_AWAITED /* after a full collection's marking: see fullgc/slide.h */
#define HEADER_FIXED (UINT64_C(1) << 40)
#define HEADER_DESTROYED (UINT64_C(1) << 41) /* "ended": its C++ destructor is due, or has run */
#define HEADER_IMMOVABLE (HEADER_PINNED | HEADER_FIXED)
#define HEADER_TYPE_MASK (UINT64_MAX << RIFFLE_TYPE_SHIFT_)
#define HEADER_PAYLOAD_MASK (~HEADER_TYPE_MASK & ~HEADER_TAG_MASK)

/* Fills the word that aligning an object to 16 skips in an allocation buffer. */
#define PADDING_WORD UINT64_MAX

static inline riffle_word_ *header_place(ref_t object) {
    return (riffle_word_ *)(object - WORD);
}

/* Acquire: whoever sees a forwarded header sees the copy. */
static inline header_t header_load(ref_t object) {
    return LOAD(header_place(object), ACQUIRE);
}

static inline enum tag header_tag(header_t header) {
    return (enum tag)(header & HEADER_TAG_MASK);
}

static inline size_t header_type(header_t header) {
    return header >> RIFFLE_TYPE_SHIFT_;
}

static inline uint32_t header_hash(header_t header) {
    return (uint32_t)(header >> HEADER_HASH_SHIFT);
}

/* The identity hash of whatever is not in the heap. Never 0, so that a header can hold it. */
static inline uint32_t hash_of_address(uintptr_t address) {
    return (uint32_t)size_max(bits_mix(address) >> 32, 1);
}

static inline unsigned header_user_bits(header_t header) {
    return (unsigned)(header >> HEADER_USER_SHIFT) & RIFFLE_USER_BITS;
}

/* Whether forwarding would overwrite something that cannot be rebuilt from the type. */
static inline bool header_needs_preserving(header_t header) {
    return (header & HEADER_PAYLOAD_MASK) != 0;
}

static inline header_t header_forwarded(header_t header, uintptr_t base, ref_t copy) {
    return (header & HEADER_TYPE_MASK) | (copy - base) / WORD << 2 | TAG_FORWARDED;
}

static inline ref_t header_forwardee(header_t header, uintptr_t base) {
    return base + ((header & HEADER_PAYLOAD_MASK) >> 2) * WORD;
}

/* The copy of a forwarded object; any other object itself. */
static inline ref_t object_resolve(ref_t object, uintptr_t base) {
    header_t header = header_load(object);
    return header_tag(header) == TAG_FORWARDED ? header_forwardee(header, base) : object;
}

/* A room is a number with three significant bits: 4, 5, 6, 7, 8, 10, 12, 14, 16, 20 and so on. */
static inline size_t room_capacity(unsigned room) {
    return (size_t)(4 | room % 4) << room / 4 >> 1;
}

/* The least room for `length` elements. */
static inline unsigned room_for(size_t length) {
    unsigned shift = floor_log2(size_max(length, 5) - 1) - 2;
    return length <= 4 ? 4 : 4 * shift + 1 + (unsigned)((length - 1) >> shift);
}

static inline riffle_word_ *length_place(ref_t array) {
    return (riffle_word_ *)(array - 2 * WORD);
}

static inline uint64_t length_word(size_t length, unsigned room) {
    return length << RIFFLE_LENGTH_SHIFT_ | room << 2 | TAG_LENGTH;
}

/* These two are for an array that has a length word. */
static inline unsigned object_room(ref_t array) {
    return LOAD(length_place(array), RELAXED) >> 2 & UINT8_MAX;
}

static inline size_t object_capacity(ref_t array) {
    uint64_t word = LOAD(length_place(array), RELAXED);
    unsigned room = word >> 2 & UINT8_MAX;
    return UNLIKELY(room) ? room_capacity(room) : word >> RIFFLE_LENGTH_SHIFT_;
}

static inline size_t object_length(ref_t array) {
    return riffle_length_((const void *)array);
}

#endif
