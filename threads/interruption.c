#include "threads/interruption.h"

#include <errno.h>

#include "os/clock.h"
#include "os/sanitizers.h"
#include "os/signals.h"

/* A handler cannot allocate. If a stack holds more words than this, it costs a second signal. */
#define FIRST_WORDS 512

/* How long a thread may take to get a CPU for its signal. No collection runs meanwhile. */
#define ANSWER_PATIENCE (250 * MILLISECOND)

/* A thread that only loads and stores is inside the library for most of the time. */
#define MAX_SIGNALS 200

/* The kernel has saved every register, the vector ones too, above this function's frame. */
static NEVER_INLINE bool handler_capture(struct thread *thread, struct capture *capture,
                                         struct interrupted where) {
    struct range stack = thread->stack->range;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    if (range_holds(where.alternate, frame)) {
        capture_range(capture, thread->space, (struct range){frame, where.alternate.end});
        stack.start = align_down(where.stack_low, WORD);
    } else if (range_holds(stack, frame)) {
        stack.start = frame;
    } else {
        return false;
    }
    capture_range(capture, thread->space, stack);
    uintptr_t storing = (uintptr_t)&thread->absence->storing;
    capture_range(capture, thread->space, (struct range){storing, storing + WORD});
    if (thread->switched) { /* the switch may not have reloaded every register yet */
        const struct capture *parked = &thread->stack->capture;
        capture_range(
            capture, thread->space,
            (struct range){(uintptr_t)parked->words, (uintptr_t)(parked->words + parked->count)});
    }
    return true;
}

/* No collection is under way, and the thread is outside the library, so nobody is using `held`. */
static enum summons_answer summons_answer(struct thread *thread, struct summons *summons,
                                          struct interrupted where) {
    if (RIFFLE_CONTEXT->busy) {
        return SUMMONS_BUSY;
    }
    thread_follow_stack(thread, where.stack_low);
    if (thread_has_frames(thread) || !range_holds(thread->stack->range, where.stack_low) ||
        range_holds(where.alternate, where.stack_low) ||
        !handler_capture(thread, &summons->capture, where)) {
        return SUMMONS_DECLINED;
    }
    if (summons->capture.count > summons->capture.capacity) {
        return SUMMONS_BUSY;
    }
    STORE(&RIFFLE_CONTEXT->logged_top, UINTPTR_MAX, RELAXED); /* those may die from now on */
    summons->held = thread->absence->held.set;
    thread->absence->held.set = (struct address_set){0};
    sanitizer_release(&thread->world->pending);
    return SUMMONS_CAPTURED;
}

static void signal_handle(int signal, siginfo_t *info, void *saved) {
    (void)signal, (void)info;
    __builtin_unwind_init(); /* ThreadSanitizer calls handlers later, with other registers live */
    struct thread *thread = thread_current();
    struct summons *summons = thread ? EXCHANGE(&thread->summons, NULL, ACQUIRE) : NULL;
    if (summons) {
        int saved_errno = errno;
        STORE(&summons->answer, summons_answer(thread, summons, signal_interrupted(saved)),
              RELEASE);
        event_signal(&thread->world->absences.changed);
        errno = saved_errno;
    }
}

/* Under the lock, a thread cannot end its absence, and so has not gone into a blocking scope. */
static bool summons_send(struct absences *absences, uint64_t serial, struct summons *summons,
                         int signal) {
    lock_acquire(&absences->lock);
    const struct absence *absence = absences_find(absences, serial);
    if (absence) {
        STORE(&absence->thread->summons, summons, RELEASE);
        signal_send(absence->task, signal);
    }
    lock_release(&absences->lock);
    return absence != NULL;
}

/* Gives false if a handler has taken it, and is about to answer. */
static bool summons_withdraw(struct absences *absences, uint64_t serial) {
    lock_acquire(&absences->lock);
    const struct absence *absence = absences_find(absences, serial);
    bool withdrawn = absence && EXCHANGE(&absence->thread->summons, NULL, RELAXED);
    lock_release(&absences->lock);
    return withdrawn;
}

static enum summons_answer answer_await(struct absences *absences, uint64_t serial,
                                        const struct summons *summons) {
    for (uint64_t deadline = clock_now() + ANSWER_PATIENCE;;) {
        uint32_t seen = event_value(&absences->changed);
        enum summons_answer answer = LOAD(&summons->answer, ACQUIRE);
        if (answer != SUMMONS_OPEN) {
            return answer;
        }
        if (clock_now() >= deadline) {
            if (summons_withdraw(absences, serial)) {
                return SUMMONS_OPEN;
            }
            deadline = NEVER;
        }
        (void)event_wait(&absences->changed, seen, deadline);
    }
}

static void absence_release(struct absences *absences, uint64_t serial, struct summons *summons) {
    lock_acquire(&absences->lock);
    struct absence *absence = absences_find(absences, serial);
    if (absence) {
        address_set_take_all(&absence->released.set, &absence->seen.set);
        address_set_add_all(&absence->released.set, &summons->held);
        for (size_t i = 0; i < summons->capture.count; i++) {
            address_set_add(&absence->seen.set, summons->capture.words[i]);
        }
        absence->released.rested = absence->seen.rested = 0;
        if (absence->keeps_everything) {
            absence->everything->keepers--;
        }
        absence->keeps_everything = false;
        absence->garbage = 0;
        absence->costly_since = 0;
    }
    lock_release(&absences->lock);
    address_set_clear(&summons->held);
    event_signal(&absences->changed);
}

/* Gives the obstacle, or NULL. `*again` says whether another signal may do better. */
static const char *summons_make(struct world *world, uint64_t serial, struct task task,
                                struct summons *summons, bool only_unnoticed, bool *again) {
    struct task_status status = task_status(task);
    enum task_wait wait = task_wait(task);
    if (status.state == TASK_UNKNOWN) {
        return "the kernel does not say which signals it takes";
    }
    if (wait == TASK_WAITS_FOR_SIGNALS) {
        return "it waits for signals itself";
    }
    if (only_unnoticed && wait != TASK_WAITS_AND_RESTARTS) {
        return "it would notice a signal";
    }
    int signal =
        signal_borrow(world->policy.interrupt_signal, status.blocked_signals, signal_handle);
    if (!signal) {
        return "it blocks the signal, or the host handles or ignores that";
    }
    summons->answer = SUMMONS_OPEN;
    summons->capture.count = 0;
    enum summons_answer answer = summons_send(&world->absences, serial, summons, signal)
                                     ? answer_await(&world->absences, serial, summons)
                                     : SUMMONS_DECLINED;
    signal_give_back(signal, signal_handle);
    if (answer == SUMMONS_CAPTURED) {
        absence_release(&world->absences, serial, summons);
        return NULL;
    }
    *again = answer == SUMMONS_BUSY;
    return answer == SUMMONS_OPEN ? "it does not take the signal"
                                  : "it is on a stack that it has not announced, or inside Riffle";
}

/* Gives false if the absence is over. */
static bool absence_describe(struct absences *absences, uint64_t serial, struct task *task,
                             bool *has_frames) {
    lock_acquire(&absences->lock);
    const struct absence *absence = absences_find(absences, serial);
    if (absence) {
        *task = absence->task;
        *has_frames = absence->has_frames;
    }
    lock_release(&absences->lock);
    return absence != NULL;
}

const char *interruption_make(struct world *world, uint64_t serial, bool only_unnoticed) {
    struct summons summons = {0};
    capture_init(&summons.capture);
    const char *obstacle = NULL;
    bool again = true;
    for (unsigned signals = 0;; signals++) {
        struct task task;
        bool has_frames = false;
        if (!absence_describe(&world->absences, serial, &task, &has_frames)) {
            obstacle = NULL;
            break;
        }
        if (!again || signals == MAX_SIGNALS) {
            break;
        }
        again = false;
        size_t wanted = size_max(summons.capture.count, FIRST_WORDS);
        summons.capture.count = 0;
        (void)capture_reserve(&summons.capture, wanted);
        obstacle = !world->policy.interrupt ? "the option interrupt is off"
                   : has_frames
                       ? "it is precise, or has precise frames"
                       : summons_make(world, serial, task, &summons, only_unnoticed, &again);
    }
    capture_destroy(&summons.capture);
    return obstacle;
}
