/* The part of riffle.hpp that makes objects. */
#ifndef RIFFLE_MAKE_HPP
#define RIFFLE_MAKE_HPP

#include "layout.hpp"

namespace riffle {
namespace detail {

template <class T> __attribute__((noinline)) void *allocate_slowly() {
    return allocated(riffle_allocate_slow_(type_of<T>()));
}

template <class T> RIFFLE_METHOD_ inline void *allocate() {
    if constexpr (alignof(T) > heap_alignment) {
        return allocated(riffle_new_aligned_(aligned_types_of<T>(), alignof(T)));
    } else {
        uintptr_t start = 0;
        if (!riffle_bump_(__atomic_load_n(&descriptor<T>.bump, __ATOMIC_ACQUIRE), &start)) {
            return allocate_slowly<T>();
        }
        riffle_begin_object_(start, descriptor<T>.header);
        return riffle_opaque_(start + 8);
    }
}

/* Where the T lies in what `allocate` gave. */
template <class T> RIFFLE_METHOD_ inline void *aligned_in(void *object) noexcept {
    if constexpr (alignof(T) > heap_alignment) {
        return static_cast<char *>(object) + -reinterpret_cast<uintptr_t>(object) % alignof(T);
    } else {
        return object;
    }
}

template <class T> void destroy(void *object) noexcept {
    static_cast<T *>(aligned_in<T>(object))->~T();
}

template <class T> inline constexpr bool is_local = false;
template <class T> inline constexpr bool is_local<local<T>> = true;

/* A temporary local outlasts the constructor, so it may convert to a raw pointer as a named one. */
template <class Argument>
using passed = std::conditional_t<is_local<Argument>, Argument &, Argument &&>;

/* As with parentheses in C++20, an aggregate's argument may narrow and later ones may be left out.
 */
template <class T, class... Arguments>
RIFFLE_METHOD_ inline T *construct(void *memory, Arguments &&...arguments) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnarrowing"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
    if constexpr (std::is_aggregate_v<T> && !std::is_constructible_v<T, passed<Arguments>...>) {
        return ::new (memory) T{static_cast<passed<Arguments>>(arguments)...};
    } else {
        return ::new (memory) T(static_cast<passed<Arguments>>(arguments)...);
    }
#pragma GCC diagnostic pop
}

} // namespace detail

/* Makes a T in the heap that this thread is attached to. Gives a local<T> if a destructor may be at
 * stake, and a T * otherwise. Throws std::bad_alloc, or what the constructor throws, in which case
 * no destructor runs. */
template <class T, class... Arguments>
RIFFLE_METHOD_ inline detail::handed<T, detail::storage<std::remove_cv_t<T>>>
make(Arguments &&...arguments) {
    using U = std::remove_cv_t<T>;
    static_assert(!std::is_array_v<T>,
                  "riffle::make: for an array, use riffle::value_vector or std::array");
    static_assert(!detail::is_local<U>,
                  "riffle::make: a riffle::local lives only on a stack; use a riffle::member");
    static_assert(alignof(T) <= 256, "riffle::make: an object may be aligned to at most 256");
    static_assert(sizeof(T) <= RIFFLE_MAX_STRUCT_, "riffle::make: an object may take at most 2 GB");
    void *memory = detail::allocate<U>();
    U *object =
        detail::construct<U>(detail::aligned_in<U>(memory), std::forward<Arguments>(arguments)...);
    if constexpr (!std::is_trivially_destructible_v<U>) {
        if (riffle_add_finalizer(memory, riffle_destroy_,
                                 reinterpret_cast<void *>(&detail::destroy<U>)) != 0) {
            object->~U();
            throw std::bad_alloc();
        }
    }
    return object;
}

} // namespace riffle

#endif
