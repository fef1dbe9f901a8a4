#include "threads/world.h"

#include <errno.h>

#include "base/native.h"
#include "os/clock.h"
#include "os/fence.h"
#include "os/sanitizers.h"

void world_init(struct world *world, struct free_set *free_set, const struct options *options) {
    *world = (struct world){.free_set = free_set,
                            .cpus = options->machine.cpus,
                            .complete = true,
                            .policy = {.interrupt = options->interrupt,
                                       .interrupt_signal = (int)options->interrupt_signal,
                                       .late_warning = options->late_warning}};
    fence_prepare();
    lock_init(&world->lock, LOCK_THREADS);
    stacks_init(&world->stacks);
    absences_init(&world->absences, &world->rounds, options->interrupt_delay);
}

void world_destroy(struct world *world) {
    absences_destroy(&world->absences);
    stacks_destroy(&world->stacks);
    native_free_spare(&world->spare_thread, NULL);
}

static void peers_leave(struct thread *thread) {
    struct world *world = thread->world;
    if (!thread->has_peers) {
        return;
    }
    if (world->visited == thread) {
        world->visited = NULL;
    }
    if (world->unvisited == thread) {
        world->unvisited = LIST_NEXT(thread, peers);
    }
    LIST_REMOVE(thread, peers);
    thread->has_peers = false;
}

void world_take_buffers(struct thread *thread, bool tlab_too) {
    struct world *world = thread->world;
    world->hooks.hand_in(thread);
    absences_take_let_go(thread);
    size_t copied = gclab_retire(&thread->gclab, world->free_set);
    if (copied) {
        FETCH_ADD(&world->evacuated_bytes, copied, RELAXED);
    }
    if (tlab_too) {
        labs_retire(&thread->tlab, world->free_set);
    }
}

/* A thread that has been asked would have to retire them, and they may be newer than its answer. */
void world_lend_buffers(struct thread *thread) {
    struct world *world = thread->world;
    if (LIKELY(thread->tlab.filled || !LOAD(&world->left_count, RELAXED)) ||
        thread->tlab.main.span_end || thread->tlab.overflow.span_end) {
        return;
    }
    lock_acquire(&world->lock);
    if (world->left_count && LOAD(&thread->state, RELAXED) == THREAD_RUNNING) {
        STORE(&world->left_count, world->left_count - 1, RELAXED);
        thread->tlab = world->left[world->left_count];
    }
    lock_release(&world->lock);
}

void world_park(struct thread *thread) {
    STORE(&thread->state, THREAD_PARKED, RELAXED);
    world_take_buffers(thread, true);
    watch_set_counted(thread, thread->absence != NULL);
    peers_leave(thread);
}

static void thread_ask(struct world *world, struct thread *thread) {
    unsigned state = LOAD(&thread->state, RELAXED);
    FETCH_ADD(&world->pending, 1, RELAXED); /* first, since it may answer at once */
    while (!CAS(&thread->state, &state, state == THREAD_RUNNING ? THREAD_ASKED : THREAD_PARKED,
                SEQ_CST, RELAXED)) {
    }
    if (state == THREAD_RUNNING) {
        STORE(&thread->context->limit, 0, SEQ_CST);
        STORE(&world->asked, world->asked + 1, RELAXED);
    } else {
        FETCH_SUB(&world->pending, 1, RELAXED);
        world_park(thread);
    }
}

void world_ask(struct world *world, const struct round *round) {
    if (round && round->prepare) {
        round->prepare(round->argument);
    }
    for (; world->left_count; STORE(&world->left_count, world->left_count - 1, RELAXED)) {
        labs_retire(&world->left[world->left_count - 1], world->free_set);
    }
    world->request = round ? REQUEST_HANDSHAKE : REQUEST_PAUSE;
    world->round = round;
    STORE(&world->rounds, world->rounds + 1, RELAXED);
    world->allocated_before = free_set_allocated(world->free_set);
    world->times.requested = clock_now();
    STORE(&world->complete, false, RELAXED);
    STORE(&world->overdue, false, RELAXED);
    STORE(&world->asked, 0, RELAXED);
    STORE(&world->pending, 1, RELAXED);
    for (struct thread *thread = LIST_FIRST(&world->awake), *next; thread; thread = next) {
        next = LIST_NEXT(thread, peers);
        if (!world->only || world->only == thread) {
            thread_ask(world, thread);
        }
    }
    FETCH_SUB(&world->pending, world->hooks.forestall(world), RELAXED);
}

void world_count_answer(struct world *world) {
    sanitizer_release(&world->pending);
    while (FETCH_SUB(&world->pending, 1, ACQ_REL) == 1) {
        /* Whatever a thread did before this round comes before any move or reuse of an object. */
        sanitizer_acquire(&world->pending);
        sanitizer_release(&world->rounds);
        if (world->round && world->round->conclude) {
            world->round->conclude(world->round->argument);
        }
        lock_acquire(&world->lock);
        const struct round *next = world->round ? world->round->then : NULL;
        if (next) {
            world_ask(world, next);
        } else {
            world->request = world->round ? REQUEST_NONE : REQUEST_PAUSE;
            world->round = NULL;
            world->times.stopped = clock_now();
            STORE(&world->complete, true, RELEASE);
        }
        lock_release(&world->lock);
        if (!next) {
            event_signal(&world->answered);
            return;
        }
    }
}

struct pause_times world_release(struct world *world) {
    lock_acquire(&world->lock);
    world->request = REQUEST_NONE;
    world->only = NULL;
    world->times.released = clock_now();
    world->stopped_ns += world->times.released - world->times.requested;
    struct pause_times times = world->times;
    lock_release(&world->lock);
    event_signal(&world->released);
    return times;
}

static bool pause_stops(const struct world *world, const struct thread *thread) {
    return world->request == REQUEST_PAUSE && (!world->only || world->only == thread);
}

/* Under the lock, which it drops while it waits. */
static void release_await(struct world *world, const struct thread *thread) {
    if (!pause_stops(world, thread)) {
        return;
    }
    FETCH_ADD(&world->resuming, 1, RELAXED);
    while (pause_stops(world, thread)) {
        uint32_t seen = event_value(&world->released);
        lock_release(&world->lock);
        (void)event_wait(&world->released, seen, NEVER);
        lock_acquire(&world->lock);
    }
    FETCH_SUB(&world->resuming, 1, RELAXED);
}

void world_unpark(struct thread *thread) {
    struct world *world = thread->world;
    lock_acquire(&world->lock);
    release_await(world, thread);
    thread->barriers = world->barriers;
    thread->pass = LOAD(&world->stacks.pass, RELAXED);
    watch_set_counted(thread, thread->watch.on);
    LIST_INSERT_HEAD(&world->awake, thread, peers);
    thread->has_peers = true;
    STORE(&thread->state, THREAD_RUNNING, RELAXED);
    lock_release(&world->lock);
}

int world_enrol(struct world *world, struct thread **enrolled) {
    struct range range;
    int status = task_find_stack(&range);
    struct thread *thread =
        status == 0 ? native_alloc_spare(&world->spare_thread, sizeof *thread) : NULL;
    if (!thread) {
        return status ? status : ENOMEM;
    }
    /* Thread-local storage lies at the top, and the context's pointers would pin objects. */
    if (range_holds(range, (uintptr_t)RIFFLE_CONTEXT)) {
        range.end = (uintptr_t)RIFFLE_CONTEXT;
    }
    thread->state = THREAD_PARKED;
    thread->world = world;
    thread->absences = &world->absences;
    thread->space = world->free_set->space;
    thread->context = RIFFLE_CONTEXT;
    thread->task = task_self();
    thread->sample_at = NO_SAMPLE;
    watch_init(thread);
    thread->hash_state = bits_mix(thread->watch.reviewed) + (uintptr_t)thread;

    lock_acquire(&world->lock);
    release_await(world, thread); /* a pause walks the list of stacks without its lock */
    thread->stack = thread->home = stack_new(&world->stacks, range);
    if (thread->home) {
        thread->home->thread_id = thread->task.id;
        thread->home->grows = task_is_main_stack(range);
        LIST_INSERT_HEAD(&world->threads, thread, link);
        FETCH_ADD(&world->owned, 1, RELAXED);
    }
    lock_release(&world->lock);
    if (!thread->home) {
        native_free(thread);
        return ENOMEM;
    }
    *enrolled = thread;
    return 0;
}

/* A fiber that it was running on stays registered, and holds nothing. */
static void thread_drop(struct thread *thread) {
    struct stack *stack = thread->stack;
    lock_acquire(&stack->lock);
    stack->capture.count = 0;
    stack->capture.stale = false;
    stack->frames = NULL;
    stack->thread_id = 0;
    lock_release(&stack->lock);
    stack_free(thread->home);
    absence_end(thread);
    peers_leave(thread);
    LIST_REMOVE(thread, link);
    watch_destroy(thread);
    let_go_clear(&thread->let_go);
    native_free_spare(&thread->world->spare_thread, thread);
}

void world_dismiss(struct thread *thread) {
    struct world *world = thread->world;
    world_take_buffers(thread, false);
    lock_acquire(&world->lock);
    bool asked = LOAD(&thread->state, RELAXED) == THREAD_ASKED;
    if (!asked && thread->tlab.main.span_end && world->left_count < LEFT_BUFFERS) {
        world->left[world->left_count] = thread->tlab;
        STORE(&world->left_count, world->left_count + 1, RELAXED);
    } else {
        labs_retire(&thread->tlab, world->free_set);
    }
    thread_drop(thread);
    if (asked) {
        lock_release(&world->lock);
        world_count_answer(world);
        lock_acquire(&world->lock);
    }
    FETCH_SUB(&world->owned, 1, RELAXED); /* last, since the heap may be destroyed from here on */
    lock_release(&world->lock);
}

void world_forget_other_threads(struct world *world) {
    stacks_forget_locks(&world->stacks);
    world->resuming = world->owned = world->waiters = 0;
    for (struct thread *thread = LIST_FIRST(&world->threads), *next; thread; thread = next) {
        next = LIST_NEXT(thread, link);
        if (thread->context == RIFFLE_CONTEXT) {
            thread->task = task_self();
            thread->stack->thread_id = thread->task.id;
            world->owned++;
        } else {
            thread_drop(thread);
        }
    }
}
