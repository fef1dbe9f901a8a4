/* Private to riffle.h: the slot wrapper, and the type checks around the untyped barriers.
 *
 * A slot is a union whose first member is floating-point, so that not even an initialiser can put a
 * pointer in it, and no cast can read it. Its member riffle_kind_ leads to an array whose size is
 * the slot's kind. A tagged slot's kind also holds its mask and match.
 *
 * A macro that is given the wrong thing fails one static assertion, and then goes on with a dummy,
 * so that no other error follows. Each barrier macro takes a number `n`, which keeps the names of
 * its locals unique when calls nest. */
#ifndef RIFFLE_SLOTS_H
#define RIFFLE_SLOTS_H

#include <stddef.h>
#include <stdint.h>

#include "unique.h"

#define RIFFLE_WIDE_ 1
#define RIFFLE_NARROW_ 2
#define RIFFLE_WEAK_ 3
#define RIFFLE_SOFT_ 4
#define RIFFLE_INNER_ 5
#define RIFFLE_TAGGED_ 6
#define RIFFLE_LOOSE_ 7 /* nearly always a wide slot, but may lead into an object */
#define RIFFLE_CONSERVATIVE_ 8
#define RIFFLE_WEAK_TAGGED_ 9

/* A slot of these kinds holds a word of the type uint64_t, and not a pointer. */
#define RIFFLE_IS_WORD_(kind) (((kind)&0xff) == RIFFLE_TAGGED_ || ((kind)&0xfe) == 8)
#define RIFFLE_IS_WEAK_(kind)                                                                      \
    ((kind) == RIFFLE_WEAK_ || (kind) == RIFFLE_SOFT_ || ((kind)&0xff) == RIFFLE_WEAK_TAGGED_)

#define RIFFLE_MAY_BE_ROOT_(kind) (!RIFFLE_IS_WEAK_(kind) && (kind) != RIFFLE_NARROW_)

/* The bits of a tagged word that hold the address. The 20 others are packed into a kind by rotating
 * them to the low end. */
#define RIFFLE_ADDRESS_BITS_ UINT64_C(0x00007ffffffffff8)
#define RIFFLE_PACK_(bits) ((((bits) | UINT64_C(0)) >> 47 | ((bits)&7) << 17) & 0xfffff)
#define RIFFLE_PACK_SCHEME_(mask, match)                                                           \
    (RIFFLE_TAGGED_ | RIFFLE_PACK_(mask) << 8 | RIFFLE_PACK_(match) << 32)
#define RIFFLE_IS_SCHEME_(mask, match)                                                             \
    ((((mask)&RIFFLE_ADDRESS_BITS_) | (((mask) & (match)) ^ (match))) == 0)
#define RIFFLE_SCHEME_(mask, match)                                                                \
    (RIFFLE_PACK_SCHEME_(mask, match) + RIFFLE_REQUIRE_(RIFFLE_IS_SCHEME_(mask, match), SCHEME))

#define RIFFLE_BAD_SCHEME_                                                                         \
    "RIFFLE_TAGGED: the mask must lie within bits 0-2 and 47-63, and the match within the mask"
#define RIFFLE_BAD_FIELD_                                                                          \
    "RIFFLE_TYPE: a listed field is not a slot; declare it RIFFLE_REF(T) in place of T *, or "     \
    "list a struct with RIFFLE_EMBED"
#define RIFFLE_BAD_SLOT_                                                                           \
    "riffle: a barrier takes the address of a RIFFLE_REF, as in riffle_load(&node->next); a "      \
    "RIFFLE_TAGGED takes riffle_load_word"
#define RIFFLE_BAD_WORD_                                                                           \
    "riffle: this barrier takes the address of a RIFFLE_TAGGED or a RIFFLE_CONSERVATIVE_WORD"
#define RIFFLE_BAD_WEAK_                                                                           \
    "riffle: this takes the address of a RIFFLE_WEAK_REF, a RIFFLE_SOFT_REF or a "                 \
    "RIFFLE_WEAK_TAGGED"
#define RIFFLE_BAD_PAIR_ "riffle: the two slots are not of the same kind, mask and match"
#define RIFFLE_BAD_ROOT_                                                                           \
    "riffle_root_add: a weak or narrow slot cannot be a root; for a weak one, use "                \
    "riffle_weak_handle_new"
#define RIFFLE_BAD_NUMBER_ "riffle: a word is a uint64_t; pass a double's bits, and not its value"
#define RIFFLE_BAD_EMBED_ "RIFFLE_EMBED: the field is not of the type that is named"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#ifdef __cplusplus

#include "slots.hpp"

#else

#define RIFFLE_REF_(T, kind)                                                                       \
    union {                                                                                        \
        double riffle_opaque_;                                                                     \
        char (*riffle_kind_[1])[kind];                                                             \
        __typeof__(T) *riffle_pointer_[1];                                                         \
    }
#define RIFFLE_REF32_(T)                                                                           \
    union {                                                                                        \
        float riffle_opaque_;                                                                      \
        __extension__ char (*riffle_kind_[0])[RIFFLE_NARROW_] __attribute__((packed));             \
        __extension__ __typeof__(T) *riffle_pointer_[0] __attribute__((packed));                   \
    }
typedef RIFFLE_REF_(void, RIFFLE_WIDE_) riffle_dummy_;

#define RIFFLE_WORD_(kind) RIFFLE_REF_(void, kind)

/* Under -std=c99, glibc defines this as a macro that is no declaration of a member. Both compilers
 * have the keyword in every mode. */
#undef _Static_assert
#define RIFFLE_ASSERT_ __extension__ _Static_assert

/* An assertion where only an expression may stand. Its value is 0. */
#define RIFFLE_REQUIRE_(condition, what)                                                           \
    (0 * __extension__ sizeof(struct {                                                             \
         _Static_assert(condition, RIFFLE_BAD_##what##_);                                          \
         char riffle_unused_;                                                                      \
     }))

/* RIFFLE_ELEMENT_ gives the first element of an array, and any other `x` (even a pointer) as is. */
#define RIFFLE_IS_ARRAY_(x)                                                                        \
    (!__builtin_types_compatible_p(__typeof__(x), __typeof__(((void)0, (x)))))
#define RIFFLE_ELEMENT_(x) (*__builtin_choose_expr(RIFFLE_IS_ARRAY_(x), (x), &(x)))
#define RIFFLE_INNERMOST_(x) RIFFLE_ELEMENT_(RIFFLE_ELEMENT_(x))

#define RIFFLE_IS_POINTER_(x) (__builtin_classify_type(x) == 5)
#define RIFFLE_IS_REAL_(x) (__builtin_classify_type(x) == 8)
#define RIFFLE_AUTO_ __auto_type
#define RIFFLE_IS_UNION_(x) (__builtin_classify_type(x) == 13)

/* The kind of a slot; anything else counts as a wide one. */
#define RIFFLE_UNION_IN_(x) __builtin_choose_expr(RIFFLE_IS_UNION_(x), (x), *(riffle_dummy_ *)0)
#define RIFFLE_KIND_OR_WIDE_(x) sizeof(**RIFFLE_UNION_IN_(x).riffle_kind_)

/* `p` if something can be read through it, or else a string. */
#define RIFFLE_READABLE_(p)                                                                        \
    __extension__ _Generic((p), void *: "", const void *: "", default                              \
                           : __builtin_choose_expr(RIFFLE_IS_POINTER_(p), (p), ""))

/* The kind of the slot, or of the array of slots, that `p` points to; or else RIFFLE_WIDE_. */
#define RIFFLE_KIND_AT_(p) RIFFLE_KIND_OR_WIDE_(RIFFLE_ELEMENT_(*RIFFLE_READABLE_(p)))

/* The kind and the number of slots in `member`: a slot, or an array of one or two dimensions. */
#define RIFFLE_KIND_OF_(x) (RIFFLE_KIND_OR_WIDE_(x) + RIFFLE_REQUIRE_(RIFFLE_IS_UNION_(x), FIELD))
#define RIFFLE_KIND_IN_(member) RIFFLE_KIND_OF_(RIFFLE_INNERMOST_(member))
#define RIFFLE_SLOTS_IN_(member)                                                                   \
    (sizeof(__typeof__(member)) / sizeof(__typeof__(RIFFLE_INNERMOST_(member))))
#define RIFFLE_IS_OF_(member, T)                                                                   \
    __builtin_types_compatible_p(__typeof__(RIFFLE_INNERMOST_(member)), T)

/* Declares riffle_slot_<n> as the address of a slot. It is the only local, since each takes room in
 * an unoptimised frame. The next two give that address and the slot's kind. */
#define RIFFLE_SLOT_(n, slot, what)                                                                \
    __auto_type riffle_slot_##n = (slot);                                                          \
    RIFFLE_ASSERT_(RIFFLE_SUITS_##what##_(RIFFLE_IS_SLOT_(n), RIFFLE_KIND_(n)),                    \
                   RIFFLE_BAD_##what##_)
#define RIFFLE_IS_SLOT_(n) RIFFLE_IS_UNION_(*RIFFLE_READABLE_(riffle_slot_##n))
#define RIFFLE_AT_(n) __builtin_choose_expr(RIFFLE_IS_SLOT_(n), riffle_slot_##n, (riffle_dummy_ *)0)
#define RIFFLE_KIND_(n) sizeof(**RIFFLE_AT_(n)->riffle_kind_)

#if __STDC_VERSION__ > 201710L && (__GNUC__ >= 13 || __clang_major__ >= 16)
#define RIFFLE_VALUE_(name, slot, value)                                                           \
    __auto_type name##_given = (value);                                                            \
    __auto_type name = _Generic(name##_given, typeof(nullptr) : (void *)0, default : name##_given)
#else
#define RIFFLE_VALUE_(name, slot, value) __auto_type name = (value)
#endif

#define RIFFLE_POINTS_TO_(pointer, T) __builtin_types_compatible_p(__typeof__(*(pointer)), T)
#define RIFFLE_CHECK_VALUE_(slot, value)                                                           \
    RIFFLE_ASSERT_(RIFFLE_POINTS_TO_(value, __typeof__(**(slot)->riffle_pointer_)) +               \
                       RIFFLE_POINTS_TO_(value, void) +                                            \
                       RIFFLE_POINTS_TO_(*(slot)->riffle_pointer_, void),                          \
                   "riffle: the value is not a pointer to the slot's type")
#define RIFFLE_SAME_TYPE_(x, pointer) ((__typeof__(((void)0, (x))))(pointer))
#define RIFFLE_TYPED_(slot, pointer) ((__typeof__(*(slot)->riffle_pointer_))(pointer))

#endif

/* Which kinds each family of barriers takes. */
#define RIFFLE_SUITS_SLOT_(is_slot, kind) ((is_slot) && !RIFFLE_IS_WORD_(kind))
#define RIFFLE_SUITS_WORD_(is_slot, kind) RIFFLE_IS_WORD_(kind)
#define RIFFLE_SUITS_WEAK_(is_slot, kind) RIFFLE_IS_WEAK_(kind)

/* The first two arguments of an untyped barrier. */
#define RIFFLE_PLACE_(n) &RIFFLE_AT_(n)->riffle_opaque_, RIFFLE_KIND_(n)

#ifndef RIFFLE_CHECK
#define RIFFLE_CHECK_AT_(...) ((void)0)
#else
#define RIFFLE_CHECK_AT_(...) riffle_check_(__VA_ARGS__, __FILE__, __LINE__)
#endif
#define RIFFLE_CHECKED_(n, value) RIFFLE_CHECK_AT_(RIFFLE_PLACE_(n), value)

#define RIFFLE_LOAD_(slot, n) RIFFLE_LOAD_AS_(slot, n)
#define RIFFLE_LOAD_AS_(slot, n)                                                                   \
    __extension__({                                                                                \
        RIFFLE_SLOT_(n, slot, SLOT);                                                               \
        RIFFLE_CHECKED_(n, NULL);                                                                  \
        RIFFLE_TYPED_(RIFFLE_AT_(n), riffle_load_(RIFFLE_PLACE_(n)));                              \
    })

/* Declares riffle_value_<n> and then riffle_slot_<n>, and checks that the value fits the slot. */
#define RIFFLE_OPERANDS_(slot, value, n)                                                           \
    RIFFLE_VALUE_(riffle_value_##n, slot, value);                                                  \
    RIFFLE_SLOT_(n, slot, SLOT);                                                                   \
    RIFFLE_CHECK_VALUE_(RIFFLE_AT_(n), riffle_value_##n);                                          \
    RIFFLE_CHECKED_(n, riffle_value_##n)

#define RIFFLE_STORE_(slot, value, n) RIFFLE_STORE_AS_(slot, value, n)
#define RIFFLE_STORE_AS_(slot, value, n)                                                           \
    __extension__({                                                                                \
        RIFFLE_OPERANDS_(slot, value, n);                                                          \
        riffle_store_(RIFFLE_PLACE_(n), riffle_value_##n);                                         \
    })

#define RIFFLE_EXCHANGE_(slot, value, n) RIFFLE_EXCHANGE_AS_(slot, value, n)
#define RIFFLE_EXCHANGE_AS_(slot, value, n)                                                        \
    __extension__({                                                                                \
        RIFFLE_OPERANDS_(slot, value, n);                                                          \
        RIFFLE_TYPED_(RIFFLE_AT_(n), riffle_exchange_(RIFFLE_PLACE_(n), riffle_value_##n));        \
    })

#define RIFFLE_CAS_(slot, expected, desired, n) RIFFLE_CAS_AS_(slot, expected, desired, n)
#define RIFFLE_CAS_AS_(slot, expected, desired, n)                                                 \
    __extension__({                                                                                \
        RIFFLE_VALUE_(riffle_expected_##n, slot, expected);                                        \
        RIFFLE_OPERANDS_(slot, desired, n);                                                        \
        RIFFLE_CHECK_VALUE_(RIFFLE_AT_(n), riffle_expected_##n);                                   \
        riffle_cas_(RIFFLE_PLACE_(n), riffle_expected_##n, riffle_value_##n);                      \
    })

#define RIFFLE_WEAK_OPERAND_(slot, n)                                                              \
    RIFFLE_SLOT_(n, slot, WEAK);                                                                   \
    RIFFLE_CHECKED_(n, NULL)

#define RIFFLE_IS_CLEARED_(slot, n) RIFFLE_IS_CLEARED_AS_(slot, n)
#define RIFFLE_IS_CLEARED_AS_(slot, n)                                                             \
    __extension__({                                                                                \
        RIFFLE_WEAK_OPERAND_(slot, n);                                                             \
        riffle_is_cleared_(RIFFLE_PLACE_(n));                                                      \
    })

#define RIFFLE_WORDS_AGREE_(a, b) (!((a) ^ (b)) || !(RIFFLE_IS_WORD_(a) + RIFFLE_IS_WORD_(b)))
#define RIFFLE_COPY_WEAK_(to, from, n) RIFFLE_COPY_WEAK_AS_(to, from, n)
#define RIFFLE_COPY_WEAK_AS_(to, from, n)                                                          \
    __extension__({                                                                                \
        RIFFLE_WEAK_OPERAND_(from, from_##n);                                                      \
        RIFFLE_WEAK_OPERAND_(to, n);                                                               \
        RIFFLE_ASSERT_(RIFFLE_WORDS_AGREE_(RIFFLE_KIND_(n), RIFFLE_KIND_(from_##n)),               \
                       RIFFLE_BAD_PAIR_);                                                          \
        riffle_copy_weak_(RIFFLE_PLACE_(n), RIFFLE_AT_(from_##n));                                 \
    })

/* Declares riffle_word_<n> and then riffle_slot_<n>. */
#define RIFFLE_WORD_OPERANDS_(slot, word, n)                                                       \
    RIFFLE_AUTO_ riffle_word_##n = (word) + UINT64_C(0);                                           \
    RIFFLE_ASSERT_(!RIFFLE_IS_REAL_(riffle_word_##n), RIFFLE_BAD_NUMBER_);                         \
    RIFFLE_SLOT_(n, slot, WORD);                                                                   \
    RIFFLE_CHECKED_(n, riffle_opaque_(riffle_word_##n))

#define RIFFLE_LOAD_WORD_(slot, n) RIFFLE_LOAD_WORD_AS_(slot, n)
#define RIFFLE_LOAD_WORD_AS_(slot, n)                                                              \
    __extension__({                                                                                \
        RIFFLE_SLOT_(n, slot, WORD);                                                               \
        RIFFLE_CHECKED_(n, NULL);                                                                  \
        riffle_load_word_(RIFFLE_PLACE_(n));                                                       \
    })

#define RIFFLE_STORE_WORD_(slot, word, n) RIFFLE_STORE_WORD_AS_(slot, word, n)
#define RIFFLE_STORE_WORD_AS_(slot, word, n)                                                       \
    __extension__({                                                                                \
        RIFFLE_WORD_OPERANDS_(slot, word, n);                                                      \
        riffle_store_word_(RIFFLE_PLACE_(n), riffle_word_##n);                                     \
    })

#define RIFFLE_CAS_WORD_(slot, expected, desired, n) RIFFLE_CAS_WORD_AS_(slot, expected, desired, n)
#define RIFFLE_CAS_WORD_AS_(slot, expected, desired, n)                                            \
    __extension__({                                                                                \
        const uint64_t riffle_expected_##n = (expected);                                           \
        RIFFLE_WORD_OPERANDS_(slot, desired, n);                                                   \
        riffle_cas_word_(RIFFLE_PLACE_(n), riffle_expected_##n, riffle_word_##n);                  \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
