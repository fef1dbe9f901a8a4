/* All that the library knows about the sanitizers and Valgrind.
 *
 * A program may run under one of them while the library was built for none. The library then finds
 * the tool at run time, and tells it what it cannot see for itself. Without a tool, each function
 * here costs one test of a flag. */
#ifndef OS_SANITIZERS_H
#define OS_SANITIZERS_H

#include "os/util.h"

#if defined(__SANITIZE_THREAD__)
#define UNDER_THREAD_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER 1
#endif
#endif
#ifndef UNDER_THREAD_SANITIZER
#define UNDER_THREAD_SANITIZER 0
#endif

/* For the stack scan, which reads red zones and other threads' published locals, and for the
 * speculative copy of an object, which is thrown away if anybody wrote to the original. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#pragma GCC visibility push(default)
__attribute__((weak)) void *__asan_get_current_fake_stack(void);
__attribute__((weak)) void *__asan_addr_is_in_fake_stack(void *fake_stack, void *address,
                                                         void **start, void **end);
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void *__get_unsafe_stack_bottom(void);
__attribute__((weak)) void *__get_unsafe_stack_ptr(void);
__attribute__((weak)) void *__get_unsafe_stack_top(void);
#pragma GCC visibility pop
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Under clang's safe stack, arrays and the locals whose address is taken lie on a second stack.
 * Gives the part of the calling thread's that is in use, which is empty in other programs. */
static inline struct range sanitizer_second_stack(void) {
    if (LIKELY(!__get_unsafe_stack_ptr || !__get_unsafe_stack_top || !__get_unsafe_stack_bottom)) {
        return (struct range){0, 0};
    }
    struct range whole = {(uintptr_t)__get_unsafe_stack_bottom(),
                          (uintptr_t)__get_unsafe_stack_top()};
    uintptr_t lowest = (uintptr_t)__get_unsafe_stack_ptr();
    return (struct range){
        range_holds(whole, lowest) ? align_down(lowest, sizeof lowest) : whole.end, whole.end};
}

/* Constant once the library is loaded. */
struct sanitizers_found {
    bool bounds;   /* AddressSanitizer or Memcheck can be told which bytes are out of bounds */
    bool memcheck; /* Valgrind's default tool */
    bool races;    /* ThreadSanitizer watches the program, but not the library */
};
extern struct sanitizers_found sanitizers __attribute__((visibility("hidden")));

void sanitizers_find(void);

/* For `bounds`. An allowed byte also counts as initialised. */
void sanitizer_forbid(struct range range);
void sanitizer_allow(struct range range);

/* AddressSanitizer hands out its fake frames in turn, and never clears them. So all but the locals
 * in a frame is left from calls of long ago, and would keep their objects alive.
 *
 * The first gives the frame that `address` lies in, if any, or else an empty range. The second cuts
 * the next local off a frame, and gives its whole words. */
struct range fake_frame_at(void *fake_stack, void *address);
struct range fake_frame_take_local(struct range *frame);

/* LeakSanitizer looks for pointers to malloc memory in a mapping only while it is added. NULL is
 * ignored. */
void sanitizer_add_roots(const void *start, size_t size);
void sanitizer_remove_roots(const void *start, size_t size);

/* For `memcheck`: stops and resumes its reports on this thread, and has bytes count as initialised.
 */
void memcheck_set_quiet(bool quiet);
void memcheck_define(const void *start, size_t size);

/* For `races`. ThreadSanitizer cannot see the library's atomics, so where one orders the program's
 * own accesses, a release stands before it or an acquire after it. */
void races_acquire(const void *place);
void races_release(const void *place);

static inline void sanitizer_acquire(const void *place) {
    if (UNLIKELY(sanitizers.races)) {
        races_acquire(place);
    }
}

static inline void sanitizer_release(const void *place) {
    if (UNLIKELY(sanitizers.races)) {
        races_release(place);
    }
}

/* It does see the library's calls of memcpy, malloc and the like, and would take them for races.
 * This hides those that the thread makes until the enclosing block ends. */
#define SANITIZER_LOOK_AWAY()                                                                      \
    __attribute__((cleanup(sanitizer_look_back), unused)) const bool looks_away_ =                 \
        UNLIKELY(sanitizers.races) && races_ignore(true)

/* The same in a library that ThreadSanitizer does watch, for a search that may read memory as
 * others write it, and that is made again if it fails. */
#define SANITIZER_SPECULATE()                                                                      \
    __attribute__((cleanup(sanitizer_look_back), unused)) const bool speculates_ =                 \
        UNDER_THREAD_SANITIZER && races_ignore(true)

/* Gives `ignore`. */
bool races_ignore(bool ignore);

static inline void sanitizer_look_back(const bool *looks_away) {
    if (*looks_away) {
        races_ignore(false);
    }
}

#endif
