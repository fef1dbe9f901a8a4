/* A thread's own side of the protocol: entering the library, answering, blocking and resuming.
 *
 * Every entry point that uses the thread's record or the barriers' state opens with THREAD_CALL or
 * THREAD_ENTER. Until it returns, the thread cannot go absent. If it is absent already, it is woken
 * for the length of the call, so the rest of the library meets only running threads. */
#ifndef THREADS_SAFEPOINT_H
#define THREADS_SAFEPOINT_H

#include "threads/world.h"

/* For a thread whose context has been armed (arming.h). Entering waits for the end of a pause, and
 * yet is no safepoint. */
void thread_enter_armed(struct thread *thread);
void thread_leave_armed(struct thread *thread);

static inline uint8_t call_begin(const void *caller) {
    uint8_t outer = RIFFLE_CONTEXT->busy;
    STORE(&RIFFLE_CONTEXT->busy, 1, RELAXED);
    RIFFLE_IN_ORDER_();
    struct thread *thread = thread_current();
    if (LIKELY(thread) && !outer) {
        STORE(&thread->last_call, caller, RELAXED);
        STORE(&thread->calls, thread->calls + 1, RELAXED);
        if (UNLIKELY(LOAD(&thread->armed, RELAXED))) {
            thread_enter_armed(thread);
        }
    }
    return outer;
}

static inline void call_end(const uint8_t *outer) {
    struct thread *thread = thread_current();
    if (LIKELY(thread) && UNLIKELY(LOAD(&thread->armed, RELAXED)) && !*outer &&
        RIFFLE_CONTEXT->busy) {
        thread_leave_armed(thread);
    }
    STORE(&RIFFLE_CONTEXT->busy, *outer, RELEASE);
}

#define THREAD_CALL() THREAD_CALL_FROM(__builtin_return_address(0))
#define THREAD_CALL_FROM(caller)                                                                   \
    __attribute__((cleanup(call_end), unused)) const uint8_t call_ = call_begin(caller)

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
    if (UNLIKELY(thread_is_wanted(thread))) {
        thread_answer(thread);
    }
}

/* From running to blocked or parked, and back. Resuming fills in the thread's context, and waits
 * for the end of a pause. */
void thread_suspend(struct thread *thread);
void thread_resume(struct thread *thread);

/* For a stack at rest that `thread` is about to run on or to free. Reads it, if it is behind. */
void thread_take_stack(struct thread *thread, struct stack *stack);

/* Announces that the thread is about to run on another stack. */
void thread_switch_stack(struct thread *thread, struct stack *to);

/* thread_suspend and thread_switch_stack, where the capture of the thread's stack still holds. */
void thread_block(struct thread *thread);
void thread_move_to_stack(struct thread *thread, struct stack *to);

#endif
