/* The part of riffle.hpp for coroutines, under C++20. */
#ifndef RIFFLE_COROUTINE_HPP
#define RIFFLE_COROUTINE_HPP

#ifdef __cpp_impl_coroutine

#include <coroutine>
#include <utility>

#include "heap.hpp"

namespace riffle {

/* Derive a promise from this, and the coroutine's locals and arguments are locals: they may hold
 * raw pointers across a suspension. So may the promise's own fields. Start the coroutine on an
 * attached thread, and destroy it before its heap. Any thread may resume or destroy it: one that is
 * not attached, or is in a blocking scope, is attached for as long as the coroutine runs.
 *
 * The collector does not see other code change the frame of a suspended coroutine. Such code may
 * read a raw pointer there, but may store or overwrite one only just before it resumes the
 * coroutine. A place that is filled earlier, or by another coroutine, must be a riffle::root. So
 * must one that such code empties, if it goes on using the object. */
class promise_base {
  public:
    /* A frame starts with the functions that resume and destroy it, under every compiler's ABI. The
     * collector must hear of each call, so two that tell it take their place. */
    promise_base() noexcept {
        if (void *frame = riffle_coroutine_at_(this)) {
            auto *entries = static_cast<entry *>(frame);
            if (entries[0] != enter<&riffle_coroutine_::resume>) {
                head_of(frame)->resume =
                    std::exchange(entries[0], enter<&riffle_coroutine_::resume>);
                head_of(frame)->destroy =
                    std::exchange(entries[1], enter<&riffle_coroutine_::destroy>);
            }
        }
    }

    /* The attribute keeps clang from inlining the coroutine's start into its caller. If it did, it
     * would call the two functions directly, and not those in their place. */
    __attribute__((noinline, returns_twice)) static void *operator new(size_t size) {
        return detail::allocated(riffle_coroutine_new_(size));
    }
    static void operator delete(void *frame) noexcept { riffle_coroutine_free_(frame); }

  private:
    using entry = void (*)(void *frame);

    static riffle_coroutine_ *head_of(void *frame) noexcept {
        return static_cast<riffle_coroutine_ *>(frame) - 1;
    }

    template <entry riffle_coroutine_::*which>
    __attribute__((noinline)) static void visit(void *frame) {
        const attachment here(head_of(frame)->heap);
        enter<which>(frame);
    }

    /* It ends in a tail call, or coroutines that hand over to each other would fill the stack.
     * clang's check of function types crashes on the functions that it makes for a coroutine. */
    template <entry riffle_coroutine_::*which>
    __attribute__((no_sanitize("undefined"))) static void enter(void *frame) {
        const entry next = riffle_coroutine_enter_(frame) ? head_of(frame)->*which : visit<which>;
#if __has_cpp_attribute(clang::musttail)
        [[clang::musttail]]
#endif
        return next(frame);
    }
};

} // namespace riffle

#endif
#endif
