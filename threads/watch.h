/* Watching a thread: keeping a list of all that it could hold, in case it goes absent (absence.h).
 *
 * Between two safepoints a pointer may be anywhere, so no scan can find what a thread holds. But it
 * can hold only what it held at its last safepoint, what it has loaded or allocated since, and what
 * was let go meanwhile (let_go.h). A watched thread takes the slow path at each load, and logs the
 * first two of those. When the log has grown long, the next safepoint replaces it by a new capture.
 *
 * The objects between the context's `logged_top` and `top` count as logged. Mostly a capture comes
 * before the thread leaves that buffer or goes absent, and then they are never walked.
 *
 * Every thread starts watched. Watching slows loads down, so it lapses once the thread has logged
 * the heap's `watch_span` of words without an absence, unless it has slept outside a blocking
 * scope. So a busy thread pays for a moment, and one that serves a connection stays watched.
 *
 * All of this is for the thread itself, or for whoever parks it. */
#ifndef THREADS_WATCH_H
#define THREADS_WATCH_H

#include "threads/thread.h"

/* The least that `watch_span` is. More keeps more threads watched, and costs each new thread more:
 * this many words take about a tenth of a millisecond. */
#define LEAST_WATCH_SPAN ((size_t)1 << 14)

void watch_init(struct thread *thread);
void watch_destroy(struct thread *thread);

/* Turns watching on, or makes it last again. */
void watch_prolong(struct thread *thread);

/* Counts the thread among the world's `watchers`, or takes it out. */
void watch_set_counted(struct thread *thread, bool counted);

/* The thread may now hold whatever the word leads to. It takes any word, and any thread. */
void watch_log(struct thread *thread, uintptr_t word);

/* Logs the objects that inline code has put in the thread's buffer, up to `top`. */
void watch_log_objects(struct thread *thread, uintptr_t top);

/* For a watched thread that has filled `bytes` more of its buffer. It asks for a capture, or lets
 * watching lapse, if either is due. */
void watch_count_filled(struct thread *thread, size_t bytes);

/* Before any use of `tlab`: inline code bumps the context's copy of its top. */
static inline void thread_read_top(struct thread *thread) {
    if (UNLIKELY(thread->watch.on)) {
        watch_log_objects(thread, RIFFLE_CONTEXT->top);
    }
    thread->tlab.main.top = RIFFLE_CONTEXT->top;
}

/* One in this many loads of an object above `logged_top` is logged all the same, so that watching
 * lapses for a thread that loads nothing else. More makes it lapse later. */
#define LOADS_PER_LOGGED 16

/* Whether a load may give this word to the program as it is. It needs no THREAD_CALL: if the thread
 * has gone absent, the objects that its context still names are kept for it. */
static inline bool watch_covers(uintptr_t word) {
    riffle_context *context = RIFFLE_CONTEXT;
    return word > LOAD(&context->logged_top, RELAXED) && word < context->top &&
           !context->forwarding && ++context->unlogged_loads % LOADS_PER_LOGGED;
}

/* At a safepoint, once the thread's stack has a new capture: starts the log again from that. */
void watch_restart(struct thread *thread);

/* Moves all that has been logged to a set. */
void watch_drain(struct watch *watch, struct address_set *set);

#endif
