/* A thread's own side of the protocol: entering the library, answering, blocking and resuming.
 *
 * Every entry point that uses the thread's record or the barriers' state opens with THREAD_CALL or
 * THREAD_ENTER. Until it returns, the thread cannot be interrupted; and if it had been, it is first
 * brought up to date, so the rest of the library never meets an armed context. */
#ifndef THREADS_SAFEPOINT_H
#define THREADS_SAFEPOINT_H

#include "threads/world.h"

/* Ends an interruption. It waits for the end of a pause, and yet is no safepoint: the thread's
 * capture has kept all that it holds in place. */
void thread_disarm(struct thread *thread);

static inline uint8_t call_begin(const void *caller) {
    uint8_t outer = RIFFLE_CONTEXT->busy;
    STORE(&RIFFLE_CONTEXT->busy, 1, RELAXED);
    RIFFLE_IN_ORDER_();
    struct thread *thread = thread_current();
    if (LIKELY(thread)) {
        if (!outer) {
            STORE(&thread->last_call, caller, RELAXED);
        }
        if (UNLIKELY(thread->armed)) {
            thread_disarm(thread);
        }
    }
    return outer;
}

static inline void call_end(const uint8_t *outer) {
    RIFFLE_IN_ORDER_();
    STORE(&RIFFLE_CONTEXT->busy, *outer, RELAXED);
}

#define THREAD_CALL()                                                                              \
    __attribute__((cleanup(call_end), unused)) const uint8_t call_ =                               \
        call_begin(__builtin_return_address(0))

/* The same, and declares `name` as the calling thread, which must be attached and outside any
 * blocking scope to do `what`. */
#define THREAD_ENTER(name, what)                                                                   \
    THREAD_CALL();                                                                                 \
    __attribute__((unused)) struct thread *const name =                                            \
        thread_required(what) /* NOLINT(bugprone-macro-parentheses) */

struct thread *thread_required(const char *what);

/* Only the check, for an entry point that does no more than a program's inline code could. */
static inline void thread_must_be_running(const char *what) {
    const struct thread *thread = thread_current();
    if (UNLIKELY(!thread || (thread->blocking_depth && !thread->inspecting))) {
        (void)thread_required(what);
    }
}

/* Around a call from the library to the program, which may take long, or never return. */
static inline void callback_begin(void) {
    call_end(&(const uint8_t){0});
}

static inline void callback_end(void) {
    (void)call_begin(__builtin_return_address(0));
}

void thread_answer(struct thread *thread);

static inline void thread_poll(struct thread *thread) {
    if (UNLIKELY(LOAD(&thread->state, RELAXED) == THREAD_ASKED)) {
        thread_answer(thread);
    }
}

/* From running to blocked or parked, and back. Resuming fills in the thread's context, and waits
 * for the end of a pause. */
void thread_suspend(struct thread *thread);
void thread_resume(struct thread *thread);

/* Reads a stack that is at rest, if it is behind, so that `thread` may run on it or free it. */
void thread_catch_up(struct thread *thread, struct stack *stack);

/* Announces that the thread is about to run on another stack. */
void thread_switch_stack(struct thread *thread, struct stack *to);

/* thread_suspend and thread_switch_stack, where the capture of the thread's stack still holds. */
void thread_block(struct thread *thread);
void thread_move_to_stack(struct thread *thread, struct stack *to);

#endif
