/* The part of riffle.hpp that describes classes to the collector, and makes their objects. */
#ifndef RIFFLE_MAKE_HPP
#define RIFFLE_MAKE_HPP

#include <array>
#include <string_view>
#include <vector>

#include "pointers.hpp"

/* Anywhere in a class, under any access: lists each member and weak, each struct that
 * has a RIFFLE_FIELDS of its own, and each array of those. What its bases list counts too. The
 * list may have 64 entries, and the class may not be local to a function. */
#define RIFFLE_FIELDS(...)                                                                         \
    struct riffle_tag_;                                                                            \
    auto riffle_announce_() const->decltype(static_cast<void>(                                     \
        ::riffle::detail::announce<riffle_tag_, decltype(this)>{})) {                              \
    }                                                                                              \
    using riffle_self_ = ::riffle::detail::announced<riffle_tag_>;                                 \
    template <class riffle_lister_>                                                                \
    static void riffle_list_([[maybe_unused]] riffle_lister_ &riffle_to_) {                        \
        RIFFLE_EACH_(RIFFLE_LISTED_, ~, __VA_ARGS__)                                               \
    }                                                                                              \
    friend struct ::riffle::detail::access;                                                        \
    template <class riffle_whole_>                                                                 \
    friend typename ::riffle::detail::enrol<riffle_whole_, riffle_self_>::never riffle_enrol_(     \
        riffle_whole_ *)

/* An object is fixed unless its class is trivially destructible and not polymorphic. In a class,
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

/* An empty list is one empty entry, which the probe of describe.h picks out. */
#define RIFFLE_LISTED_(T, f) RIFFLE_SECOND_(RIFFLE_EMPTY_ f(), RIFFLE_LIST_ONE_, ~)(f)
#define RIFFLE_EMPTY_() ~, RIFFLE_LIST_NONE_
#define RIFFLE_LIST_NONE_(f)
#define RIFFLE_LIST_ONE_(f) riffle_to_(&riffle_self_::f, #f);

namespace riffle {
namespace detail {

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wundefined-inline"
#pragma GCC diagnostic ignored "-Wundefined-internal"
#else
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#pragma GCC diagnostic ignored "-Wunused-function"
#endif

/* C++17 can name neither the class that a macro is in nor a class's bases. Both are learnt through
 * notes: instantiating `note<Key, T>` defines a friend function, whose type anyone can then ask. */
template <class T> struct exactly { using type = T; };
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

struct access {
    template <class Part, class Lister> static void list(Lister &lister) {
        Part::riffle_list_(lister);
    }
};

/* A base of small alignment may lie at an address that a loose slot would take for an immediate. */
template <class T, class = void>
inline constexpr unsigned member_kind = std::is_class_v<T> ? RIFFLE_INNER_ : RIFFLE_LOOSE_;
template <> inline constexpr unsigned member_kind<riffle_vector> = RIFFLE_WIDE_;
template <> inline constexpr unsigned member_kind<riffle_table> = RIFFLE_WIDE_;
template <class T>
inline constexpr unsigned
    member_kind<T, std::enable_if_t<std::is_class_v<T> && alignof(T) % 8 == 0>> = RIFFLE_LOOSE_;

template <class T> inline constexpr bool has_slots = parts<T>::value > 0;
template <class T> inline constexpr bool has_slots<member<T>> = true;
template <class T> inline constexpr bool has_slots<weak<T>> = true;
template <class T, size_t n> inline constexpr bool has_slots<std::array<T, n>> = has_slots<T>;

/* Gathers the slots of a type. Each overload adds those of one that lies at `at`. */
class layout {
  public:
    std::vector<riffle_field_> fields;

    template <class T> void add(exactly<member<T>>, size_t at, const char *name) {
        slot(at, member_kind<T>, name);
    }
    template <class T> void add(exactly<weak<T>>, size_t at, const char *name) {
        slot(at, RIFFLE_WEAK_, name);
    }
    template <class T, size_t n> void add(exactly<std::array<T, n>>, size_t at, const char *name) {
        for (size_t i = 0; i < n; i++) {
            add(exactly<std::remove_cv_t<T>>{}, at + i * sizeof(T), name);
        }
    }
    template <class T, size_t n> void add(exactly<T[n]>, size_t at, const char *name) {
        add(exactly<std::array<T, n>>{}, at, name);
    }
    template <class T> void add(exactly<T>, size_t at, [[maybe_unused]] const char *name) {
        if constexpr (riffle_traits_<T>::kind != 0) {
            slot(at, riffle_traits_<T>::kind, name);
        } else {
            static_assert(
                parts<T>::value > 0,
                "RIFFLE_FIELDS: a listed field must be a riffle::member or riffle::weak, a struct "
                "with its own RIFFLE_FIELDS, or an array of those. A raw pointer lives only in "
                "locals; in place of a standard container of pointers, use riffle::vector");
            add_parts<T>(at, std::make_index_sequence<parts<T>::value>{});
        }
    }

    template <class Whole, size_t... index>
    void add_parts([[maybe_unused]] size_t at, std::index_sequence<index...>) {
        (add_part<Whole, announced<part_key<Whole, index>>>(at), ...);
    }

  private:
    template <class Whole> struct lister {
        template <class Field, class Part> void operator()(Field Part::*field, const char *name) {
            to.add(exactly<std::remove_cv_t<Field>>{},
                   at + part_offset<Part, Whole>() + field_offset(field), name);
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
                                 (!says_may<T> && (!std::is_trivially_destructible_v<T> ||
                                                   std::is_polymorphic_v<T>));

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

template <class T> __attribute__((noinline)) void describe() {
    layout slots;
    if constexpr (riffle_traits_<T>::kind != 0 || has_slots<T>) {
        slots.add(exactly<T>{}, 0, nullptr);
    }
    slots.fields.push_back({});
    const std::string name(type_name<T>());
    const riffle_class_ from = {name.c_str(),        sizeof(T),   alignof(T),
                                slots.fields.data(), is_fixed<T>, !std::is_standard_layout_v<T>};
    riffle_error why{};
    if (!riffle_describe_(&descriptor<T>, &from, &why)) {
        throw error(why.message);
    }
}

template <class T> riffle_type *type_of() {
    if (__builtin_expect(!__atomic_load_n(&descriptor<T>.header, __ATOMIC_ACQUIRE), 0)) {
        describe<T>();
    }
    return &descriptor<T>;
}

template <class T> __attribute__((noinline)) void *allocate_slowly() {
    return allocated(riffle_new_slow_(type_of<T>()));
}

template <class T> RIFFLE_METHOD_ inline void *allocate() {
    uintptr_t start = 0;
    if (!riffle_bump_(__atomic_load_n(&descriptor<T>.bump, __ATOMIC_ACQUIRE), &start)) {
        return allocate_slowly<T>();
    }
    riffle_begin_object_(start, descriptor<T>.header);
    return riffle_opaque_(start + 8);
}

template <class T> void destroy(void *object, void *) noexcept {
    static_cast<T *>(object)->~T();
}

} // namespace detail

/* Makes a T in the heap that this thread is attached to. Throws std::bad_alloc, or what the
 * constructor throws, in which case no destructor runs. */
template <class T, class... Arguments> RIFFLE_METHOD_ inline T *make(Arguments &&...arguments) {
    using U = std::remove_cv_t<T>;
    static_assert(!std::is_array_v<T>,
                  "riffle::make: for an array, use riffle::vector or std::array");
    static_assert(alignof(T) <= 16, "riffle::make: an object may be aligned to at most 16");
    static_assert(sizeof(T) <= RIFFLE_MAX_STRUCT_, "riffle::make: an object may take at most 2 GB");
    void *memory = detail::allocate<U>();
    U *object = nullptr;
    /* As with parentheses in C++20, an argument may narrow and later fields may be left out. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnarrowing"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
    if constexpr (std::is_aggregate_v<U> && !std::is_constructible_v<U, Arguments...>) {
        object = ::new (memory) U{std::forward<Arguments>(arguments)...};
    } else {
        object = ::new (memory) U(std::forward<Arguments>(arguments)...);
    }
#pragma GCC diagnostic pop
    if constexpr (!std::is_trivially_destructible_v<U>) {
        if (riffle_add_finalizer(object, detail::destroy<U>, nullptr) != 0) {
            object->~U();
            throw std::bad_alloc();
        }
    }
    return object;
}

} // namespace riffle

#if defined(__GLIBCXX__) && defined(__cpp_concepts)
/* As for a member, in pointers.hpp. */
template <class Iterator, class T>
requires(riffle::detail::parts<T>::value > 0) class std::_Temporary_buffer<Iterator, T>
    : public riffle::detail::no_buffer<T> { /* NOLINT(cert-dcl58-cpp) */
    using riffle::detail::no_buffer<T>::no_buffer;
};
#endif

#endif
