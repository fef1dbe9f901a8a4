#include "control/trigger.h"

#include "os/clock.h"

/* The nursery starts small enough to stay in the last-level cache. It grows while young cycles
 * keep the collector busy for more than the high share of the time, and shrinks below the low. */
#define MIN_NURSERY (8 * MB)
#define HIGH_SHARE 0.12
#define LOW_SHARE 0.04

/* Without a budget the heap may be this many times its live data, plus a start. More collects
 * less often. */
#define GROWTH 1.9
#define COMPACT_GROWTH 1.3
#define START_SIZE (5 * MB)

/* Every cycle reads all the roots, so a byte of them earns the heap more room than a byte of live
 * data does, and the nursery at least its share of that. More reads them less often. */
#define ROOT_WEIGHT 4
#define NURSERY_PER_ROOT 2

/* A cycle is given this many times the room that it is expected to need. Assists start at half. */
#define MARGIN 2.2

/* The peak rate fades by this much in each collection. */
#define RATE_DECAY 0.9

/* Old garbage is looked for this often even if nothing is promoted, within 1% of the time. */
#define WHOLE_PERIOD (60 * SECOND)

/* The longest that one allocation helps. More avoids more degeneration, with a longer stall. */
#define MAX_ASSIST (2 * MILLISECOND)

/* How long an allocation that found no room helps before the cycle degenerates. More trades one
 * thread's stall against everybody's pause. */
#define PATIENCE (10 * MILLISECOND)

/* Both hold for each this many bytes, or a few huge allocations would outrun any cycle. */
#define HELP_UNIT MB

/* A full heap that nobody allocates in must not be collected again and again. */
#define MIN_DISTANCE (64 * KB)

/* Soft references are cleared once live data has passed this share of the limit. */
#define SOFT_SHARE 0.7

/* See `strikes`. Fewer would take more programs that only grow for a while for leaking ones. */
#define BRIM 0.91
#define MAX_STRIKES 10

static size_t scaled(size_t bytes, double factor) {
    return (size_t)((double)bytes * factor);
}

/* Rises at once, and falls by halves. */
static uint64_t duration_learn(uint64_t known, uint64_t seen) {
    return seen > known ? seen : (known + seen) / 2;
}

bool trigger_is_at_brim(size_t live, size_t max_heap) {
    return live >= scaled(max_heap, BRIM);
}

/* Gaps that the program cannot fill are no better than garbage. */
static size_t old_of(struct trigger_state state) {
    return size_less(state.used, state.young) + state.unusable;
}

struct trigger_history trigger_learn(struct trigger_history history, struct trigger_sample sample) {
    double interval = (double)size_max(sample.interval_ns, 1);
    double rate = (double)sample.allocated / interval;
    history.rate = rate > history.rate * RATE_DECAY ? rate : history.rate * RATE_DECAY;
    history.last_was_young = sample.young;
    history.roots = sample.after.roots;
    history.records = sample.after.records;
    history.unusable = sample.after.unusable;
    if (!sample.young) {
        history.whole_ns = duration_learn(history.whole_ns, sample.duration_ns);
        history.whole_live = sample.live;
        history.kept_soft = sample.kept_soft;
        if (!trigger_is_at_brim(sample.live, sample.max_heap)) {
            history.strikes = 0;
            history.record_live = 0;
        } else if (sample.held_share > 0.5 && sample.live > history.record_live) {
            history.strikes++;
            history.record_live = sample.live;
        }
        history.whole_old = old_of(sample.after);
        return history;
    }
    history.young_ns = duration_learn(history.young_ns, sample.duration_ns);
    double share = (double)sample.duration_ns / interval;
    history.nursery = size_max(history.nursery, MIN_NURSERY);
    if (share > HIGH_SHARE) {
        /* From what was really allocated, so that it cannot outgrow a small heap for ever. */
        history.nursery = scaled(size_min(history.nursery, sample.allocated), 1.5);
    } else if (share < LOW_SHARE) {
        /* Far below, it need not take many cycles to forget a busier time. */
        double known = (double)history.young_ns / interval / LOW_SHARE;
        history.nursery = scaled(history.nursery, known < 0.5 ? 0.5 : 0.85);
    }
    return history;
}

/* The size that the heap would be held to if its objects were packed. */
static size_t packed_capacity_of(struct trigger_settings settings, struct trigger_history history) {
    size_t live = history.whole_live;
    size_t traced = live + history.records + ROOT_WEIGHT * history.roots;
    size_t wanted = settings.soft_max;
    if (settings.follows_live || settings.heuristics == HEURISTICS_COMPACT) {
        double growth = settings.heuristics == HEURISTICS_COMPACT ? COMPACT_GROWTH : GROWTH;
        wanted = size_min(wanted, live + scaled(traced, growth - 1) + START_SIZE);
    }
    /* A soft limit below the live data would only make cycles run back to back. */
    size_t least = size_max(settings.min_heap, live + traced / 4);
    return size_clamp(wanted, least, settings.max_heap);
}

/* Pins can keep gaps from ever being closed. Gaps may take half of the room, and beyond that the
 * heap grows, or it would be left with none. */
static size_t capacity_of(struct trigger_settings settings, struct trigger_history history) {
    size_t packed = packed_capacity_of(settings, history);
    size_t least = history.whole_old + size_less(packed, history.whole_live) / 2;
    return size_min(size_max(packed, least), settings.max_heap);
}

struct selection trigger_tight_selection(enum heuristics heuristics) {
    return (struct selection){heuristics == HEURISTICS_AGGRESSIVE ? 0 : 10, 100, 50, 0, SIZE_MAX};
}

/* Gaps are reused where they lie, so moving pays only where it frees much, or where the gaps that
 * are too small to use have come to take half of the room. */
static struct selection selection_for(enum heuristics heuristics, bool young, bool fragmented,
                                      size_t most) {
    if (heuristics == HEURISTICS_AGGRESSIVE || heuristics == HEURISTICS_COMPACT) {
        return trigger_tight_selection(heuristics);
    }
    if (young) {
        return (struct selection){50, 70, 50, 100, most};
    }
    return fragmented ? (struct selection){15, 100, 30, 0, most}
                      : (struct selection){50, 100, 30, 50, most};
}

static size_t runway_of(struct trigger_history history, uint64_t duration_ns) {
    return scaled(duration_ns, history.rate * MARGIN);
}

struct trigger_plan trigger_plan(struct trigger_settings settings, struct trigger_history history,
                                 struct trigger_state state) {
    bool fixed = settings.heuristics == HEURISTICS_STATIC;
    size_t capacity = capacity_of(settings, history);
    size_t headroom = size_less(capacity, history.whole_old);
    size_t old = old_of(state) + state.outside;
    size_t free_of_old = size_less(capacity, old);

    /* The lower bound covers a rate or a live set that nobody has seen yet. The upper one leaves
     * the program some time between cycles, and assists make up the difference. */
    size_t runway = fixed ? capacity / 10 * 3 : runway_of(history, history.whole_ns);
    runway = size_clamp(runway, headroom / 3, headroom / 3 * 2);

    bool short_of_memory =
        history.whole_live > scaled(size_min(settings.soft_max, settings.max_heap), SOFT_SHARE);

    struct trigger_plan plan = {.capacity = capacity};
    if (settings.heuristics == HEURISTICS_AGGRESSIVE) {
        plan.young = settings.generational && !history.last_was_young;
        plan.after = 1;
        plan.cause = CAUSE_AGGRESSIVE;
    } else if (short_of_memory && history.kept_soft) {
        plan.after = MIN_DISTANCE; /* while there is still room for the cycle that clears them */
        plan.cause = CAUSE_OLD_FULL;
    } else if (!settings.generational) {
        plan.after = size_max(size_less(size_less(free_of_old, state.young), runway), MIN_DISTANCE);
        plan.cause = CAUSE_HEAP_FULL;
    } else if (free_of_old <= runway) {
        plan.after = MIN_DISTANCE;
        plan.cause = CAUSE_OLD_FULL;
    } else {
        size_t nursery = fixed ? capacity / 8 : size_max(history.nursery, MIN_NURSERY);
        /* Gaps are for the survivors. The other two thirds are for what is allocated meanwhile. */
        nursery = size_min(nursery,
                           size_max(size_less(free_of_old, state.scattered) / 3, free_of_old / 12));
        nursery = size_max(nursery, size_min(NURSERY_PER_ROOT * history.roots,
                                             size_less(free_of_old, state.scattered) / 2));
        plan.after = size_max(size_less(nursery, state.young), MIN_DISTANCE);
        plan.young = state.since_whole_ns < size_max(WHOLE_PERIOD, 100 * history.whole_ns);
        plan.cause = plan.young ? CAUSE_NURSERY_FULL : CAUSE_PERIODIC;
    }
    /* Old objects reach the brim only if they have outrun the plan. A cycle that kept soft
     * references might then free nothing. */
    plan.clears_soft = short_of_memory || trigger_is_at_brim(old_of(state), settings.max_heap);
    plan.give_up = history.strikes >= MAX_STRIKES;
    bool fragmented = size_less(history.whole_old, history.whole_live) >
                      size_less(packed_capacity_of(settings, history), history.whole_old);
    /* Copies are made when the heap is at its fullest, so they add to its peak. */
    size_t most_copied = size_max(capacity, state.used) / 12 + START_SIZE;
    plan.selection = selection_for(settings.heuristics, plan.young, fragmented,
                                   capacity < settings.max_heap ? most_copied : SIZE_MAX);
    return plan;
}

struct trigger_pace trigger_pace(struct trigger_settings settings, struct trigger_history history,
                                 size_t used, bool young) {
    size_t capacity = capacity_of(settings, history);
    /* Live data that has outgrown the capacity must be given the time to be found. */
    size_t ceiling = size_min(size_max(capacity / 8 * 9, used / 16 * 17), settings.max_heap);
    ceiling = size_min(ceiling, size_less(settings.max_heap, history.unusable));
    /* Until a cycle has been timed, and when the live data has grown since, guess from the size. */
    uint64_t guess = young ? size_max(history.nursery, MIN_NURSERY) / 8 : used / 4;
    return (struct trigger_pace){ceiling, size_less(ceiling, used) / 2,
                                 size_max(young ? history.young_ns : history.whole_ns, guess)};
}

/* Each time that the room falls by a factor of e, the helpers have done one more cycle's work. A
 * ceiling below max_heap may be passed, but not by much: a collector that is kept off the CPU would
 * otherwise let the heap grow for as long as that lasts. */
uint64_t trigger_assist_ns(struct trigger_pace pace, size_t used, size_t room, size_t bytes) {
    size_t wall = pace.ceiling + pace.ceiling / 32 + START_SIZE;
    size_t grace = size_min(pace.assist_below, size_less(wall, used)) / 8;
    room = size_min(room, size_max(size_less(pace.ceiling, used), grace));
    if (room >= pace.assist_below) {
        return 0;
    }
    double share = (double)bytes / (double)size_max(room, bytes);
    return size_min(scaled(pace.expected_ns, share), MAX_ASSIST * size_max(bytes / HELP_UNIT, 1));
}

uint64_t trigger_patience_ns(size_t bytes) {
    return PATIENCE * size_max(bytes / HELP_UNIT, 1);
}
