/* The part of riffle.hpp that has the pointers for everywhere else: root and weak_root. Any thread
 * may copy, move, test and destroy one, attached or not. Making one from a pointer, and reading it,
 * need an attached thread. */
#ifndef RIFFLE_ROOT_HPP
#define RIFFLE_ROOT_HPP

#include <functional>
#if __cplusplus >= 202002L
#include <compare>
#endif

#include "heap.hpp"
#include "local.hpp"

namespace riffle {
namespace detail {

template <class Self, class T, bool strong> class rooted : public pointer<Self, T> {
  public:
    constexpr rooted() noexcept = default;
    template <class = void> constexpr rooted(std::nullptr_t) noexcept {}
    rooted(T *value) { allocated(!value || riffle_rooted_new_(&rooted_, value, strong)); }
    rooted(const rooted &other) : rooted_(other.rooted_) {
        allocated(!rooted_.handle || riffle_rooted_again_(&rooted_, strong));
    }
    rooted(rooted &&other) noexcept : rooted_(std::exchange(other.rooted_, {})) {}
    template <class Other, class U, class = if_converts<U, T>>
    rooted(const pointer<Other, U> &other) : rooted(detail::raw(other)) {}
    ~rooted() {
        if (rooted_.handle) {
            riffle_rooted_free_(&rooted_, strong);
        }
    }

    rooted &operator=(const rooted &other) { /* NOLINT(*self-assign*, cert-oop54-cpp) */
        return *this = rooted(other);
    }
    rooted &operator=(rooted &&other) noexcept {
        rooted taken(std::move(other));
        std::swap(rooted_, taken.rooted_);
        return *this;
    }
    void reset() noexcept { *this = rooted(); }

  private:
    friend class pointer<Self, T>;
    static constexpr bool keeps_alive = strong;

    T *load(place) const noexcept {
        return rooted_.handle ? offset_by<T>(riffle_handle_get(rooted_.handle), rooted_.offset)
                              : nullptr;
    }
    bool is_set() const noexcept {
        return rooted_.handle && (strong || riffle_rooted_is_alive_(&rooted_));
    }

    riffle_rooted_ rooted_{};
};

} // namespace detail

/* Keeps an object alive from anywhere: a global, a standard container, a lambda, another thread. A
 * root inside an object keeps any cycle through it alive. */
template <class T> class root : public detail::rooted<root<T>, T, true> {
  public:
    using detail::rooted<root, T, true>::rooted;
    T *get() const noexcept { return detail::raw(*this); }
};

/* As root, but it does not keep its object alive, and is null once that has been found dead. */
template <class T> class weak_root : public detail::rooted<weak_root<T>, T, false> {
  public:
    using detail::rooted<weak_root, T, false>::rooted;

    local<T> lock(detail::place where = {}) const noexcept { return {detail::raw(*this), where}; }
    template <class U = T> RIFFLE_METHOD_ detail::handed<U> get() const noexcept {
        return detail::raw(*this);
    }
    bool expired() const noexcept { return !*this; }
};

template <class T> root(T *) -> root<T>;
template <class Self, class T> root(const detail::pointer<Self, T> &) -> root<T>;
template <class T> weak_root(T *) -> weak_root<T>;
template <class Self, class T> weak_root(const detail::pointer<Self, T> &) -> weak_root<T>;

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

#endif
