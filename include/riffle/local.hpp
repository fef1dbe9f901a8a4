/* The part of riffle.hpp that has riffle::local, and what all the pointer classes share. Each may
 * point to an object or to any base class of one, and is null at first. */
#ifndef RIFFLE_LOCAL_HPP
#define RIFFLE_LOCAL_HPP

#include "stake.hpp"

#define RIFFLE_METHOD_ __attribute__((always_inline))

namespace riffle {

template <class T> class local;

namespace detail {

/* The line that uses a pointer, for the checking build. */
struct place {
    struct tag {}; /* so that no other argument converts to a place */
    constexpr place(tag = {}, const char *in = __builtin_FILE(), int at = __builtin_LINE()) noexcept
        : file(in), line(at) {}
    const char *file;
    int line;
};
inline constexpr place nowhere{{}, nullptr, 0};

template <class U, class T> using if_converts = std::enable_if_t<std::is_convertible_v<U *, T *>>;

/* What a function gives its caller: a raw pointer only where no destructor can be at stake. */
template <class T, class Start = member<std::remove_cv_t<T>>>
using handed = std::conditional_t<stake_in<Start> == stake::none, T *, local<T>>;

/* What `->` gives where a destructor may be at stake. It lasts to the end of the statement, so a
 * method keeps its object even if the pointer that it was called through changes meanwhile. */
template <class T> class arrow {
  public:
    RIFFLE_METHOD_ arrow(T *object) noexcept : object_(object) {}
    arrow(const arrow &) = delete;
    arrow &operator=(const arrow &) = delete;
    RIFFLE_METHOD_ ~arrow() { riffle_keep_alive(object_); }
    RIFFLE_METHOD_ T *operator->() const noexcept { return object_; }

  private:
    T *object_;
};

/* What follows from a `Self` that has load(). The comparisons are those of raw pointers. */
template <class Self, class T> class pointer {
  public:
    using element_type = T;

    RIFFLE_METHOD_ operator T *() const &noexcept {
        if constexpr (!Self::keeps_alive) {
            static_assert(!needs_local(),
                          "riffle: a raw pointer from a weak one would not keep this object from "
                          "being destroyed. Write `auto object = pointer.lock();`");
        }
        return followed();
    }
    RIFFLE_METHOD_ operator T *() const &&noexcept {
        static_assert(!needs_local(),
                      "riffle: a raw pointer would not keep this object, or one that it leads to, "
                      "from being destroyed. Write `auto` in place of `T *`, or return a "
                      "riffle::local<T>. To pass it as an argument, call get()");
        return followed();
    }

    /* There are two, or a temporary would choose the conversion above. */
    RIFFLE_METHOD_ explicit operator bool() const &noexcept { return self().is_set(); }
    RIFFLE_METHOD_ explicit operator bool() const &&noexcept { return self().is_set(); }

    template <class U = std::remove_cv_t<T>>
    RIFFLE_METHOD_ std::conditional_t<stake_in<member<U>> == stake::none, T *, arrow<T>>
    operator->() const noexcept {
        return followed();
    }
    RIFFLE_METHOD_ std::add_lvalue_reference_t<T> operator*() const noexcept { return *followed(); }

    RIFFLE_METHOD_ static T *raw(const pointer &from, place where = nowhere) noexcept {
        return from.self().load(where);
    }

  private:
    static constexpr bool keeps_alive = true;

    /* Only function bodies ask. They are compiled last, when the most classes are complete. */
    static constexpr bool needs_local() {
        return stake_in<member<std::remove_cv_t<T>>, types<T>> == stake::certain;
    }

    RIFFLE_METHOD_ const Self &self() const noexcept { return static_cast<const Self &>(*this); }
    RIFFLE_METHOD_ bool is_set() const noexcept { return raw(*this) != nullptr; }
    RIFFLE_METHOD_ T *followed() const noexcept {
        T *object = raw(*this);
#ifdef RIFFLE_CHECK
        riffle_check_intact_(object);
#endif
        return object;
    }
};

template <class Self, class T>
RIFFLE_METHOD_ inline T *raw(const pointer<Self, T> &from, place where = nowhere) noexcept {
    return pointer<Self, T>::raw(from, where);
}

/* The built-in operators would convert a temporary, which may be refused. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RIFFLE_COMPARISON_(op)                                                                     \
    template <class A, class T, class B, class U>                                                  \
    bool operator op(const pointer<A, T> &a, const pointer<B, U> &b) noexcept {                    \
        return detail::raw(a) op detail::raw(b);                                                   \
    }                                                                                              \
    template <class A, class T, class U> bool operator op(const pointer<A, T> &a, U *b) noexcept { \
        return detail::raw(a) op b;                                                                \
    }                                                                                              \
    template <class T, class B, class U> bool operator op(T *a, const pointer<B, U> &b) noexcept { \
        return a op detail::raw(b);                                                                \
    }                                                                                              \
    template <class A, class T>                                                                    \
    bool operator op(const pointer<A, T> &a, std::nullptr_t) noexcept {                            \
        return static_cast<bool>(a) op false;                                                      \
    }                                                                                              \
    template <class B, class U>                                                                    \
    bool operator op(std::nullptr_t, const pointer<B, U> &b) noexcept {                            \
        return static_cast<bool>(b) op false;                                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
RIFFLE_COMPARISON_(==)
RIFFLE_COMPARISON_(!=)
#undef RIFFLE_COMPARISON_

/* Anything that converts to a T *, with the line that gave it. */
template <class T> struct given {
    RIFFLE_METHOD_ given(T *to = nullptr, place at = {}) noexcept : value(to), where(at) {}
    template <class Self, class U, class = if_converts<U, T>>
    RIFFLE_METHOD_ given(const pointer<Self, U> &from, place at = {}) noexcept
        : value(detail::raw(from, at)), where(at) {}
    T *value;
    place where;
};

template <class T> T *offset_by(void *object, size_t offset) noexcept {
    return object ? static_cast<T *>(static_cast<void *>(static_cast<char *>(object) + offset))
                  : nullptr;
}

} // namespace detail

/* A pointer on a stack or in a coroutine's frame. While it is in scope, no destructor runs of its
 * object or of any that its object leads to. A raw pointer promises less, because the compiler
 * drops it after its last use, when a string_view or an iterator may still be in use. */
template <class T> class local : public detail::pointer<local<T>, T> {
  public:
    RIFFLE_METHOD_ local() noexcept { expose(); }
    /* A template, so that 0 and NULL choose the next constructor and are not ambiguous. */
    template <class = void> RIFFLE_METHOD_ local(std::nullptr_t) noexcept : local() {}
    RIFFLE_METHOD_ local(T *value, detail::place where = {}) noexcept : object_(value) {
        check(where);
        expose();
    }
    RIFFLE_METHOD_ local(const local &other, detail::place where = {}) noexcept
        : local(other.object_, where) {}
    template <class Self, class U, class = detail::if_converts<U, T>>
    RIFFLE_METHOD_ local(const detail::pointer<Self, U> &other, detail::place where = {}) noexcept
        : local(detail::raw(other, where), where) {}

    /* A word that stayed behind on the stack would go on keeping the object. */
    RIFFLE_METHOD_ ~local() { reset(); }

    RIFFLE_METHOD_ local &operator=(detail::given<T> to) noexcept {
        expose();
        object_ = to.value;
        check(to.where);
        expose();
        return *this;
    }

    /* It is volatile so that a raw pointer chooses the operator above, which knows its line. */
    RIFFLE_METHOD_ local &
    operator=(const volatile local &other) noexcept { /* NOLINT(*assign*, cert-oop54-cpp) */
        return *this = detail::given<T>(other.object_, detail::nowhere);
    }

    /* The result is valid for as long as this local is. */
    RIFFLE_METHOD_ T *get() const noexcept { return object_; }
    RIFFLE_METHOD_ T *operator->() const noexcept { return object_; }
    RIFFLE_METHOD_ void reset() noexcept { *this = detail::given<T>(); }

    RIFFLE_REFUSE_NEW_(local)

  private:
    friend class detail::pointer<local, T>;
    RIFFLE_METHOD_ T *load(detail::place) const noexcept { return object_; }

    /* Once its address has escaped, any call may read the word, so the compiler keeps it in memory
     * to the end of the scope. A use in the destructor would not do: a scope may never end. */
    RIFFLE_METHOD_ void expose() const noexcept { riffle_keep_alive(&object_); }

    RIFFLE_METHOD_ void check([[maybe_unused]] detail::place where) const noexcept {
#ifdef RIFFLE_CHECK
        if (object_) {
            riffle_check_local_(&object_, object_, where.file, where.line);
        }
#endif
    }

    T *object_ = nullptr;
};

template <class T> local(T *) -> local<T>;
template <class Self, class T> local(const detail::pointer<Self, T> &) -> local<T>;

} // namespace riffle

#endif
