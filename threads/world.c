#include "threads/world.h"

#include <sched.h>
#include <unistd.h>

#include "base/native.h"
#include "os/clock.h"
#include "threads/scan.h"
#include "threads/watchdog.h"

/* How long a stopped thread watches for the release before it sleeps. A wake-up costs about this
 * much. It does not watch where a thread that has yet to stop may need its CPU. */
#define RELEASE_SPIN (20 * MICROSECOND)

void world_init(struct world *world, struct free_set *free_set, unsigned cpus, bool carded,
                struct world_hooks hooks) {
    *world = (struct world){.free_set = free_set, .cpus = cpus, .carded = carded, .hooks = hooks};
    lock_init(&world->lock, LOCK_THREADS);
}

void world_destroy(struct world *world) {
    while (world->records) {
        struct thread *thread = world->records;
        world->records = thread->next_record;
        capture_destroy(&thread->captures[0]);
        capture_destroy(&thread->captures[1]);
        native_free(thread);
    }
}

static void buffers_hand_in(struct world *world, struct thread *thread, bool tlab_too) {
    world->hooks.flush_satb(thread);
    size_t copied = gclab_retire(&thread->gclab, world->free_set);
    if (copied) {
        FETCH_ADD(&world->evacuated_bytes, copied, RELAXED);
    }
    if (tlab_too) {
        labs_retire(&thread->tlab, world->free_set);
    }
}

static void pause_end(struct world *world) {
    world->request = REQUEST_NONE;
    world->only = NULL;
    world->times.released = clock_now();
    world->stopped_ns += world->times.released - world->times.requested;
}

/* Unlocks. Whoever leaves nobody pending completes the request. */
static void request_count_down(struct world *world) {
    bool last = --world->pending == 0;
    bool releases = last && world->operation;
    if (last && world->request == REQUEST_HANDSHAKE) {
        world->request = REQUEST_NONE;
    } else if (last) {
        world->times.stopped = clock_now();
    }
    if (releases) {
        world->operation(world->argument);
        pause_end(world);
    }
    lock_release(&world->lock);
    if (releases) {
        event_signal(&world->released);
    }
    if (last) {
        event_signal(&world->answered);
    }
}

static void thread_ask(struct world *world, struct thread *thread) {
    unsigned state = LOAD(&thread->state, RELAXED);
    while (!CAS(&thread->state, &state, state == THREAD_RUNNING ? THREAD_ASKED : THREAD_PARKED,
                SEQ_CST, RELAXED)) {
    }
    if (state == THREAD_RUNNING) {
        STORE(&thread->context->limit, 0, SEQ_CST);
        world->pending++;
    } else {
        buffers_hand_in(world, thread, true);
        LIST_REMOVE(thread, awake);
    }
}

/* Entered with the lock held. */
static void request_make(struct world *world, enum request request, void (*operation)(void *),
                         void *argument) {
    uint32_t seen = event_value(&world->answered);
    world->request = request;
    world->operation = operation;
    world->argument = argument;
    world->times.requested = clock_now();
    world->pending = 1;
    for (struct thread *thread = LIST_FIRST(&world->awake), *next; thread; thread = next) {
        next = LIST_NEXT(thread, awake);
        if (!world->only || world->only == thread) {
            thread_ask(world, thread);
        }
    }
    STORE(&world->asked, world->pending - 1, RELAXED);
    bool cpu_to_spare = world->asked < world->cpus;
    uint64_t deadline = world->times.requested + WATCHDOG_PATIENCE;
    request_count_down(world);

    if (cpu_to_spare) {
        event_spin(&world->answered, seen, RELEASE_SPIN); /* spares the program a system call */
    }
    while (!event_wait(&world->answered, seen, deadline)) {
        if (clock_now() >= deadline) {
            watchdog_bark(world);
            deadline = NEVER;
        }
    }
}

struct pause_times world_pause(struct world *world, void (*operation)(void *), void *argument) {
    lock_acquire(&world->lock);
    request_make(world, REQUEST_PAUSE, operation, argument);
    return world->times;
}

/* Or one long pause after another could keep a thread parked for ever. */
static void resuming_await(const struct world *world) {
    while (LOAD(&world->resuming, RELAXED)) {
        sched_yield();
    }
}

void world_stop(struct world *world) {
    resuming_await(world);
    lock_acquire(&world->lock);
    request_make(world, REQUEST_PAUSE, NULL, NULL);
}

void world_park_caller(struct world *world, struct thread *thread) {
    lock_acquire(&world->lock);
    if (LOAD(&thread->state, RELAXED) == THREAD_BLOCKED) {
        thread_ask(world, thread);
    }
    lock_release(&world->lock);
}

static struct thread *record_of(const struct world *world, pid_t id) {
    struct thread *thread = world->records;
    while (thread && !(thread->context && thread->id == id)) {
        thread = thread->next_record;
    }
    return thread;
}

struct thread *world_stop_one(struct world *world, pid_t id) {
    static const struct thread nobody;
    resuming_await(world);
    lock_acquire(&world->lock);
    const struct thread *wanted = record_of(world, id);
    world->only = wanted ? wanted : &nobody;
    request_make(world, REQUEST_PAUSE, NULL, NULL);
    lock_acquire(&world->lock);
    struct thread *thread = record_of(world, id);
    lock_release(&world->lock);
    return thread == wanted ? thread : NULL;
}

struct pause_times world_release(struct world *world) {
    lock_acquire(&world->lock);
    pause_end(world);
    lock_release(&world->lock);
    event_signal(&world->released);
    return world->times;
}

void world_handshake(struct world *world) {
    lock_acquire(&world->lock);
    request_make(world, REQUEST_HANDSHAKE, NULL, NULL);
}

bool world_arrive(struct world *world, struct thread *thread, enum thread_state next) {
    buffers_hand_in(world, thread, next == THREAD_PARKED);
    lock_acquire(&world->lock);
    STORE(&thread->state, next, RELAXED);
    if (next == THREAD_PARKED) {
        LIST_REMOVE(thread, awake);
    }
    bool crowded = world->pending > 1 && world->asked > world->cpus;
    request_count_down(world);
    return crowded;
}

static bool pause_holds(const struct world *world, const struct thread *thread) {
    return world->request == REQUEST_PAUSE && (!world->only || world->only == thread);
}

bool world_unpark(struct world *world, struct thread *thread) {
    lock_acquire(&world->lock);
    unsigned waits = pause_holds(world, thread);
    FETCH_ADD(&world->resuming, waits, RELAXED);
    while (pause_holds(world, thread) || thread->frames_busy) {
        uint32_t seen = event_value(&world->released);
        bool soon = world->operation && world->asked < world->cpus;
        lock_release(&world->lock);
        if (soon) {
            event_spin(&world->released, seen, RELEASE_SPIN);
        }
        (void)event_wait(&world->released, seen, NEVER);
        lock_acquire(&world->lock);
    }
    FETCH_SUB(&world->resuming, waits, RELAXED);
    bool frames_behind = scan_claim(world, thread);
    LIST_INSERT_HEAD(&world->awake, thread, awake);
    STORE(&thread->state, THREAD_RUNNING, RELAXED);
    lock_release(&world->lock);
    return frames_behind;
}

static struct thread *record_new(struct world *world, bool fiber) {
    struct thread *thread = native_alloc(sizeof *thread + (fiber ? 0 : SATB_BUFFER_WORDS * WORD));
    if (thread) {
        thread->world = world;
        thread->is_fiber = fiber;
        thread->state = THREAD_PARKED;
        thread->hash_state = bits_mix((uintptr_t)thread);
        capture_init(&thread->captures[0]);
        capture_init(&thread->captures[1]);
        thread->next_record = world->records;
        STORE(&world->records, thread, RELEASE);
    }
    return thread;
}

struct thread *world_enrol(struct world *world, bool fiber) {
    lock_acquire(&world->lock);
    struct thread *thread =
        world->unowned[fiber] ? world->unowned[fiber] : record_new(world, fiber);
    if (thread) {
        world->unowned[fiber] = thread->next_unowned;
    }
    if (thread && !fiber) {
        world->owned++;
        thread->context = RIFFLE_CONTEXT;
        thread->id = gettid();
    }
    lock_release(&world->lock);
    return thread;
}

void world_disown(struct world *world, struct thread *thread) {
    if (EXCHANGE(&thread->state, THREAD_PARKED, RELAXED) != THREAD_PARKED) {
        LIST_REMOVE(thread, awake);
    }
    thread->context = NULL;
    thread->latest = NULL;
    thread->tlab = (struct labs){0};
    thread->frames = NULL;
    thread->escaping = false;
    thread->next_unowned = world->unowned[thread->is_fiber];
    world->unowned[thread->is_fiber] = thread;
    world->owned -= !thread->is_fiber;
}

void world_dismiss(struct world *world, struct thread *thread) {
    buffers_hand_in(world, thread, true);
    lock_acquire(&world->lock);
    bool asked = LOAD(&thread->state, RELAXED) == THREAD_ASKED;
    world_disown(world, thread);
    if (asked) {
        request_count_down(world);
    } else {
        lock_release(&world->lock);
    }
}

void world_forget_other_threads(struct world *world) {
    world->resuming = 0;
    for (struct thread *thread = world->records; thread; thread = thread->next_record) {
        if (thread->context == RIFFLE_CONTEXT) {
            thread->id = gettid();
        } else if (thread->context) {
            world_disown(world, thread);
            if (thread->home) {
                world_disown(world, thread->home);
                thread->home = NULL;
            }
        }
    }
}
