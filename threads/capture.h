/* A capture: a copy of those words of a thread's registers and stack that point into the heap. The
 * thread makes it itself, so the collector never reads a stack that is changing. */
#ifndef THREADS_CAPTURE_H
#define THREADS_CAPTURE_H

#include "regions/locate.h"

/* Most stacks hold fewer, and then a capture needs no memory of its own. */
#define CAPTURE_INLINE_WORDS 48

struct capture {
    uintptr_t *words;
    size_t count, capacity;
    size_t stack_bytes; /* how much was read to make it */
    bool in_coroutine;  /* some word points into the frame of one */
    bool stale;         /* its thread is absent, and may hold anything else by now */
    uintptr_t inline_words[CAPTURE_INLINE_WORDS];
};

void capture_init(struct capture *capture);
void capture_destroy(struct capture *capture);

/* Makes room for `count` words. Gives false if the process is out of memory. */
bool capture_reserve(struct capture *capture, size_t count);

/* The same, but it waits for memory. */
void capture_insist(struct capture *capture, size_t count);

/* Appends a word. If the process is out of memory, it waits for some. */
static inline void capture_add(struct capture *capture, uintptr_t word) {
    if (UNLIKELY(capture->count >= capture->capacity)) {
        capture_insist(capture, capture->count + 1);
    }
    capture->words[capture->count++] = word;
}

/* Replaces the contents by the calling thread's, which must be running on `stack`, up to `end`. */
void capture_take(struct capture *capture, const struct space *space, struct range stack,
                  uintptr_t end);

/* Appends the words in any range. If the process is out of memory, it waits for some. */
void capture_append(struct capture *capture, const struct space *space, struct range range);

/* Appends the words in a range of the calling thread's stack, those of the locals that a sanitizer
 * keeps elsewhere, and those of the coroutines' frames that they point into. It neither locks nor
 * allocates, so a signal handler may call it. Words that do not fit are still counted: afterwards
 * `count` is above `capacity`, and the capture is of no use. */
void capture_range(struct capture *capture, const struct space *space, struct range range);

/* Visits each object that a word points into or just past. */
ALWAYS_INLINE void word_visit(uintptr_t word, const struct space *space, struct records records,
                              void (*visit)(void *argument, ref_t object), void *argument) {
    ref_t found[2];
    for (size_t n = locate_word(space, word, records, found); n-- > 0;) {
        visit(argument, found[n]);
    }
}

ALWAYS_INLINE void capture_visit(const struct capture *capture, const struct space *space,
                                 struct records records,
                                 void (*visit)(void *argument, ref_t object), void *argument) {
    for (size_t i = 0; i < capture->count; i++) {
        word_visit(capture->words[i], space, records, visit, argument);
    }
}

#endif
