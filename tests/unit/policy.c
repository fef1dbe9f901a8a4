/* The forecast, the sizes and the rules, run against a simulated program and collector. */
#include <stdio.h>

#include "tests/support/fixture.h"
#include "tests/support/simulation.h"

static const struct program loading = {.rate = 0.5, .survival = 1, .growth = 1};
static const struct program serving = {.rate = 1, .survival = 0.04};
static const struct program queueing = {.rate = 1, .survival = 1};

/* With `live` bytes loaded, and no budget. */
static struct simulation simulation_with(size_t live) {
    struct simulation sim = simulation_new(64 * GB, true, true);
    simulate(&sim, loading, (double)live / loading.rate / 1e9 / 4);
    while (sim.live < live) {
        simulate(&sim, loading, 0.001);
    }
    return sim;
}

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
        simulate(&sim, (struct program){.rate = 2, .survival = 1, .growth = 1}, 0.05);
        simulate(&sim, (struct program){.rate = 2, .survival = 0.2}, 2);
        assert_int_equal(sim.overflows, 0);
    }
}

static void a_twentyfold_step_after_a_quiet_spell_does_not_overflow(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation sim = simulation_new(GB, generational, false);
        simulate(&sim, loading, 0.8);
        simulate(&sim, (struct program){.rate = 0.1, .survival = 0.04}, 600);
        assert_true(sim.assisted == 0);
        simulate(&sim, (struct program){.rate = 2, .survival = 0.04}, 30);
        assert_int_equal(sim.overflows, 0);
    }
}

static void a_growing_live_set_is_followed_at_a_bounded_cost(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation sim = simulation_new(64 * GB, generational, true);
        for (int second = 0; second < 40; second++) {
            simulate(&sim, (struct program){.rate = 0.5, .survival = 0.1, .growth = 0.05}, 1);
            assert_in_range(sim.peak, sim.live, sim.live / 4 * 7 + 32 * MB);
        }
        assert_in_range(sim.whole_cycles, 5, generational ? 60 : 400);
    }
}

static void gaps_beside_pins_stop_neither_whole_heap_cycles_nor_the_program(void **state) {
    (void)state;
    for (int generational = 0; generational < 2; generational++) {
        struct simulation plain = simulation_new(16 * GB, generational, true);
        plain.live = 3 * MB;
        struct simulation pinned = plain;
        pinned.stuck = 30 * MB;
        assert_true(simulation_cost(&pinned, serving, 20) <
                    2.5 * simulation_cost(&plain, serving, 20));
        assert_in_range(pinned.peak, pinned.stuck, pinned.stuck + 2 * plain.peak);
    }
}

static struct plan plan_for(struct settings settings, size_t live, size_t used) {
    struct forecast forecast = {.whole_live = live, .whole_old = used};
    return rules_plan(&(struct situation){settings, forecast, .usage.used = used});
}

static void a_heap_that_is_full_is_collected_whole_once_something_is_allocated(void **state) {
    (void)state;
    struct settings settings = simulation_new(GB, true, false).situation.settings;
    for (size_t live = 10 * MB; live <= GB; live += GB - 10 * MB) {
        assert_int_equal(plan_for(settings, live, GB).collection.scope, SCOPE_WHOLE);
        assert_in_range(plan_for(settings, live, GB).after, 1, MB);
    }
}

static void survivors_that_are_soon_replaced_are_copied_only_out_of_emptier_regions(void **state) {
    (void)state;
    struct situation now = {
        .settings = simulation_new(GB, true, false).situation.settings,
        .forecast = {.whole_live = 10 * MB, .whole_old = 10 * MB},
        .usage.used = GB,
    };
    assert_in_range(rules_plan(&now).collection.selection.min_garbage_percent, 20, 50);
    now.forecast.renewed = 1;
    assert_in_range(rules_plan(&now).collection.selection.min_garbage_percent, 80, 95);
}

static void gaps_that_nothing_fits_are_not_taken_for_room(void **state) {
    (void)state;
    struct simulation sim = simulation_new(GB, true, false);
    simulate(&sim, loading, 0.4);
    simulate(&sim, (struct program){.rate = 1, .survival = 0.04, .splintering = 2}, 100);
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
            costs[i] = simulation_cost(&sim, serving, 20);
            assert_in_range(sim.peak, 0, 2 * bytes + 16 * MB);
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
        sim.old = sim.soft = sim.situation.forecast.live = sim.situation.forecast.whole_live =
            400 * MB;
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
    sim.assisted = sim.assisted_at_end = 0;
    simulate(&sim, serving, 300);
    assert_int_equal(sim.overflows, 0);
    assert_in_range(sim.inheritances, 5, 20);
    assert_true(sim.assisted < sim.now / 1000);
}

static void a_light_load_with_no_budget_helps_no_cycle_that_moves_objects(void **state) {
    (void)state;
    struct simulation sim = simulation_with(400 * MB);
    (void)simulation_cost(&sim, (struct program){.rate = 0.06, .survival = 0.04, .moving = 0.7},
                          200);
    assert_true(sim.inheritances > 3 && sim.whole_cycles > 3);
    assert_true(sim.assisted == 0);
    assert_in_range(sim.peak, sim.live, sim.live / 3 * 4);
}

static void young_cycles_are_left_out_while_they_free_nothing(void **state) {
    (void)state;
    struct simulation sim = simulation_with(100 * MB);
    (void)simulation_cost(&sim, queueing, 10);
    assert_true(sim.young_cycles == 0 && sim.whole_cycles > 10);
    (void)simulation_cost(&sim, serving, 10);
    assert_in_range(sim.whole_cycles, 1, sim.young_cycles / 10);
}

static void ageing_goes_on_only_while_most_aged_objects_die(void **state) {
    (void)state;
    assert_false(simulation_new(4 * GB, false, false).plan.collection.ages);
    struct simulation sim = simulation_with(400 * MB);
    static const struct program programs[] = {{.rate = 1, .survival = 0.1, .dies_aged = 0.9},
                                              {.rate = 1, .survival = 0.1},
                                              {.rate = 1, .survival = 0.01, .finalized = 0.1}};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        unsigned ageing = 0;
        simulate(&sim, programs[i], 20);
        for (int look = 0; look < 100; look++) {
            simulate(&sim, programs[i], 0.1);
            ageing += sim.plan.collection.ages && scope_is_young(sim.plan.collection.scope);
        }
        assert_true(i == 1 ? ageing < 35 : ageing > 50);
    }
}

static double room_share(size_t live, struct program program) {
    struct simulation sim = simulation_with(live);
    (void)simulation_cost(&sim, program, 60);
    return (double)sim.peak / (double)live - 1;
}

static void room_follows_the_load_and_is_a_smaller_share_of_a_larger_heap(void **state) {
    (void)state;
    struct program light = {.rate = 0.01, .survival = 0.04};
    assert_true(room_share(400 * MB, light) < 0.2);
    assert_true(room_share(400 * MB, queueing) > 0.4 && room_share(400 * MB, queueing) < 0.6);
    assert_true(room_share(4 * MB, serving) > 1 && room_share(4 * MB, serving) < 4);
}

static void more_headroom_takes_more_memory_and_less_cpu_time(void **state) {
    (void)state;
    double cost = 1e9;
    size_t peak = 0;
    for (int doublings = 0; doublings < 4; doublings++) {
        struct simulation sim = simulation_with(200 * MB);
        sim.situation.settings.headroom = 0.5 * (1 << doublings);
        double less = simulation_cost(&sim, queueing, 20);
        assert_true(less < 0.7 * cost && sim.peak > peak + 30 * MB);
        cost = less;
        peak = sim.peak;
    }
}

static void short_lived_outside_memory_needs_only_young_cycles(void **state) {
    (void)state;
    struct simulation sim = simulation_with(100 * MB);
    (void)simulation_cost(&sim, (struct program){.rate = 0.01, .survival = 0.001, .owning = 100},
                          20);
    assert_in_range(sim.whole_cycles, 0, sim.young_cycles / 20);
    assert_true(sim.young_cycles > 0);
}

static void a_leak_is_given_up_on_only_at_the_brim(void **state) {
    (void)state;
    struct simulation sim = simulation_new(256 * MB, true, false);
    while (!sim.plan.give_up && sim.live < 256 * MB) {
        simulate(&sim, (struct program){.rate = 4, .survival = 0.04, .growth = 0.01}, 0.01);
    }
    assert_in_range(sim.live, 230 * MB, 255 * MB);
}

static void old_marks_do_not_wait_for_ever_when_promotion_ends(void **state) {
    (void)state;
    struct simulation sim = simulation_with(400 * MB);
    for (int i = 0; i < 10000 && !sim.situation.old_marking; i++) {
        simulate(&sim, serving, 0.01);
    }
    assert_int_not_equal(sim.situation.old_marking, OLD_MARKING_OFF);
    sim.live = MB;
    (void)simulation_cost(&sim, (struct program){.rate = 0.1}, 300);
    assert_in_range(sim.peak, MB, 16 * MB);
}

/* Something that each rule keeps small. */
static double harm_of(enum cause rule, bool ignored) {
    struct simulation sim = simulation_with(200 * MB);
    sim.situation.ignored_rules = ignored ? 1U << rule : 0;
    switch (rule) {
    case CAUSE_SOFT_CACHE:
        sim = simulation_new(256 * MB, true, false);
        sim.situation.ignored_rules = ignored ? 1U << rule : 0;
        sim.live = 30 * MB;
        simulate(&sim, (struct program){.rate = 0.5, .survival = 0.4, .cached = 0.4}, 10);
        return sim.overflows;
    case CAUSE_OUTSIDE:
        (void)simulation_cost(&sim, (struct program){.rate = 0.1, .survival = 0.04, .hiding = 50},
                              20);
        return (double)sim.peak_outside;
    case CAUSE_HEAP_FULL:
        return simulation_cost(&sim, queueing, 20);
    case CAUSE_OLD_FULL:
        (void)simulation_cost(&sim, (struct program){.rate = 1, .survival = 0.3}, 20);
        return (double)sim.peak;
    default: /* data that has been dropped under a light load */
        sim.live = MB;
        (void)simulation_cost(&sim, (struct program){.rate = 0.1}, 30);
        return (double)sim.peak;
    }
}

static void some_program_is_worse_off_without_each_rule(void **state) {
    (void)state;
    static const enum cause rules[] = {CAUSE_SOFT_CACHE, CAUSE_OUTSIDE, CAUSE_HEAP_FULL,
                                       CAUSE_OLD_FULL, CAUSE_PERIODIC};
    unsigned idle = 0;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        double with = harm_of(rules[i], false);
        double without = harm_of(rules[i], true);
        print_message("Rule %d: %g with it, and %g without\n", rules[i], with, without);
        idle += without <= 1.2 * with;
    }
    assert_int_equal(idle, 0);
}

/* One line of a log that was written with log_level=debug. */
struct moment {
    size_t allocated, rate, live; /* MB, MB/s, MB */
    unsigned promoted, whole_us;
};

static bool moment_read(FILE *log, struct moment *moment) {
    char line[256];
    return fgets(line, sizeof line, log) &&
           /* NOLINTNEXTLINE(cert-err34-c): the count of conversions is checked */
           sscanf(strstr(line, "Forecast:"),
                  "Forecast: allocated %zuM, rate %zuM/s, promoted %u%%, young %*uus, whole %uus, "
                  "live %zuM",
                  &moment->allocated, &moment->rate, &moment->promoted, &moment->whole_us,
                  &moment->live) == 5;
}

/* Each line says what the program did since the one before. */
static void the_benchmarks_traces_replay_within_the_room(void **state) {
    (void)state;
    static const char *const names[] = {"broker",  "cache", "sessions",
                                        "sidecar", "trees", "window"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/%s.log", TRACES, names[i]);
        FILE *log = fopen(path, "r");
        assert_non_null(log);
        struct simulation sim = simulation_new(64 * GB, true, true);
        size_t most_live = 0;
        for (struct moment moment; moment_read(log, &moment);) {
            size_t bytes = size_less(moment.allocated * MB, sim.allocated);
            sim.live = size_min(sim.live, moment.live * MB);
            sim.trace_rate = (double)((moment.live + 1) * MB) / (1e3 * (moment.whole_us + 1000));
            struct program program = {.rate = (double)((moment.rate + 1) * MB) / 1e9,
                                      .growth = share_of(moment.live * MB - sim.live, bytes)};
            program.survival = moment.promoted / 100.0;
            program.survival =
                program.growth > program.survival ? program.growth : program.survival;
            while (sim.allocated < moment.allocated * MB) {
                simulate(&sim, program, 1e-9);
            }
            most_live = size_max(most_live, sim.live);
        }
        assert_true(feof(log) && fclose(log) == 0 && sim.allocated > 500 * MB);
        print_message("%s: %zu MB for %zu, with %u young and %u whole-heap cycles\n", names[i],
                      sim.peak / MB, most_live / MB, sim.young_cycles, sim.whole_cycles);
        assert_in_range(sim.peak, most_live, most_live / 4 * 7 + 12 * MB);
        assert_in_range(sim.whole_cycles, 1, 20 + 4 * sim.allocated / (most_live + 8 * MB));
    }
}

static void the_gang_grows_under_load_and_shrinks_without(void **state) {
    (void)state;
    struct sample sample = {.cost.wall_ns = SECOND, .interval_ns = 4 * SECOND};
    assert_int_equal(pace_workers(4, sample), 4);
    sample.stalled_ns = SECOND / 2;
    assert_int_equal(pace_workers(4, sample), 8);
    sample = (struct sample){.cost.wall_ns = SECOND, .interval_ns = 100 * SECOND};
    assert_int_equal(pace_workers(4, sample), 3);
}

static void the_nursery_soon_forgets_a_busier_time(void **state) {
    (void)state;
    struct simulation sim = simulation_new(16 * GB, true, false);
    simulate(&sim, (struct program){.rate = 1, .survival = 0.2}, 4);
    assert_true(sim.plan.after > 256 * MB);
    for (unsigned until = sim.young_cycles + 20; sim.young_cycles < until;) {
        simulate(&sim, (struct program){.rate = 1}, 0.001);
    }
    assert_in_range(sim.plan.after, 0, 16 * MB);
}

static void the_heuristics_differ_as_documented(void **state) {
    (void)state;
    struct settings settings = simulation_new(1000 * MB, false, false).situation.settings;
    settings.heuristics = HEURISTICS_STATIC;
    assert_int_equal(plan_for(settings, 200 * MB, 200 * MB).after, 500 * MB);
    settings.heuristics = HEURISTICS_COMPACT;
    assert_int_equal(
        plan_for(settings, 200 * MB, 200 * MB).collection.selection.min_garbage_percent, 10);
    settings.heuristics = HEURISTICS_AGGRESSIVE;
    assert_int_equal(plan_for(settings, 200 * MB, 200 * MB).after, 1);
    assert_int_equal(
        plan_for(settings, 200 * MB, 200 * MB).collection.selection.min_garbage_percent, 0);
}

static void help_grows_past_the_ceiling_and_with_the_allocation(void **state) {
    (void)state;
    struct pace pace = {.ceiling = GB, .assist_below = 256 * MB, .expected_ns = SECOND};
    assert_int_equal(pace_assist_ns(pace, 512 * MB, 8 * GB, KB), 0);
    uint64_t at_ceiling = pace_assist_ns(pace, GB, 8 * GB, KB);
    assert_in_range(at_ceiling, 1, MILLISECOND);
    assert_int_equal(pace_assist_ns(pace, GB + 64 * MB, 8 * GB, KB), 2 * MILLISECOND);
    assert_int_equal(pace_assist_ns(pace, GB, 8 * GB, 100 * MB), 200 * MILLISECOND);
    assert_int_equal(pace_patience_ns(100 * MB), 100 * pace_patience_ns(KB));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_load_needs_no_help),
        cmocka_unit_test(a_cold_start_at_full_speed_does_not_overflow),
        cmocka_unit_test(a_twentyfold_step_after_a_quiet_spell_does_not_overflow),
        cmocka_unit_test(a_growing_live_set_is_followed_at_a_bounded_cost),
        cmocka_unit_test(gaps_beside_pins_stop_neither_whole_heap_cycles_nor_the_program),
        cmocka_unit_test(a_heap_that_is_full_is_collected_whole_once_something_is_allocated),
        cmocka_unit_test(survivors_that_are_soon_replaced_are_copied_only_out_of_emptier_regions),
        cmocka_unit_test(gaps_that_nothing_fits_are_not_taken_for_room),
        cmocka_unit_test(ten_times_the_roots_or_records_cost_no_more),
        cmocka_unit_test(a_soft_cache_larger_than_the_heap_is_cleared_in_time),
        cmocka_unit_test(a_soft_cache_that_fits_is_kept_however_much_garbage_is_promoted),
        cmocka_unit_test(old_marking_spares_a_tight_heap_its_assists),
        cmocka_unit_test(a_light_load_with_no_budget_helps_no_cycle_that_moves_objects),
        cmocka_unit_test(young_cycles_are_left_out_while_they_free_nothing),
        cmocka_unit_test(ageing_goes_on_only_while_most_aged_objects_die),
        cmocka_unit_test(room_follows_the_load_and_is_a_smaller_share_of_a_larger_heap),
        cmocka_unit_test(more_headroom_takes_more_memory_and_less_cpu_time),
        cmocka_unit_test(short_lived_outside_memory_needs_only_young_cycles),
        cmocka_unit_test(a_leak_is_given_up_on_only_at_the_brim),
        cmocka_unit_test(old_marks_do_not_wait_for_ever_when_promotion_ends),
        cmocka_unit_test(some_program_is_worse_off_without_each_rule),
        cmocka_unit_test(the_benchmarks_traces_replay_within_the_room),
        cmocka_unit_test(the_gang_grows_under_load_and_shrinks_without),
        cmocka_unit_test(the_nursery_soon_forgets_a_busier_time),
        cmocka_unit_test(the_heuristics_differ_as_documented),
        cmocka_unit_test(help_grows_past_the_ceiling_and_with_the_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
