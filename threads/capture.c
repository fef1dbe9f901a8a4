#include "threads/capture.h"

#include <string.h>

#include "base/native.h"
#include "base/report.h"
#include "os/sanitizers.h"
#include "os/skim.h"
#include "regions/frame_chunks.h"

/* A capture that has more room than this, and uses under a quarter of it, gives the room back. */
#define KEPT_WORDS 1024

void capture_init(struct capture *capture) {
    *capture = (struct capture){.words = capture->inline_words, .capacity = CAPTURE_INLINE_WORDS};
}

void capture_destroy(struct capture *capture) {
    if (capture->words != capture->inline_words) {
        native_free(capture->words);
    }
}

static bool capture_resize(struct capture *capture, size_t capacity) {
    uintptr_t *words = native_alloc(capacity * sizeof *words);
    if (!words) {
        return false;
    }
    memcpy(words, capture->words, size_min(capture->count, capture->capacity) * sizeof *words);
    /* In this order it is whole at every step, for the child of a fork on another thread. */
    STORE(&capture->capacity, size_min(capacity, capture->capacity), RELAXED);
    uintptr_t *old = EXCHANGE(&capture->words, words, RELEASE);
    STORE(&capture->capacity, capacity, RELEASE);
    if (old != capture->inline_words) {
        native_free(old);
    }
    return true;
}

bool capture_reserve(struct capture *capture, size_t count) {
    return count <= capture->capacity || capture_resize(capture, count + count / 2);
}

void capture_insist(struct capture *capture, size_t count) {
    while (!capture_reserve(capture, count)) {
        native_await_memory();
    }
}

/* Any word may be a tagged one, so only its address bits are read. Rounding an interior pointer
 * down leaves it in its object.
 *
 * The base itself is left out: barriers keep it in registers, and it is no object's address. */
static UNSANITIZED void words_capture(struct capture *capture, const struct space *space,
                                      struct range range) {
    uintptr_t first = space->base + 1;
    size_t size = space->size;
    uintptr_t previous = 0;
    for (uintptr_t place = range.start; place + WORD <= range.end;) {
        place = skim((struct range){place, range.end}, (struct range){first, first + size});
        /* The next block then starts on a cache line. */
        uintptr_t end = size_min(align_down(place + SKIM_BLOCK, CACHE_LINE), range.end);
        for (; place + WORD <= end; place += WORD) {
            uintptr_t word = *(const volatile riffle_word_ *)place & RIFFLE_ADDRESS_BITS_;
            if (word - first < size && word != previous) {
                if (LIKELY(capture->count < capture->capacity)) {
                    capture->words[capture->count] = word;
                }
                capture->count++;
                previous = word;
            }
        }
    }
}

/* Much of a stack is uninitialised. Only the words that are kept are marked as set, so that
 * Valgrind still reports the program's own use of the rest. */
static NEVER_INLINE void words_capture_quietly(struct capture *capture, const struct space *space,
                                               struct range range) {
    memcheck_set_quiet(true);
    words_capture(capture, space, range);
    memcheck_define(&capture->count, sizeof capture->count);
    memcheck_define(capture->words, size_min(capture->count, capture->capacity) * WORD);
    memcheck_set_quiet(false);
}

static void words_take(struct capture *capture, const struct space *space, struct range range) {
    if (UNLIKELY(sanitizers.memcheck)) {
        words_capture_quietly(capture, space, range);
    } else {
        words_capture(capture, space, range);
    }
}

void capture_append(struct capture *capture, const struct space *space, struct range range) {
    capture_insist(capture, capture->count + range_size(range) / WORD);
    words_take(capture, space, range);
}

/* For the words from `first` on. If some did not fit, the caller will come back with more room. */
static void coroutines_follow(struct capture *capture, const struct space *space, size_t first) {
    const riffle_coroutine_ *previous = NULL;
    for (size_t end = size_min(capture->count, capture->capacity); first < end; first++) {
        struct frame_chunk *chunk = frame_chunk_at(space, capture->words[first]);
        const riffle_coroutine_ *place = frame_chunk_find(chunk, capture->words[first]);
        if (UNLIKELY(place) && place != previous) {
            capture->in_coroutine = true;
            words_take(capture, space, frame_chunk_words(chunk, place));
            previous = place;
        }
    }
}

UNSANITIZED void capture_range(struct capture *capture, const struct space *space,
                               struct range range) {
    size_t first = capture->count;
    struct range second = sanitizer_second_stack();
    capture->stack_bytes += range_size(range) + range_size(second);
    words_take(capture, space, range);
    if (UNLIKELY(range_size(second))) {
        words_take(capture, space, second);
    }
    /* AddressSanitizer may keep a frame's locals elsewhere, with a pointer to them on the stack. */
    void *fake_stack = __asan_get_current_fake_stack ? __asan_get_current_fake_stack() : NULL;
    for (uintptr_t place = range.start; fake_stack && place + WORD <= range.end; place += WORD) {
        struct range frame = fake_frame_at(fake_stack, *(void *const volatile *)place);
        while (range_size(frame)) {
            words_capture(capture, space, fake_frame_take_local(&frame));
        }
    }
    coroutines_follow(capture, space, first);
}

static NEVER_INLINE void capture_callers(struct capture *capture, const struct space *space,
                                         struct range stack, uintptr_t end) {
    struct range used = {(uintptr_t)__builtin_frame_address(0), end};
    CHECK(range_holds(stack, used.start),
          "a thread reached a safepoint on a stack that is not its own; announce a fiber's "
          "with riffle_fiber_switch, and do not use the heap in a signal handler");
    capture->in_coroutine = false;
    for (;;) {
        capture->count = capture->stack_bytes = 0;
        capture_range(capture, space, used);
        if (LIKELY(capture->count <= capture->capacity)) {
            break;
        }
        capture_insist(capture, capture->count);
    }
    if (UNLIKELY(capture->capacity > KEPT_WORDS && capture->count < capture->capacity / 4)) {
        (void)capture_resize(capture, size_max(2 * capture->count, KEPT_WORDS));
    }
}

NEVER_INLINE void capture_take(struct capture *capture, const struct space *space,
                               struct range stack, uintptr_t end) {
    __builtin_unwind_init(); /* spills every callee-saved register into this frame */
    capture_callers(capture, space, stack, end);
    __asm__ volatile("" : : : "memory"); /* a tail call would pop them first */
}
