#include "threads/safepoint.h"

#include <errno.h>

#include "base/report.h"
#include "os/clock.h"
#include "threads/arming.h"

struct thread *thread_required(const char *what) {
    struct thread *thread = thread_current();
    CHECK(thread, "a thread that is not attached tried to %s; call riffle_attach(heap) first",
          what);
    CHECK(!thread->blocking_depth,
          "a thread tried to %s inside a blocking scope; call riffle_blocking_end first", what);
    CHECK(RIFFLE_CONTEXT->busy, "the entry point that is to %s should open with THREAD_CALL", what);
    return thread;
}

/* Gives whether there was anything to read. The deputy may have the stack's words. */
static bool stack_catch_up(struct thread *thread, struct stack *stack, bool deputised) {
    const struct world_hooks *hooks = &thread->world->hooks;
    lock_acquire(&stack->lock);
    uint64_t pass = stack->capture.stale || deputised ? 0 : stack_behind(stack);
    bool pins = (pass & PASS_PINS) || stack->unhealed;
    if (pins) {
        hooks->pin_stack(thread, stack, pass != 0);
    } else if (pass) {
        hooks->mark_stack(thread, stack);
    }
    if (UNLIKELY(stack->capture.stale ? thread->watch.in_coroutines
                                      : stack->capture.in_coroutine)) {
        hooks->note_coroutines(thread, &stack->capture);
    }
    stack_set_running(stack, thread->pass);
    lock_release(&stack->lock);
    return pins || pass;
}

void thread_take_stack(struct thread *thread, struct stack *stack) {
    (void)stack_catch_up(thread, stack, false);
    let_go_stack(thread, stack);
}

/* A parked thread has missed handshakes, and what it does in their place counts as one. */
static void thread_wake(struct thread *thread) {
    unsigned blocked = THREAD_BLOCKED;
    if (!CAS(&thread->state, &blocked, THREAD_RUNNING, ACQUIRE, RELAXED)) {
        world_unpark(thread);
        uint64_t start = clock_now();
        deputy_hear_of(&thread->world->deputy, thread->stack);
        if (stack_catch_up(thread, thread->stack, false)) {
            stack_count_capture(thread->stack, thread->pass);
            durations_add(&thread->world->answer_times, clock_now() - start);
        }
    }
    sanitizer_acquire(&thread->world->rounds);
}

static void thread_stop_running(struct thread *thread) {
    struct world *world = thread->world;
    unsigned running = THREAD_RUNNING;
    sanitizer_release(&world->pending);
    if (!CAS(&thread->state, &running, THREAD_BLOCKED, RELEASE, ACQUIRE)) {
        world_take_buffers(thread, true); /* now, so that the lock is held for less time */
        lock_acquire(&world->lock);
        world_park(thread);
        lock_release(&world->lock);
        world_count_answer(world);
    }
}

void thread_suspend(struct thread *thread) {
    thread_capture(thread);
    thread_block(thread);
}

void thread_block(struct thread *thread) {
    thread->tlab.main.top = RIFFLE_CONTEXT->top; /* its log starts again when it resumes */
    absence_end(thread);
    thread_stop_running(thread);
    thread_clear_context();
}

void thread_resume(struct thread *thread) {
    thread_wake(thread);
    watch_restart(thread);
    thread_fill_context(thread);
    RIFFLE_CONTEXT->frames = thread->stack->frames;
}

void thread_enter_armed(struct thread *thread) {
    int saved_errno = errno;
    if (!LOAD(&thread->absence, ACQUIRE)) { /* the requester may be deciding */
        lock_acquire(&thread->world->lock);
        lock_release(&thread->world->lock);
    }
    if (thread->absence) {
        thread_wake(thread);
        absence_enter(thread);
        thread_fill_context(thread);
    }
    errno = saved_errno;
}

/* A thread that spends its time in barriers is seldom found outside the library, so it begins its
 * absence by itself. */
static void arming_conclude(struct thread *thread) {
    struct world *world = thread->world;
    lock_acquire(&world->lock);
    bool leaves = thread_is_ripe(thread) && arming_set_absent(thread, RIFFLE_CONTEXT->top, NULL);
    STORE(&thread->armed, leaves, RELAXED);
    if (leaves) { /* what it has published since must not let inline code go on */
        thread_fill_context(thread);
    }
    lock_release(&world->lock);
    if (leaves) {
        world_count_answer(world);
    } else if (!thread->blocking_depth) {
        thread_read_top(thread);
        thread_fill_context(thread);
    }
}

void thread_leave_armed(struct thread *thread) {
    int saved_errno = errno;
    if (thread->absence) {
        absence_leave(thread);
        thread_stop_running(thread);
    } else {
        arming_conclude(thread);
    }
    errno = saved_errno;
}

/* At a safepoint. Whatever the thread did to an object that it no longer holds comes before that
 * object moves. */
static void thread_renew(struct thread *thread) {
    thread->tlab.main.top = RIFFLE_CONTEXT->top;
    thread_capture(thread);
    sanitizer_release(&thread->world->pending);
    absence_end(thread);
    watch_restart(thread);
}

static void round_answer(struct thread *thread) {
    struct world *world = thread->world;
    uint64_t pass = LOAD(&world->stacks.pass, RELAXED);
    bool new_pass = pass != thread->pass;
    sanitizer_acquire(&world->rounds);
    thread->barriers = world->barriers;
    thread->pass = pass;
    thread->tlab.main.top = RIFFLE_CONTEXT->top;
    if (new_pass || thread->watch.on) {
        thread_capture(thread);
        absence_end(thread);
    }
    if (new_pass) {
        (void)stack_catch_up(thread, thread->stack,
                             deputy_stand_in(&world->deputy, thread->stack, pass));
        stack_count_capture(thread->stack, pass);
    }
    if (new_pass || thread->watch.on) { /* its frames have been healed by now */
        watch_restart(thread);
    }
    world_take_buffers(thread, world->round->retires_tlabs);
    STORE(&thread->state, THREAD_RUNNING, RELEASE);
    thread_fill_context(thread);
    world_count_answer(world);
}

void thread_answer(struct thread *thread) {
    struct world *world = thread->world;
    int saved_errno = errno;
    /* The last to answer a round starts the next one, and so has been asked again. */
    for (unsigned turn = 0; turn < 2 && LOAD(&thread->state, ACQUIRE) == THREAD_ASKED; turn++) {
        if (world->request == REQUEST_PAUSE) {
            thread_suspend(thread);
            thread_resume(thread);
            break;
        }
        uint64_t start = clock_now();
        round_answer(thread);
        durations_add(&world->answer_times, clock_now() - start);
    }
    if (thread->watch.due) {
        thread_renew(thread);
        thread_fill_context(thread);
    }
    errno = saved_errno;
}

void riffle_poll_from_(const void *caller) {
    THREAD_CALL_FROM(caller);
    struct thread *thread = thread_current();
    if (thread && !thread->blocking_depth) {
        thread_poll(thread);
        thread_read_top(thread);
        thread_publish_tlab(thread); /* a reminder may have come after its answer */
    }
}

void riffle_poll_slow_(void) {
    riffle_poll_from_(__builtin_return_address(0));
}

void thread_switch_stack(struct thread *thread, struct stack *to) {
    thread->guard = 0; /* a longjmp may have left one, which means nothing on another stack */
    if (to == thread->stack) {
        return;
    }
    thread_capture(thread);
    thread_move_to_stack(thread, to);
}

void thread_move_to_stack(struct thread *thread, struct stack *to) {
    thread->stack->thread_id = 0;
    thread->stack->left_in = stacks_cycle(&thread->world->stacks);
    thread_take_stack(thread, to);
    to->thread_id = thread->task.id;
    thread->stack = to;
    thread->switched = true;
    thread->watch.in_coroutines |= to->capture.in_coroutine;
    RIFFLE_CONTEXT->frames = to->frames;
}
