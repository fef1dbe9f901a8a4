#include "threads/thread.h"

#include <errno.h>
#include <sched.h>

#include "base/native.h"
#include "base/report.h"
#include "os/task.h"
#include "threads/scan.h"

__thread riffle_context riffle_context_layout_1;

riffle_context *riffle_current_context(void) {
    return RIFFLE_CONTEXT;
}

struct thread *thread_required(const char *what) {
    struct thread *thread = thread_current();
    CHECK(thread, "a thread that is not attached tried to %s; call riffle_attach(heap) first",
          what);
    CHECK(!thread->blocking_depth,
          "a thread tried to %s inside a blocking scope; call riffle_blocking_end first", what);
    return thread;
}

void thread_publish_tlab(const struct thread *thread) {
    const struct lab *lab = &thread->tlab.main;
    RIFFLE_CONTEXT->top = lab->top;
    RIFFLE_CONTEXT->fresh_start = lab->start;
    RIFFLE_CONTEXT->fresh_size = lab->end - lab->start;
    thread_publish_limit(thread, size_min(tlab_limit(&thread->tlab), thread->sample_at));
}

static void context_fill(struct thread *thread) {
    const struct world *world = thread->world;
    const struct space *space = world->free_set->space;
    riffle_context *context = RIFFLE_CONTEXT;
    context->marking = LOAD(&world->marking, ACQUIRE);
    context->forwarding = LOAD(&world->forwarding, ACQUIRE);
    context->clearing = LOAD(&world->clearing, ACQUIRE);
    context->narrow_size = space->narrow ? size_min(space->size, NARROW_LINEAR) : 0;
    context->region_shift = (uint8_t)space->region_shift;
    context->base = space->base;
    context->carded_size = world->carded ? space->size : 0;
    context->cards = space->write_cards;
    context->movable_size = space->movable_size;
    context->in_collection_set = space->in_collection_set;
    context->thread = thread;
    thread_publish_tlab(thread);
}

/* Sends every allocation to the slow path, which can say what is wrong, and turns barriers off. */
static void context_clear(void) {
    riffle_context *context = RIFFLE_CONTEXT;
    context->top = context->fresh_size = context->carded_size = 0;
    context->marking = context->forwarding = context->clearing = 0;
    context->frames = NULL;
    STORE(&context->limit, 1, RELAXED);
}

int thread_create(struct world *world, struct thread **created) {
    struct range stack;
    int status = task_find_stack(&stack);
    struct thread *thread = status == 0 ? world_enrol(world, false) : NULL;
    if (!thread) {
        return status ? status : ENOMEM;
    }
    /* Thread-local storage lies at the top, and the context's pointers would pin objects. */
    if (range_holds(stack, (uintptr_t)RIFFLE_CONTEXT)) {
        stack.end = (uintptr_t)RIFFLE_CONTEXT;
    }
    thread->stack = stack;
    thread->blocking_depth = 0;
    thread->sample_at = NO_SAMPLE;
    thread->callback_frame = thread->guard = 0;
    thread->fiber = NULL;
    *created = thread;
    return 0;
}

void thread_destroy(struct thread *thread) {
    thread_read_top(thread);
    if (thread->home) {
        scan_drop_fiber(thread->world, &thread->home);
    }
    world_dismiss(thread->world, thread);
    context_clear();
    RIFFLE_CONTEXT->thread = NULL;
}

/* Into whichever of a record's captures no scan is reading. */
static struct capture *stack_capture(const struct thread *thread, struct thread *record) {
    bool first_is_frozen = LOAD(&record->frozen, ACQUIRE) == &record->captures[0];
    struct capture *capture = &record->captures[first_is_frozen];
    if (thread->precise && !range_holds(thread->stack, thread->guard - 1)) {
        capture->count = capture->gift = 0;
    } else {
        capture_take(capture, thread->world->free_set->space, thread->stack,
                     thread->precise ? thread->guard : thread->stack.end);
    }
    return capture;
}

void thread_switch_stack(struct thread *thread, struct thread *fiber) {
    struct world *world = thread->world;
    thread->guard = 0; /* a longjmp may have left one, which means nothing on another stack */
    if (fiber == thread->fiber) {
        return;
    }
    while (!thread->home) {
        thread->home = world_enrol(world, true);
        if (thread->home) {
            thread->home->stack = thread->stack;
        } else {
            native_await_memory();
        }
    }
    struct thread *from = thread->fiber ? thread->fiber : thread->home;
    struct thread *to = fiber ? fiber : thread->home;
    scan_park_fiber(world, from, stack_capture(thread, from), RIFFLE_CONTEXT->frames);
    RIFFLE_CONTEXT->frames = scan_resume_fiber(world, to, thread);
    thread->fiber = fiber;
    thread->stack = to->stack;
}

void thread_suspend(struct thread *thread) {
    thread->latest = stack_capture(thread, thread);
    thread->frames = RIFFLE_CONTEXT->frames;
    thread_read_top(thread);
    unsigned running = THREAD_RUNNING;
    if (!CAS(&thread->state, &running, THREAD_BLOCKED, RELEASE, ACQUIRE)) {
        world_arrive(thread->world, thread, THREAD_PARKED);
    }
    context_clear();
}

void thread_resume(struct thread *thread) {
    unsigned blocked = THREAD_BLOCKED;
    bool frames_behind = !CAS(&thread->state, &blocked, THREAD_RUNNING, ACQUIRE, RELAXED) &&
                         world_unpark(thread->world, thread);
    context_fill(thread);
    RIFFLE_CONTEXT->frames = thread->frames;
    if (frames_behind) {
        thread->world->hooks.catch_up(thread, thread->frames);
    }
}

void thread_answer(struct thread *thread) {
    struct world *world = thread->world;
    int saved_errno = errno;
    if (LOAD(&thread->state, ACQUIRE) == THREAD_ASKED && world->request == REQUEST_PAUSE) {
        thread_suspend(thread);
        thread_resume(thread);
    } else {
        thread_read_top(thread);
        bool crowded = world_arrive(world, thread, THREAD_RUNNING);
        context_fill(thread);
        if (crowded) {
            sched_yield(); /* the others answer only once they get a CPU */
        }
    }
    errno = saved_errno;
}

void riffle_poll_slow_(void) {
    struct thread *thread = thread_current();
    if (thread && !thread->blocking_depth) {
        thread_poll(thread);
    }
}
