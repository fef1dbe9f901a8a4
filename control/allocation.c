#include "control/allocation.h"

#include "os/clock.h"
#include "regions/commit.h"

#define POISON_INTERVAL (8 * KB)

bool allocation_attempt(struct control *control, struct allocation *allocation) {
    struct thread *thread = allocation->thread;
    thread_read_top(thread);
    bool done = allocation_try(allocation, &control->collector->free_set);
    thread_publish_tlab(thread);
    return done;
}

static bool allocation_help(struct control *control, struct allocation *allocation) {
    uint64_t deadline = clock_now() + trigger_patience_ns(allocation->size);
    /* The cycle under way may have begun before the garbage was dropped; the next one has not. */
    uint64_t enough = LOAD(&control->demands.collections, RELAXED) + 2;
    while (LOAD(&control->demands.collections, RELAXED) < enough && clock_now() < deadline &&
           pacer_help(&control->pacer, allocation->thread)) {
        if (allocation_attempt(control, allocation)) {
            return true;
        }
    }
    return false;
}

static bool allocation_demand(struct control *control, struct allocation *allocation) {
    for (;;) {
        struct demand demand = {.kind = DEMAND_ROOM,
                                .allocation = allocation,
                                .collections = LOAD(&control->demands.collections, ACQUIRE)};
        if (allocation_attempt(control, allocation)) {
            return true;
        }
        riffle_blocking_begin();
        control_demand(control, &demand);
        riffle_blocking_end();
        if (demand.state != DEMAND_STALE) {
            return demand.state == DEMAND_MET;
        }
    }
}

bool allocation_wait(struct control *control, struct allocation *allocation) {
    uint64_t start = clock_now();
    bool done = allocation_help(control, allocation) || allocation_demand(control, allocation);
    pacer_stalled(&control->pacer, start);
    return done;
}

/* So that a stale pointer fails in every run, and not only when a cycle happens to come between. */
static void poison_await_cycle(struct control *control, struct thread *thread, size_t taken) {
    thread->unpoisoned += taken;
    if (thread->unpoisoned >=
        size_max(POISON_INTERVAL, LOAD(&control->collector->live_bytes, RELAXED) / 4)) {
        thread->unpoisoned = 0;
        control_request(control, DEMAND_CYCLE);
    }
}

NEVER_INLINE void allocation_settle_refill(struct control *control, struct thread *thread,
                                           ref_t newborn) {
    THREAD_GUARD(thread);
    size_t taken = thread->tlab.taken;
    thread->tlab.taken = 0;
    pacer_charge(&control->pacer, thread, taken);
    if (control->collector->space.poisons) {
        poison_await_cycle(control, thread, taken);
    }
    if (commit_is_next(&control->collector->free_set)) {
        riffle_blocking_begin(); /* so that no pause waits for the page fault */
        commit_ahead(&control->collector->free_set, 1);
        riffle_blocking_end();
    }
    riffle_keep_alive(newborn);
}
