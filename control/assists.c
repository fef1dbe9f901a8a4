#include "control/assists.h"

#include <sched.h>

#include "os/clock.h"
#include "os/wipe.h"

/* An assist looks up this often, to answer a handshake. */
#define HELP_TURN (100 * MICROSECOND)

/* A thread that must wait for this long, and finds no work, sleeps. A shorter sleep would take the
 * system several times as long as was asked for. */
#define LEAST_NAP (50 * MICROSECOND)

/* After a worker's step. */
STACK_WIPER(work_wipe, 3 * KB)

/* Whether answers are missing from threads that would not give them sooner with more CPU time. */
static bool world_is_held_up(const struct world *world) {
    return world_is_asking(world) && LOAD(&world->overdue, RELAXED);
}

/* With more threads than CPUs, one that yields is left out for long, and the next handshake would
 * have to wait for it. In a blocking scope it need not answer. */
static void assist_give_way(const struct pacer *pacer) {
    const struct world *world = &pacer->collector->world;
    if (LOAD(&world->owned, RELAXED) > world->cpus) {
        (void)RIFFLE_BLOCKING(sched_yield());
    } else {
        sched_yield();
    }
}

void assist_hasten_marking(const struct pacer *pacer) {
    const struct world *world = &pacer->collector->world;
    if (LOAD(&world->owned, RELAXED) > world->cpus && world_is_asking(world) &&
        !world_is_held_up(world)) {
        assist_give_way(pacer);
    }
}

/* One turn. Where there is no work to take, the CPU goes to whichever thread holds it. Gives what
 * is left of `duration`. The time for which others then run does not count, or a crowd of threads
 * would serve one turn between them. */
static uint64_t assist_take_turn(struct pacer *pacer, struct thread *thread, uint64_t duration) {
    thread_poll(thread);
    uint64_t start = clock_now();
    bool worked = gang_assist(&pacer->collector->gang, start + size_min(duration, HELP_TURN));
    work_wipe();
    if (!worked && duration >= LEAST_NAP) {
        thread->watch.announced++;
        RIFFLE_BLOCKING(event_sleep_until(start + LEAST_NAP));
    } else if (!worked) {
        assist_give_way(pacer);
    }
    return size_less(duration, size_min(clock_now() - start, 2 * HELP_TURN));
}

void assist_charge(struct pacer *pacer, struct thread *thread, size_t bytes) {
    pacer_check(pacer);
    if (!LOAD(&pacer->cycling, RELAXED)) {
        return;
    }
    const struct free_set *free_set = &pacer->collector->free_set;
    struct pace pace = {LOAD(&pacer->pace.ceiling, RELAXED),
                        LOAD(&pacer->pace.assist_below, RELAXED),
                        LOAD(&pacer->pace.expected_ns, RELAXED)};
    const struct world *world = &pacer->collector->world;
    if (world_is_held_up(world)) { /* nothing can help it, so the heap grows while it has room */
        FETCH_ADD(&pacer->pace.ceiling, bytes, RELAXED);
        return;
    }
    /* The program does not answer for the copies, or for the gaps that the cycle has closed. */
    size_t used = size_min(free_set_used(free_set),
                           free_set_allocated(free_set) - LOAD(&pacer->freed, RELAXED));
    uint64_t ns = pace_assist_ns(pace, used, free_set_room(free_set), bytes);
    if (ns) {
        uint64_t start = clock_now();
        do {
            ns = assist_take_turn(pacer, thread, ns);
        } while (ns && LOAD(&pacer->cycling, RELAXED) && !world_is_held_up(world));
        assist_note_stall(pacer, start);
    }
}

uint64_t assist_patience_ns(const struct pacer *pacer, size_t bytes) {
    return pace_patience_ns(bytes) + 2 * LOAD(&pacer->useful_cycle_ns, RELAXED);
}

bool assist_help(struct pacer *pacer, struct thread *thread, uint64_t *patience) {
    struct world *world = &pacer->collector->world;
    if (pacer_is_idle(pacer) || !*patience) {
        return false;
    }
    pacer_start_cycle(pacer);
    thread_poll(thread);
    uint32_t seen = event_value(&world->answered);
    if (world_is_asking(world)) { /* a pause would have to wait for the same threads */
        WORLD_AWAITED(world);
        (void)RIFFLE_BLOCKING(event_wait(&world->answered, seen, NEVER));
    } else {
        *patience = assist_take_turn(pacer, thread, *patience);
    }
    return true;
}

void assist_note_stall(struct pacer *pacer, uint64_t start) {
    struct notice notice = {.kind = NOTICE_STALL, .start = start, .end = clock_now()};
    FETCH_ADD(&pacer->stalled_ns, notice.end - start, RELAXED);
    riffle_blocking_begin(); /* a listener may write to a file, or wait for the program's callback
                              */
    listeners_notify(&pacer->collector->listeners, &notice);
    riffle_blocking_end();
}
