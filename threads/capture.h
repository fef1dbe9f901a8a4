/* A capture: the words of a thread's registers and stack that fall inside the heap. The thread
 * makes it itself, so the collector never reads a stack that is changing. */
#ifndef THREADS_CAPTURE_H
#define THREADS_CAPTURE_H

#include "regions/space.h"

/* Most stacks hold fewer, and then a capture needs no memory of its own. */
#define CAPTURE_INLINE_WORDS 48

struct capture {
    uintptr_t *words;
    size_t count, capacity;
    ref_t gift; /* an object that was allocated for the thread while it waited, or 0 */
    uintptr_t inline_words[CAPTURE_INLINE_WORDS];
};

void capture_init(struct capture *capture);
void capture_destroy(struct capture *capture);

/* Captures the calling thread, which must be running on `stack`, up to `end`. */
void capture_take(struct capture *capture, const struct space *space, struct range stack,
                  uintptr_t end);

/* The words, and then the gift. */
static inline size_t capture_size(const struct capture *capture) {
    return capture->count + (capture->gift != 0);
}

static inline uintptr_t capture_word(const struct capture *capture, size_t index) {
    return index < capture->count ? capture->words[index] : capture->gift;
}

#endif
