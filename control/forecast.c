#include "control/forecast.h"

#include "base/report.h"

/* A sample counts for half where the program has allocated this share of its live data, plus this
 * much. More of either is steadier, and slower to notice that the program has changed. */
#define MEMORY_DIVISOR 4
#define LEAST_MEMORY (8 * MB)

/* The peak rate fades by this much in each collection. More keeps room for a burst for longer. */
#define PEAK_FADING 0.9

/* What has not been measured since the last whole-heap cycle moves this far towards the hopeful
 * guess, so that it is tried again in the end. More tries sooner, and more often in vain. */
#define FORGETTING 0.15

/* Live data is steady while it changes by less than this share. */
#define STEADY_DIVISOR 8

static double blend(double known, double seen, double weight) {
    return known + (seen - known) * weight;
}

/* A cycle that takes longer than planned runs out of room, so its time on the clock rises at once.
 */
static struct cost cost_blend(struct cost known, struct cost seen, double weight) {
    return (struct cost){.cpu_ns = (uint64_t)blend((double)known.cpu_ns, (double)seen.cpu_ns,
                                                   known.cpu_ns ? weight : 1),
                         .wall_ns = size_max(seen.wall_ns, (known.wall_ns + seen.wall_ns) / 2)};
}

static void young_learn(struct forecast *forecast, struct sample sample, size_t judged,
                        double weight) {
    size_t promoted = size_less(sample.live - sample.aged, forecast->live - forecast->aged);
    forecast->young = cost_blend(forecast->young, sample.cost, weight);
    forecast->promoted = blend(forecast->promoted, share_of(promoted, judged), weight);
    if (forecast->aged && sample.aged) { /* only then has nothing but aged objects become old */
        forecast->tenured = blend(forecast->tenured, share_of(promoted, forecast->aged), weight);
    }
    forecast->kept_soft |= sample.kept_soft;
    if (sample.scope == SCOPE_SEEDING && !forecast->live_at_seeding) {
        forecast->live_at_seeding = sample.live;
    }
}

/* With no young cycle to measure, guesses what one would have done. */
static void young_guess(struct forecast *forecast, size_t judged) {
    double traced = share_of(scaled(judged, forecast->newborn_kept), forecast->whole_live);
    uint64_t known = size_min(forecast->young.cpu_ns, forecast->whole.cpu_ns);
    forecast->young.cpu_ns =
        (uint64_t)blend((double)known, traced * (double)forecast->whole.cpu_ns, FORGETTING);
    forecast->promoted = forecast->newborn_kept;
}

static void strikes_count(struct forecast *forecast, struct sample sample) {
    if (!sample.crowded) {
        forecast->strikes = 0;
        forecast->record_live = 0;
    } else if (sample.held_up && sample.live > forecast->record_live) {
        forecast->strikes++;
        forecast->record_live = sample.live;
    }
}

static void whole_learn(struct forecast *forecast, struct sample sample, size_t judged) {
    size_t before = forecast->whole_live;
    size_t live = size_less(sample.live, sample.revived);
    if (sample.scope == SCOPE_INHERITING && forecast->live_at_seeding) {
        /* What was promoted meanwhile has replaced as much that died and kept its mark. */
        size_t floating = size_less(forecast->live, forecast->live_at_seeding);
        live = size_max(size_less(live, floating), size_min(live, before));
    }
    if (sample.newborn_kept >= 0) {
        forecast->newborn_kept = sample.newborn_kept;
    }
    if (sample.kept_soft || !forecast->kept_soft) { /* clearing them says nothing of the program */
        size_t made_old =
            size_less(forecast->live, before) + scaled(judged, forecast->newborn_kept);
        forecast->wasted = 1 - share_of(size_less(live, before), made_old);
    }
    forecast->renewed =
        share_of(scaled(judged, forecast->newborn_kept), size_max(live, 1)) * forecast->wasted;
    size_t change = size_less(live, before) + size_less(before, live);
    forecast->steady = change > before / STEADY_DIVISOR ? 0 : forecast->steady + 1;
    forecast->whole = cost_blend(forecast->whole, sample.cost, forecast->steady ? 0.5 : 1);
    forecast->whole_live = live;
    forecast->whole_old = size_less(usage_old(sample.after), sample.live - live);
    forecast->whole_spread = forecast->whole_old + sample.after.scattered;
    forecast->kept_soft = sample.kept_soft;
    forecast->live_at_seeding = 0;
    forecast->tenured = blend(forecast->tenured, 0, FORGETTING);
    if (!forecast->was_young) {
        young_guess(forecast, judged);
    }
    strikes_count(forecast, sample);
}

static inline bool is_share(double share) {
    return share >= 0 && share <= 1;
}

struct forecast forecast_learn(struct forecast forecast, struct sample sample) {
    ASSERT(sample.aged <= sample.live, "the aged objects to be among the live ones");
    size_t judged = size_less(forecast.last.young + sample.allocated, sample.after.young);
    size_t memory = forecast.whole_live / MEMORY_DIVISOR + LEAST_MEMORY;
    double weight = forecast.collections ? share_of(judged, judged + memory) : 1;

    double rate = (double)sample.allocated / (double)size_max(sample.program_ns, 1);
    double peak = (double)sample.allocated / (double)size_max(sample.interval_ns, 1);
    forecast.rate = blend(forecast.rate, rate, rate < forecast.rate && weight < 0.5 ? 0.5 : weight);
    forecast.peak_rate *= PEAK_FADING;
    forecast.peak_rate = peak > forecast.peak_rate ? peak : forecast.peak_rate;

    if (scope_is_young(sample.scope)) {
        young_learn(&forecast, sample, judged, weight);
    } else {
        whole_learn(&forecast, sample, judged);
    }
    forecast.last = sample.after;
    forecast.interval_ns = sample.interval_ns;
    forecast.live = sample.live;
    forecast.aged = sample.aged;
    forecast.was_young = scope_is_young(sample.scope);
    forecast.collections++;
    ASSERT(is_share(forecast.promoted) && is_share(forecast.newborn_kept) &&
               is_share(forecast.tenured) && is_share(forecast.wasted),
           "every share of the forecast to lie between 0 and 1");
    return forecast;
}
