#include "threads/safepoint.h"

#include <errno.h>

#include "base/report.h"
#include "os/clock.h"
#include "threads/interruption.h"

static __thread bool exposed;

struct thread *thread_required(const char *what) {
    struct thread *thread = thread_current();
    CHECK(thread, "a thread that is not attached tried to %s; call riffle_attach(heap) first",
          what);
    CHECK(!thread->blocking_depth,
          "a thread tried to %s inside a blocking scope; call riffle_blocking_end first", what);
    CHECK(RIFFLE_CONTEXT->busy, "the entry point that is to %s should open with THREAD_CALL", what);
    return thread;
}

/* Gives whether there was anything to read. With `entering` it marks even before a pass begins. */
static bool stack_catch_up(struct thread *thread, struct stack *stack, bool entering) {
    const struct world_hooks *hooks = &thread->world->hooks;
    lock_acquire(&stack->lock);
    uint64_t pass = stack_behind(stack);
    bool pins = (pass & PASS_PINS) || stack->unhealed;
    bool marks = !pins && (pass || entering);
    if (pins) {
        hooks->pin_stack(thread, stack, pass != 0);
    } else if (marks) {
        hooks->mark_stack(thread, stack);
    }
    if (UNLIKELY(stack->capture.in_coroutine)) {
        hooks->note_coroutines(thread, &stack->capture);
    }
    stack_set_running(stack, thread->pass);
    lock_release(&stack->lock);
    return pins || marks;
}

void thread_catch_up(struct thread *thread, struct stack *stack) {
    (void)stack_catch_up(thread, stack,
                         world_is_entering_marking(thread->world) ||
                             thread_marks_all_it_holds(thread));
}

/* A parked thread has missed handshakes, and what it does in their place counts as one. */
static void thread_rejoin(struct thread *thread) {
    world_unpark(thread);
    uint64_t start = clock_now();
    if (stack_catch_up(thread, thread->stack, thread_marks_all_it_holds(thread))) {
        durations_add(&thread->world->answer_times, clock_now() - start);
    }
}

void thread_suspend(struct thread *thread) {
    thread_capture(thread);
    thread_block(thread);
}

void thread_block(struct thread *thread) {
    struct world *world = thread->world;
    thread_read_top(thread);
    unsigned running = THREAD_RUNNING;
    sanitizer_release(&world->pending);
    if (!CAS(&thread->state, &running, THREAD_BLOCKED, RELEASE, ACQUIRE)) {
        world_take_buffers(thread, true); /* now, so that the lock is held for less time */
        lock_acquire(&world->lock);
        world_park(thread);
        lock_release(&world->lock);
        world_count_answer(world);
    }
    thread_clear_context();
}

static void thread_expose(struct thread *thread) {
    STORE(&thread->exposed, true, RELAXED);
    STORE(&thread->world->free_set->space->summaries_lapse, true, RELAXED);
}

void thread_resume(struct thread *thread) {
    bool newly_exposed = exposed && !thread->exposed;
    if (UNLIKELY(newly_exposed)) {
        thread_expose(thread);
    }
    unsigned blocked = THREAD_BLOCKED;
    if (!CAS(&thread->state, &blocked, THREAD_RUNNING, ACQUIRE, RELAXED)) {
        thread_rejoin(thread);
    } else if (UNLIKELY(newly_exposed) && thread_marks_all_it_holds(thread)) {
        thread->world->hooks.mark_stack(thread, thread->stack);
    }
    sanitizer_acquire(&thread->world->rounds);
    thread_fill_context(thread);
    RIFFLE_CONTEXT->frames = thread->stack->frames;
}

void thread_disarm(struct thread *thread) {
    struct world *world = thread->world;
    int saved_errno = errno;
    lock_acquire(&world->lock);
    bool settled = interruption_settle(thread);
    lock_release(&world->lock);
    if (settled) {
        world_count_answer(world);
    }
    thread_rejoin(thread);
    sanitizer_acquire(&world->rounds);
    STORE(&thread->armed, false, RELAXED);
    thread_fill_context(thread);
    errno = saved_errno;
}

static void round_answer(struct thread *thread) {
    struct world *world = thread->world;
    uint64_t pass = LOAD(&world->stacks.pass, RELAXED);
    bool new_pass = pass != thread->pass;
    sanitizer_acquire(&world->rounds);
    thread->barriers = world->barriers;
    thread->pass = pass;
    thread_read_top(thread);
    if (new_pass || thread_marks_all_it_holds(thread)) {
        thread_capture(thread);
        (void)stack_catch_up(thread, thread->stack, thread_marks_all_it_holds(thread));
        FETCH_ADD(&world->stacks.read_bytes,
                  pass & PASS_PINS ? 0 : thread->stack->capture.stack_bytes, RELAXED);
    }
    world_take_buffers(thread, world->round->retires_tlabs);
    if (UNLIKELY(LOAD(&thread->computing, RELAXED))) {
        world_set_computing(thread, false);
    }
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
    errno = saved_errno;
}

void riffle_poll_slow_(void) {
    THREAD_CALL();
    struct thread *thread = thread_current();
    if (thread && !thread->blocking_depth) {
        thread_poll(thread);
        thread_read_top(thread);
        thread_publish_tlab(thread); /* a reminder may have come after its answer */
    }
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
    thread_catch_up(thread, to);
    to->thread_id = thread->task.id;
    thread->stack = to;
    thread->words_at_switch = to->capture.count;
    RIFFLE_CONTEXT->frames = to->frames;
}

/* This is no safepoint, so even a precise thread may hold objects in its locals. */
static NEVER_INLINE void context_expose(void) {
    THREAD_CALL();
    struct thread *thread = thread_current();
    exposed = true;
    if (!thread || thread->blocking_depth) {
        return;
    }
    thread_expose(thread);
    if (thread_marks_all_it_holds(thread)) {
        struct stack *stack = thread->stack;
        thread_follow_stack(thread, (uintptr_t)__builtin_frame_address(0));
        capture_take(&stack->capture, thread->space, stack->range, stack->range.end);
        stack->frames = RIFFLE_CONTEXT->frames;
        thread->words_at_switch = 0;
        thread->world->hooks.mark_stack(thread, stack);
        thread_read_top(thread);
        thread_fill_context(thread);
    }
}

riffle_context *riffle_current_context(void) {
    if (UNLIKELY(!exposed)) {
        context_expose();
    }
    return RIFFLE_CONTEXT;
}
