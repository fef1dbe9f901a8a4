/* The part of riffle.hpp that has the pointers for the fields of objects: member and weak. */
#ifndef RIFFLE_MEMBER_HPP
#define RIFFLE_MEMBER_HPP

#include "local.hpp"

namespace riffle {
namespace detail {

RIFFLE_METHOD_ inline void check([[maybe_unused]] const void *slot, [[maybe_unused]] unsigned kind,
                                 [[maybe_unused]] const void *value,
                                 [[maybe_unused]] place where) noexcept {
#ifdef RIFFLE_CHECK
    riffle_check_(slot, kind, value, where.file, where.line);
#endif
}

} // namespace detail

/* A field of an object, listed in RIFFLE_FIELDS; or a variable on a stack, where it protects as a
 * local does. Reading and assigning are atomic. */
template <class T> class member : public detail::pointer<member<T>, T> {
  public:
    /* Atomic, since a constructor that allocates lets the collector see its object. */
    RIFFLE_METHOD_ member() noexcept { __atomic_store_n(&word_, 0, __ATOMIC_RELAXED); }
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

    /* It is volatile for the same reason as local's. */
    RIFFLE_METHOD_ member &
    operator=(const volatile member &other) noexcept { /* NOLINT(*assign*, cert-oop54-cpp) */
        set({const_cast<const member &>(other), detail::nowhere});
        return *this;
    }

    RIFFLE_METHOD_ T *get(detail::place where = {}) const noexcept { return load(where); }

    void reset(detail::place where = {}) noexcept { set({nullptr, where}); }

    /* As riffle_cas and riffle_exchange. */
    bool compare_exchange(detail::given<T> expected, detail::given<T> desired) noexcept {
        detail::check(&word_, RIFFLE_LOOSE_, desired.value, desired.where);
        return riffle_cas_(&word_, RIFFLE_INNER_, expected.value, desired.value);
    }
    template <class U = T>
    RIFFLE_METHOD_ detail::handed<U> exchange(detail::given<T> desired) noexcept {
        detail::check(&word_, RIFFLE_LOOSE_, desired.value, desired.where);
        return static_cast<T *>(riffle_exchange_(&word_, RIFFLE_INNER_, desired.value));
    }

    RIFFLE_REFUSE_NEW_(member)

  private:
    friend class detail::pointer<member, T>;
    RIFFLE_METHOD_ T *load(detail::place where) const noexcept {
        detail::check(&word_, RIFFLE_LOOSE_, nullptr, where);
        return static_cast<T *>(riffle_load_(&word_, RIFFLE_INNER_));
    }
    RIFFLE_METHOD_ void set(detail::given<T> to) noexcept {
        detail::check(&word_, RIFFLE_LOOSE_, to.value, to.where);
        riffle_store_(&word_, RIFFLE_INNER_, to.value);
    }

    uintptr_t word_;
};

/* As member, but it does not keep its object alive, and is null once that has been found dead. A
 * thread that assigns to it must be alone. */
template <class T> class weak : public detail::pointer<weak<T>, T> {
  public:
    weak() noexcept { __atomic_store_n(&word_, 0, __ATOMIC_RELAXED); }
    template <class = void> weak(std::nullptr_t) noexcept : weak() {}
    weak(T *value, detail::place where = {}) noexcept : weak() { set({value, where}); }
    weak(const weak &other, detail::place where = {}) noexcept : weak() { copy(other, where); }
    template <class Self, class U, class = detail::if_converts<U, T>>
    weak(const detail::pointer<Self, U> &other, detail::place where = {}) noexcept : weak() {
        set({other, where});
    }
    ~weak() = default;

    weak &operator=(detail::given<T> value) noexcept {
        set(value);
        return *this;
    }

    /* Copying does not keep the object for the cycle under way. */
    weak &operator=(const volatile weak &other) noexcept { /* NOLINT(*assign*, cert-oop54-cpp) */
        copy(const_cast<const weak &>(other), detail::nowhere);
        return *this;
    }
    template <class Same, class = std::enable_if_t<std::is_same_v<Same, weak>>>
    weak &operator=(Same &&other) noexcept { /* NOLINT(*assign*): it takes only an rvalue */
        return *this = other;
    }

    local<T> lock(detail::place where = {}) const noexcept { return {load(where), where}; }
    template <class U = T>
    RIFFLE_METHOD_ detail::handed<U> get(detail::place where = {}) const noexcept {
        return load(where);
    }
    void reset(detail::place where = {}) noexcept { set({nullptr, where}); }

    /* Whether it is null. Unlike lock(), this does not keep the object for the cycle under way. */
    bool expired() const noexcept {
        return riffle_is_cleared_(&word_, RIFFLE_WEAK_) || riffle_is_destroyed_(&word_);
    }

    RIFFLE_REFUSE_NEW_(weak)

  private:
    friend class detail::pointer<weak, T>;
    static constexpr bool keeps_alive = false;

    T *load(detail::place where) const noexcept {
        detail::check(&word_, RIFFLE_WEAK_, nullptr, where);
        return riffle_is_destroyed_(&word_)
                   ? nullptr
                   : detail::offset_by<T>(riffle_load_(&word_, RIFFLE_WEAK_), offset_);
    }

    void set(detail::given<T> to) noexcept {
        const void *object = riffle_start_(to.value);
        detail::check(&word_, RIFFLE_WEAK_, object, to.where);
        offset_ = reinterpret_cast<uintptr_t>(to.value) - reinterpret_cast<uintptr_t>(object);
        riffle_store_(&word_, RIFFLE_WEAK_, object);
    }

    void copy(const weak &other, [[maybe_unused]] detail::place where) noexcept {
#ifdef RIFFLE_CHECK
        detail::check(&word_, RIFFLE_WEAK_, riffle_load_(&other.word_, RIFFLE_WEAK_), where);
#endif
        riffle_copy_weak_(&word_, RIFFLE_WEAK_, &other.word_);
        offset_ = other.offset_;
    }

    uintptr_t word_;
    size_t offset_ = 0;
};

template <class T> member(T *) -> member<T>;
template <class Self, class T> member(const detail::pointer<Self, T> &) -> member<T>;

} // namespace riffle

#endif
