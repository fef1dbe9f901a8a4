#include "control/rules.h"

#include "base/report.h"
#include "os/clock.h"

/* A full heap that nobody allocates in must not be collected again and again. */
#define MIN_DISTANCE (64 * KB)

/* Soft references are cleared once live data has passed this share of the limit. More keeps a
 * larger cache, and leaves the cycle that clears it less room to run in. */
#define SOFT_SHARE 0.7

/* A program can drop old data without promoting any. So a whole-heap cycle comes after the first
 * time, or that many times its own cost. The wait doubles while the live data is steady, up to the
 * second time and factor. More of any gives memory back later, and costs less. */
#define FIRST_REVIEW (3 * SECOND)
#define FIRST_REVIEW_COSTS 8
#define LAST_REVIEW (60 * SECOND)
#define LAST_REVIEW_COSTS 100
#define MAX_DOUBLINGS 5

/* Ageing marks each survivor twice. It is left out where more than this share of them survive
 * again, unless they are under the second share of what is allocated and so cost little. */
#define TENURED_SHARE 0.5
#define AGED_NOISE (1.0 / 64)

/* Updating references costs a part of what marking does. So a whole-heap cycle moves objects only
 * to free this share of the room, which would otherwise be gaps. */
#define GAIN_DIVISOR 6

/* A region with this much garbage is emptied however soon its survivors will die. More copies less,
 * and leaves the program more gaps to allocate in. */
#define MOST_RENEWED 0.9

/* Copies add to the heap's peak, so a cycle makes no more than this share of it, and this much. */
#define COPIED_DIVISOR 12
#define LEAST_COPIED (4 * MB)

/* See `strikes`. Fewer would take more programs that only grow for a while for leaking ones. */
#define CROWDED_SHARE 0.91
#define MAX_STRIKES 10

bool rules_is_crowded(size_t live, size_t max_heap) {
    return live >= scaled(max_heap, CROWDED_SHARE);
}

static bool memory_is_short(const struct situation *now) {
    const struct forecast *forecast = &now->forecast;
    size_t promoted = forecast->whole.cpu_ns ? size_less(forecast->live, forecast->whole_live) : 0;
    return forecast->whole_live + scaled(promoted, 1 - forecast->wasted) >
           scaled(size_min(now->settings.soft_max, now->settings.max_heap), SOFT_SHARE);
}

static bool is_marking_old(const struct situation *now) {
    return now->old_marking != OLD_MARKING_OFF;
}

/* With old marking, a whole-heap cycle needs little runway, and is worth waiting for. */
static size_t least_free_of(const struct situation *now, struct sizes sizes) {
    if (now->old_marking == OLD_MARKING_DONE) {
        return sizes.least_free;
    }
    return is_marking_old(now) || sizes.marks_early ? sizes.least_free / 2
                                                    : size_max(sizes.least_free, sizes.runway);
}

/* The rules. Each gives whether it applies, and then sets the scope and the distance of a plan that
 * stands for a whole-heap cycle at once. */

/* Of every five cycles, three are young, and the last two of those seed old marking. */
static bool aggressive(const struct situation *now, struct sizes sizes, struct plan *plan) {
    static const enum scope turns[] = {SCOPE_YOUNG, SCOPE_WHOLE, SCOPE_SEEDING, SCOPE_SEEDING,
                                       SCOPE_INHERITING};
    (void)sizes;
    if (now->settings.generational) {
        plan->collection.scope = turns[now->forecast.collections % COUNT_OF(turns)];
    }
    plan->after = 1;
    return now->settings.heuristics == HEURISTICS_AGGRESSIVE;
}

/* Until a whole-heap cycle has run, nothing says how much of what is promoted stays alive. The
 * first keeps the soft references, so it must leave room for a second. */
static bool soft_cache(const struct situation *now, struct sizes sizes, struct plan *plan) {
    (void)plan;
    return now->forecast.kept_soft && !now->forecast.whole.cpu_ns &&
           now->forecast.live > sizes.capacity / 2;
}

static bool outside(const struct situation *now, struct sizes sizes, struct plan *plan) {
    (void)plan;
    return now->owners_are_due ||
           now->usage.owned_growth > size_min(sizes.room, sizes.outside_allowance) / 2;
}

static void room_use_up(const struct situation *now, struct sizes sizes, struct plan *plan) {
    plan->after = size_max(size_less(sizes.free, now->usage.young + sizes.runway), MIN_DISTANCE);
}

static bool heap_full(const struct situation *now, struct sizes sizes, struct plan *plan) {
    room_use_up(now, sizes, plan);
    return !sizes.young_pays && !is_marking_old(now);
}

static bool old_full(const struct situation *now, struct sizes sizes, struct plan *plan) {
    room_use_up(now, sizes, plan);
    plan->collection.scope = is_marking_old(now) && sizes.free ? SCOPE_INHERITING : SCOPE_WHOLE;
    return sizes.free <= least_free_of(now, sizes);
}

static void nursery_use_up(const struct situation *now, struct sizes sizes, struct plan *plan) {
    plan->after = size_max(size_less(sizes.nursery, now->usage.young), MIN_DISTANCE);
}

static bool periodic(const struct situation *now, struct sizes sizes, struct plan *plan) {
    uint64_t cost = now->forecast.whole.cpu_ns;
    uint64_t wait = size_max(FIRST_REVIEW, FIRST_REVIEW_COSTS * cost)
                    << size_min(now->forecast.steady, MAX_DOUBLINGS);
    nursery_use_up(now, sizes, plan);
    plan->collection.scope = is_marking_old(now) ? SCOPE_INHERITING : SCOPE_WHOLE;
    return now->old_marking != OLD_MARKING_UNDER_WAY &&
           now->since_whole_ns >= size_min(wait, size_max(LAST_REVIEW, LAST_REVIEW_COSTS * cost));
}

/* Old marking is worth its rescans where a whole-heap cycle would lack runway. It starts in time to
 * end before old objects take the nursery's room, and gets its share of each interval. */
static bool nursery_full(const struct situation *now, struct sizes sizes, struct plan *plan) {
    size_t promoted = scaled(sizes.nursery, now->forecast.promoted);
    size_t start = sizes.least_free + promoted + sizes.marking_room;
    bool seeds =
        sizes.marks_early && sizes.free <= size_min(start, sizes.room - sizes.least_free / 2);
    nursery_use_up(now, sizes, plan);
    plan->collection.scope = seeds ? SCOPE_SEEDING : SCOPE_YOUNG;
    plan->old_marking_ns =
        scaled(now->forecast.whole.wall_ns,
               share_of(promoted, size_less(sizes.free, least_free_of(now, sizes))));
    return true;
}

static const struct rule {
    enum cause cause;
    bool (*applies)(const struct situation *now, struct sizes sizes, struct plan *plan);
} rules[] = {
    {CAUSE_AGGRESSIVE, aggressive},     {CAUSE_SOFT_CACHE, soft_cache}, {CAUSE_OUTSIDE, outside},
    {CAUSE_HEAP_FULL, heap_full},       {CAUSE_OLD_FULL, old_full},     {CAUSE_PERIODIC, periodic},
    {CAUSE_NURSERY_FULL, nursery_full},
};

/* A whole-heap cycle ages unless it keeps so much that no young cycle will follow. Otherwise it
 * would leave dead old objects, and in a queue those keep all that comes after them. */
static bool ageing_suits(const struct situation *now, enum scope scope) {
    const struct forecast *forecast = &now->forecast;
    if (now->settings.heuristics == HEURISTICS_AGGRESSIVE) {
        return forecast->collections % 7 < 5;
    }
    if (!scope_is_young(scope)) {
        return forecast->newborn_kept < TENURED_SHARE;
    }
    return forecast->tenured < TENURED_SHARE || forecast->promoted < AGED_NOISE;
}

struct selection rules_tight_selection(enum heuristics heuristics) {
    return (struct selection){.min_garbage_percent = heuristics == HEURISTICS_AGGRESSIVE ? 0 : 10,
                              .skip_percent = 100,
                              .budget_percent = 50,
                              .most_bytes = SIZE_MAX};
}

/* Gaps are reused where they lie, so moving pays only where it frees much. */
static struct selection selection_for(const struct situation *now, struct sizes sizes,
                                      enum scope scope) {
    static const struct selection young = {.min_garbage_percent = 50,
                                           .skip_percent = 70,
                                           .budget_percent = 50,
                                           .min_gain_percent = 100};
    static const struct selection whole = {.min_garbage_percent = 35,
                                           .skip_percent = 100,
                                           .budget_percent = 30,
                                           .min_gain_percent = 50};
    static const struct selection fragmented = {
        .min_garbage_percent = 10, .skip_percent = 100, .budget_percent = 80};
    enum heuristics heuristics = now->settings.heuristics;
    if (heuristics == HEURISTICS_AGGRESSIVE || heuristics == HEURISTICS_COMPACT) {
        return rules_tight_selection(heuristics);
    }
    struct selection selection = scope_is_young(scope) ? young
                                 : sizes.fragmented    ? fragmented
                                                       : whole;
    if (!sizes.young_pays) { /* or else a young cycle will empty the newest regions for less */
        double gain = share_of(sizes.room / GAIN_DIVISOR, now->forecast.whole_live);
        selection.min_gain_percent =
            (unsigned)size_min(selection.min_gain_percent, scaled(100, gain));
    }
    /* The more of the survivors are replaced by the next cycle, the less their copies are worth. */
    if (!scope_is_young(scope) && !sizes.fragmented) {
        selection.min_garbage_percent = (unsigned)size_max(
            selection.min_garbage_percent, scaled(100, now->forecast.renewed * MOST_RENEWED));
    }
    size_t peak = size_max(sizes.capacity, now->usage.used);
    selection.most_bytes =
        sizes.capacity < now->settings.max_heap ? peak / COPIED_DIVISOR + LEAST_COPIED : SIZE_MAX;
    return selection;
}

struct plan rules_plan(const struct situation *now) {
    struct sizes sizes = sizes_of(now->settings, now->forecast, now->usage);
    struct plan plan = {0};
    for (const struct rule *rule = rules; !plan.collection.cause; rule++) {
        ASSERT(rule < rules + COUNT_OF(rules), "the last rule to apply always");
        plan = (struct plan){.after = MIN_DISTANCE, .capacity = sizes.capacity};
        if (!(now->ignored_rules >> rule->cause & 1) && rule->applies(now, sizes, &plan)) {
            plan.collection.cause = rule->cause;
        }
    }
    enum scope scope = plan.collection.scope;
    plan.outside_allowance = sizes.outside_allowance;
    plan.collection.ages = now->settings.generational && ageing_suits(now, scope);
    plan.collection.selection = selection_for(now, sizes, scope);
    /* Old objects crowd the heap only if they have outrun the plan. A cycle that kept soft
     * references might then free nothing. */
    plan.clears_soft =
        memory_is_short(now) || rules_is_crowded(usage_old(now->usage), now->settings.max_heap);
    plan.give_up = now->forecast.strikes >= MAX_STRIKES;
    return plan;
}
