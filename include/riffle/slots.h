/* Private to riffle.h: the slot wrapper, and the type checks around the untyped barriers.
 *
 * A slot is a union whose first member is floating-point, so that not even an initialiser can put a
 * pointer in it. The size of its member riffle_kind_ encodes the slot's kind. A tagged slot's kind
 * also holds its mask and match. In C it is an array of one pointer to an array of that size,
 * because riffle_root_add must recognise it among arguments of any type.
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
#define RIFFLE_BAD_WORD_ "riffle: this barrier takes the address of a RIFFLE_TAGGED"
#define RIFFLE_BAD_WEAK_ "riffle: this takes the address of a RIFFLE_WEAK_REF or a RIFFLE_SOFT_REF"
#define RIFFLE_BAD_EMBED_ "RIFFLE_EMBED: the field is not of the type that is named"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#ifdef __cplusplus

#include "slots.hpp"

#else

#define RIFFLE_REF_(T, kind)                                                                       \
    union {                                                                                        \
        double riffle_opaque_;                                                                     \
        char riffle_kind_[kind];                                                                   \
        __typeof__(T) *riffle_pointer_[1];                                                         \
    }
#define RIFFLE_REF32_(T)                                                                           \
    union {                                                                                        \
        float riffle_opaque_;                                                                      \
        char riffle_kind_[RIFFLE_NARROW_];                                                         \
        __extension__ __typeof__(T) *riffle_pointer_[0] __attribute__((packed));                   \
    }
typedef RIFFLE_REF_(void, RIFFLE_WIDE_) riffle_dummy_;

struct riffle_tagged_ {
    char unit;
};
#define RIFFLE_WORD_(scheme) __typeof__(struct riffle_tagged_(*[1])[scheme])

#define RIFFLE_ASSERT_ _Static_assert

/* An assertion where only an expression may stand. Its value is 0. */
#define RIFFLE_REQUIRE_(condition, what)                                                           \
    (0 * sizeof(struct {                                                                           \
         _Static_assert(condition, RIFFLE_BAD_##what##_);                                          \
         char riffle_unused_;                                                                      \
     }))

/* RIFFLE_ELEMENT_ gives the first element of an array, and any other `x` (even a pointer) as is. */
#define RIFFLE_IS_ARRAY_(x)                                                                        \
    (!__builtin_types_compatible_p(__typeof__(x), __typeof__(((void)0, (x)))))
#define RIFFLE_ELEMENT_(x) (*__builtin_choose_expr(RIFFLE_IS_ARRAY_(x), (x), &(x)))
#define RIFFLE_INNERMOST_(x) RIFFLE_ELEMENT_(RIFFLE_ELEMENT_(x))

#define RIFFLE_IS_POINTER_(x) (__builtin_classify_type(x) == 5)
#define RIFFLE_IS_UNION_(x) (__builtin_classify_type(x) == 13)

/* `x` if it is a pointer to `shape`, which is made of a tagged slot's element; or else `other`. */
#define RIFFLE_IF_TAGGED_(x, shape, other)                                                         \
    __extension__ _Generic((x), struct riffle_tagged_(*shape)[]                                    \
                           : (x), struct riffle_tagged_(*const shape)[]                            \
                           : (x), default                                                          \
                           : other)

/* The kind of a tagged slot, given it or its one element; 1 for anything else. */
#define RIFFLE_SCHEME_OF_(x)                                                                       \
    (sizeof(*__extension__ _Generic((x), struct riffle_tagged_(*)[]                                \
                                    : (x), default                                                 \
                                    : "")) *                                                       \
     sizeof(**RIFFLE_IF_TAGGED_(x, *, (char **)0)))

/* The same, given a tagged slot or a pointer to one or to an array of them. 1 is RIFFLE_WIDE_. */
#define RIFFLE_SCHEME_AT_(p)                                                                       \
    (sizeof(**RIFFLE_IF_TAGGED_(p, *, (char **)0)) *                                               \
     sizeof(***RIFFLE_IF_TAGGED_(p, (*)[1], (char ***)0)) *                                        \
     sizeof(****RIFFLE_IF_TAGGED_(p, (*)[][1], (char ****)0)))

/* The kind and the number of slots in `member`: a slot, or an array of one or two dimensions. */
#define RIFFLE_UNION_IN_(x) __builtin_choose_expr(RIFFLE_IS_UNION_(x), (x), *(riffle_dummy_ *)0)
#define RIFFLE_KIND_OF_(x)                                                                         \
    (RIFFLE_SCHEME_OF_(x) * sizeof(RIFFLE_UNION_IN_(x).riffle_kind_) +                             \
     RIFFLE_REQUIRE_(RIFFLE_IS_UNION_(x) + RIFFLE_SCHEME_OF_(x) > 1, FIELD))
#define RIFFLE_KIND_IN_(member) RIFFLE_KIND_OF_(RIFFLE_INNERMOST_(member))
#define RIFFLE_SLOTS_IN_(member)                                                                   \
    (sizeof(__typeof__(member)) / sizeof(__typeof__(RIFFLE_INNERMOST_(member))))
#define RIFFLE_IS_OF_(member, T)                                                                   \
    __builtin_types_compatible_p(__typeof__(RIFFLE_INNERMOST_(member)), T)

#define RIFFLE_LOCAL_ __auto_type

#define RIFFLE_IF_POINTER_(x) __builtin_choose_expr(RIFFLE_IS_POINTER_(x), x, (riffle_dummy_ *)0)

/* Declares `name` as the address of a slot that is not tagged. */
#define RIFFLE_SLOT_(name, slot)                                                                   \
    __auto_type name##_given = (slot);                                                             \
    __auto_type name##_pointer =                                                                   \
        __builtin_choose_expr(RIFFLE_IS_POINTER_(name##_given), name##_given, "");                 \
    _Static_assert(RIFFLE_IS_UNION_(*name##_pointer), RIFFLE_BAD_SLOT_);                           \
    __auto_type name = __builtin_choose_expr(RIFFLE_IS_UNION_(*name##_pointer), name##_pointer,    \
                                             (riffle_dummy_ *)0)

#if __STDC_VERSION__ > 201710L && (__GNUC__ >= 13 || __clang_major__ >= 16)
#define RIFFLE_VALUE_(name, slot, value)                                                           \
    __auto_type name##_given = (value);                                                            \
    __auto_type name = _Generic(name##_given, typeof(nullptr) : (void *)0, default : name##_given)
#else
#define RIFFLE_VALUE_(name, slot, value) __auto_type name = (value)
#endif

#define RIFFLE_POINTS_TO_(pointer, T) __builtin_types_compatible_p(__typeof__(*(pointer)), T)
#define RIFFLE_CHECK_VALUE_(slot, value)                                                           \
    _Static_assert(RIFFLE_POINTS_TO_(value, __typeof__(**(slot)->riffle_pointer_)) +               \
                       RIFFLE_POINTS_TO_(value, void) +                                            \
                       RIFFLE_POINTS_TO_(*(slot)->riffle_pointer_, void),                          \
                   "riffle: the value is not a pointer to the slot's type")
#define RIFFLE_SAME_TYPE_(x, pointer) ((__typeof__(((void)0, (x))))(pointer))
#define RIFFLE_TYPED_(slot, pointer) ((__typeof__(*(slot)->riffle_pointer_))(pointer))

#endif

/* The first two arguments of an untyped barrier. */
#define RIFFLE_PLACE_(n) &riffle_slot_##n->riffle_opaque_, sizeof(riffle_slot_##n->riffle_kind_)
#define RIFFLE_WORD_PLACE_(n) riffle_slot_##n, RIFFLE_SCHEME_AT_(riffle_slot_##n)

#ifndef RIFFLE_CHECK
#define RIFFLE_CHECK_AT_(...) ((void)0)
#else
#define RIFFLE_CHECK_AT_(...) riffle_check_(__VA_ARGS__, __FILE__, __LINE__)
#endif
#define RIFFLE_CHECKED_(n, value) RIFFLE_CHECK_AT_(RIFFLE_PLACE_(n), value)

#define RIFFLE_LOAD_(slot, n) RIFFLE_LOAD_AS_(slot, n)
#define RIFFLE_LOAD_AS_(slot, n)                                                                   \
    __extension__({                                                                                \
        RIFFLE_SLOT_(riffle_slot_##n, slot);                                                       \
        RIFFLE_CHECKED_(n, NULL);                                                                  \
        RIFFLE_TYPED_(riffle_slot_##n, riffle_load_(RIFFLE_PLACE_(n)));                            \
    })

/* Declares riffle_value_<n> and then riffle_slot_<n>, and checks that the value fits the slot. */
#define RIFFLE_OPERANDS_(slot, value, n)                                                           \
    RIFFLE_VALUE_(riffle_value_##n, slot, value);                                                  \
    RIFFLE_SLOT_(riffle_slot_##n, slot);                                                           \
    RIFFLE_CHECK_VALUE_(riffle_slot_##n, riffle_value_##n);                                        \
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
        RIFFLE_TYPED_(riffle_slot_##n, riffle_exchange_(RIFFLE_PLACE_(n), riffle_value_##n));      \
    })

#define RIFFLE_CAS_(slot, expected, desired, n) RIFFLE_CAS_AS_(slot, expected, desired, n)
#define RIFFLE_CAS_AS_(slot, expected, desired, n)                                                 \
    __extension__({                                                                                \
        RIFFLE_VALUE_(riffle_expected_##n, slot, expected);                                        \
        RIFFLE_OPERANDS_(slot, desired, n);                                                        \
        RIFFLE_CHECK_VALUE_(riffle_slot_##n, riffle_expected_##n);                                 \
        riffle_cas_(RIFFLE_PLACE_(n), riffle_expected_##n, riffle_value_##n);                      \
    })

#define RIFFLE_WEAK_OPERAND_(slot, n)                                                              \
    RIFFLE_SLOT_(riffle_slot_##n, slot);                                                           \
    RIFFLE_ASSERT_(sizeof(riffle_slot_##n->riffle_kind_) - RIFFLE_WEAK_ < 2, RIFFLE_BAD_WEAK_);    \
    RIFFLE_CHECKED_(n, NULL)

#define RIFFLE_IS_CLEARED_(slot, n) RIFFLE_IS_CLEARED_AS_(slot, n)
#define RIFFLE_IS_CLEARED_AS_(slot, n)                                                             \
    __extension__({                                                                                \
        RIFFLE_WEAK_OPERAND_(slot, n);                                                             \
        riffle_is_cleared_(riffle_slot_##n);                                                       \
    })

#define RIFFLE_COPY_WEAK_(to, from, n) RIFFLE_COPY_WEAK_AS_(to, from, n)
#define RIFFLE_COPY_WEAK_AS_(to, from, n)                                                          \
    __extension__({                                                                                \
        RIFFLE_WEAK_OPERAND_(from, from_##n);                                                      \
        RIFFLE_WEAK_OPERAND_(to, n);                                                               \
        riffle_copy_weak_(RIFFLE_PLACE_(n), riffle_slot_from_##n);                                 \
    })

/* Declares riffle_word_<n> and then riffle_slot_<n>. */
#define RIFFLE_WORD_OPERANDS_(slot, word, n)                                                       \
    const uint64_t riffle_word_##n __attribute__((unused)) = (word);                               \
    RIFFLE_LOCAL_ riffle_given_##n = (slot);                                                       \
    RIFFLE_ASSERT_(RIFFLE_SCHEME_AT_(riffle_given_##n) > 1, RIFFLE_BAD_WORD_);                     \
    RIFFLE_LOCAL_ riffle_slot_##n = RIFFLE_IF_POINTER_(riffle_given_##n);                          \
    RIFFLE_CHECK_AT_(RIFFLE_WORD_PLACE_(n), riffle_opaque_(riffle_word_##n))

#define RIFFLE_LOAD_WORD_(slot, n) RIFFLE_LOAD_WORD_AS_(slot, n)
#define RIFFLE_LOAD_WORD_AS_(slot, n)                                                              \
    __extension__({                                                                                \
        RIFFLE_WORD_OPERANDS_(slot, 0, n);                                                         \
        riffle_load_word_(RIFFLE_WORD_PLACE_(n));                                                  \
    })

#define RIFFLE_STORE_WORD_(slot, word, n) RIFFLE_STORE_WORD_AS_(slot, word, n)
#define RIFFLE_STORE_WORD_AS_(slot, word, n)                                                       \
    __extension__({                                                                                \
        RIFFLE_WORD_OPERANDS_(slot, word, n);                                                      \
        riffle_store_word_(riffle_slot_##n, riffle_word_##n);                                      \
    })

#define RIFFLE_CAS_WORD_(slot, expected, desired, n) RIFFLE_CAS_WORD_AS_(slot, expected, desired, n)
#define RIFFLE_CAS_WORD_AS_(slot, expected, desired, n)                                            \
    __extension__({                                                                                \
        const uint64_t riffle_expected_##n = (expected);                                           \
        RIFFLE_WORD_OPERANDS_(slot, desired, n);                                                   \
        riffle_cas_word_(RIFFLE_WORD_PLACE_(n), riffle_expected_##n, riffle_word_##n);             \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
