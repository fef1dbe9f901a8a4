/* Private to riffle.h: what slots.h defines for C, when it is compiled as C++. */
#ifndef RIFFLE_SLOTS_HPP
#define RIFFLE_SLOTS_HPP

extern "C++" {
template <typename T, uint64_t kind, typename Word> union riffle_ref_ { Word riffle_opaque_; };

/* Of a slot, or an array of them. For any other type the kind is 0, and `element` is its own. */
template <typename S> struct riffle_traits_ {
    static constexpr uint64_t kind = 0;
    using element = S;
};
template <typename T, uint64_t k, typename Word> struct riffle_traits_<riffle_ref_<T, k, Word>> {
    static constexpr uint64_t kind = k;
    using element = riffle_ref_<T, k, Word>;
};
template <typename S, size_t n> struct riffle_traits_<S[n]> : riffle_traits_<S> {};

/* Declared only: these exist to be looked at by decltype and sizeof. */
template <typename S> riffle_traits_<S> riffle_traits_of_(const S &);
template <typename S> riffle_traits_<S> riffle_traits_at_(const S *);
riffle_traits_<char> riffle_traits_at_(...);
template <typename T, uint64_t kind, typename Word>
T *riffle_target_(const riffle_ref_<T, kind, Word> *);
void *riffle_target_(...);
template <typename T> T *riffle_pointer_type_(T *);
void *riffle_pointer_type_(...);

template <bool holds> struct riffle_require_SCHEME_ { static_assert(holds, RIFFLE_BAD_SCHEME_); };
template <bool holds> struct riffle_require_FIELD_ { static_assert(holds, RIFFLE_BAD_FIELD_); };
template <bool holds> struct riffle_require_WORD_ { static_assert(holds, RIFFLE_BAD_WORD_); };
template <bool holds> struct riffle_require_EMBED_ { static_assert(holds, RIFFLE_BAD_EMBED_); };

template <typename T, uint64_t kind, typename Word>
riffle_ref_<T, kind, Word> *riffle_slot_or_dummy_(riffle_ref_<T, kind, Word> *slot) {
    return slot;
}
template <typename T, uint64_t kind, typename Word>
const riffle_ref_<T, kind, Word> *riffle_slot_or_dummy_(const riffle_ref_<T, kind, Word> *slot) {
    return slot;
}
template <typename T, uint64_t kind, typename Word> T *riffle_meant_(riffle_ref_<T, kind, Word>);
template <typename T> T *riffle_meant_(T *const *);
void *riffle_meant_(...);
template <typename T> riffle_ref_<T, RIFFLE_WIDE_, double> *riffle_dummy_for_(T *);
template <typename S>
auto riffle_slot_or_dummy_(S wrong) -> decltype(riffle_dummy_for_(riffle_meant_(wrong))) {
    static_cast<void>(wrong);
    return nullptr;
}
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define RIFFLE_REF_(T, kind) riffle_ref_<T, kind, double>
#define RIFFLE_REF32_(T) riffle_ref_<T, RIFFLE_NARROW_, float>
#define RIFFLE_WORD_(kind) riffle_ref_<void, (kind), double>
#define RIFFLE_ASSERT_ static_assert
#define RIFFLE_AUTO_ auto
#define RIFFLE_IS_REAL_(x)                                                                         \
    (!__is_same(decltype(x), uint64_t) && !__is_same(decltype(x), unsigned long long))
#define RIFFLE_REQUIRE_(condition, what) (0 * sizeof(riffle_require_##what##_<(condition)>))
#define RIFFLE_KIND_AT_(p) decltype(riffle_traits_at_(p))::kind
#define RIFFLE_KIND_IN_(member)                                                                    \
    (decltype(riffle_traits_of_(member))::kind +                                                   \
     RIFFLE_REQUIRE_(decltype(riffle_traits_of_(member))::kind != 0, FIELD))
#define RIFFLE_SLOTS_IN_(member)                                                                   \
    (sizeof(__typeof__(member)) / sizeof(typename decltype(riffle_traits_of_(member))::element))
#define RIFFLE_IS_OF_(member, T) __is_same(typename decltype(riffle_traits_of_(member))::element, T)
#define RIFFLE_SLOT_(n, slot, what)                                                                \
    auto riffle_slot_##n = (slot);                                                                 \
    static_assert(RIFFLE_SUITS_##what##_(RIFFLE_IS_SLOT_(n), RIFFLE_KIND_(n)), RIFFLE_BAD_##what##_)
#define RIFFLE_IS_SLOT_(n) (RIFFLE_KIND_AT_(riffle_slot_##n) != 0)
#define RIFFLE_AT_(n) riffle_slot_or_dummy_(riffle_slot_##n)
#define RIFFLE_KIND_(n) RIFFLE_KIND_AT_(RIFFLE_AT_(n))
#define RIFFLE_VALUE_(name, slot, value) decltype(riffle_target_(slot)) name = (value)
#define RIFFLE_CHECK_VALUE_(slot, value) static_cast<void>(0)
#define RIFFLE_SAME_TYPE_(x, pointer) static_cast<decltype(riffle_pointer_type_(x))>(pointer)
#define RIFFLE_TYPED_(slot, pointer) static_cast<decltype(riffle_target_(slot))>(pointer)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
