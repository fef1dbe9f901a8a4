#include "tests/support/simulation.h"

#define SPAN (128 * KB)
#define ROOT_RATE 4.0 /* bytes per nanosecond */
#define CYCLE_OVERHEAD 200000.0
#define HIDDEN_ALLOWANCE (16 * MB)

static size_t used(const struct simulation *sim) {
    return sim->old + sim->aged + sim->stuck + sim->condemned + sim->young;
}

static struct usage usage_of(const struct simulation *sim, struct program program) {
    return (struct usage){.used = used(sim),
                          .granted = size_min(sim->committed, sim->plan.capacity),
                          .young = sim->young,
                          .scattered = sim->scattered,
                          .unusable = sim->splinters,
                          .roots = sim->roots,
                          .records = sim->records,
                          .owned = scaled(sim->situation.forecast.whole_live, program.owning),
                          .owned_growth = scaled(sim->promoted, program.owning),
                          .threads = sim->threads,
                          .workers = 1};
}

static void plan_make(struct simulation *sim, struct program program) {
    sim->situation.usage = usage_of(sim, program);
    sim->situation.since_whole_ns = (uint64_t)(sim->now - sim->whole_ended);
    sim->situation.owners_are_due = scaled(sim->promoted, program.hiding) > HIDDEN_ALLOWANCE;
    sim->plan = rules_plan(&sim->situation);
}

struct simulation simulation_new(size_t max_heap, bool generational, bool follows_live) {
    struct simulation sim = {.situation.settings = {.generational = generational,
                                                    .headroom = follows_live,
                                                    .max_heap = max_heap,
                                                    .soft_max = max_heap},
                             .threads = 1,
                             .trace_rate = 1};
    plan_make(&sim, (struct program){0});
    return sim;
}

static void young_sweep(struct simulation *sim, struct program program) {
    size_t survivors = scaled(sim->condemned, program.survival + program.finalized);
    size_t promoted = scaled(sim->aged, (1 - program.dies_aged) * program.survival /
                                            (program.survival + program.finalized + 1e-9));
    sim->aged = sim->plan.collection.ages ? survivors : 0;
    promoted += survivors - sim->aged;
    sim->old += promoted;
    sim->promoted += promoted;
    sim->scattered = size_less(sim->scattered, promoted);
    sim->splinters += scaled(promoted, program.splintering);
    if (sim->situation.old_marking) {
        sim->floating += size_less(promoted, scaled(sim->condemned, program.growth));
    }
}

static void whole_sweep(struct simulation *sim, struct program program) {
    size_t before = sim->old;
    sim->clearings += sim->plan.clears_soft;
    sim->soft = sim->plan.clears_soft ? 0 : sim->soft;
    sim->old = size_less(sim->live, scaled(sim->young, program.growth)) + sim->soft +
               scaled(sim->condemned, program.finalized);
    sim->old += sim->plan.collection.scope == SCOPE_INHERITING ? sim->floating : 0;
    sim->scattered = size_min(size_less(before, sim->old) / 2, sim->old / 4);
    sim->aged = sim->floating = sim->splinters = sim->promoted = 0;
    sim->situation.old_marking = OLD_MARKING_OFF;
    sim->whole_ended = sim->now;
}

static void cycle_begin(struct simulation *sim, struct program program) {
    enum scope scope = sim->plan.collection.scope;
    size_t traced = scaled(sim->young, program.survival) + sim->aged;
    if (scope == SCOPE_WHOLE || (scope == SCOPE_INHERITING && !sim->situation.old_marking)) {
        traced = sim->live;
    } else if (scope == SCOPE_INHERITING) { /* it reads the owed cards, and sweeps */
        traced += sim->live / 32;
    }
    traced += scope_is_young(scope) ? 0 : scaled(sim->live, program.moving);
    traced += scope_is_young(scope) ? 0 : sim->records + (sim->plan.clears_soft ? 0 : sim->soft);
    sim->work = CYCLE_OVERHEAD + (double)traced / sim->trace_rate + (double)sim->roots / ROOT_RATE;
    sim->work_left = sim->work += scope == SCOPE_INHERITING ? sim->old_work : 0;
    sim->worked += sim->work;
    sim->pace =
        pace_of(sim->situation.settings, sim->situation.forecast, used(sim), scope_is_young(scope));
    sim->inheritances += scope == SCOPE_INHERITING;
    sim->condemned = sim->young;
    sim->young = 0;
    sim->began = sim->now;
    sim->cycling = true;
}

static void cycle_end(struct simulation *sim, struct program program) {
    enum scope scope = sim->plan.collection.scope;
    bool young = scope_is_young(scope);
    double stalled = sim->assisted - sim->assisted_at_end;
    double interval = sim->now - sim->ended;
    struct sample sample = {.scope = scope,
                            .cost = {(uint64_t)sim->work, (uint64_t)(sim->now - sim->began)},
                            .interval_ns = (uint64_t)interval,
                            .program_ns = (uint64_t)(interval - stalled) * sim->threads,
                            .stalled_ns = (uint64_t)stalled,
                            .allocated = sim->since_end,
                            .revived = scaled(sim->condemned, program.finalized),
                            .newborn_kept = program.survival,
                            .held_up = 2 * stalled > interval};
    sim->soft += scaled(sim->condemned, program.cached);
    (young ? young_sweep : whole_sweep)(sim, program);
    *(young ? &sim->young_cycles : &sim->whole_cycles) += 1;
    sim->condemned = 0;
    if (!young) {
        sample.cost.cpu_ns += sim->old_marking.cpu_ns;
        sample.cost.wall_ns += sim->old_marking.wall_ns;
        sim->old_marking = (struct cost){0};
        sim->old_work = 0;
    } else if (scope == SCOPE_SEEDING && !sim->situation.old_marking) {
        sim->situation.old_marking = OLD_MARKING_UNDER_WAY;
        sim->old_work = (double)sim->live / sim->trace_rate;
    }
    sample.live = sim->old + sim->aged;
    sample.aged = sim->aged;
    sample.kept_soft = sim->soft > 0;
    sample.crowded = rules_is_crowded(sample.live, sim->situation.settings.max_heap);
    sample.after = usage_of(sim, program);
    sim->situation.forecast = forecast_learn(sim->situation.forecast, sample);
    plan_make(sim, program);
    sim->committed = size_min(sim->committed, size_max(used(sim), sim->plan.capacity));
    sim->cycling = false;
    sim->ended = sim->now;
    sim->assisted_at_end = sim->assisted;
    sim->since_end = 0;
}

static void old_mark(struct simulation *sim, struct program program, double duration) {
    sim->old_marking.wall_ns = sim->old_marking.cpu_ns += (uint64_t)duration;
    sim->worked += duration;
    sim->old_work -= duration;
    if (sim->old_work <= 0) {
        sim->old_work = 0;
        sim->situation.old_marking = OLD_MARKING_DONE;
        plan_make(sim, program);
        sim->plan.after += sim->since_end;
    }
}

static void span_allocate(struct simulation *sim, struct program program) {
    sim->young += SPAN;
    sim->allocated += SPAN;
    sim->since_end += SPAN + scaled(SPAN, program.owning);
    sim->live += scaled(SPAN, program.growth);
    sim->peak = size_max(sim->peak, used(sim));
    sim->committed = size_max(sim->committed, used(sim));
    sim->peak_outside =
        size_max(sim->peak_outside, scaled(sim->promoted + sim->young, program.owning) +
                                        scaled(sim->promoted, program.hiding));
}

void simulate(struct simulation *sim, struct program program, double seconds) {
    size_t max_heap = sim->situation.settings.max_heap;
    for (double end = sim->now + seconds * 1e9; sim->now < end;) {
        double step = (double)SPAN / program.rate;
        span_allocate(sim, program);
        if (!sim->cycling && sim->since_end >= sim->plan.after) {
            cycle_begin(sim, program);
        }
        if (sim->cycling) {
            double help =
                (double)pace_assist_ns(sim->pace, used(sim), size_less(max_heap, used(sim)), SPAN);
            sim->assisted += help;
            sim->work_left -= step + 2 * help;
            step += help;
        } else if (sim->situation.old_marking == OLD_MARKING_UNDER_WAY) {
            old_mark(sim, program, step);
        }
        sim->now += step;
        bool overflow = used(sim) + sim->splinters > max_heap;
        sim->overflows += overflow;
        if (sim->cycling && (sim->work_left <= 0 || overflow)) {
            cycle_end(sim, program);
        }
    }
}

double simulation_cost(struct simulation *sim, struct program program, double seconds) {
    simulate(sim, program, seconds / 2);
    sim->worked = sim->assisted = sim->assisted_at_end = 0;
    sim->allocated = sim->peak = sim->peak_outside = 0;
    sim->young_cycles = sim->whole_cycles = 0;
    simulate(sim, program, seconds);
    return sim->worked / (double)sim->allocated;
}
