/* The part of riffle.hpp that points to objects: member, weak and root. Each may point to an object
 * or to any base class of one, converts to a raw pointer, and is null at first. */
#ifndef RIFFLE_POINTERS_HPP
#define RIFFLE_POINTERS_HPP

#include <algorithm>
#include <functional>
#include <type_traits>
#include <utility>
#if __cplusplus >= 202002L
#include <compare>
#endif

#include "heap.hpp"

namespace riffle {
namespace detail {

/* The line that uses a member, for the checking build. */
struct place {
    constexpr place(const char *in = __builtin_FILE(), int at = __builtin_LINE()) noexcept
        : file(in), line(at) {}
    const char *file;
    int line;
};
inline constexpr place nowhere{nullptr, 0};

#define RIFFLE_METHOD_ __attribute__((always_inline))

RIFFLE_METHOD_ inline void check([[maybe_unused]] const void *slot, [[maybe_unused]] unsigned kind,
                                 [[maybe_unused]] const void *value,
                                 [[maybe_unused]] place where) noexcept {
#ifdef RIFFLE_CHECK
    riffle_check_(slot, kind, value, where.file, where.line);
#endif
}

/* What follows from a `Self` that has get(). The comparisons are those of raw pointers. */
template <class Self, class T> class pointer {
  public:
    using element_type = T;

    RIFFLE_METHOD_ operator T *() const noexcept { return raw(); }
    RIFFLE_METHOD_ T *operator->() const noexcept { return raw(); }
    RIFFLE_METHOD_ std::add_lvalue_reference_t<T> operator*() const noexcept { return *raw(); }

  private:
    RIFFLE_METHOD_ T *raw() const noexcept { return static_cast<const Self *>(this)->get(nowhere); }
};

/* Anything that converts to a T *, with the line that gave it. */
template <class T> struct given {
    RIFFLE_METHOD_ given(T *to = nullptr, place at = {}) noexcept : value(to), where(at) {}
    template <class Self, class U, class = std::enable_if_t<std::is_convertible_v<U *, T *>>>
    RIFFLE_METHOD_ given(const pointer<Self, U> &from, place at = {}) noexcept
        : value(static_cast<const Self &>(from).get(at)), where(at) {}
    T *value;
    place where;
};

template <class U, class T> using if_converts = std::enable_if_t<std::is_convertible_v<U *, T *>>;

template <class T> T *offset_by(void *object, size_t offset) noexcept {
    return object ? static_cast<T *>(static_cast<void *>(static_cast<char *>(object) + offset))
                  : nullptr;
}

} // namespace detail

/* A field of an object, listed in RIFFLE_FIELDS; or a local. Reading and assigning are atomic. */
template <class T> class member : public detail::pointer<member<T>, T> {
  public:
    /* Atomic, since a constructor that allocates lets the collector see its object. */
    RIFFLE_METHOD_ member() noexcept { __atomic_store_n(&word_, 0, __ATOMIC_RELAXED); }
    /* A template, so that 0 and NULL choose the next constructor and are not ambiguous. */
    template <class = void> RIFFLE_METHOD_ member(std::nullptr_t) noexcept : member() {}
    RIFFLE_METHOD_ member(T *value, detail::place where = {}) noexcept : member() {
        set({value, where});
    }
    RIFFLE_METHOD_ member(const member &other, detail::place where = {}) noexcept : member() {
        set({other, where});
    }
    template <class Self, class U, class = detail::if_converts<U, T>>
    RIFFLE_METHOD_ member(const detail::pointer<Self, U> &other, detail::place where = {}) noexcept
        : member() {
        set({other, where});
    }
    ~member() = default;

    RIFFLE_METHOD_ member &operator=(detail::given<T> value) noexcept {
        set(value);
        return *this;
    }

    /* It is volatile so that a raw pointer chooses the operator above, which knows its line. */
    RIFFLE_METHOD_ member &
    operator=(const volatile member &other) noexcept { /* NOLINT(*assign*, cert-oop54-cpp) */
        set({const_cast<const member &>(other), detail::nowhere});
        return *this;
    }

    RIFFLE_METHOD_ T *get(detail::place where = {}) const noexcept {
        detail::check(&word_, RIFFLE_LOOSE_, nullptr, where);
        return static_cast<T *>(riffle_load_(&word_, RIFFLE_INNER_));
    }

    void reset(detail::place where = {}) noexcept { set({nullptr, where}); }

    /* As riffle_cas and riffle_exchange. */
    bool compare_exchange(detail::given<T> expected, detail::given<T> desired) noexcept {
        detail::check(&word_, RIFFLE_LOOSE_, desired.value, desired.where);
        return riffle_cas_(&word_, RIFFLE_INNER_, expected.value, desired.value);
    }
    T *exchange(detail::given<T> desired) noexcept {
        detail::check(&word_, RIFFLE_LOOSE_, desired.value, desired.where);
        return static_cast<T *>(riffle_exchange_(&word_, RIFFLE_INNER_, desired.value));
    }

  private:
    RIFFLE_METHOD_ void set(detail::given<T> to) noexcept {
        detail::check(&word_, RIFFLE_LOOSE_, to.value, to.where);
        riffle_store_(&word_, RIFFLE_INNER_, to.value);
    }

    uintptr_t word_;
};

/* As member, but it does not keep its object alive, and is null once that has been found dead. A
 * thread that assigns to it must be alone. Keep the result of get() in a local while you use it. */
template <class T> class weak : public detail::pointer<weak<T>, T> {
  public:
    weak() noexcept { __atomic_store_n(&word_, 0, __ATOMIC_RELAXED); }
    template <class = void> weak(std::nullptr_t) noexcept : weak() {}
    weak(T *value, detail::place where = {}) noexcept : weak() { set({value, where}); }
    weak(const weak &other) noexcept : weak() { *this = other; }
    template <class Self, class U, class = detail::if_converts<U, T>>
    weak(const detail::pointer<Self, U> &other, detail::place where = {}) noexcept : weak() {
        set({other, where});
    }
    ~weak() = default;

    weak &operator=(const weak &other) noexcept { /* NOLINT(*self-assign*, cert-oop54-cpp) */
        detail::check(&word_, RIFFLE_WEAK_, nullptr, detail::nowhere);
        riffle_copy_weak_(&word_, RIFFLE_WEAK_, &other.word_);
        offset_ = other.offset_;
        return *this;
    }

    T *get(detail::place where = {}) const noexcept {
        detail::check(&word_, RIFFLE_WEAK_, nullptr, where);
        return detail::offset_by<T>(riffle_load_(&word_, RIFFLE_WEAK_), offset_);
    }

    void reset(detail::place where = {}) noexcept { set({nullptr, where}); }

    /* Whether it is null. Unlike get(), this does not keep the object for the cycle under way. */
    bool expired() const noexcept { return riffle_is_cleared_(&word_); }

  private:
    void set(detail::given<T> to) noexcept {
        const void *object = riffle_start_(to.value);
        detail::check(&word_, RIFFLE_WEAK_, object, to.where);
        offset_ = reinterpret_cast<uintptr_t>(to.value) - reinterpret_cast<uintptr_t>(object);
        riffle_store_(&word_, RIFFLE_WEAK_, object);
    }

    uintptr_t word_;
    size_t offset_ = 0;
};

/* Keeps an object alive from anywhere: a global, a standard container, a lambda, another thread.
 * Any thread may copy, move, test and destroy one, attached or not. Making one from a pointer, and
 * reading it, need an attached thread. A root inside an object keeps any cycle through it alive. */
template <class T> class root : public detail::pointer<root<T>, T> {
  public:
    constexpr root() noexcept = default;
    template <class = void> constexpr root(std::nullptr_t) noexcept {}
    root(T *value) { detail::allocated(!value || riffle_rooted_new_(&rooted_, value)); }
    root(const root &other) : rooted_(other.rooted_) {
        detail::allocated(!rooted_.handle || riffle_rooted_again_(&rooted_));
    }
    root(root &&other) noexcept : rooted_(std::exchange(other.rooted_, {})) {}
    template <class Self, class U, class = detail::if_converts<U, T>>
    root(const detail::pointer<Self, U> &other) : root(static_cast<U *>(other)) {}
    ~root() {
        if (rooted_.handle) {
            riffle_rooted_free_(&rooted_);
        }
    }

    root &operator=(root other) noexcept {
        std::swap(rooted_, other.rooted_);
        return *this;
    }
    void reset() noexcept { *this = root(); }

    T *get(detail::place = {}) const noexcept {
        return rooted_.handle
                   ? detail::offset_by<T>(riffle_handle_get(rooted_.handle), rooted_.offset)
                   : nullptr;
    }
    explicit operator bool() const noexcept { return rooted_.handle != nullptr; }

  private:
    riffle_rooted_ rooted_{};
};

template <class T> member(T *) -> member<T>;
template <class T> root(T *) -> root<T>;
template <class Self, class T> root(const detail::pointer<Self, T> &) -> root<T>;

namespace detail {
template <class T> T *fixed_address(const root<T> &of) noexcept {
    T *address = of.get();
    if (address) {
        riffle_fix_(riffle_start_(address));
    }
    return address;
}
} // namespace detail

/* Roots are ordered by address, as raw pointers are. Ordering two fixes their objects, or a move
 * would break every std::set and std::map that has them as keys. */
template <class T, class U> bool operator<(const root<T> &a, const root<U> &b) noexcept {
    return std::less<>()(detail::fixed_address(a), detail::fixed_address(b));
}
template <class T, class U> bool operator>(const root<T> &a, const root<U> &b) noexcept {
    return b < a;
}
template <class T, class U> bool operator<=(const root<T> &a, const root<U> &b) noexcept {
    return !(b < a);
}
template <class T, class U> bool operator>=(const root<T> &a, const root<U> &b) noexcept {
    return !(a < b);
}
#ifdef __cpp_lib_three_way_comparison
template <class T, class U>
std::strong_ordering operator<=>(const root<T> &a, const root<U> &b) noexcept {
    return std::compare_three_way()(detail::fixed_address(a), detail::fixed_address(b));
}
#endif

} // namespace riffle

/* An address changes when its object moves, so a root hashes by identity. */
template <class T> struct std::hash<riffle::root<T>> {
    size_t operator()(const riffle::root<T> &key) const noexcept {
        return riffle_hash(riffle_start_(key.get()));
    }
};

/* stable_sort, stable_partition and inplace_merge move their elements to malloc memory, where the
 * collector would not see a member. Each works in place if it is given no such memory. */
#ifdef __GLIBCXX__
namespace riffle::detail {
template <class T> struct no_buffer {
    template <class Iterator> no_buffer(Iterator, ptrdiff_t wanted) : wanted_(wanted) {}
    ptrdiff_t size() const { return 0; }
    ptrdiff_t requested_size() const { return wanted_; }
    /* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
    ptrdiff_t _M_requested_size() const { return wanted_; }
    T *begin() { return nullptr; }
    T *end() { return nullptr; }

  private:
    ptrdiff_t wanted_;
};
} // namespace riffle::detail

template <class Iterator, class T>
class std::_Temporary_buffer<Iterator, riffle::member<T>>
    : public riffle::detail::no_buffer<riffle::member<T>> { /* NOLINT(cert-dcl58-cpp) */
    using riffle::detail::no_buffer<riffle::member<T>>::no_buffer;
};
#endif

#endif
