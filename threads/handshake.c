#include "threads/handshake.h"

#include <sched.h>

#include "os/clock.h"
#include "threads/stragglers.h"

/* How long the requester watches for the last answer before it sleeps, which spares the program a
 * system call. It does not watch where a thread that has yet to answer may need its CPU. */
#define ANSWER_SPIN (20 * MICROSECOND)

/* The wait after a look, for each thread that it has asked the kernel about: about eight times what
 * looking at one takes. It is not measured, since one look that was held up would then put the next
 * off for far longer. */
#define DELAY_PER_SIGHTING (200 * MICROSECOND)

static void answers_await(struct world *world) {
    uint64_t round = 0;
    uint64_t next_look = 0;
    unsigned pending_before = 0; /* at the last look, if any */
    for (bool first = true;; first = false) {
        uint32_t seen = event_value(&world->answered);
        if (LOAD(&world->complete, ACQUIRE)) {
            return;
        }
        uint64_t now = clock_now();
        if (round != LOAD(&world->rounds, RELAXED)) {
            round = LOAD(&world->rounds, RELAXED);
            next_look = now + stragglers_interval(world, true);
        }
        if (!first) {
            stragglers_remind(world);
        }
        if (now >= next_look) {
            /* While a crowd is answering there is no point in looking at those still to come. */
            unsigned pending = LOAD(&world->pending, RELAXED);
            bool looks = pending <= world->cpus || pending == pending_before ||
                         stragglers_are_expected(world);
            unsigned sightings = looks ? stragglers_look(world) : 0;
            pending_before = pending;
            next_look =
                now + size_max(stragglers_interval(world, false), sightings * DELAY_PER_SIGHTING);
        }
        if (round != LOAD(&world->rounds, RELAXED)) {
            continue;
        }
        if (first && LOAD(&world->asked, RELAXED) < world->cpus) {
            event_spin(&world->answered, seen, ANSWER_SPIN);
        }
        (void)event_wait(&world->answered, seen, next_look);
    }
}

/* Entered with the lock held. */
static void request_make(struct world *world, const struct round *round) {
    world_ask(world, round);
    lock_release(&world->lock);
    world_count_answer(world);
    answers_await(world);
}

void world_handshake(struct world *world, const struct round *round) {
    lock_acquire(&world->lock);
    request_make(world, round);
}

/* Lets the threads that the last pause released run first. Otherwise pauses that come back to back
 * would starve them. */
static void resuming_await(const struct world *world) {
    while (LOAD(&world->resuming, RELAXED)) {
        sched_yield();
    }
}

void world_stop(struct world *world) {
    resuming_await(world);
    lock_acquire(&world->lock);
    request_make(world, NULL);
}

void world_park_caller(struct world *world, struct thread *thread) {
    lock_acquire(&world->lock);
    if (LOAD(&thread->state, RELAXED) == THREAD_BLOCKED) {
        world_park(thread);
    }
    lock_release(&world->lock);
}

static struct thread *record_of(const struct world *world, pid_t id) {
    struct thread *thread = LIST_FIRST(&world->threads);
    while (thread && thread->task.id != id) {
        thread = LIST_NEXT(thread, link);
    }
    return thread;
}

struct thread *world_stop_one(struct world *world, pid_t id) {
    static const struct thread nobody;
    resuming_await(world);
    lock_acquire(&world->lock);
    const struct thread *wanted = record_of(world, id);
    world->only = wanted ? wanted : &nobody;
    request_make(world, NULL);
    lock_acquire(&world->lock);
    struct thread *thread = record_of(world, id);
    lock_release(&world->lock);
    return thread == wanted ? thread : NULL;
}
