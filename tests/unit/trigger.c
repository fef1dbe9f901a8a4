/* The trigger, run against a simulated program and a simulated collector. */
#include "tests/support/fixture.h"

#define SPAN (128 * KB)
#define TRACE_RATE 1.0 /* bytes per nanosecond */
#define ROOT_RATE 4.0
#define CYCLE_OVERHEAD 200000.0

struct program {
    double rate;     /* bytes per nanosecond */
    double survival; /* the share that outlives a young cycle */
    double growth;   /* the share that stays live for good */
    double cached;   /* the share that only soft references keep; part of `survival` */
};

struct simulation {
    struct trigger_settings settings;
    struct trigger_history history;
    struct trigger_plan plan;
    struct trigger_pace pace;
    double now, ended, whole_ended, began, work_left, assisted;
    size_t live, old, young, condemned, since_end;
    bool cycling;
    unsigned young_cycles, whole_cycles, overflows;
    size_t peak;

    size_t soft;           /* the part of `old` that only soft references keep */
    size_t stuck;          /* used, in gaps beside pins that no cycle can close */
    size_t roots, records; /* outside the heap */
    double splintering;    /* for each byte promoted, the gaps left that nothing fits */
    size_t splinters;
    unsigned clearings;
    enum old_marking old_marking;
    double old_work, old_marking_ns;
    size_t floating; /* promoted since old marking began */
    unsigned inheritances;
    double worked;
};

static size_t used(const struct simulation *sim) {
    return sim->old + sim->stuck + sim->condemned + sim->young;
}

static struct trigger_state state_of(const struct simulation *sim) {
    return (struct trigger_state){.used = used(sim),
                                  .young = sim->young,
                                  .since_whole_ns = (uint64_t)(sim->now - sim->whole_ended),
                                  .old_marking = sim->old_marking,
                                  .unusable = sim->splinters,
                                  .roots = sim->roots,
                                  .records = sim->records};
}

static struct simulation simulation_new(size_t max_heap, bool generational, bool follows_live) {
    struct simulation sim = {.settings = {.generational = generational,
                                          .max_heap = max_heap,
                                          .soft_max = max_heap,
                                          .follows_live = follows_live}};
    sim.plan = trigger_plan(sim.settings, sim.history, state_of(&sim));
    return sim;
}

static size_t share_of(size_t bytes, double share) {
    return (size_t)((double)bytes * share);
}

static void heap_sweep(struct simulation *sim, struct program program) {
    sim->soft += share_of(sim->condemned, program.cached);
    if (sim->plan.young) {
        size_t promoted = share_of(sim->condemned, program.survival);
        sim->old += promoted;
        sim->floating += sim->old_marking ? promoted - share_of(sim->condemned, program.growth) : 0;
        sim->splinters += share_of(promoted, sim->splintering);
    } else {
        sim->clearings += sim->plan.clears_soft;
        sim->soft = sim->plan.clears_soft ? 0 : sim->soft;
        sim->old = size_less(sim->live, share_of(sim->young, program.growth)) + sim->soft;
        sim->old += sim->plan.uses_old_marking ? sim->floating : 0;
        sim->inheritances += sim->plan.uses_old_marking;
        sim->floating = 0;
        sim->old_marking = OLD_MARKING_OFF;
        sim->splinters = 0;
    }
    sim->condemned = 0;
}

static double cycle_work(const struct simulation *sim, struct program program) {
    size_t traced = sim->plan.young
                        ? share_of(sim->young, program.survival)
                        : sim->live + sim->records + (sim->plan.clears_soft ? 0 : sim->soft);
    if (!sim->plan.young && sim->plan.uses_old_marking) {
        traced = size_less(traced, sim->live) + (size_t)(sim->old_work * TRACE_RATE) +
                 share_of(sim->young, program.survival);
    }
    return CYCLE_OVERHEAD + (double)traced / TRACE_RATE + (double)sim->roots / ROOT_RATE;
}

static void cycle_end(struct simulation *sim, struct program program) {
    bool young = sim->plan.young;
    heap_sweep(sim, program);
    sim->whole_ended = young ? sim->whole_ended : sim->now;
    *(young ? &sim->young_cycles : &sim->whole_cycles) += 1;
    if (young && sim->plan.uses_old_marking && !sim->old_marking) {
        sim->old_marking = OLD_MARKING_UNDER_WAY;
        sim->old_work = (double)sim->live / TRACE_RATE;
        sim->old_marking_ns = 0;
    }
    struct trigger_sample sample = {
        .young = young,
        .uses_old_marking = sim->plan.uses_old_marking,
        .old_marking_ns = sim->plan.uses_old_marking ? (uint64_t)sim->old_marking_ns : 0,
        .duration_ns = (uint64_t)(sim->now - sim->began),
        .interval_ns = (uint64_t)(sim->now - sim->ended),
        .allocated = sim->since_end,
        .live = sim->old,
        .max_heap = sim->settings.max_heap,
        .after = state_of(sim),
        .kept_soft = sim->soft > 0};
    sim->history = trigger_learn(sim->history, sample);
    sim->plan = trigger_plan(sim->settings, sim->history, state_of(sim));
    sim->cycling = false;
    sim->ended = sim->now;
    sim->since_end = 0;
}

static void old_mark(struct simulation *sim, double duration) {
    sim->old_marking_ns += duration;
    sim->worked += duration;
    sim->old_work -= duration;
    if (sim->old_work <= 0) {
        sim->old_work = 0;
        sim->old_marking = OLD_MARKING_DONE;
        sim->plan = trigger_plan(sim->settings, sim->history, state_of(sim));
        sim->plan.after += sim->since_end;
    }
}

static void simulate(struct simulation *sim, struct program program, double seconds) {
    for (double end = sim->now + seconds * 1e9; sim->now < end;) {
        double step = (double)SPAN / program.rate;
        sim->young += SPAN;
        sim->since_end += SPAN;
        sim->live += (size_t)((double)SPAN * program.growth);
        sim->peak = size_max(sim->peak, used(sim));
        if (!sim->cycling && sim->since_end >= sim->plan.after) {
            sim->work_left = cycle_work(sim, program);
            sim->worked += sim->work_left;
            sim->pace = trigger_pace(sim->settings, sim->history, used(sim), sim->plan.young);
            sim->condemned = sim->young;
            sim->young = 0;
            sim->began = sim->now;
            sim->cycling = true;
        }
        if (sim->cycling) {
            size_t room = size_less(sim->settings.max_heap, used(sim));
            double help = (double)trigger_assist_ns(sim->pace, used(sim), room, SPAN);
            sim->assisted += help;
            sim->work_left -= step + 2 * help;
            step += help;
        } else if (sim->old_marking == OLD_MARKING_UNDER_WAY) {
            old_mark(sim, step);
        }
        sim->now += step;
        bool overflow = used(sim) + sim->splinters > sim->settings.max_heap;
        sim->overflows += overflow;
        if (sim->cycling && (sim->work_left <= 0 || overflow)) {
            cycle_end(sim, program);
        }
    }
}

static const struct program loading = {0.5, 1, 1, 0};
static const struct program serving = {1, 0.04, 0, 0};

static void a_steady_load_needs_no_help(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation sim = simulation_new(GB, generational, false);
        simulate(&sim, loading, 0.4);
        simulate(&sim, serving, 100);
        assert_int_equal(sim.overflows, 0);
        assert_true(sim.assisted < sim.now / 1000);
        assert_in_range(sim.whole_cycles, 5, generational ? 15 : 320);
        assert_int_equal(sim.young_cycles > 10 * sim.whole_cycles, generational);
    }
}

static void a_cold_start_at_full_speed_does_not_overflow(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation sim = simulation_new(256 * MB, generational, false);
        simulate(&sim, (struct program){2, 1, 1, 0}, 0.05);
        simulate(&sim, (struct program){2, 0.2, 0, 0}, 2);
        assert_int_equal(sim.overflows, 0);
    }
}

static void a_twentyfold_step_after_a_quiet_spell_does_not_overflow(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation sim = simulation_new(GB, generational, false);
        simulate(&sim, loading, 0.8);
        simulate(&sim, (struct program){0.1, 0.04, 0, 0}, 600);
        assert_true(sim.assisted == 0);
        simulate(&sim, (struct program){2, 0.04, 0, 0}, 30);
        assert_int_equal(sim.overflows, 0);
    }
}

static void a_growing_live_set_is_followed_at_a_bounded_cost(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation sim = simulation_new(64 * GB, generational, true);
        for (int second = 0; second < 40; second++) {
            simulate(&sim, (struct program){0.5, 0.1, 0.05, 0}, 1);
            assert_in_range(sim.peak, sim.live, sim.live / 2 * 5 + 32 * MB);
        }
        assert_in_range(sim.whole_cycles, 5, generational ? 60 : 400);
    }
}

/* The collector's work for each byte of garbage, in nanoseconds, once it has settled. */
static double cost_of_serving(struct simulation *sim) {
    simulate(sim, serving, 10);
    double worked = sim->worked;
    double allocating = sim->now - sim->assisted;
    simulate(sim, serving, 20);
    return (sim->worked - worked) / ((sim->now - sim->assisted - allocating) * serving.rate);
}

static void gaps_beside_pins_stop_neither_whole_heap_cycles_nor_the_program(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation plain = simulation_new(16 * GB, generational, true);
        plain.live = 3 * MB;
        struct simulation pinned = plain;
        pinned.stuck = 30 * MB;
        assert_true(cost_of_serving(&pinned) < 2.5 * cost_of_serving(&plain));
        assert_in_range(pinned.peak, pinned.stuck, pinned.stuck + 2 * plain.peak);
    }
}

static void a_heap_that_gaps_have_filled_is_collected_whole(void **state) {
    (void)state;
    struct trigger_history history = {.whole_live = 10 * MB, .whole_old = GB};
    struct trigger_plan plan = trigger_plan(simulation_new(GB, true, false).settings, history,
                                            (struct trigger_state){.used = GB});
    assert_false(plan.young);
}

static void gaps_that_nothing_fits_are_not_taken_for_room(void **state) {
    (void)state;
    struct simulation sim = simulation_new(GB, true, false);
    simulate(&sim, loading, 0.4);
    sim.splintering = 2;
    simulate(&sim, serving, 100);
    assert_int_equal(sim.overflows, 0);
}

static void ten_times_the_roots_or_records_cost_no_more(void **state) {
    (void)state;
    for (int kind = 0; kind < 4; kind++) {
        double costs[2];
        for (size_t i = 0; i < COUNT_OF(costs); i++) {
            struct simulation sim = simulation_new(16 * GB, kind / 2, true);
            size_t bytes = i ? 320 * MB : 32 * MB;
            sim.live = MB;
            *(kind % 2 ? &sim.roots : &sim.records) = bytes;
            costs[i] = cost_of_serving(&sim);
            assert_in_range(sim.peak, 0, 5 * bytes + 16 * MB);
        }
        assert_true(costs[1] < 1.5 * costs[0]);
    }
}

static void a_soft_cache_larger_than_the_heap_is_cleared_in_time(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation sim = simulation_new(256 * MB, generational, false);
        sim.live = 30 * MB;
        simulate(&sim, (struct program){.rate = 0.5, .survival = 0.4, .cached = 0.4}, 60);
        assert_int_equal(sim.overflows, 0);
        assert_in_range(sim.clearings, 20, 100); /* it takes 0.7 s to fill */
    }
}

static void a_soft_cache_that_fits_is_kept_however_much_garbage_is_promoted(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation sim = simulation_new(GB, generational, false);
        sim.old = sim.soft = sim.history.live = sim.history.whole_live = 400 * MB;
        simulate(&sim, (struct program){.rate = 0.5, .survival = 0.3}, 100);
        assert_true(sim.whole_cycles > 20 && sim.soft > 300 * MB);
        assert_int_equal(sim.clearings, 0);
    }
}

static void old_marking_spares_a_tight_heap_its_assists(void **state) {
    (void)state;
    struct simulation sim = simulation_new(6 * GB, true, false);
    simulate(&sim, loading, 8);
    simulate(&sim, serving, 60);
    sim.assisted = 0;
    simulate(&sim, serving, 300);
    assert_int_equal(sim.overflows, 0);
    assert_in_range(sim.inheritances, 5, 20);
    assert_true(sim.assisted < sim.now / 1000);
}

static void young_cycles_are_left_out_while_they_free_nothing(void **state) {
    (void)state;
    struct simulation sim = simulation_new(GB, true, false);
    simulate(&sim, loading, 0.2);
    simulate(&sim, (struct program){.rate = 1, .survival = 1}, 5);
    sim.young_cycles = sim.whole_cycles = 0;
    simulate(&sim, (struct program){.rate = 1, .survival = 1}, 20);
    assert_in_range(sim.young_cycles, 1, sim.whole_cycles + 1);
    sim.young_cycles = sim.whole_cycles = 0;
    simulate(&sim, serving, 10);
    sim.young_cycles = sim.whole_cycles = 0;
    simulate(&sim, serving, 40);
    assert_in_range(sim.whole_cycles, 1, sim.young_cycles / 10);
}

/* Learns of a young cycle that has allocated 100 MB in 100 ms. */
static void young_cycle_end(struct simulation *sim, size_t promoted, size_t aged, uint64_t ns) {
    sim->old += promoted + aged - sim->history.aged;
    sim->history =
        trigger_learn(sim->history, (struct trigger_sample){.young = true,
                                                            .duration_ns = ns,
                                                            .interval_ns = 100 * MILLISECOND,
                                                            .allocated = 100 * MB,
                                                            .live = sim->old,
                                                            .aged = aged,
                                                            .max_heap = 4 * GB,
                                                            .after = state_of(sim)});
    sim->plan = trigger_plan(sim->settings, sim->history, state_of(sim));
}

static void ageing_goes_on_only_while_most_aged_objects_die(void **state) {
    (void)state;
    assert_false(simulation_new(4 * GB, false, false).plan.ages);
    struct simulation sim = simulation_new(4 * GB, true, false);
    for (int i = 0; i < 5; i++) {
        assert_true(sim.plan.ages);
        young_cycle_end(&sim, MB, 10 * MB, MILLISECOND);
    }
    young_cycle_end(&sim, 9 * MB, 10 * MB, MILLISECOND);
    assert_true(sim.plan.young && !sim.plan.ages);
    sim.live = sim.old;
    while (sim.whole_cycles < 2) {
        assert_true(!sim.plan.ages || !sim.plan.young);
        simulate(&sim, serving, 0.01);
    }
    assert_true(sim.plan.young && sim.plan.ages);
}

static void only_the_last_whole_heap_cycle_of_a_rest_has_ageing(void **state) {
    (void)state;
    struct trigger_settings settings = simulation_new(GB, true, false).settings;
    for (unsigned rest = 1; rest <= 3; rest++) {
        struct trigger_plan plan = trigger_plan(settings, (struct trigger_history){.rest = rest},
                                                (struct trigger_state){.used = 0});
        assert_false(plan.young);
        assert_int_equal(plan.ages, rest == 1);
    }
}

static void young_cycles_that_have_grown_dear_give_way_to_a_whole_heap_one(void **state) {
    (void)state;
    struct simulation sim = simulation_new(4 * GB, true, false);
    sim.history.whole_ns = sim.history.period.ns = SECOND;
    for (int i = 0; i < 50; i++) {
        young_cycle_end(&sim, MB, 0, i == 40 ? 70 * MILLISECOND : 10 * MILLISECOND);
        assert_true(sim.plan.young);
    }
    for (int i = 0; i < 3; i++) {
        young_cycle_end(&sim, MB, 0, 70 * MILLISECOND);
    }
    assert_false(sim.plan.young);
    assert_int_equal(sim.plan.selection.min_gain_percent, 0);
}

static size_t capacity_after_whole_cycles(double felt_share) {
    struct simulation sim = simulation_new(64 * GB, false, true);
    sim.old = GB;
    for (int i = 0; i < 10; i++) {
        sim.history =
            trigger_learn(sim.history, (struct trigger_sample){.duration_ns = SECOND,
                                                               .interval_ns = 2 * SECOND,
                                                               .whole_interval_ns = 2 * SECOND,
                                                               .allocated = GB,
                                                               .live = GB,
                                                               .max_heap = 64 * GB,
                                                               .felt_share = felt_share,
                                                               .after = state_of(&sim)});
    }
    return trigger_plan(sim.settings, sim.history, state_of(&sim)).capacity;
}

static void a_heap_grows_further_only_if_the_program_feels_its_cycles(void **state) {
    (void)state;
    assert_in_range(capacity_after_whole_cycles(0.05), GB * 17 / 10, GB * 18 / 10);
    assert_in_range(capacity_after_whole_cycles(0.15), GB * 22 / 10, GB * 24 / 10);
    assert_in_range(capacity_after_whole_cycles(0.5), GB * 22 / 10, GB * 24 / 10);
}

static size_t capacity_when_busy(size_t live) {
    struct simulation sim = simulation_new(16 * GB, true, true);
    sim.live = live;
    simulate(&sim, (struct program){.rate = 4, .survival = 0.04}, 2);
    assert_true(sim.whole_cycles > 0 && sim.young_cycles > 0);
    return sim.plan.capacity;
}

static void a_busy_heap_earns_room_only_in_proportion_to_its_live_data(void **state) {
    (void)state;
    assert_in_range(capacity_when_busy(400 * KB), 5 * MB, 6 * MB);
    assert_in_range(capacity_when_busy(4 * MB), 40 * MB, 52 * MB);
}

static void the_gang_grows_under_load_and_shrinks_without(void **state) {
    (void)state;
    struct trigger_sample sample = {.duration_ns = SECOND, .interval_ns = 4 * SECOND};
    assert_int_equal(trigger_workers(4, sample), 4);
    sample.felt_share = 0.1;
    assert_int_equal(trigger_workers(4, sample), 8);
    sample = (struct trigger_sample){.duration_ns = SECOND, .interval_ns = 100 * SECOND};
    assert_int_equal(trigger_workers(4, sample), 3);
}

static void the_nursery_soon_forgets_a_busier_time(void **state) {
    (void)state;
    struct simulation sim = simulation_new(16 * GB, true, false);
    simulate(&sim, (struct program){.rate = 1, .survival = 0.5}, 4);
    assert_true(sim.history.nursery > 512 * MB);
    for (unsigned until = sim.young_cycles + 20; sim.young_cycles < until;) {
        simulate(&sim, (struct program){.rate = 1}, 0.001);
    }
    assert_in_range(sim.history.nursery, 0, 16 * MB);
}

static void a_heap_full_of_live_data_waits_for_allocation(void **state) {
    (void)state;
    struct simulation sim = simulation_new(GB, true, false);
    struct trigger_history history = {
        .rate = 5, .whole_ns = SECOND, .whole_live = GB, .whole_old = GB};
    assert_true(trigger_plan(sim.settings, history, (struct trigger_state){.used = GB}).after > 0);
}

static void the_heuristics_differ_as_documented(void **state) {
    (void)state;
    struct trigger_settings settings = simulation_new(1000 * MB, false, false).settings;
    struct trigger_history history = {.whole_live = 200 * MB, .whole_old = 200 * MB};
    struct trigger_state now = {.used = 200 * MB};
    settings.heuristics = HEURISTICS_STATIC;
    assert_int_equal(trigger_plan(settings, history, now).after, 500 * MB);
    settings.heuristics = HEURISTICS_COMPACT;
    assert_in_range(trigger_plan(settings, history, now).after, 20 * MB, 70 * MB);
    settings.heuristics = HEURISTICS_AGGRESSIVE;
    assert_int_equal(trigger_plan(settings, history, now).after, 1);
    assert_int_equal(trigger_plan(settings, history, now).selection.min_garbage_percent, 0);
}

static void help_grows_past_the_ceiling_and_with_the_allocation(void **state) {
    (void)state;
    struct trigger_pace pace = {.ceiling = GB, .assist_below = 256 * MB, .expected_ns = SECOND};
    assert_int_equal(trigger_assist_ns(pace, 512 * MB, 8 * GB, KB), 0);
    uint64_t at_ceiling = trigger_assist_ns(pace, GB, 8 * GB, KB);
    assert_in_range(at_ceiling, 1, MILLISECOND);
    assert_int_equal(trigger_assist_ns(pace, GB + 64 * MB, 8 * GB, KB), 2 * MILLISECOND);
    assert_int_equal(trigger_assist_ns(pace, GB, 8 * GB, 100 * MB), 200 * MILLISECOND);
    assert_int_equal(trigger_patience_ns(100 * MB), 100 * trigger_patience_ns(KB));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_load_needs_no_help),
        cmocka_unit_test(a_cold_start_at_full_speed_does_not_overflow),
        cmocka_unit_test(a_twentyfold_step_after_a_quiet_spell_does_not_overflow),
        cmocka_unit_test(a_growing_live_set_is_followed_at_a_bounded_cost),
        cmocka_unit_test(gaps_beside_pins_stop_neither_whole_heap_cycles_nor_the_program),
        cmocka_unit_test(a_heap_that_gaps_have_filled_is_collected_whole),
        cmocka_unit_test(gaps_that_nothing_fits_are_not_taken_for_room),
        cmocka_unit_test(ten_times_the_roots_or_records_cost_no_more),
        cmocka_unit_test(a_soft_cache_larger_than_the_heap_is_cleared_in_time),
        cmocka_unit_test(a_soft_cache_that_fits_is_kept_however_much_garbage_is_promoted),
        cmocka_unit_test(old_marking_spares_a_tight_heap_its_assists),
        cmocka_unit_test(young_cycles_are_left_out_while_they_free_nothing),
        cmocka_unit_test(ageing_goes_on_only_while_most_aged_objects_die),
        cmocka_unit_test(only_the_last_whole_heap_cycle_of_a_rest_has_ageing),
        cmocka_unit_test(young_cycles_that_have_grown_dear_give_way_to_a_whole_heap_one),
        cmocka_unit_test(a_heap_grows_further_only_if_the_program_feels_its_cycles),
        cmocka_unit_test(a_busy_heap_earns_room_only_in_proportion_to_its_live_data),
        cmocka_unit_test(the_gang_grows_under_load_and_shrinks_without),
        cmocka_unit_test(the_nursery_soon_forgets_a_busier_time),
        cmocka_unit_test(a_heap_full_of_live_data_waits_for_allocation),
        cmocka_unit_test(the_heuristics_differ_as_documented),
        cmocka_unit_test(help_grows_past_the_ceiling_and_with_the_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
