/* The part of riffle.hpp that describes classes to the collector. */
#ifndef RIFFLE_LAYOUT_HPP
#define RIFFLE_LAYOUT_HPP

#include <string_view>
#include <vector>

#include "heap.hpp"
#include "member.hpp"

/* An object may move if its class is trivially destructible, and is fixed otherwise. In a class,
 * these overrule that. The first promises that nothing points into the object from itself or from
 * malloc memory, and is not inherited. The second is for a class that points into itself. */
#define RIFFLE_MAY_MOVE(T)                                                                         \
    [[maybe_unused]] friend void riffle_may_move_(::riffle::detail::exactly<T>) noexcept {         \
    }                                                                                              \
    static_assert(true)
#define RIFFLE_NEVER_MOVES(T)                                                                      \
    [[maybe_unused]] friend void riffle_never_moves_(const T *) noexcept {                         \
    } /* NOLINT(bugprone-macro-parentheses) */                                                     \
    static_assert(true)

namespace riffle::detail {

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"

template <class Part, class Whole, class = void> inline constexpr bool is_one_part = false;
template <class Part, class Whole>
inline constexpr bool
    is_one_part<Part, Whole, decltype(static_cast<void>((Part *)std::declval<Whole *>()))> = true;

/* The compiler knows where a virtual base lies, with no object to ask, if the class is final or the
 * object is a field. The cast is C's because a base may be private. */
template <class Whole> struct sealed final : Whole {};
template <class Part, class Whole> __attribute__((no_sanitize("undefined"))) size_t part_offset() {
    constexpr bool seals = !std::is_final_v<Whole> && !std::is_trivially_copyable_v<Whole>;
    struct holder {
        std::conditional_t<seals, sealed<Whole>, Whole> whole;
    };
    const auto *fake = static_cast<const holder *>(riffle_opaque_(4096));
    return reinterpret_cast<uintptr_t>(std::addressof((const Part &)fake->whole)) - 4096;
}

#pragma GCC diagnostic pop

template <class Field, class Part>
__attribute__((no_sanitize("undefined"))) size_t field_offset(Field Part::*field) {
    return reinterpret_cast<uintptr_t>(
               std::addressof(static_cast<const Part *>(riffle_opaque_(4096))->*field)) -
           4096;
}

template <size_t index, class Tuple> size_t element_offset() {
    const auto *fake = static_cast<const Tuple *>(riffle_opaque_(4096));
    return reinterpret_cast<uintptr_t>(std::addressof(std::get<index>(*fake))) - 4096;
}

/* The standard names these protected fields. */
template <class Adaptor> struct opened : Adaptor {
    static auto items() { return &opened::c; }
    static auto compare() { return &opened::comp; }
};

/* A base of small alignment may lie at an address that a loose slot would take for an immediate. */
template <class T, class = void>
inline constexpr unsigned member_kind = std::is_class_v<T> ? RIFFLE_INNER_ : RIFFLE_LOOSE_;
template <class V> inline constexpr unsigned member_kind<storage<V>> = RIFFLE_WIDE_;
template <class T>
inline constexpr unsigned
    member_kind<T, std::enable_if_t<std::is_class_v<T> && alignof(T) % 8 == 0>> = RIFFLE_LOOSE_;

struct unsaid {};
unsaid riffle_never_moves_(...);
template <class T, class = void>
inline constexpr bool says_never = true; /* also if two bases say so */
template <class T>
inline constexpr bool says_never<
    T,
    std::enable_if_t<std::is_same_v<decltype(riffle_never_moves_(std::declval<T *>())), unsaid>>> =
    false;
template <class T, class = void> inline constexpr bool says_may = false;
template <class T>
inline constexpr bool says_may<T, decltype(riffle_may_move_(exactly<T>{}))> = true;

template <class T>
inline constexpr bool is_fixed = says_never<T> ||
                                 (!says_may<T> && !std::is_trivially_destructible_v<T>);

/* Gathers the slots of a type. Each overload of `add` adds those of one that lies at `at`. */
class layout {
  public:
    std::vector<riffle_field_> fields;
    bool points_into_itself = false; /* as the class or a listed field has said */

    template <class T>
    void add_if_any([[maybe_unused]] size_t at, [[maybe_unused]] const char *name) {
        if constexpr (has_slots<T>) {
            add(exactly<std::remove_cv_t<T>>{}, at, name);
        }
    }

  private:
    template <class T> void add(exactly<member<T>>, size_t at, const char *name) {
        slot(at, member_kind<T>, name);
    }
    template <class T> void add(exactly<weak<T>>, size_t at, const char *name) {
        slot(at, RIFFLE_WEAK_, name);
    }
    template <class T, size_t n> void add(exactly<std::array<T, n>>, size_t at, const char *name) {
        for (size_t i = 0; i < n; i++) {
            add_if_any<T>(at + i * sizeof(T), name);
        }
    }
    template <class T, size_t n> void add(exactly<T[n]>, size_t at, const char *name) {
        add(exactly<std::array<T, n>>{}, at, name);
    }
    template <class A, class B> void add(exactly<std::pair<A, B>>, size_t at, const char *name) {
        add_elements<std::pair<A, B>>(at, name, std::index_sequence<0, 1>{});
    }
    template <class... T> void add(exactly<std::tuple<T...>>, size_t at, const char *name) {
        add_elements<std::tuple<T...>>(at, name, std::index_sequence_for<T...>{});
    }
    template <class... T> void add(exactly<std::queue<T...>>, size_t at, const char *name) {
        add_field(opened<std::queue<T...>>::items(), at, name);
    }
    template <class... T> void add(exactly<std::stack<T...>>, size_t at, const char *name) {
        add_field(opened<std::stack<T...>>::items(), at, name);
    }
    template <class... T>
    void add(exactly<std::priority_queue<T...>>, size_t at, const char *name) {
        add_field(opened<std::priority_queue<T...>>::items(), at, name);
        add_field(opened<std::priority_queue<T...>>::compare(), at, name);
    }
    template <class T> void add(exactly<std::optional<T>>, size_t at, const char *name) {
        add(exactly<std::variant<T>>{}, at, name);
    }
    template <class... T> void add(exactly<std::variant<T...>>, size_t, const char *) {
        static_assert(never<T...>,
                      "riffle: std::optional and std::variant change their contents with no "
                      "barrier. Use a riffle::member, which may be null, or separate fields");
    }
    template <class T> void add(exactly<T>, size_t at, [[maybe_unused]] const char *name) {
        if constexpr (is_slot<T>) {
            slot(at, riffle_traits_<T>::kind, name);
        } else {
            points_into_itself |= says_never<T>;
            add_parts<T>(at, std::make_index_sequence<parts<T>::value>{});
        }
    }

    template <class Tuple, size_t... index>
    void add_elements(size_t at, const char *name, std::index_sequence<index...>) {
        (add_if_any<std::tuple_element_t<index, Tuple>>(at + element_offset<index, Tuple>(), name),
         ...);
    }

    template <class Field, class Part>
    void add_field(Field Part::*field, size_t at, const char *name) {
        add_if_any<Field>(at + field_offset(field), name);
    }

    template <class Whole, size_t... index>
    void add_parts(size_t at, std::index_sequence<index...>) {
        (add_part<Whole, part<Whole, index>>(at), ...);
    }

    template <class Whole> struct lister {
        template <class Field, class Part> void operator()(Field Part::*field, const char *name) {
            static_assert(
                has_slots<Field>,
                "RIFFLE_FIELDS: a listed field must be a riffle::member, a riffle::weak, one of "
                "Riffle's containers, a struct with its own RIFFLE_FIELDS, or an array, pair, "
                "tuple "
                "or queue of those. A raw pointer lives only in locals, and so does a "
                "riffle::local; "
                "in place of a standard container of pointers, use riffle::vector");
            to.add_field(field, at + part_offset<Part, Whole>(), name);
        }
        layout &to;
        size_t at;
    };

    template <class Whole, class Part> void add_part([[maybe_unused]] size_t at) {
        static_assert(
            is_one_part<Part, Whole>,
            "riffle: a class has the same base with RIFFLE_FIELDS twice; make that base virtual");
        if constexpr (is_one_part<Part, Whole>) {
            lister<Whole> each{*this, at};
            access::list<Part>(each);
        }
    }

    void slot(size_t at, uint64_t kind, const char *name) {
        fields.push_back({static_cast<uint32_t>(at), 1, kind, name, nullptr});
    }
};

template <class T> std::string_view type_name() noexcept {
    const std::string_view whole = __PRETTY_FUNCTION__;
    const std::string_view remaining = whole.substr(whole.find("T = ") + 4);
    return remaining.substr(0, std::min(remaining.find(';'), remaining.rfind(']')));
}

constexpr riffle_type blank_type() noexcept {
    riffle_type type{};
    type.bump = RIFFLE_NO_BUMP_;
    return type;
}
template <class T> inline riffle_type descriptor = blank_type();

/* Every object is aligned to this much if it asks. One that needs more lies inside a larger one. */
inline constexpr size_t heap_alignment = 16;

inline void describe(riffle_type *type, std::string_view name, layout slots, riffle_class_ from) {
    const std::string text(name);
    slots.fields.push_back({});
    from.name = text.c_str();
    from.fields = slots.fields.data();
    from.fixed |= slots.points_into_itself;
    riffle_error why{};
    if (!riffle_describe_(type, &from, &why)) {
        throw error(why.message);
    }
}

template <class T> __attribute__((noinline)) void describe() {
    layout slots;
    slots.add_if_any<T>(0, nullptr);
    describe(&descriptor<T>, type_name<T>(), std::move(slots),
             {nullptr, sizeof(T), alignof(T), nullptr, is_fixed<T>, !std::is_standard_layout_v<T>});
}

template <class T> riffle_type *type_of() {
    if (__builtin_expect(!__atomic_load_n(&descriptor<T>.header, __ATOMIC_ACQUIRE), 0)) {
        describe<T>();
    }
    return &descriptor<T>;
}

/* The types of a larger object with a T at each offset that it may need, and then one with no
 * slots.
 */
template <class T> riffle_type *aligned_types_of() {
    constexpr size_t count = alignof(T) / heap_alignment + 1;
    static std::array<riffle_type, count> all;
    [[maybe_unused]] static const bool described = [] {
        for (size_t i = 0; i < count; i++) {
            layout slots;
            if (i < count - 1) {
                slots.add_if_any<T>(i * heap_alignment, nullptr);
            }
            all[i].bump = RIFFLE_NO_BUMP_;
            describe(&all[i], type_name<T>(), std::move(slots),
                     {nullptr, sizeof(T) + alignof(T) - heap_alignment, heap_alignment, nullptr,
                      true, true});
        }
        return true;
    }();
    return all.data();
}

} // namespace riffle::detail

#endif
