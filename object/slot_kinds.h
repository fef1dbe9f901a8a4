/* The kinds of slot. Each is one row of the table below, which lists its traits. All other code
 * asks for a trait and not for a kind, so a kind that combines these traits needs only its row.
 *
 * The word in an *exact* slot is an object's address, or one that the collector ignores. The word
 * in an inexact slot may stand for an object, and regions/locate.h finds which. */
#ifndef OBJECT_SLOT_KINDS_H
#define OBJECT_SLOT_KINDS_H

#include "object/header.h"

enum slot_trait {
    TRAIT_NARROW = 1, /* it has 32 bits, which count from the heap's base */
    TRAIT_TAGGED = 2, /* its word is a reference only if its tag matches */
    TRAIT_INNER = 4,  /* its word may point into the middle of an object that never moves */

    /* With TRAIT_INNER, for a root or a C++ member. It is taken for a wide slot until the process
     * has objects that may be pointed into. A misaligned word in a movable object is an immediate.
     */
    TRAIT_LOOSE = 8,

    TRAIT_WEAK = 16,      /* a load must keep its object alive, and it may be cleared */
    TRAIT_SOFT = 32,      /* with TRAIT_WEAK: it keeps its object until memory is short */
    TRAIT_EPHEMERON = 64, /* with TRAIT_WEAK: the marker decides by the pair's key */

    /* With TRAIT_INNER. Its word may be a number, so it is never rewritten, and its object is kept
     * in place (regions/word_pins.h). */
    TRAIT_CONSERVATIVE = 128,

    TRAITS_INEXACT = TRAIT_TAGGED | TRAIT_INNER
};

/* The name, its number in the public headers, its name in messages, its entry in a reference map
 * (or RIFFLE_MAP_NONE), and its traits. The kinds that programs cannot name have the last numbers.
 */
/* clang-format off */
#define SLOT_KINDS(X, arg)                                                                    \
    X(arg, SLOT_WIDE,   RIFFLE_WIDE_,   "wide",   RIFFLE_MAP_WIDE,   0)                       \
    X(arg, SLOT_NARROW, RIFFLE_NARROW_, "narrow", RIFFLE_MAP_NARROW, TRAIT_NARROW)            \
    X(arg, SLOT_WEAK,   RIFFLE_WEAK_,   "weak",   RIFFLE_MAP_WEAK,   TRAIT_WEAK)              \
    X(arg, SLOT_SOFT,   RIFFLE_SOFT_,   "soft",   RIFFLE_MAP_NONE,   TRAIT_WEAK | TRAIT_SOFT) \
    X(arg, SLOT_INNER,  RIFFLE_INNER_,  "inner",  RIFFLE_MAP_INNER,  TRAIT_INNER)             \
    X(arg, SLOT_TAGGED, RIFFLE_TAGGED_, "tagged", RIFFLE_MAP_TAGGED, TRAIT_TAGGED)            \
    X(arg, SLOT_LOOSE,  RIFFLE_LOOSE_,  "loose",  RIFFLE_MAP_NONE,   TRAIT_INNER | TRAIT_LOOSE)    \
    X(arg, SLOT_CONSERVATIVE, RIFFLE_CONSERVATIVE_, "conservative", RIFFLE_MAP_NONE,          \
      TRAIT_INNER | TRAIT_CONSERVATIVE)                                                       \
    X(arg, SLOT_WEAK_TAGGED, RIFFLE_WEAK_TAGGED_, "weak tagged", RIFFLE_MAP_NONE,             \
      TRAIT_WEAK | TRAIT_TAGGED)                                                              \
    X(arg, SLOT_KEY,    30,             "key",    RIFFLE_MAP_NONE,   TRAIT_WEAK | TRAIT_EPHEMERON) \
    X(arg, SLOT_VALUE,  31,             "value",  RIFFLE_MAP_NONE,   TRAIT_WEAK | TRAIT_EPHEMERON)
/* clang-format on */

/* The low byte is a kind's number. A tagged kind has its mask and match in the higher bits. */
typedef uint64_t slot_kind_t;
#define SLOT_NUMBERS 32

/* NOLINTBEGIN(bugprone-macro-parentheses): each is one piece of a list or of an expression. */
#define AS_CONSTANT(arg, name, number, text, entry, traits) name = (number),
#define AS_BIT(wanted, name, number, text, entry, traits)                                          \
    | (((traits) & (wanted)) ? UINT32_C(1) << (number) : 0)
#define AS_TEST(wanted, name, number, text, entry, traits)                                         \
    || (((traits) & (wanted)) != 0 && (((traits)&TRAIT_TAGGED) ? (uint8_t)kind : kind) == name)
#define AS_TEXT(arg, name, number, text, entry, traits) [name] = (text),
#define AS_CASE(sought, name, number, text, entry, traits)                                         \
    (entry) != RIFFLE_MAP_NONE && (entry) == (sought) ? (slot_kind_t)name:
/* NOLINTEND(bugprone-macro-parentheses) */

enum { SLOT_KINDS(AS_CONSTANT, 0) };

/* A constant, with a bit for the number of each kind that has any of these traits. */
#define KINDS_WITH(traits) (UINT32_C(0) SLOT_KINDS(AS_BIT, traits))

/* Whether `kind`, a variable, has any of them. This compiles to one comparison for each kind that
 * has, or for each range of them, and to nothing where the kind is known. */
#define KIND_HAS(traits) (false SLOT_KINDS(AS_TEST, traits))

ALWAYS_INLINE bool slot_is_narrow(slot_kind_t kind) {
    return KIND_HAS(TRAIT_NARROW);
}

ALWAYS_INLINE bool slot_is_tagged(slot_kind_t kind) {
    return KIND_HAS(TRAIT_TAGGED);
}

ALWAYS_INLINE bool slot_is_inner(slot_kind_t kind) {
    return KIND_HAS(TRAIT_INNER);
}

ALWAYS_INLINE bool slot_is_loose(slot_kind_t kind) {
    return KIND_HAS(TRAIT_LOOSE);
}

ALWAYS_INLINE bool slot_is_conservative(slot_kind_t kind) {
    return KIND_HAS(TRAIT_CONSERVATIVE);
}

/* Whether any word is allowed in it. One that leads to no object is then a number. */
ALWAYS_INLINE bool slot_holds_numbers(slot_kind_t kind) {
    return KIND_HAS(TRAIT_TAGGED | TRAIT_CONSERVATIVE);
}

ALWAYS_INLINE bool slot_is_exact(slot_kind_t kind) {
    return !KIND_HAS(TRAITS_INEXACT);
}

ALWAYS_INLINE bool slot_is_weak(slot_kind_t kind) {
    return KIND_HAS(TRAIT_WEAK);
}

ALWAYS_INLINE bool slot_is_soft(slot_kind_t kind) {
    return KIND_HAS(TRAIT_SOFT);
}

/* Whether nothing ever keeps its object alive on its account. */
ALWAYS_INLINE bool slot_is_only_weak(slot_kind_t kind) {
    return slot_is_weak(kind) && !KIND_HAS(TRAIT_SOFT | TRAIT_EPHEMERON);
}

/* Whether it keeps its object alive by itself, while memory is not short. */
static inline bool slot_retains(slot_kind_t kind) {
    return !slot_is_weak(kind) || slot_is_soft(kind);
}

static inline const char *slot_kind_name(slot_kind_t kind) {
    static const char *const names[SLOT_NUMBERS] = {SLOT_KINDS(AS_TEXT, 0)};
    return names[kind % SLOT_NUMBERS];
}

/* The kind of a tagged slot, or 0 if there can be no such slot. */
static inline slot_kind_t slot_tagged(uint64_t mask, uint64_t match) {
    return RIFFLE_IS_SCHEME_(mask, match) ? RIFFLE_PACK_SCHEME_(mask, match) : 0;
}

/* The mask or the match that is packed in the low 20 bits. */
static inline uint64_t slot_unpack(uint64_t packed) {
    return (packed & 0x1ffff) << 47 | (packed >> 17 & 7);
}

/* The kind with this number, and with the mask and match of `scheme` if it is a tagged one. */
ALWAYS_INLINE slot_kind_t slot_with_scheme(slot_kind_t number, slot_kind_t scheme) {
    return slot_is_tagged(number) ? (scheme & ~(slot_kind_t)UINT8_MAX) | number : number;
}

/* The kind that an entry of a reference map names, or 0. `scheme` is the map's. */
ALWAYS_INLINE slot_kind_t slot_of_entry(unsigned entry, slot_kind_t scheme) {
    return slot_with_scheme(SLOT_KINDS(AS_CASE, entry) 0, scheme);
}

/* The strong kind that holds its word in the same way. */
static inline slot_kind_t slot_as_strong(slot_kind_t kind) {
    if (!slot_is_weak(kind)) {
        return kind;
    }
    return slot_with_scheme(slot_is_tagged(kind) ? SLOT_TAGGED : SLOT_WIDE, kind);
}

/* riffle_root_add may be given a struct of wide and inner slots, so it takes both for loose ones.
 */
static inline slot_kind_t slot_as_root(slot_kind_t kind) {
    return slot_holds_numbers(kind) ? kind : SLOT_LOOSE;
}

/* Whether a slot that is listed as one of these kinds may be used as the other. */
static inline bool slot_kinds_agree(slot_kind_t a, slot_kind_t b) {
    slot_kind_t other = a == SLOT_LOOSE ? b : a;
    return a == b ||
           ((a == SLOT_LOOSE || b == SLOT_LOOSE) && (other == SLOT_WIDE || other == SLOT_INNER));
}

#endif
