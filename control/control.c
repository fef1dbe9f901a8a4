#include "control/control.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/report.h"
#include "collect/keeping.h"
#include "collect/old_marking.h"
#include "os/clock.h"
#include "os/task.h"
#include "regions/commit.h"
#include "threads/handshake.h"
#include "threads/stragglers.h"

/* A degeneration that leaves less than this share of the heap free has made poor progress. */
#define POOR_DIVISOR 32

/* Between aggressive cycles the program gets this long, or as long as it was stopped. */
#define AGGRESSIVE_REST (200 * MICROSECOND)

static void trigger_announce(struct control *control, enum cause cause) {
    const struct collector *collector = control->collector;
    struct notice notice =
        collector_notice(collector, collector->stopped ? NOTICE_ESCALATION : NOTICE_TRIGGER);
    char text[192];
    (void)snprintf(text, sizeof text, "used %zuM, old %zuM, goal %zuM, rate %zuM/s",
                   notice.used_before / MB, LOAD(&collector->live_bytes, RELAXED) / MB,
                   control->pacer.plan.capacity / MB,
                   (size_t)(control->pacer.forecast.peak_rate * (double)SECOND) / MB);
    notice.cause = cause;
    notice.text = text;
    listeners_notify(&collector->listeners, &notice);
}

/* As a pass for marking is about to begin. Gives whether a trim is asked for. The absences come
 * second, since a thread may end one and then ask for its garbage to be collected. */
static bool control_take_requests(struct control *control, enum scope scope) {
    enum demand_kind kind = scope == SCOPE_FULL ? DEMAND_TRIM : DEMAND_CYCLE;
    bool trims =
        (scope == SCOPE_FULL || scope == SCOPE_WHOLE) && demands_take(&control->demands, kind);
    absences_tidy(&control->collector->world.absences);
    return trims;
}

static struct cycle_result control_cycle(struct control *control, struct collection collection) {
    struct collector *collector = control->collector;
    struct gap_census gaps = free_set_count_gaps(&collector->free_set);
    size_t spread = free_set_used(&collector->free_set) + gaps.scattered + gaps.unusable;
    size_t room = container_copy_room(&control->pacer.container, spread);
    collector->clears_soft = !scope_is_young(collection.scope) && control->pacer.plan.clears_soft;
    collection.selection.most_bytes = size_min(collection.selection.most_bytes, room);
    control_take_requests(control, collection.scope);
    return cycle_run(collector, collection, &control->demands.interrupt);
}

/* The collection that `notice` began was not enough, and another follows in the same pause. */
static void pause_escalate(struct control *control, struct notice *notice) {
    phase_end(control->collector, notice);
    control->collector->collection++;
    control->pacer.began_allocated = free_set_allocated(&control->collector->free_set);
}

/* Serves the waiting allocations. Gives false if a full collection must follow. */
static bool degeneration_conclude(struct control *control, struct notice *notice) {
    struct free_set *free_set = &control->collector->free_set;
    if (pacer_has_given_up(&control->pacer)) {
        return false;
    }
    bool served = demands_serve(&control->demands, free_set);
    if (!served && control->collection.scope != SCOPE_WHOLE) {
        pause_escalate(control, notice);
        trigger_announce(control, CAUSE_ALLOCATION_FAILURE);
        struct selection tight = rules_tight_selection(control->pacer.settings.heuristics);
        *notice = control_cycle(control, (struct collection){.selection = tight}).degeneration;
        served = demands_serve(&control->demands, free_set);
    }
    bool poor = free_set_room(free_set) < free_set->max_heap / POOR_DIVISOR;
    control->poor_degenerations = poor ? control->poor_degenerations + 1 : 0;
    return served && control->poor_degenerations < 2;
}

static struct notice control_full(struct control *control, bool *trims) {
    struct demands *demands = &control->demands;
    struct free_set *free_set = &control->collector->free_set;
    *trims = control_take_requests(control, SCOPE_FULL);
    bool last_resort = LOAD(&demands->interrupt, RELAXED) == INTERRUPT_DEGENERATE;
    control->collector->clears_soft = last_resort || *trims;
    struct notice notice = full_run(&control->full);
    control->poor_degenerations = 0;
    size_t live = LOAD(&control->collector->live_bytes, RELAXED);
    if (last_resort && pacer_has_given_up(&control->pacer) &&
        rules_is_crowded(live, free_set->max_heap)) {
        pacer_forgive(&control->pacer);
        demands_refuse(demands, true);
    } else if (!demands_serve(demands, free_set) && last_resort) {
        pacer_drop_reserve(&control->pacer);
        demands_serve(demands, free_set);
        demands_refuse(demands, false);
    }
    return notice;
}

static void pause_conclude(struct control *control, struct notice *notice) {
    struct collector *collector = control->collector;
    struct pause_times times = world_release(&collector->world);
    collector->stopped = false;
    phase_end_pause(collector, notice, times);
}

/* All that follows the cycle, if there was one. */
static void collection_conclude(struct control *control, struct cycle_result result,
                                uint64_t stopped_before) {
    struct collector *collector = control->collector;
    enum cause cause = control->collection.cause;
    bool trims = false;
    control->suspended_at = result.end == CYCLE_SUSPENDED ? clock_now() : 0;
    if (control->suspended_at) {
        return;
    }
    struct notice notice = result.degeneration;
    if (result.end == CYCLE_DEGENERATED && !degeneration_conclude(control, &notice)) {
        pause_escalate(control, &notice);
        trigger_announce(control, CAUSE_ALLOCATION_FAILURE);
        result.end = CYCLE_ABANDONED;
    } else if (result.end == CYCLE_ABANDONED && control->collection.scope != SCOPE_FULL) {
        bool for_trim = demands_take(&control->demands, DEMAND_TRIM);
        trigger_announce(control, for_trim ? CAUSE_TRIM : CAUSE_COLLECT);
    }
    if (result.end == CYCLE_ABANDONED) {
        notice = control_full(control, &trims);
    }
    if (collector->stopped) {
        pause_conclude(control, &notice);
    } else {
        control->poor_degenerations = 0;
    }
    keeping_end_collection(collector);
    absentees_collected(&control->absentees, collector->young);
    while (trims && uncommit_any(&collector->free_set)) {
    }
    collector->collection++;
    control->chore.due |= !collector->young;
    finalizing_end(&control->finalizing, collector->young);
    bool escalated = result.end == CYCLE_ABANDONED ||
                     collector->young != scope_is_young(control->collection.scope);
    pacer_end(&control->pacer, escalated ? SCOPE_WHOLE : control->collection.scope);
    footprint_collected(&control->footprint,
                        (struct footprint_news){.cause = trims ? CAUSE_TRIM : cause,
                                                .cut_short = collector->collection_set.cut_short,
                                                .live = LOAD(&collector->live_bytes, RELAXED),
                                                .capacity = control->pacer.plan.capacity,
                                                .container_room = control->pacer.container.room,
                                                .duration_ns = control->pacer.ended -
                                                               control->pacer.began.wall_ns});
    control->rest_until =
        clock_now() + size_max(AGGRESSIVE_REST, collector->world.stopped_ns - stopped_before);
    demands_answer(&control->demands);
}

void control_collect(struct control *control, struct collection collection) {
    struct collector *collector = control->collector;
    uint64_t stopped_before = collector->world.stopped_ns;
    control->collection = collection;
    STORE(&collector->space.bare, false, RELAXED);
    stragglers_count_collection(&collector->world);
    trigger_announce(control, collection.cause);
    finalizing_begin(&control->finalizing);
    pacer_begin(&control->pacer, scope_is_young(collection.scope));
    if (collection.scope == SCOPE_FULL || collection.stopped) {
        world_stop(&collector->world);
        collector->stopped = true;
    }
    struct cycle_result result = {.end = CYCLE_ABANDONED};
    if (collection.scope != SCOPE_FULL) {
        result = control_cycle(control, collection);
    }
    collection_conclude(control, result, stopped_before);
}

static void collection_resume(struct control *control) {
    uint64_t stopped_before = control->collector->world.stopped_ns;
    pacer_resume(&control->pacer, clock_now() - control->suspended_at);
    collection_conclude(control, cycle_resume(control->collector), stopped_before);
}

/* Gives a collection without a cause if none is called for before `*deadline`. */
static struct collection control_decide(struct control *control, uint64_t now, uint64_t *deadline) {
    struct pacer *pacer = &control->pacer;
    unsigned waiting = demands_waiting(&control->demands);
    struct collection next = {.selection = rules_tight_selection(pacer->settings.heuristics)};
    /* Under poison only allocation starts cycles, or a quarantine could pass while a thread sleeps.
     */
    bool aggressive = pacer->settings.heuristics == HEURISTICS_AGGRESSIVE && !pacer->passive &&
                      !control->collector->space.poisoner;
    bool due = pacer_is_due(pacer);
    uint64_t next_quiet = pacer->passive ? NEVER : control->footprint.next_quiet;
    if (waiting >> DEMAND_FULL) {
        next.cause = waiting >> DEMAND_TRIM ? CAUSE_TRIM : CAUSE_COLLECT;
        next.scope = SCOPE_FULL;
    } else if (waiting) {
        bool failed = waiting & 1U << DEMAND_ROOM;
        enum cause asked =
            EXCHANGE(&control->pressed, false, RELAXED) ? CAUSE_HEAP_FULL : CAUSE_COLLECT;
        next.cause = failed ? CAUSE_ALLOCATION_FAILURE : asked;
        next.stopped = failed || pacer->passive;
    } else if (absentees_step(&control->absentees, now)) {
        next.cause = CAUSE_ABSENT_THREAD;
        next.stopped = pacer->passive;
    } else if (aggressive ? now >= control->rest_until : due) {
        next = pacer->plan.collection;
    } else if (now >= next_quiet) {
        next.cause = CAUSE_QUIET;
        footprint_restrain(&control->footprint, &next.selection);
    }
    *deadline =
        size_min(aggressive ? control->rest_until : next_quiet, control->absentees.next_look);
    return next;
}

/* Young cycles that come back to back must not starve old marking, so it first has its quota. The
 * threads that wait for the next cycle help with that. */
static bool control_is_wanted(void *argument) {
    const struct control *control = argument;
    bool called = pacer_is_cycling(&control->pacer) || event_value(&control->wake) != control->seen;
    return LOAD(&control->borrowers, RELAXED) || LOAD(&control->demands.interrupt, RELAXED) ||
           (called && clock_now() >= control->marking_until);
}

static bool control_mark_old(struct control *control, uint64_t quota_ns) {
    if (control->collector->old_marking != OLD_MARKING_UNDER_WAY || control->pacer.passive) {
        return false;
    }
    struct cost before = pacer_spent(&control->pacer);
    control->marking_until = before.wall_ns + quota_ns;
    old_marking_advance(control->collector, control_is_wanted, control);
    pacer_marked_old(&control->pacer, before);
    return true;
}

/* Does one thing, and gives the time until which there is nothing more to do. */
static uint64_t control_step(struct control *control) {
    uint64_t now = clock_now();
    uint64_t deadline = NEVER;
    struct collection next =
        control->suspended_at ? control->collection : control_decide(control, now, &deadline);
    if (control->suspended_at) {
        collection_resume(control);
    } else if (next.cause) {
        control_collect(control, next);
    }
    if (control->suspended_at) {
        return 0;
    }
    /* Also between cycles that run back to back. */
    bool worked = footprint_step(&control->footprint, now);
    enum chore_progress progress = chore_take_turn(&control->chore, &control->collector->world);
    if (progress == CHORE_MADE_GARBAGE) {
        footprint_expect_garbage(&control->footprint, now);
    }
    worked |= progress != CHORE_DONE;
    if (next.cause || !worked) {
        worked |= control_mark_old(control, next.cause ? control->pacer.plan.old_marking_ns : 0);
    }
    return next.cause || worked ? 0 : size_min(deadline, control->footprint.next_look);
}

static void *control_run(void *argument) {
    SANITIZER_LOOK_AWAY();
    struct control *control = argument;
    for (bool gave_way = false;;) {
        uint32_t seen = control->seen = event_value(&control->wake);
        uint64_t deadline = NEVER;
        if (LOAD(&control->quit, ACQUIRE)) {
            return NULL;
        }
        /* Holders go first, but not twice running: inspections in a loop must not starve it. */
        gave_way = !gave_way && LOAD(&control->borrowers, ACQUIRE);
        if (!gave_way) {
            task_follow_profilers();
            lock_acquire(&control->collecting);
            deadline = control_step(control);
            lock_release(&control->collecting);
        }
        if (deadline) {
            (void)event_wait(&control->wake, seen, deadline);
        }
    }
}

bool control_init(struct control *control, struct collector *collector,
                  const struct options *options) {
    control->collector = collector;
    control->affinity = options->affinity;
    lock_init(&control->collecting, LOCK_COLLECTING);
    lock_init(&control->starting, LOCK_STARTING);
    demands_init(&control->demands);
    seats_init(&control->seats, collector->gang.guests);
    absentees_init(&control->absentees, collector, options);
    pacer_init(&control->pacer, collector, options, &control->wake);
    finalizing_init(&control->finalizing, &control->pacer);
    footprint_init(&control->footprint, &collector->free_set, options);
    return cycles_init(collector) && full_init(&control->full, collector);
}

void control_destroy(struct control *control) {
    full_destroy(&control->full);
    if (control->collector) {
        cycles_destroy(control->collector);
    }
}

size_t control_table_bytes(const struct control *control) {
    const struct collector *collector = control->collector;
    return space_table_bytes(&collector->space, free_set_committed(&collector->free_set)) +
           work_pool_bytes(&collector->marker.pool) + work_pool_bytes(&collector->old_marker.pool) +
           area_bytes(&collector->marker.ephemerons.buckets) + full_table_bytes(&control->full);
}

int control_start(struct control *control) {
    int status = 0;
    if (!LOAD(&control->started, ACQUIRE)) {
        lock_acquire(&control->starting);
        if (!control->started) {
            (void)gang_start(&control->collector->gang); /* jobs manage with fewer workers */
            status = task_spawn(&control->id, "riffle-control", control_run, control);
            if (status == 0 && control->affinity) {
                placement_init(&control->pacer.placement, control->id);
            }
            STORE(&control->started, status == 0, RELEASE);
        }
        lock_release(&control->starting);
    }
    return status;
}

void control_stop(struct control *control) {
    WORLD_AWAITED(&control->collector->world);
    STORE(&control->quit, true, RELEASE);
    event_signal(&control->wake);
    if (control->started) {
        pthread_join(control->id, NULL);
    }
    gang_stop(&control->collector->gang);
}

void control_borrow(struct control *control) {
    WORLD_AWAITED(&control->collector->world);
    FETCH_ADD(&control->borrowers, 1, RELEASE);
    lock_acquire(&control->collecting);
    /* It finishes such a cycle itself, since the child of a fork may have no control thread. */
    while (control->suspended_at) {
        collection_resume(control);
        if (control->suspended_at) { /* for another fork, which goes first */
            lock_release(&control->collecting);
            sched_yield();
            lock_acquire(&control->collecting);
        }
    }
    FETCH_SUB(&control->borrowers, 1, RELEASE);
}

void control_give_back(struct control *control) {
    lock_release(&control->collecting);
    event_signal(&control->wake);
}

void control_forget_threads(struct control *control) {
    control->started = control->quit = false;
    control->borrowers = 0;
    control->pacer.placement.ready = false;
    control->demands.list = NULL;
    demands_set_forking(&control->demands, false);
    seats_init(&control->seats, control->collector->gang.guests);
    finalizing_forget_threads(&control->finalizing);
    gang_forget_threads(&control->collector->gang);
}

void control_demand(struct control *control, struct demand *demand) {
    WORLD_AWAITED(&control->collector->world);
    int status = control_start(control);
    if (status == 0) {
        demands_submit(&control->demands, demand, &control->wake);
    } else {
        report_warning("cannot collect: no thread can be started after fork: %s", strerror(status));
        demand->state = DEMAND_REFUSED;
    }
}

void control_request(struct control *control, enum demand_kind kind) {
    struct demand demand = {.kind = kind};
    riffle_blocking_begin();
    control_demand(control, &demand);
    riffle_blocking_end();
}
