/* Private to riffle.h: the slot wrapper, and the type checks around the untyped barriers.
 *
 * A slot is a union whose first member is floating-point, so that not even an initialiser can put a
 * pointer in it. The size of its member riffle_kind_ encodes the slot's kind: wide, narrow, weak or
 * soft. Each barrier macro takes a number `n`, which keeps the names of its locals unique when
 * calls nest. */
#ifndef RIFFLE_SLOTS_H
#define RIFFLE_SLOTS_H

#include <stddef.h>

#define RIFFLE_WIDE_ 1
#define RIFFLE_NARROW_ 2
#define RIFFLE_WEAK_ 3
#define RIFFLE_SOFT_ 4

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#ifdef __cplusplus

extern "C++" {
template <typename T, int kind, typename Word> union riffle_ref_ {
    Word riffle_opaque_;
    char riffle_kind_[kind];
};

/* Declared only: these exist to be looked at by decltype and sizeof. */
template <typename T, int kind, typename Word>
T *riffle_target_(const riffle_ref_<T, kind, Word> *);
template <typename S> const S &riffle_element_(const S &);
template <typename S, size_t N> const S &riffle_element_(const S (&)[N]);
}

#define RIFFLE_REF_(T, kind) riffle_ref_<T, kind, double>
#define RIFFLE_REF32_(T) riffle_ref_<T, RIFFLE_NARROW_, float>
#define RIFFLE_ASSERT_ static_assert
#define RIFFLE_ELEMENT_(x) riffle_element_(x)
#define RIFFLE_LOCAL_ auto
#define RIFFLE_VALUE_(name, slot, value) decltype(riffle_target_(slot)) name = (value)
#define RIFFLE_CHECK_VALUE_(slot, value) static_cast<void>(0)
#define RIFFLE_TYPED_(slot, pointer) static_cast<decltype(riffle_target_(slot))>(pointer)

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
#define RIFFLE_ASSERT_ _Static_assert

/* RIFFLE_ELEMENT_ gives the first element of an array, and any other `x` (even a pointer) as is. */
#define RIFFLE_IS_ARRAY_(x)                                                                        \
    (!__builtin_types_compatible_p(__typeof__(x), __typeof__(((void)0, (x)))))
#define RIFFLE_ELEMENT_(x) (*__builtin_choose_expr(RIFFLE_IS_ARRAY_(x), (x), &(x)))

#define RIFFLE_LOCAL_ __auto_type
#define RIFFLE_VALUE_(name, slot, value) __auto_type name = (value)
#define RIFFLE_POINTS_TO_(pointer, T) __builtin_types_compatible_p(__typeof__(*(pointer)), T)
#define RIFFLE_CHECK_VALUE_(slot, value)                                                           \
    _Static_assert(RIFFLE_POINTS_TO_(value, __typeof__(**(slot)->riffle_pointer_)) +               \
                       RIFFLE_POINTS_TO_(value, void) +                                            \
                       RIFFLE_POINTS_TO_(*(slot)->riffle_pointer_, void),                          \
                   "riffle: the value is not a pointer to the slot's type")
#define RIFFLE_TYPED_(slot, pointer) ((__typeof__(*(slot)->riffle_pointer_))(pointer))

#endif

/* The kind and the number of slots in `member`: a slot, or an array of one or two dimensions. */
#define RIFFLE_KIND_IN_(member) sizeof(RIFFLE_ELEMENT_(RIFFLE_ELEMENT_(member)).riffle_kind_)
#define RIFFLE_SLOTS_IN_(member)                                                                   \
    (sizeof(__typeof__(member)) / sizeof(RIFFLE_ELEMENT_(RIFFLE_ELEMENT_(member)).riffle_opaque_))

/* The first two arguments of an untyped barrier. */
#define RIFFLE_PLACE_(n) &riffle_slot_##n->riffle_opaque_, sizeof(riffle_slot_##n->riffle_kind_)

#ifndef RIFFLE_CHECK
#define RIFFLE_CHECKED_(n, value) ((void)0)
#else
#define RIFFLE_CHECKED_(n, value) riffle_check_(RIFFLE_PLACE_(n), value, __FILE__, __LINE__)
#endif

#define RIFFLE_LOAD_(slot, n) RIFFLE_LOAD_AS_(slot, n)
#define RIFFLE_LOAD_AS_(slot, n)                                                                   \
    __extension__({                                                                                \
        RIFFLE_LOCAL_ riffle_slot_##n = (slot);                                                    \
        RIFFLE_CHECKED_(n, NULL);                                                                  \
        RIFFLE_TYPED_(riffle_slot_##n, riffle_load_(RIFFLE_PLACE_(n)));                            \
    })

/* Declares riffle_value_<n> and then riffle_slot_<n>, and checks that the value fits the slot. */
#define RIFFLE_OPERANDS_(slot, value, n)                                                           \
    RIFFLE_VALUE_(riffle_value_##n, slot, value);                                                  \
    RIFFLE_LOCAL_ riffle_slot_##n = (slot);                                                        \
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
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
