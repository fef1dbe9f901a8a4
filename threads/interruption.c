#include "threads/interruption.h"

#include <errno.h>

#include "base/native.h"
#include "os/sanitizers.h"
#include "os/signals.h"

/* A handler cannot allocate. If a stack holds more words than this, it costs a second signal. */
#define FIRST_WORDS 512

/* The summons is the collector's while idle, and the handler's while taken. */
enum { SUMMONS_IDLE, SUMMONS_SENT, SUMMONS_TAKEN };

/* Whether the buffer's objects reach the top, which they do not inside an inline allocation. */
static bool buffer_is_whole(const struct lab *lab, uintptr_t top) {
    uintptr_t end = lab->top;
    for (ref_t object; end < top && end < lab->zeroed && (object = object_starting_at(end)) != 0;) {
        end = object_extent(object).end;
    }
    return end == top;
}

static bool thread_may_leave(const struct thread *thread, struct interrupted where) {
    const riffle_context *context = RIFFLE_CONTEXT;
    return LOAD(&thread->state, ACQUIRE) == THREAD_ASKED && !thread->precise && !thread->exposed &&
           !context->frames && range_holds(thread->stack->range, where.stack_low) &&
           !range_holds(where.alternate, where.stack_low) &&
           (thread->armed || buffer_is_whole(&thread->tlab.main, context->top));
}

/* The kernel has saved every register, the vector ones too, above this function's frame. */
static NEVER_INLINE bool handler_capture(struct thread *thread, struct summons *summons,
                                         struct interrupted where) {
    struct capture *capture = &summons->capture;
    struct range stack = thread->stack->range;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    capture->count = capture->stack_bytes = 0;
    capture->computing = !(summons->asleep && where.at_system_call);
    if (range_holds(where.alternate, frame)) {
        capture_range(capture, thread->space, (struct range){frame, where.alternate.end});
        stack.start = align_down(where.stack_low, WORD);
    } else if (range_holds(stack, frame)) {
        stack.start = frame;
    } else {
        return false;
    }
    capture_range(capture, thread->space, stack);
    /* Its newest object may have gone straight to foreign code, and be held nowhere else. */
    volatile uintptr_t newest[] = {thread->armed ? 0 : RIFFLE_CONTEXT->top, thread->last_large};
    capture_range(capture, thread->space,
                  (struct range){(uintptr_t)newest, (uintptr_t)newest + sizeof newest});
    return capture->count <= capture->capacity;
}

static void signal_handle(int signal, siginfo_t *info, void *saved) {
    (void)signal, (void)info;
    __builtin_unwind_init(); /* ThreadSanitizer calls handlers later, with other registers live */
    const riffle_context *context = RIFFLE_CONTEXT;
    struct thread *thread = context->busy || context->storing ? NULL : context->thread;
    struct summons *summons = thread ? LOAD(&thread->summons, ACQUIRE) : NULL;
    unsigned sent = SUMMONS_SENT;
    if (!summons || !CAS(&summons->state, &sent, SUMMONS_TAKEN, ACQUIRE, RELAXED)) {
        return;
    }
    int saved_errno = errno;
    struct interrupted where = signal_interrupted(saved);
    thread_follow_stack(thread, where.stack_low);
    if (thread_may_leave(thread, where) && handler_capture(thread, summons, where)) {
        if (!thread->armed) {
            thread_read_top(thread);
        }
        thread_arm_context(thread);
        sanitizer_release(&thread->world->pending);
        STORE(&thread->state, THREAD_INTERRUPTED, RELEASE);
        event_signal(&thread->world->answered);
    }
    STORE(&summons->state, SUMMONS_IDLE, RELEASE);
    errno = saved_errno;
}

bool interruption_must_wait(const struct thread *thread) {
    return LOAD(&thread->context->busy, RELAXED) || LOAD(&thread->context->storing, RELAXED);
}

/* The program pushes frames with plain stores. The handler looks again, so any value will do. */
static UNSANITIZED bool thread_has_frames(const struct thread *thread) {
    return *(riffle_frame *const volatile *)&thread->context->frames != NULL;
}

const char *interruption_obstacle(const struct thread *thread, struct task_status status) {
    struct straggler_policy policy = thread->world->policy;
    if (!policy.interrupt) {
        return "the option interrupt is off";
    }
    if (LOAD(&thread->precise, RELAXED) || thread_has_frames(thread)) {
        return "it is precise, or has precise frames";
    }
    if (LOAD(&thread->exposed, RELAXED)) {
        return "it has called riffle_current_context";
    }
    int signal = signal_borrow(policy.interrupt_signal, signal_handle);
    if (!signal) {
        return "the host handles or ignores the signal";
    }
    return status.blocked_signals >> (signal - 1) & 1 ? "it blocks the signal" : NULL;
}

int interruption_prepare(struct thread *thread, bool asleep) {
    struct summons *summons = thread->summons;
    if (!summons) {
        summons = native_alloc(sizeof *summons);
        if (!summons) {
            return 0;
        }
        capture_init(&summons->capture);
        STORE(&thread->summons, summons, RELEASE);
    }
    /* Takes back one that no handler has taken. The state is read afterwards, since a handler that
     * has just finished has left a capture that is still needed. */
    unsigned state = SUMMONS_SENT;
    if ((!CAS(&summons->state, &state, SUMMONS_IDLE, ACQUIRE, ACQUIRE) && state == SUMMONS_TAKEN) ||
        LOAD(&thread->state, RELAXED) != THREAD_ASKED) {
        return 0;
    }
    (void)capture_reserve(&summons->capture, size_max(summons->capture.count, FIRST_WORDS));
    summons->asleep = asleep;
    STORE(&summons->state, SUMMONS_SENT, RELEASE);
    return signal_borrow(thread->world->policy.interrupt_signal, signal_handle);
}

void interruption_send(struct thread *thread, bool asleep) {
    int signal = interruption_prepare(thread, asleep);
    if (signal) {
        signal_send(thread->task, signal);
    }
}

bool interruption_settle(struct thread *thread) {
    if (LOAD(&thread->state, ACQUIRE) != THREAD_INTERRUPTED) {
        return false;
    }
    /* A switch of stacks may not have reloaded every register yet, so the words that the stack had
     * when it was switched to are kept. */
    struct capture *taken = &thread->summons->capture;
    struct capture *capture = &thread->stack->capture;
    capture->count = thread->words_at_switch;
    for (size_t i = 0; i < taken->count; i++) {
        capture_add(capture, taken->words[i]);
    }
    capture->stack_bytes = taken->stack_bytes;
    capture->computing = taken->computing;
    capture->in_coroutine |= taken->in_coroutine;
    thread->stack->frames = NULL;
    capture_destroy(taken);
    capture_init(taken);
    world_park(thread);
    return true;
}
