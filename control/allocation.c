#include "control/allocation.h"

#include <errno.h>

#include "control/assists.h"
#include "os/clock.h"
#include "regions/commit.h"

/* Under poison, a thread waits for a cycle once it has allocated this many bytes, or this share of
 * the objects that the heap has ever had. So a short test sees its objects move too. Less of either
 * finds a stale pointer sooner, and is slower. */
#define POISON_INTERVAL (8 * KB)
#define POISON_COUNT_DIVISOR 16

/* An allocation waits for two more cycles if others were given this share of the heap meanwhile. So
 * that it cannot starve, it does so only this many times. */
#define PLENTY_DIVISOR 16
#define MAX_OVERTAKEN 8

/* An allocation waits for finalizers this many times, which is enough for twice the heap. Other
 * threads may keep them busy for ever, while it asks for more than can ever be free. */
#define MAX_DRAINS 16

bool allocation_attempt(struct control *control, struct allocation *allocation) {
    struct thread *thread = allocation->thread;
    thread_read_top(thread);
    world_lend_buffers(thread);
    bool done = allocation_try(allocation, &control->collector->free_set);
    thread_publish_tlab(thread);
    return done;
}

/* How far the heap has come, as a thread begins to wait. */
struct progress {
    uint64_t collections, allocated;
};

static struct progress progress_of(const struct control *control) {
    return (struct progress){LOAD(&control->demands.collections, RELAXED),
                             free_set_allocated(&control->collector->free_set)};
}

/* Patience is spent only in the thread's own turns, since a crowd of threads would use it up in one
 * round of the scheduler. */
static bool allocation_help(struct control *control, struct allocation *allocation,
                            struct progress since) {
    const struct free_set *free_set = &control->collector->free_set;
    for (unsigned overtaken = 0; overtaken < MAX_OVERTAKEN; overtaken++) {
        uint64_t patience = assist_patience_ns(&control->pacer, allocation->size);
        /* The cycle under way may have begun before the garbage was dropped; the next has not. */
        while (LOAD(&control->demands.collections, RELAXED) < since.collections + 2) {
            if (!assist_help(&control->pacer, allocation->thread, &patience)) {
                return false;
            }
            if (allocation_attempt(control, allocation)) {
                return true;
            }
        }
        /* Cycles may be making plenty of room, which other threads happen to take first. */
        if (allocation->size > free_set->space->large_threshold ||
            free_set_allocated(free_set) - since.allocated < free_set->max_heap / PLENTY_DIVISOR) {
            break;
        }
        since = progress_of(control);
    }
    return false;
}

/* The cycles that pass while it waits for a seat count as helped. Otherwise, in a heap that is
 * really full, each thread of a crowd would wait for its own. */
static bool allocation_queue(struct control *control, struct allocation *allocation) {
    struct progress since = progress_of(control);
    seats_take(&control->seats);
    bool done =
        allocation_attempt(control, allocation) || allocation_help(control, allocation, since);
    seats_leave(&control->seats);
    return done;
}

/* The cycles that it has helped may have been young ones, or have inherited stale marks. */
static bool allocation_await_whole(struct control *control, struct allocation *allocation) {
    if (!pacer_trusts_cycles(&control->pacer)) {
        return false;
    }
    STORE(&control->pressed, true, RELAXED);
    control_request(control, DEMAND_CYCLE);
    return allocation_attempt(control, allocation);
}

/* Waits for `interval` at most, and then insists. Gives whether the room may still be withheld. */
static bool garbage_outwait(struct control *control, struct blame blame, uint64_t start,
                            uint64_t interval) {
    riffle_blocking_begin();
    bool withheld = absentees_await(&control->absentees, blame, clock_now() + interval);
    if (withheld) {
        control_borrow(control);
        absentees_insist(&control->absentees, blame, clock_now() - start);
        control_give_back(control);
    }
    riffle_blocking_end();
    return withheld;
}

/* Gives whether to try again. Other threads may drop data meanwhile, so no wait is for ever; they
 * grow longer, since each try is a pause. */
static bool blame_outwait(struct control *control, struct blame blame, uint64_t start) {
    const struct absentee_limits *limits = &control->absentees.limits;
    uint64_t now = clock_now();
    if (!blame.scatters) {
        (void)garbage_outwait(control, blame, start,
                              size_clamp((now - start) / 2, limits->starving_ns,
                                         size_max(limits->starving_ns, limits->costly_ns)));
        return true;
    }
    uint64_t deadline = size_min(blame.began, start) + limits->costly_ns;
    if (now >= deadline) {
        return false;
    }
    riffle_blocking_begin();
    (void)absentees_await(&control->absentees, blame, deadline);
    riffle_blocking_end();
    return true;
}

static bool allocation_demand(struct control *control, struct allocation *allocation) {
    for (uint64_t start = clock_now();;) {
        allocation->blame = (struct blame){0};
        struct demand demand = {.kind = DEMAND_ROOM,
                                .allocation = allocation,
                                .collections = LOAD(&control->demands.collections, ACQUIRE)};
        if (allocation_attempt(control, allocation)) {
            return true;
        }
        riffle_blocking_begin();
        control_demand(control, &demand);
        riffle_blocking_end();
        if (demand.state != DEMAND_STALE &&
            !(allocation->blame.serial && blame_outwait(control, allocation->blame, start))) {
            return demand.state == DEMAND_MET;
        }
    }
}

static NEVER_INLINE void stall_announce(struct control *control, struct thread *thread,
                                        uint64_t start, ref_t newborn) {
    THREAD_GUARD(thread);
    assist_note_stall(&control->pacer, start);
    riffle_keep_alive(newborn);
}

bool allocation_wait(struct control *control, struct allocation *allocation) {
    uint64_t start = clock_now();
    struct finalizing *finalizing = &control->finalizing;
    size_t much = control->collector->free_set.max_heap / PLENTY_DIVISOR;
    bool done = false;
    for (unsigned round = 1, again = true; !done && again; round++) {
        uint64_t finished = finalizers_finished(&control->collector->finalizers);
        again = round < MAX_DRAINS;
        done = allocation_queue(control, allocation) || allocation_await_whole(control, allocation);
        /* A pause cannot free what waits for a finalizer, and may itself find more of that. */
        if (!done && !(again && finalizing_drain(finalizing, allocation->size, much))) {
            done = allocation_demand(control, allocation);
            again = again && !done &&
                    (finalizing_drain(finalizing, allocation->size, 0) ||
                     finalizing_has_progressed(finalizing, finished));
        }
    }
    stall_announce(control, allocation->thread, start, allocation->object);
    return done;
}

/* With a deadline, because the caller may be the event callback, which the collector waits for. */
static void outside_sleep(struct control *control, size_t bytes) {
    uint64_t start = clock_now();
    uint64_t deadline = start + pace_patience_ns(MB) * size_min(bytes, GB) / MB;
    struct event nobody = {0};
    for (uint64_t now = start; now < deadline && outside_has_overrun(&control->pacer.outside);
         now = clock_now()) {
        (void)event_wait(&nobody, 0, size_min(deadline, now + MILLISECOND));
    }
}

/* With no buffer, its next allocation comes to allocation_charge. */
static void allocation_detain(struct control *control, struct thread *thread) {
    thread->overran_outside = true;
    thread_read_top(thread);
    labs_retire(&thread->tlab, &control->collector->free_set);
    thread_publish_tlab(thread);
}

void allocation_restrain(struct control *control, size_t bytes) {
    struct thread *thread = thread_current();
    if (!thread || LOAD(&thread->state, RELAXED) != THREAD_RUNNING) {
        if (!control->pacer.passive) {
            outside_sleep(control, bytes);
        }
    } else if (collector_of(thread) == control->collector) {
        allocation_detain(control, thread);
    }
}

void allocation_look_at_finalizers(struct control *control, struct thread *thread) {
    int saved_errno = errno;
    if (finalizing_look(&control->finalizing)) {
        allocation_detain(control, thread);
    }
    errno = saved_errno;
}

/* Helps until the collection that is due or under way has ended. Does nothing if none can run. */
static void collection_help(struct control *control, struct thread *thread) {
    uint64_t ended = LOAD(&control->demands.collections, RELAXED);
    uint64_t patience = NEVER;
    while (LOAD(&control->demands.collections, RELAXED) == ended && control_start(control) == 0 &&
           assist_help(&control->pacer, thread, &patience)) {
    }
}

static bool allocation_is_pressed(struct control *control, bool overran, size_t least_room) {
    return (overran && outside_has_overrun(&control->pacer.outside)) ||
           free_set_room(&control->collector->free_set) < least_room;
}

static NEVER_INLINE void overgrowth_outwait(struct control *control) {
    uint64_t start = clock_now();
    uint64_t serial = LOAD(&control->absentees.overgrown, RELAXED);
    while (garbage_outwait(control, (struct blame){.serial = serial}, start,
                           control->absentees.limits.starving_ns)) {
    }
    (void)CAS(&control->absentees.overgrown, &serial, 0, RELAXED, RELAXED);
    STORE(&control->pressed, true, RELAXED);
    control_request(control, DEMAND_CYCLE);
    assist_note_stall(&control->pacer, start);
}

/* The cycle under way may be a young one, or have begun too early, so what it finds must not lower
 * the room that is asked for. The next is neither. */
void allocation_charge(struct control *control, struct thread *thread, size_t bytes) {
    assist_charge(&control->pacer, thread, bytes);
    if (UNLIKELY(LOAD(&control->absentees.overgrown, RELAXED))) {
        overgrowth_outwait(control);
    }
    bool overran = thread->overran_outside;
    thread->overran_outside = false;
    uint64_t start = overran ? clock_now() : 0;
    if (overran && finalizing_wait(&control->finalizing)) {
        assist_note_stall(&control->pacer, start);
    }
    size_t least_room = pacer_least_room(&control->pacer, bytes);
    if (!allocation_is_pressed(control, overran, least_room)) {
        return;
    }
    start = clock_now();
    collection_help(control, thread);
    if (allocation_is_pressed(control, overran, least_room)) {
        STORE(&control->pressed, true, RELAXED);
        control_request(control, DEMAND_CYCLE);
    }
    assist_note_stall(&control->pacer, start);
}

void allocation_stir(struct control *control, struct thread *thread, size_t size, uint64_t number,
                     uint64_t every) {
    size_t interval = size_max(POISON_INTERVAL, LOAD(&control->collector->live_bytes, RELAXED) / 4);
    thread->unpoisoned += size;
    thread->unpoisoned_count++;
    if (every ? number % every != 0
              : thread->unpoisoned < interval &&
                    thread->unpoisoned_count < number / POISON_COUNT_DIVISOR) {
        return;
    }
    int saved_errno = errno;
    thread->unpoisoned = thread->unpoisoned_count = 0;
    if (control->collector->space.checks && control_start(control) == 0) {
        dwell_await_next(&control->dwell, &control->pacer, thread, &control->demands.collections);
    } else {
        control_request(control, DEMAND_CYCLE);
    }
    errno = saved_errno;
}

NEVER_INLINE void allocation_settle_refill(struct control *control, struct thread *thread,
                                           ref_t newborn) {
    THREAD_GUARD(thread);
    size_t taken = thread->tlab.taken;
    thread->tlab.taken = 0;
    allocation_charge(control, thread, taken);
    if (commit_is_next(&control->collector->free_set)) {
        commit_stock(&control->collector->free_set, 1);
    }
    riffle_keep_alive(newborn);
}
