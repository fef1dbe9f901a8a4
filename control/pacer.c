#include "control/pacer.h"

#include <sched.h>

#include "os/clock.h"

/* The share of the heap that is kept for copies. More degenerates sooner; less moves less in a
 * heap that is nearly full. */
#define RESERVE_DIVISOR 25

#define HELP_TURN (100 * MICROSECOND)

static uint64_t pacer_pressure(const struct pacer *pacer) {
    return free_set_allocated(&pacer->collector->free_set) + LOAD(&pacer->outside.added, RELAXED);
}

static bool pacer_outside_is_due(const struct pacer *pacer) {
    return outside_level(&pacer->outside) >= OUTSIDE_DUE;
}

static struct trigger_state pacer_state(const struct pacer *pacer) {
    struct free_set *free_set = &pacer->collector->free_set;
    const struct world *world = &pacer->collector->world;
    struct gap_census gaps = free_set_count_gaps(free_set);
    return (struct trigger_state){
        .used = free_set_used(free_set),
        .young = free_set_allocated(free_set) - pacer->began_allocated,
        /* Once it is due it leaves no room, so that the plan is for a whole-heap cycle. */
        .outside =
            pacer_outside_is_due(pacer) ? free_set->max_heap : outside_growth(&pacer->outside),
        .scattered = gaps.scattered,
        .unusable = gaps.unusable,
        .roots = collector_root_bytes(pacer->collector),
        .records = collector_record_bytes(pacer->collector),
        .old_marking = pacer->collector->old_marking,
        .threads = (unsigned)size_min(LOAD(&world->asked, RELAXED), world->cpus),
        .since_whole_ns = clock_now() - pacer->whole_ended,
    };
}

/* Whether it starts no cycles. */
static bool pacer_is_idle(const struct pacer *pacer) {
    return pacer->passive || pacer_has_given_up(pacer);
}

static void pacer_set_pace(struct pacer *pacer, size_t used, bool young) {
    struct trigger_pace pace = trigger_pace(pacer->settings, pacer->history, used, young);
    if (!young && pacer->old_marking_ns) {
        pace.expected_ns = size_max(size_less(pace.expected_ns, pacer->old_marking_ns),
                                    2 * pacer->history.young_ns);
    }
    STORE(&pacer->pace.ceiling, pace.ceiling, RELAXED);
    STORE(&pacer->pace.assist_below, pace.assist_below, RELAXED);
    STORE(&pacer->pace.expected_ns, pace.expected_ns, RELAXED);
}

/* A young cycle says nothing of the room that old garbage holds, and no cycle says anything of what
 * was allocated while it ran. */
static void pacer_note_room(struct pacer *pacer) {
    const struct free_set *free_set = &pacer->collector->free_set;
    size_t since = free_set_allocated(free_set) - pacer->began_allocated;
    STORE(&pacer->collected_room, free_set_room(free_set) + since, RELAXED);
}

static void pacer_replan(struct pacer *pacer) {
    struct free_set *free_set = &pacer->collector->free_set;
    size_t reserve = free_set->max_heap / RESERVE_DIVISOR;
    if (free_set_used(free_set) + 2 * reserve <= free_set->max_heap) {
        STORE(&free_set->reserve, reserve, RELAXED);
    }
    pacer->settings.max_heap = free_set->max_heap - LOAD(&free_set->reserve, RELAXED);
    container_read(&pacer->container, free_set_committed(free_set));
    pacer->settings.soft_max =
        size_min(LOAD(&pacer->soft_max, RELAXED), container_goal(&pacer->container));
    size_t wall = container_wall(&pacer->container, pacer->history.whole_old);
    STORE(&pacer->unusable_room, size_less(pacer->settings.max_heap, wall), RELAXED);
    bool brimming = trigger_is_at_brim(pacer->history.whole_live, free_set->max_heap);
    STORE(&pacer->useful_cycle_ns,
          brimming ? 0
                   : trigger_pace(pacer->settings, pacer->history, free_set_used(free_set), false)
                             .expected_ns +
                         1,
          RELAXED);
    pacer->plan = trigger_plan(pacer->settings, pacer->history, pacer_state(pacer));
    /* Ageing lets the next young cycle free what this one keeps for finalizers. */
    pacer->plan.ages |= pacer->settings.generational &&
                        pacer->collector->finalizers.revived_bytes > pacer->plan.after / 8;
    STORE(&free_set->spares_gaps, pacer->plan.young, RELAXED);
    STORE(&free_set->sharers, LOAD(&pacer->collector->world.owned, RELAXED), RELAXED);
    STORE(&free_set->goal, pacer->plan.capacity, RELAXED);
    /* In force from the moment that the plan falls due, however late the control thread wakes. */
    pacer_set_pace(pacer, free_set_used(free_set) + pacer->plan.after, pacer->plan.young);
    STORE(&pacer->cycling, false, RELAXED);
    STORE(&pacer->given_up, pacer->plan.give_up, RELAXED);
    STORE(&pacer->due_at, pacer_is_idle(pacer) ? NEVER : pacer_pressure(pacer) + pacer->plan.after,
          RELEASE);
}

void pacer_init(struct pacer *pacer, struct collector *collector, const struct options *options,
                struct event *wake) {
    uint64_t now = clock_now();
    *pacer = (struct pacer){
        .collector = collector,
        .wake = wake,
        .passive = options->mode == MODE_PASSIVE,
        .soft_max = options->soft_max_heap,
        .settings = {.heuristics = (enum heuristics)options->heuristics,
                     .generational = options->mode == MODE_GENERATIONAL,
                     .min_heap = options->min_heap,
                     .follows_live = !options->max_heap_given},
        .least_workers = collector->concurrent_workers,
        .most_workers =
            options->concurrent_workers_given ? collector->concurrent_workers : collector->workers,
        .ended = now,
        .whole_ended = now,
    };
    container_init(&pacer->container, options);
    pacer_note_room(pacer);
    pacer_replan(pacer);
}

void pacer_begin(struct pacer *pacer, bool young, bool uses_old_marking) {
    pacer->uses_old_marking = uses_old_marking;
    if (!LOAD(&pacer->cycling, RELAXED) || young != pacer->plan.young) {
        pacer_set_pace(pacer, free_set_used(&pacer->collector->free_set), young);
    }
    STORE(&pacer->due_at, NEVER, RELAXED);
    STORE(&pacer->cycling, !pacer->passive, RELAXED);
    pacer->began = clock_now();
    pacer->began_outside = outside_bytes(&pacer->outside);
    pacer->began_allocated = free_set_allocated(&pacer->collector->free_set);
}

void pacer_marked_old(struct pacer *pacer, uint64_t duration_ns) {
    pacer->old_marking_ns += duration_ns;
    if (pacer->collector->old_marking == OLD_MARKING_DONE) {
        pacer_replan(pacer);
    }
}

static void pacer_size_gang(struct pacer *pacer, struct trigger_sample sample) {
    struct collector *collector = pacer->collector;
    unsigned idle_cpus = collector->world.cpus - sample.after.threads;
    collector->concurrent_workers = (unsigned)size_clamp(
        size_min(trigger_workers(collector->concurrent_workers, sample), idle_cpus),
        pacer->least_workers, pacer->most_workers);
}

/* The control thread's own time costs the program only where no CPU is idle. */
static double pacer_felt_share(struct pacer *pacer, uint64_t interval_ns, unsigned threads) {
    uint64_t stalled = LOAD(&pacer->stalled_ns, RELAXED);
    uint64_t cpu = task_cpu_ns(task_self());
    uint64_t felt = stalled - pacer->ended_stalled_ns;
    felt += threads == pacer->collector->world.cpus ? size_less(cpu, pacer->ended_cpu_ns) : 0;
    pacer->ended_stalled_ns = stalled;
    pacer->ended_cpu_ns = cpu;
    return (double)size_min(felt / size_max(threads, 1), interval_ns) /
           (double)size_max(interval_ns, 1);
}

/* Garbage that has just been kept for its finalizers is not live, and tracing it takes as long in
 * rare cycles as in frequent ones. So neither must earn the heap more room. */
static void sample_discount_finalizable(struct trigger_sample *sample,
                                        const struct finalizers *finalizers) {
    size_t kept = finalizers->revived_bytes;
    sample->live = size_less(sample->live, kept);
    sample->aged = size_less(sample->aged, kept);
    sample->after.used = size_less(sample->after.used, kept);
    sample->duration_ns = size_max(size_less(sample->duration_ns, finalizers->revival_ns), 1);
}

void pacer_end(struct pacer *pacer, bool young, bool requested) {
    uint64_t now = clock_now();
    uint64_t pressure = pacer_pressure(pacer);
    uint64_t held = pacer->collector->world.stopped_ns + LOAD(&pacer->stalled_ns, RELAXED);
    uint64_t whole_interval = now - pacer->whole_ended;
    double held_share = (double)(held - pacer->whole_held_ns) / (double)whole_interval;
    if (!young) {
        pacer->whole_held_ns = held;
        pacer->whole_ended = now;
        outside_collected(&pacer->outside, pacer->began_outside,
                          LOAD(&pacer->collector->live_bytes, RELAXED));
    }
    struct trigger_sample sample = {.young = young,
                                    .requested = requested,
                                    .uses_old_marking = pacer->uses_old_marking,
                                    .old_marking_ns = pacer->old_marking_ns,
                                    .duration_ns = now - pacer->began,
                                    .interval_ns = now - pacer->ended,
                                    .whole_interval_ns = whole_interval,
                                    .allocated = pressure - pacer->ended_pressure,
                                    .kept_soft = marker_take_kept_soft(&pacer->collector->marker),
                                    .live = LOAD(&pacer->collector->live_bytes, RELAXED),
                                    .aged = pacer->collector->aged_bytes,
                                    .max_heap = pacer->collector->free_set.max_heap,
                                    .held_share = held_share,
                                    .after = pacer_state(pacer)};
    sample_discount_finalizable(&sample, &pacer->collector->finalizers);
    sample.felt_share = pacer_felt_share(pacer, sample.interval_ns, sample.after.threads);
    pacer->history = trigger_learn(pacer->history, sample);
    pacer->old_marking_ns = young ? pacer->old_marking_ns : 0;
    pacer_size_gang(pacer, sample);
    STORE(&pacer->rate,
          (uint64_t)((double)sample.allocated * (double)SECOND /
                     (double)size_max(sample.interval_ns, 1)),
          RELAXED);
    pacer->ended = now;
    pacer->ended_pressure = pressure;
    if (!young) {
        pacer_note_room(pacer);
    }
    pacer_replan(pacer);
}

bool pacer_is_due(struct pacer *pacer) {
    bool due = LOAD(&pacer->cycling, RELAXED);
    if (EXCHANGE(&pacer->resized, false, ACQUIRE)) {
        pacer_replan(pacer);
        due |= free_set_used(&pacer->collector->free_set) > pacer->plan.capacity;
    }
    if (!pacer_is_idle(pacer) && pacer_outside_is_due(pacer)) {
        pacer_replan(pacer);
        due = true;
    }
    return !pacer->passive && (due || pacer_pressure(pacer) >= LOAD(&pacer->due_at, RELAXED));
}

void pacer_drop_reserve(struct pacer *pacer) {
    STORE(&pacer->collector->free_set.reserve, 0, RELAXED);
}

void pacer_set_soft_max(struct pacer *pacer, size_t bytes) {
    STORE(&pacer->soft_max, bytes, RELAXED);
    STORE(&pacer->resized, true, RELEASE);
    event_signal(pacer->wake);
}

static void pacer_start_cycle(struct pacer *pacer) {
    if (!LOAD(&pacer->cycling, RELAXED) && !EXCHANGE(&pacer->cycling, true, RELAXED)) {
        const struct world *world = &pacer->collector->world;
        placement_update(&pacer->placement, LOAD(&world->asked, RELAXED) < world->cpus);
        event_signal(pacer->wake);
    }
}

static void pacer_check(struct pacer *pacer) {
    if (pacer_pressure(pacer) >= LOAD(&pacer->due_at, ACQUIRE)) {
        pacer_start_cycle(pacer);
    }
}

bool pacer_add_outside(struct pacer *pacer, ptrdiff_t bytes) {
    outside_add(&pacer->outside, bytes);
    if (bytes <= 0) {
        return false;
    }
    enum outside_level level = outside_level(&pacer->outside);
    if (level >= OUTSIDE_DUE && !pacer_is_idle(pacer)) {
        pacer_start_cycle(pacer);
    }
    pacer_check(pacer);
    return level == OUTSIDE_OVERRUN;
}

bool pacer_raise_outside(struct pacer *pacer, enum outside_level level) {
    if (level != OUTSIDE_CALM) {
        outside_set_unreported(&pacer->outside, level);
        if (!pacer_is_idle(pacer)) {
            pacer_start_cycle(pacer);
        }
    }
    return level == OUTSIDE_OVERRUN;
}

/* An object with a finalizer needs two collections, and the program must run the finalizer between
 * them. If the first came only when an allocation had failed, it might free nothing. So it comes
 * while there is room for the next allocation. Cycles normally come far sooner than that; where
 * there are none, the guess at the next allocation must be a generous one. */
static size_t pacer_finalizing_room(struct pacer *pacer, size_t bytes) {
    struct roots *finalizable = &pacer->collector->roots[ROOTS_FINALIZABLE];
    if (!LOAD(&finalizable->block_bytes, RELAXED) || /* spares most programs the lock */
        !roots_any(finalizable, false) || pacer_has_given_up(pacer)) {
        return 0;
    }
    size_t room = LOAD(&pacer->collected_room, RELAXED);
    size_t wanted = size_max(bytes, room / 32);
    if (pacer->passive) {
        size_t largest = size_max(bytes, LOAD(&pacer->largest_taken, RELAXED));
        STORE(&pacer->largest_taken, largest, RELAXED);
        wanted = size_max(2 * largest, room / 8);
    }
    /* A heap that is all but full of live data must not be collected again and again. */
    return room < pacer->collector->free_set.max_heap / 100 ? 0 : size_min(wanted, room / 2);
}

size_t pacer_least_room(struct pacer *pacer, size_t bytes) {
    return size_max(pacer_finalizing_room(pacer, bytes), LOAD(&pacer->unusable_room, RELAXED));
}

/* Whether answers are missing from threads that would not give them sooner with more CPU time. */
static bool world_is_held_up(const struct world *world) {
    return world_is_asking(world) && LOAD(&world->overdue, RELAXED);
}

/* With more threads than CPUs, one that yields is left out for long, and the next handshake would
 * have to wait for it. In a blocking scope it need not answer. */
static void pacer_give_way(const struct pacer *pacer) {
    const struct world *world = &pacer->collector->world;
    if (LOAD(&world->owned, RELAXED) > world->cpus) {
        (void)RIFFLE_BLOCKING(sched_yield());
    } else {
        sched_yield();
    }
}

void pacer_hasten_marking(const struct pacer *pacer) {
    const struct world *world = &pacer->collector->world;
    if (LOAD(&world->owned, RELAXED) > world->cpus && world_is_asking(world) &&
        !world_is_held_up(world)) {
        pacer_give_way(pacer);
    }
}

/* One turn. Where there is no work to take, the CPU goes to whichever thread holds it. Gives what
 * is left of `duration`. The time for which others then run does not count, or a crowd of threads
 * would serve one turn between them. */
static uint64_t pacer_assist(struct pacer *pacer, struct thread *thread, uint64_t duration) {
    thread_poll(thread);
    uint64_t start = clock_now();
    if (!gang_assist(&pacer->collector->gang, start + size_min(duration, HELP_TURN))) {
        pacer_give_way(pacer);
    }
    return size_less(duration, size_min(clock_now() - start, 2 * HELP_TURN));
}

void pacer_charge(struct pacer *pacer, struct thread *thread, size_t bytes) {
    pacer_check(pacer);
    if (!LOAD(&pacer->cycling, RELAXED)) {
        return;
    }
    const struct free_set *free_set = &pacer->collector->free_set;
    struct trigger_pace pace = {LOAD(&pacer->pace.ceiling, RELAXED),
                                LOAD(&pacer->pace.assist_below, RELAXED),
                                LOAD(&pacer->pace.expected_ns, RELAXED)};
    const struct world *world = &pacer->collector->world;
    if (world_is_held_up(world)) { /* nothing can help it, so the heap grows while it has room */
        FETCH_ADD(&pacer->pace.ceiling, bytes, RELAXED);
        return;
    }
    uint64_t ns = trigger_assist_ns(pace, free_set_used(free_set), free_set_room(free_set), bytes);
    if (ns) {
        uint64_t start = clock_now();
        do {
            ns = pacer_assist(pacer, thread, ns);
        } while (ns && LOAD(&pacer->cycling, RELAXED) && !world_is_held_up(world));
        pacer_stalled(pacer, start);
    }
}

uint64_t pacer_patience_ns(const struct pacer *pacer, size_t bytes) {
    return trigger_patience_ns(bytes) + 2 * LOAD(&pacer->useful_cycle_ns, RELAXED);
}

bool pacer_help(struct pacer *pacer, struct thread *thread, uint64_t *patience) {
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
        *patience = pacer_assist(pacer, thread, *patience);
    }
    return true;
}

void pacer_stalled(struct pacer *pacer, uint64_t start) {
    struct notice notice = {.kind = NOTICE_STALL, .start = start, .end = clock_now()};
    FETCH_ADD(&pacer->stalled_ns, notice.end - start, RELAXED);
    riffle_blocking_begin(); /* a listener may write to a file, or wait for the program's callback
                              */
    listeners_notify(&pacer->collector->listeners, &notice);
    riffle_blocking_end();
}
