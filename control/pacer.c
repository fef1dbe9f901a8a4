#include "control/pacer.h"

#include <stdio.h>

#include "os/clock.h"

/* The share of the heap that is kept for copies. More degenerates sooner; less moves less in a
 * heap that is nearly full. */
#define RESERVE_DIVISOR 25

/* A thread's answer to a handshake is timed by the clock, and so may include a wait for a CPU. No
 * more than this counts for each byte of the stacks and roots. */
#define ANSWER_NS_PER_BYTE 8

static uint64_t pacer_pressure(const struct pacer *pacer) {
    return free_set_allocated(&pacer->collector->free_set) + LOAD(&pacer->outside.added, RELAXED);
}

static bool pacer_owners_are_due(const struct pacer *pacer) {
    return LOAD(&pacer->outside.unreported, RELAXED) >= OUTSIDE_DUE;
}

static struct usage pacer_usage(const struct pacer *pacer) {
    struct free_set *free_set = &pacer->collector->free_set;
    const struct world *world = &pacer->collector->world;
    struct gap_census gaps = free_set_count_gaps(free_set);
    return (struct usage){
        .used = free_set_used(free_set),
        .granted = size_min(free_set_committed(free_set), pacer->plan.capacity),
        .young = free_set_allocated(free_set) - pacer->began_allocated,
        .scattered = gaps.scattered,
        .unusable = gaps.unusable,
        .roots = collector_root_bytes(pacer->collector),
        .records = collector_record_bytes(pacer->collector),
        .owned = pacer->outside.owned,
        .owned_growth = pacer->outside.growth,
        .threads = (unsigned)size_clamp(LOAD(&world->asked, RELAXED), 1, world->cpus),
        .workers = pacer->collector->concurrent_workers,
    };
}

static void pacer_set_pace(struct pacer *pacer, size_t used, bool young) {
    struct pace pace = pace_of(pacer->settings, pacer->forecast, used, young);
    if (!young && pacer->old_marking.wall_ns) {
        pace.expected_ns = size_max(size_less(pace.expected_ns, pacer->old_marking.wall_ns),
                                    2 * pacer->forecast.young.wall_ns);
    }
    STORE(&pacer->pace.ceiling, pace.ceiling, RELAXED);
    STORE(&pacer->pace.assist_below, pace.assist_below, RELAXED);
    STORE(&pacer->pace.expected_ns, pace.expected_ns, RELAXED);
}

/* A young cycle leaves old garbage, so it shows only that there is at least so much room. No cycle
 * says anything of what was allocated while it ran. */
static void pacer_note_room(struct pacer *pacer, bool young) {
    const struct free_set *free_set = &pacer->collector->free_set;
    size_t room = free_set_room(free_set) + free_set_allocated(free_set) - pacer->began_allocated;
    STORE(&pacer->collected_room, size_max(room, young ? pacer->collected_room : 0), RELAXED);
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
    size_t wall = container_wall(&pacer->container, pacer->forecast.whole_live,
                                 pacer->forecast.last.unusable);
    STORE(&pacer->unusable_room, size_less(pacer->settings.max_heap, wall), RELAXED);
    bool crowded = rules_is_crowded(pacer->forecast.whole_live, free_set->max_heap);
    STORE(&pacer->useful_cycle_ns,
          crowded ? 0
                  : pace_of(pacer->settings, pacer->forecast, free_set_used(free_set), false)
                            .expected_ns +
                        1,
          RELAXED);
    pacer->plan = rules_plan(&(struct situation){.settings = pacer->settings,
                                                 .forecast = pacer->forecast,
                                                 .usage = pacer_usage(pacer),
                                                 .since_whole_ns = clock_now() - pacer->whole_ended,
                                                 .old_marking = pacer->collector->old_marking,
                                                 .owners_are_due = pacer_owners_are_due(pacer)});
    bool young = scope_is_young(pacer->plan.collection.scope);
    outside_allow(&pacer->outside, pacer->plan.outside_allowance);
    STORE(&pacer->plans_young, young, RELAXED);
    STORE(&free_set->spares_gaps, young, RELAXED);
    STORE(&free_set->sharers, LOAD(&pacer->collector->world.owned, RELAXED), RELAXED);
    STORE(&free_set->goal, pacer->plan.capacity, RELAXED);
    /* In force from the moment that the plan falls due, however late the control thread wakes. */
    pacer_set_pace(pacer, free_set_used(free_set) + pacer->plan.after, young);
    STORE(&pacer->cycling, false, RELAXED);
    STORE(&pacer->given_up, pacer->plan.give_up, RELAXED);
    STORE(&pacer->due_at, pacer_is_idle(pacer) ? NEVER : pacer_pressure(pacer) + pacer->plan.after,
          RELEASE);
}

void pacer_init(struct pacer *pacer, struct collector *collector, const struct options *options,
                struct event *wake) {
    uint64_t now = clock_now();
    bool follows_live = !options->max_heap_given || options->headroom_given ||
                        options->heuristics == HEURISTICS_COMPACT;
    *pacer = (struct pacer){
        .collector = collector,
        .wake = wake,
        .passive = options->mode == MODE_PASSIVE,
        .soft_max = options->soft_max_heap,
        .settings = {.heuristics = (enum heuristics)options->heuristics,
                     .generational = options->mode == MODE_GENERATIONAL,
                     .min_heap = options->min_heap,
                     .headroom = follows_live ? (double)options->headroom / 100 : 0},
        .least_workers = collector->concurrent_workers,
        .most_workers =
            options->concurrent_workers_given ? collector->concurrent_workers : collector->workers,
        .ended = now,
        .whole_ended = now,
        .ended_process_ns = task_process_cpu_ns(),
    };
    container_init(&pacer->container, options);
    pacer_review_limit(pacer);
}

struct cost pacer_spent(const struct pacer *pacer) {
    return (struct cost){.cpu_ns =
                             task_own_cpu_ns() + LOAD(&pacer->collector->gang.helped_ns, RELAXED),
                         .wall_ns = clock_now()};
}

static struct cost pacer_charge_since(struct pacer *pacer, struct cost before, struct cost sum) {
    struct cost now = pacer_spent(pacer);
    uint64_t cpu_ns = size_less(now.cpu_ns, before.cpu_ns);
    pacer->collecting_ns += cpu_ns;
    return (struct cost){sum.cpu_ns + cpu_ns, sum.wall_ns + now.wall_ns - before.wall_ns};
}

void pacer_begin(struct pacer *pacer, bool young) {
    const struct collector *collector = pacer->collector;
    if (!LOAD(&pacer->cycling, RELAXED) || young != scope_is_young(pacer->plan.collection.scope)) {
        pacer_set_pace(pacer, free_set_used(&collector->free_set), young);
    }
    STORE(&pacer->due_at, NEVER, RELAXED);
    STORE(&pacer->cycling, !pacer->passive, RELAXED);
    pacer->began = pacer_spent(pacer);
    pacer->began_allocated = free_set_allocated(&collector->free_set);
    STORE(&pacer->freed, pacer->began_allocated - free_set_used(&collector->free_set), RELAXED);
    pacer->began_answers_ns = LOAD(&collector->world.answer_times.total_ns, RELAXED);
    outside_begin(&pacer->outside);
}

/* The cycle is taken to have had one CPU until then. */
void pacer_resume(struct pacer *pacer, uint64_t suspended_ns) {
    struct cost now = pacer_spent(pacer);
    pacer->began.wall_ns += suspended_ns;
    pacer->began.cpu_ns = size_less(now.cpu_ns, size_less(now.wall_ns, pacer->began.wall_ns));
}

void pacer_marked_old(struct pacer *pacer, struct cost before) {
    pacer->old_marking = pacer_charge_since(pacer, before, pacer->old_marking);
    if (pacer->collector->old_marking == OLD_MARKING_DONE) {
        pacer_replan(pacer);
    }
}

static void pacer_size_gang(struct pacer *pacer, struct sample sample) {
    struct collector *collector = pacer->collector;
    unsigned idle_cpus = collector->world.cpus - sample.after.threads;
    collector->concurrent_workers = (unsigned)size_clamp(
        size_min(pace_workers(collector->concurrent_workers, sample), idle_cpus),
        pacer->least_workers, pacer->most_workers);
}

/* Tracing garbage for its finalizers takes as long in rare cycles as in frequent ones, so it must
 * not earn the heap more room. */
static struct cost pacer_cost(struct pacer *pacer, bool young, size_t roots) {
    const struct collector *collector = pacer->collector;
    const struct cost none = {0};
    struct cost cost = pacer_charge_since(pacer, pacer->began, young ? none : pacer->old_marking);
    uint64_t answers_ns =
        LOAD(&collector->world.answer_times.total_ns, RELAXED) - pacer->began_answers_ns;
    answers_ns = size_min(answers_ns, ANSWER_NS_PER_BYTE * roots);
    pacer->collecting_ns += answers_ns;
    cost.cpu_ns = size_less(cost.cpu_ns, collector->finalizers.revival_ns) + answers_ns + 1;
    return cost;
}

static struct sample pacer_sample(struct pacer *pacer, enum scope scope) {
    struct collector *collector = pacer->collector;
    struct sample sample = {
        .scope = scope,
        .allocated = pacer_pressure(pacer) - pacer->ended_pressure,
        .stalled_ns = LOAD(&pacer->stalled_ns, RELAXED) - pacer->ended_stalled_ns,
        .live = LOAD(&collector->live_bytes, RELAXED),
        .aged = collector->aged_bytes,
        .revived = collector->finalizers.revived_bytes,
        .newborn_kept = collector->newborn.judged
                            ? share_of(collector->newborn.kept, collector->newborn.judged)
                            : -1,
        .kept_soft = marker_take_kept_soft(&collector->marker),
        .after = pacer_usage(pacer)};
    sample.crowded = rules_is_crowded(sample.live, collector->free_set.max_heap);
    sample.cost = pacer_cost(pacer, scope_is_young(scope), sample.after.roots);
    sample.interval_ns = clock_now() - pacer->ended;
    pacer->ended += sample.interval_ns;
    pacer->ended_pressure += sample.allocated;
    pacer->ended_stalled_ns += sample.stalled_ns;

    /* A program that mostly sleeps has CPU time to spare, so the clock counts for it. */
    uint64_t process_ns = task_process_cpu_ns();
    sample.program_ns =
        size_clamp(size_less(process_ns, pacer->ended_process_ns + pacer->collecting_ns),
                   size_less(sample.interval_ns, pacer->ended - pacer->began.wall_ns),
                   sample.interval_ns * sample.after.threads);
    pacer->ended_process_ns = process_ns;
    pacer->collecting_ns = 0;
    return sample;
}

static void forecast_announce(const struct pacer *pacer) {
    const struct forecast *forecast = &pacer->forecast;
    struct notice notice = collector_notice(pacer->collector, NOTICE_FORECAST);
    char text[160];
    (void)snprintf(
        text, sizeof text,
        "allocated %zuM, rate %zuM/s, promoted %zu%%, young %zuus, whole %zuus, live %zuM",
        (size_t)pacer->ended_pressure / MB, scaled(SECOND, forecast->rate) / MB,
        scaled(100, forecast->promoted), (size_t)(forecast->young.cpu_ns / MICROSECOND),
        (size_t)(forecast->whole.cpu_ns / MICROSECOND), forecast->whole_live / MB);
    notice.text = text;
    listeners_notify(&pacer->collector->listeners, &notice);
}

void pacer_end(struct pacer *pacer, enum scope scope) {
    outside_end(&pacer->outside, scope_is_young(scope));
    struct sample sample = pacer_sample(pacer, scope);
    if (!scope_is_young(scope)) {
        uint64_t held = pacer->collector->world.stopped_ns + pacer->ended_stalled_ns;
        sample.held_up = held - pacer->whole_held_ns > (pacer->ended - pacer->whole_ended) / 2;
        pacer->whole_held_ns = held;
        pacer->whole_ended = pacer->ended;
        pacer->old_marking = (struct cost){0};
    }
    pacer_note_room(pacer, scope_is_young(scope));
    pacer->forecast = forecast_learn(pacer->forecast, sample);
    pacer_size_gang(pacer, sample);
    STORE(&pacer->rate,
          scaled(SECOND, (double)sample.allocated / (double)size_max(sample.interval_ns, 1)),
          RELAXED);
    pacer_replan(pacer);
    forecast_announce(pacer);
}

bool pacer_is_due(struct pacer *pacer) {
    bool due = LOAD(&pacer->cycling, RELAXED);
    if (EXCHANGE(&pacer->resized, false, ACQUIRE)) {
        pacer_replan(pacer);
        due |= free_set_used(&pacer->collector->free_set) > pacer->plan.capacity;
    }
    if (!pacer_is_idle(pacer) && pacer_owners_are_due(pacer)) {
        pacer_replan(pacer);
        due = true;
    }
    return !pacer->passive && (due || pacer_pressure(pacer) >= LOAD(&pacer->due_at, RELAXED));
}

void pacer_review_limit(struct pacer *pacer) {
    pacer_note_room(pacer, false);
    pacer_replan(pacer);
}

void pacer_drop_reserve(struct pacer *pacer) {
    STORE(&pacer->collector->free_set.reserve, 0, RELAXED);
}

void pacer_set_soft_max(struct pacer *pacer, size_t bytes) {
    STORE(&pacer->soft_max, bytes, RELAXED);
    STORE(&pacer->resized, true, RELEASE);
    event_signal(pacer->wake);
}

void pacer_start_cycle(struct pacer *pacer) {
    if (!LOAD(&pacer->cycling, RELAXED) && !EXCHANGE(&pacer->cycling, true, RELAXED)) {
        const struct world *world = &pacer->collector->world;
        placement_update(&pacer->placement, LOAD(&world->asked, RELAXED) < world->cpus);
        event_signal(pacer->wake);
    }
}

void pacer_check(struct pacer *pacer) {
    if (pacer_pressure(pacer) >= LOAD(&pacer->due_at, ACQUIRE)) {
        pacer_start_cycle(pacer);
    }
}

bool pacer_add_outside(struct pacer *pacer, ptrdiff_t bytes) {
    outside_add(&pacer->outside, bytes);
    if (bytes <= 0) {
        return false;
    }
    if (outside_is_due(&pacer->outside) && !pacer_is_idle(pacer)) {
        pacer_start_cycle(pacer);
    }
    pacer_check(pacer);
    return outside_has_overrun(&pacer->outside);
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
