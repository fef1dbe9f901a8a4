#include "threads/capture.h"

#include <string.h>

#include "base/native.h"
#include "base/report.h"
#include "os/sanitizers.h"

void capture_init(struct capture *capture) {
    *capture = (struct capture){.words = capture->inline_words, .capacity = CAPTURE_INLINE_WORDS};
}

void capture_destroy(struct capture *capture) {
    if (capture->words != capture->inline_words) {
        native_free(capture->words);
    }
}

static NEVER_INLINE void capture_grow(struct capture *capture) {
    uintptr_t *words = NULL;
    while (!(words = native_alloc(2 * capture->capacity * sizeof *words))) {
        native_await_memory();
    }
    memcpy(words, capture->words, capture->count * sizeof *words);
    /* In this order it is whole at every step, for the child of a fork on another thread. */
    uintptr_t *old = EXCHANGE(&capture->words, words, RELAXED);
    STORE(&capture->capacity, 2 * capture->capacity, RELEASE);
    if (old != capture->inline_words) {
        native_free(old);
    }
}

/* The base itself is left out: barriers keep it in registers, and it is no object's address. */
static UNSANITIZED void capture_range(struct capture *capture, const struct space *space,
                                      struct range range) {
    uintptr_t first = space->base + 1;
    size_t size = space->size;
    uintptr_t previous = 0;
    for (uintptr_t place = range.start; place + WORD <= range.end; place += WORD) {
        uintptr_t word = *(const volatile riffle_word_ *)place;
        if (word - first < size && word != previous) {
            if (UNLIKELY(capture->count == capture->capacity)) {
                capture_grow(capture);
            }
            capture->words[capture->count++] = previous = word;
        }
    }
}

/* AddressSanitizer may keep a frame's locals elsewhere, with a pointer to them on the stack. */
static UNSANITIZED void capture_fake_frames(struct capture *capture, const struct space *space,
                                            struct range range) {
    void *fake_stack = __asan_get_current_fake_stack ? __asan_get_current_fake_stack() : NULL;
    for (uintptr_t place = range.start; fake_stack && place + WORD <= range.end; place += WORD) {
        void *start = NULL;
        void *end = NULL;
        if (__asan_addr_is_in_fake_stack(fake_stack, *(void *const volatile *)place, &start,
                                         &end)) {
            capture_range(capture, space, (struct range){(uintptr_t)start, (uintptr_t)end});
        }
    }
}

static NEVER_INLINE void capture_callers(struct capture *capture, const struct space *space,
                                         struct range stack, uintptr_t end) {
    struct range used = {(uintptr_t)__builtin_frame_address(0), end};
    CHECK(range_holds(stack, used.start),
          "a thread reached a safepoint on a stack that is not its own; announce a fiber's "
          "with riffle_fiber_switch, and do not use the heap in a signal handler");
    capture->count = 0;
    capture->gift = 0;
    capture_range(capture, space, used);
    capture_fake_frames(capture, space, used);
}

NEVER_INLINE void capture_take(struct capture *capture, const struct space *space,
                               struct range stack, uintptr_t end) {
    __builtin_unwind_init(); /* spills every callee-saved register into this frame */
    capture_callers(capture, space, stack, end);
    __asm__ volatile("" : : : "memory"); /* a tail call would pop them first */
}
