/* The part of riffle.hpp by which a class lists its fields, and what the compiler learns from it.
 */
#ifndef RIFFLE_FIELDS_HPP
#define RIFFLE_FIELDS_HPP

#include <algorithm>
#include <array>
#include <optional>
#include <queue>
#include <stack>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "glue.h"

/* Anywhere in a class, under any access: lists each member, weak and container, each struct that
 * has a RIFFLE_FIELDS of its own, and each array, pair, tuple or queue of those. What its bases
 * list counts too. The list may have 64 entries, and the class may not be local to a function. */
#define RIFFLE_FIELDS(...)                                                                         \
    struct riffle_tag_;                                                                            \
    auto riffle_announce_() const->decltype(static_cast<void>(                                     \
        ::riffle::detail::announce<riffle_tag_, decltype(this)>{})) {                              \
    }                                                                                              \
    using riffle_self_ = ::riffle::detail::announced<riffle_tag_>;                                 \
    template <class riffle_lister_>                                                                \
    static void riffle_list_([[maybe_unused]] riffle_lister_ &riffle_to_) {                        \
        RIFFLE_EACH_(RIFFLE_LISTED_, RIFFLE_LIST_FIELD_, __VA_ARGS__)                              \
    }                                                                                              \
    template <class riffle_part_>                                                                  \
    static auto riffle_types_()                                                                    \
        ->::riffle::detail::types<void RIFFLE_EACH_(RIFFLE_LISTED_, RIFFLE_LIST_TYPE_,             \
                                                    __VA_ARGS__)>;                                 \
    RIFFLE_REFUSE_NEW_(riffle_tag_)                                                                \
    friend struct ::riffle::detail::access;                                                        \
    template <class riffle_whole_>                                                                 \
    friend typename ::riffle::detail::enrol<riffle_whole_, riffle_self_>::never riffle_enrol_(     \
        riffle_whole_ *)

/* An empty list is one empty entry, which the probe of describe.h picks out. */
#define RIFFLE_LISTED_(how, f) RIFFLE_SECOND_(RIFFLE_EMPTY_ f(), how, ~)(f)
#define RIFFLE_EMPTY_() ~, RIFFLE_LIST_NONE_
#define RIFFLE_LIST_NONE_(f)
#define RIFFLE_LIST_FIELD_(f) riffle_to_(&riffle_self_::f, #f);
#define RIFFLE_LIST_TYPE_(f) , decltype(&riffle_part_::f)

/* In a class that must not be in malloc memory. Placement new still works. The assertion is in the
 * signature, so that it is given even where the function is private. */
#define RIFFLE_REFUSE_NEW_(T) RIFFLE_PLACE_ONLY_(T, new) RIFFLE_PLACE_ONLY_(T, new[])
#define RIFFLE_PLACE_ONLY_(T, new_)                                                                \
    template <class... riffle_place_,                                                              \
              int = sizeof(::riffle::detail::placement<T, riffle_place_...>)>                      \
    static void *operator new_(size_t, riffle_place_... riffle_at_) { /* NOLINT(cert-dcl54-cpp) */ \
        return ::riffle::detail::placement<T, riffle_place_...>::address(riffle_at_...);           \
    }

namespace riffle {

template <class T> class member;
template <class T> class weak;

namespace detail {

template <class... T> struct types {};
template <class T> struct exactly { using type = T; };
template <class...> inline constexpr bool never = false;

template <class T, class... Place> struct placement {
    static_assert(never<T>,
                  "riffle: new and std::make_unique give malloc memory, where the collector cannot "
                  "see a member. Use riffle::make, and keep the result in a riffle::root");
    static void *address(Place...);
};
template <class T, class Byte> struct placement<T, Byte *> {
    static void *address(Byte *place) noexcept { return place; }
};

struct access {
    template <class Part, class Lister> static void list(Lister &lister) {
        Part::riffle_list_(lister);
    }
    template <class... Field, class... Part>
    static types<Field...> fields_of(types<void, Field Part::*...>);
    template <class Part> struct listed {
        using type = decltype(access::fields_of(Part::template riffle_types_<Part>()));
    };
};

#pragma GCC diagnostic push
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wundefined-inline"
#pragma GCC diagnostic ignored "-Wundefined-internal"
#else
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#pragma GCC diagnostic ignored "-Wunused-function"
#endif

/* C++17 can name neither the class that a macro is in nor a class's bases. Both are learnt through
 * notes: instantiating `note<Key, T>` defines a friend function, whose type anyone can then ask. */
template <class Key> struct key { friend auto noted(key); };
template <class Key, class T> struct note : key<Key> {
    friend auto noted(key<Key>) { return exactly<T>{}; }
};

template <class Tag, class This>
using announce = note<Tag, std::remove_const_t<std::remove_pointer_t<This>>>;
template <class Tag> using announced = typename decltype(noted(key<Tag>{}))::type;

/* The parts of a class are itself and its bases, as far as they have RIFFLE_FIELDS. `Asker` makes
 * each question a new one, since the compiler remembers the answers. */
template <class Whole, size_t index> struct part_key;
template <class Whole, class Asker, size_t index = 0, class = void>
struct part_count : std::integral_constant<size_t, index> {};
template <class Whole, class Asker, size_t index>
struct part_count<Whole, Asker, index,
                  decltype(static_cast<void>(noted(key<part_key<Whole, index>>{})))>
    : part_count<Whole, Asker, index + 1> {};

/* A call of riffle_enrol_ finds the friend in every base, and instantiates this for each. */
template <class Whole, class Part, bool = std::is_base_of_v<Part, Whole>> struct enrol {};
template <class Whole, class Part>
struct enrol<Whole, Part, true> : note<part_key<Whole, part_count<Whole, Part>::value>, Part> {};
char riffle_enrol_(...);

template <class Whole, size_t = sizeof(riffle_enrol_(static_cast<Whole *>(nullptr)))>
struct parts : part_count<Whole, void> {};

template <class Whole, size_t index> using part = announced<part_key<Whole, index>>;

#pragma GCC diagnostic pop

template <class... Lists> struct joined : exactly<types<>> {};
template <class... A> struct joined<types<A...>> : exactly<types<A...>> {};
template <class... A, class... B, class... More>
struct joined<types<A...>, types<B...>, More...> : joined<types<A..., B...>, More...> {};

template <class Whole, class = std::make_index_sequence<parts<Whole>::value>> struct listed;
template <class Whole, size_t... index>
struct listed<Whole, std::index_sequence<index...>>
    : joined<typename access::listed<part<Whole, index>>::type...> {};

/* The types that lie within a T and may hold slots. */
template <class T> struct inside : listed<T> {};
template <class T, size_t n> struct inside<T[n]> : exactly<types<T>> {};
template <class T, size_t n> struct inside<std::array<T, n>> : exactly<types<T>> {};
template <class A, class B> struct inside<std::pair<A, B>> : exactly<types<A, B>> {};
template <class... T> struct inside<std::tuple<T...>> : exactly<types<T...>> {};
template <class T> struct inside<std::optional<T>> : exactly<types<T>> {};
template <class... T> struct inside<std::variant<T...>> : exactly<types<T...>> {};
template <class T, class Items> struct inside<std::queue<T, Items>> : exactly<types<Items>> {};
template <class T, class Items> struct inside<std::stack<T, Items>> : exactly<types<Items>> {};
template <class T, class Items, class Compare>
struct inside<std::priority_queue<T, Items, Compare>> : exactly<types<Items, Compare>> {};

template <class T> inline constexpr bool is_slot = riffle_traits_<T>::kind != 0;
template <class T> inline constexpr bool is_slot<member<T>> = true;
template <class T> inline constexpr bool is_slot<weak<T>> = true;

template <class T> constexpr bool holds_slots();
template <class... T> constexpr bool any_holds_slots(types<T...> *) {
    return (holds_slots<std::remove_cv_t<T>>() || ...);
}
template <class T> constexpr bool holds_slots() {
    if constexpr (!std::is_class_v<T> && !std::is_array_v<T>) {
        return is_slot<T>;
    } else if constexpr (is_slot<T> || parts<T>::value > 0) {
        return true;
    } else {
        return detail::any_holds_slots(static_cast<typename inside<T>::type *>(nullptr));
    }
}
template <class T> inline constexpr bool has_slots = holds_slots<std::remove_cv_t<T>>();

/* Whether a T has slots of the C interface, which its copy constructor copies with no barrier. */
template <class T> constexpr bool holds_c_slots();
template <class... T> constexpr bool any_holds_c_slots(types<T...> *) {
    return (holds_c_slots<std::remove_cv_t<T>>() || ...);
}
template <class T> constexpr bool holds_c_slots() {
    if constexpr (is_slot<T> || (!std::is_class_v<T> && !std::is_array_v<T>)) {
        return riffle_traits_<T>::kind != 0;
    } else {
        return detail::any_holds_c_slots(static_cast<typename inside<T>::type *>(nullptr));
    }
}

/* What a container's member points to: an array or a table of the library's, with Vs in it. */
template <class V> struct storage {};

} // namespace detail
} // namespace riffle

#endif
