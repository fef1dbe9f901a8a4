#include "control/trigger.h"

#include "os/clock.h"

/* The nursery starts small enough to stay in the last-level cache. It grows while young cycles
 * keep the collector busy for more than the high share of the time, and shrinks below the low. */
#define MIN_NURSERY (8 * MB)
#define HIGH_SHARE 0.12
#define LOW_SHARE 0.04

/* Each running thread needs a few whole spans in every cycle. */
#define NURSERY_PER_THREAD (4 * MB)

/* Young cycles that do not pay are left out for two whole-heap cycles, and after that for this
 * many. More tries them less often, and notices later that the program has changed. */
#define MAX_REST 8

/* Ageing marks each survivor twice. It is left out in the same way where more than half of the aged
 * objects survive, unless those are under this share of the nursery and so cost little. */
#define AGED_NOISE (1.0 / 64)

/* Where young cycles keep more than this share and it then proves dead, dead old objects may have
 * kept it. Ageing is tried again at once, since it keeps that from starting over. */
#define SUSPECT_SURVIVAL 0.5

/* A small heap would be collected all the time if it only followed its live data. So while cycles
 * take much of the time, it is allowed more room, up to this much for each running thread and
 * this many times its live data, counting the start that every heap has. */
#define MAX_ALLOWANCE (64 * MB)
#define ALLOWANCE_PER_LIVE 12

/* Where most objects live for a middling time, whole-heap cycles do the work, and only room makes
 * them rarer. While they run for more than this share of the time, and the program feels it,
 * the allowance goes further: the heap may be this many times its live data. With the copies that
 * cycles make, that must stay within 2.5 times, the target for a heap with no budget. */
#define STRAINED_SHARE 0.25
#define STRAINED_GROWTH 2.3

/* Assists are heavy if collecting takes more than this share of the program's own time, as a mean
 * over about the last stretch of this length. */
#define HEAVY_SHARE 0.2
#define FELT_MEMORY (500 * MILLISECOND)

/* Without a budget the heap may be this many times its live data, plus a start. More collects
 * less often. */
#define GROWTH 1.75
#define COMPACT_GROWTH 1.3
#define START_SIZE (5 * MB)

/* Every cycle reads all the roots, so a byte of them earns the heap more room than a byte of live
 * data does, and the nursery at least its share of that. More reads them less often. */
#define ROOT_WEIGHT 4
#define NURSERY_PER_ROOT 2

/* A cycle is given this many times the room that it is expected to need. Assists start when a third
 * is left. */
#define MARGIN 1.7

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

static double share_of(size_t part, size_t whole) {
    return (double)size_min(part, whole) / (double)size_max(whole, 1);
}

static void whole_learn(struct trigger_history *history, struct trigger_sample sample) {
    size_t live = sample.live;
    if (sample.uses_old_marking && history->live_at_seeding) {
        /* What was promoted meanwhile has replaced as much that died and kept its mark. */
        history->promoted_ahead = size_less(history->live, history->live_at_seeding);
        live =
            size_max(size_less(live, history->promoted_ahead), size_min(live, history->whole_live));
    }
    size_t candidates = size_less(history->live + history->unjudged, history->whole_live);
    if (sample.kept_soft || !history->kept_soft) { /* clearing them says nothing of the program */
        history->wasted = 1 - share_of(size_less(live, history->whole_live), candidates);
    }
    history->whole_ns =
        duration_learn(history->whole_ns, sample.duration_ns + sample.old_marking_ns);
    history->whole_freed = size_less(history->used + sample.allocated, sample.after.used);
    history->whole_live = live;
    history->whole_old = size_less(old_of(sample.after), sample.live - live);
    history->kept_soft = sample.kept_soft;
    history->live_at_seeding = 0;
    history->period = (struct trigger_work){history->whole_ns, sample.allocated};
    history->lately = (struct trigger_work){0};
    history->cramped = false;
    if (sample.requested) { /* programs ask between phases, and the next may need far less */
        history->nursery = MIN_NURSERY;
    }
    history->rest -= history->rest > 0;
    bool suspect = history->survival > SUSPECT_SURVIVAL && history->wasted > 0.75;
    history->ageing_rest = suspect ? 0 : (unsigned)size_less(history->ageing_rest, 1);
    if (!trigger_is_at_brim(sample.live, sample.max_heap)) {
        history->strikes = 0;
        history->record_live = 0;
    } else if (sample.held_share > 0.5 && sample.live > history->record_live) {
        history->strikes++;
        history->record_live = sample.live;
    }
}

static double cost_of(struct trigger_work work) {
    return (double)work.ns / (double)size_max(work.bytes, 1);
}

static unsigned rest_after(unsigned last_rest, bool pays) {
    return pays ? 0 : (unsigned)size_clamp(4 * last_rest, 2, MAX_REST);
}

/* A young cycle does not pay if it frees a byte at more cost than a whole-heap cycle does, unless
 * what it keeps is there to stay. */
static void young_judge(struct trigger_history *history, struct trigger_sample sample) {
    size_t kept = size_less(sample.live + history->aged, history->live);
    size_t freed = size_less(history->used + sample.allocated, sample.after.used);
    double whole_cost = (double)history->whole_ns / (double)size_max(history->whole_freed, 1);
    bool pays = share_of(kept, history->unjudged) < 0.25 || history->wasted < 0.75 ||
                (double)sample.duration_ns < whole_cost * (double)freed;
    history->rest = history->last_rest = rest_after(history->last_rest, pays);
}

/* Young cycles get dearer as old objects and the gaps among them take the nursery's room. Once they
 * free a byte at more than the mean cost since the last whole-heap cycle began, it is time for the
 * next. A busy collector is needed too, or the figures would be mostly noise. */
static void period_judge(struct trigger_history *history, struct trigger_sample sample) {
    history->period.ns += sample.duration_ns;
    history->period.bytes += sample.allocated;
    history->lately.ns = history->lately.ns / 4 * 3 + sample.duration_ns;
    history->lately.bytes = history->lately.bytes / 4 * 3 + sample.allocated;
    history->cramped = history->whole_ns && sample.duration_ns > sample.interval_ns / 2 &&
                       history->live > history->whole_live &&
                       cost_of(history->lately) > cost_of(history->period);
}

/* Only the second of two cycles with ageing shows how many of the aged objects have become old. */
static void ageing_judge(struct trigger_history *history, struct trigger_sample sample) {
    if (history->aged && sample.aged) {
        size_t promoted = size_less(sample.live - sample.aged, history->live - history->aged);
        bool pays = promoted < size_max(history->aged / 2, scaled(history->unjudged, AGED_NOISE));
        history->ageing_rest = history->last_ageing_rest =
            rest_after(history->last_ageing_rest, pays);
    }
}

static void young_learn(struct trigger_history *history, struct trigger_sample sample) {
    double interval = (double)size_max(sample.interval_ns, 1);
    double share = (double)sample.duration_ns / interval;
    history->young_ns = duration_learn(history->young_ns, sample.duration_ns);
    history->survival = share_of(size_less(sample.live, history->live), history->unjudged);
    history->kept_soft |= sample.kept_soft;
    period_judge(history, sample);
    ageing_judge(history, sample);
    young_judge(history, sample);
    if (sample.uses_old_marking && !history->live_at_seeding) {
        history->live_at_seeding = sample.live;
    }
    history->nursery = size_max(history->nursery, MIN_NURSERY);
    if (share > HIGH_SHARE) {
        /* From what was really allocated, so that it cannot outgrow a small heap for ever. */
        history->nursery =
            size_max(history->nursery, scaled(size_min(history->nursery, sample.allocated), 1.5));
    } else if (share < LOW_SHARE) {
        /* Far below, it need not take many cycles to forget a busier time. */
        double known = (double)history->young_ns / interval / LOW_SHARE;
        history->nursery = scaled(history->nursery, known < 0.5 ? 0.5 : 0.85);
    }
}

static size_t allowance_learn(struct trigger_history history, struct trigger_sample sample,
                              size_t freed) {
    double share = share_of(sample.duration_ns, sample.interval_ns);
    double whole_share =
        share_of(sample.duration_ns + sample.old_marking_ns, sample.whole_interval_ns);
    size_t usual = MAX_ALLOWANCE * size_max(sample.after.threads, 1);
    size_t allowance = history.allowance;
    if (!sample.young && whole_share > STRAINED_SHARE && history.felt_share > HIGH_SHARE) {
        allowance = size_max(allowance, scaled(history.whole_live, GROWTH - 1)) + freed / 2;
    } else if (share < LOW_SHARE ||
               (!sample.young && allowance > usual && history.felt_share < LOW_SHARE)) {
        allowance -= allowance / 8;
    } else if (share > HIGH_SHARE && allowance < usual) {
        allowance = size_min(allowance + freed / 4, usual);
    }
    size_t most = size_max(usual, scaled(history.whole_live, STRAINED_GROWTH - 1));
    most = size_min(most, size_less(ALLOWANCE_PER_LIVE * history.whole_live, START_SIZE));
    return size_min(allowance, most);
}

struct trigger_history trigger_learn(struct trigger_history history, struct trigger_sample sample) {
    double rate = (double)sample.allocated / (double)size_max(sample.interval_ns, 1);
    history.rate = rate > history.rate * RATE_DECAY ? rate : history.rate * RATE_DECAY;
    history.collections++;
    history.felt_share +=
        (sample.felt_share - history.felt_share) * share_of(sample.interval_ns, FELT_MEMORY);
    history.roots = sample.after.roots;
    history.records = sample.after.records;
    history.unusable = sample.after.unusable;
    history.scattered = sample.after.scattered;
    history.unjudged = size_less(history.unjudged + sample.allocated, sample.after.young);
    /* Only the freeing of garbage counts, or a program that builds its data would earn room. */
    size_t freed = size_less(history.live + history.unjudged, sample.live);
    history.allowance = allowance_learn(history, sample, freed);
    (sample.young ? young_learn : whole_learn)(&history, sample);
    history.live = sample.live;
    history.aged = sample.aged;
    history.used = sample.after.used;
    history.unjudged = sample.after.young;
    return history;
}

unsigned trigger_workers(unsigned workers, struct trigger_sample sample) {
    double share = share_of(sample.duration_ns, sample.interval_ns);
    if (sample.felt_share > LOW_SHARE || share > 0.5) {
        return 2 * workers;
    }
    return share < HIGH_SHARE ? workers - 1 : workers;
}

/* The size that the heap would be held to if its objects were packed. */
static size_t packed_capacity_of(struct trigger_settings settings, struct trigger_history history) {
    size_t live = history.whole_live;
    size_t traced = live + history.records + ROOT_WEIGHT * history.roots;
    size_t wanted = settings.soft_max;
    if (settings.follows_live || settings.heuristics == HEURISTICS_COMPACT) {
        bool compact = settings.heuristics == HEURISTICS_COMPACT;
        double growth = compact ? COMPACT_GROWTH : GROWTH;
        size_t allowance = compact ? 0 : history.allowance;
        wanted =
            size_min(wanted, live + size_max(scaled(traced, growth - 1), allowance) + START_SIZE);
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
    return (struct selection){.min_garbage_percent = heuristics == HEURISTICS_AGGRESSIVE ? 0 : 10,
                              .skip_percent = 100,
                              .budget_percent = 50,
                              .most_bytes = SIZE_MAX};
}

/* Gaps are reused where they lie, so moving pays only where it frees much, or where the gaps that
 * are too small to use have come to take half of the room. */
static struct selection selection_for(enum heuristics heuristics, bool young, bool fragmented,
                                      size_t most) {
    if (heuristics == HEURISTICS_AGGRESSIVE || heuristics == HEURISTICS_COMPACT) {
        return trigger_tight_selection(heuristics);
    }
    if (young) {
        return (struct selection){.min_garbage_percent = 50,
                                  .skip_percent = 70,
                                  .budget_percent = 50,
                                  .min_gain_percent = 100,
                                  .most_bytes = most};
    }
    return (struct selection){.min_garbage_percent = fragmented ? 10 : 50,
                              .skip_percent = 100,
                              .budget_percent = fragmented ? 80 : 30,
                              .min_gain_percent = fragmented ? 0 : 50,
                              .most_bytes = most};
}

static size_t runway_of(struct trigger_history history, uint64_t duration_ns) {
    return scaled(duration_ns, history.rate * MARGIN);
}

/* What a plan divides up, in bytes. */
struct room {
    size_t headroom; /* what the last whole-heap collection left of the capacity */
    size_t free;     /* what old objects leave of it now */
    size_t runway;   /* what a whole-heap cycle needs to run in */
    bool short_of_runway;
};

static struct room room_of(struct trigger_settings settings, struct trigger_history history,
                           struct trigger_state state, size_t capacity) {
    size_t headroom = size_less(capacity, history.whole_old);
    size_t runway = settings.heuristics == HEURISTICS_STATIC ? capacity / 10 * 3
                                                             : runway_of(history, history.whole_ns);
    /* The lower bound covers a rate or a live set that nobody has seen yet. The upper one leaves
     * the program some time between cycles, and assists make up the difference. Where they are
     * heavy in any case, an early start would only make the cycles more frequent. */
    size_t most = history.felt_share > HEAVY_SHARE ? headroom / 3 : headroom / 3 * 2;
    return (struct room){.headroom = headroom,
                         .free = size_less(capacity, old_of(state) + state.outside),
                         .runway = size_clamp(runway, headroom / 3, most),
                         .short_of_runway = runway > headroom / 3};
}

static size_t nursery_of(struct trigger_settings settings, struct trigger_history history,
                         struct trigger_state state, struct room room, size_t capacity) {
    size_t nursery =
        size_max(history.nursery, size_max(MIN_NURSERY, state.threads * NURSERY_PER_THREAD));
    if (settings.heuristics == HEURISTICS_STATIC) {
        nursery = capacity / 8;
    }
    /* Gaps are for the survivors. The rest also has to hold what is allocated meanwhile, and a late
     * thread can make a cycle take far longer than the last did. */
    size_t whole = size_less(room.free, state.scattered);
    size_t fits = whole - size_clamp(runway_of(history, history.young_ns), whole / 8, whole / 3);
    nursery = size_min(nursery, size_max(fits, room.free / 6));
    nursery /= history.last_rest ? 3 : 1; /* it is only a trial */
    return size_max(nursery, size_min(NURSERY_PER_ROOT * history.roots, whole / 2));
}

/* Old marking is worth its rescans where a whole-heap cycle would otherwise need much of the room.
 * It starts in time to leave young cycles a third of that room, and is hurried at a sixth. */
static void generations_plan(struct trigger_plan *plan, struct trigger_settings settings,
                             struct trigger_history history, struct trigger_state state,
                             struct room room) {
    bool begun = state.old_marking != OLD_MARKING_OFF;
    bool suits = room.short_of_runway && settings.heuristics != HEURISTICS_STATIC;
    size_t least = begun || suits ? room.headroom / 6 : room.runway;
    if (room.free <= least || history.cramped) {
        plan->after = MIN_DISTANCE;
        plan->uses_old_marking = begun && room.free > 0;
        plan->cause = CAUSE_OLD_FULL;
        return;
    }
    size_t nursery = nursery_of(settings, history, state, room, plan->capacity);
    plan->after = size_max(size_less(nursery, state.young), MIN_DISTANCE);
    if (state.old_marking == OLD_MARKING_DONE) {
        plan->uses_old_marking = true;
        plan->cause = CAUSE_OLD_FULL;
        return;
    }
    plan->young = begun || state.since_whole_ns < size_max(WHOLE_PERIOD, 100 * history.whole_ns);
    plan->cause = plan->young ? CAUSE_NURSERY_FULL : CAUSE_PERIODIC;
    size_t promoted = scaled(nursery, history.survival);
    plan->old_marking_ns = scaled(history.whole_ns, share_of(promoted, room.free - least));
    promoted += history.promoted_ahead;
    plan->uses_old_marking =
        plan->young && suits &&
        room.free <= size_min(room.headroom / 3 + promoted, room.headroom / 3 * 2);
}

/* Only a young cycle gains from ageing in the one before. The whole-heap cycle that may end a rest
 * has ageing, or it would leave dead old objects again. */
static bool ageing_suits(enum heuristics heuristics, struct trigger_history history, bool young) {
    if (heuristics == HEURISTICS_AGGRESSIVE) {
        return history.collections % 7 < 5;
    }
    if (!young && history.rest > 1) {
        return false;
    }
    return !history.ageing_rest ||
           (!young && (history.ageing_rest == 1 || history.survival > SUSPECT_SURVIVAL));
}

struct trigger_plan trigger_plan(struct trigger_settings settings, struct trigger_history history,
                                 struct trigger_state state) {
    size_t capacity = capacity_of(settings, history);
    struct room room = room_of(settings, history, state, capacity);
    /* Until a whole-heap cycle has run, nothing says how much of what is promoted stays alive. */
    size_t limit = size_min(settings.soft_max, settings.max_heap);
    size_t promoted = history.whole_ns ? size_less(history.live, history.whole_live) : 0;
    bool short_of_memory =
        history.whole_live + scaled(promoted, 1 - history.wasted) > scaled(limit, SOFT_SHARE);
    bool in_doubt = !history.whole_ns && history.live > limit / 2;

    struct trigger_plan plan = {.capacity = capacity};
    if (settings.heuristics == HEURISTICS_AGGRESSIVE) {
        /* Of every five, three are young. The second of those starts old marking. */
        unsigned turn = history.collections % 5;
        plan.young = settings.generational && turn != 1 && turn != 4;
        plan.uses_old_marking = settings.generational && turn >= 2;
        plan.after = 1;
        plan.cause = CAUSE_AGGRESSIVE;
    } else if ((short_of_memory || in_doubt) && history.kept_soft) {
        plan.after = MIN_DISTANCE; /* while there is still room for the cycle that clears them */
        plan.cause = CAUSE_OLD_FULL;
    } else if (!settings.generational || (history.rest && !state.old_marking)) {
        plan.after =
            size_max(size_less(size_less(room.free, state.young), room.runway), MIN_DISTANCE);
        plan.cause = CAUSE_HEAP_FULL;
    } else {
        generations_plan(&plan, settings, history, state, room);
    }
    plan.ages = settings.generational && ageing_suits(settings.heuristics, history, plan.young);
    /* Old objects reach the brim only if they have outrun the plan. A cycle that kept soft
     * references might then free nothing. */
    plan.clears_soft = short_of_memory || trigger_is_at_brim(old_of(state), settings.max_heap);
    plan.give_up = history.strikes >= MAX_STRIKES;
    bool fragmented =
        history.cramped || size_less(history.whole_old, history.whole_live) >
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
    /* Gaps are left to the survivors, since young cycles are slow among old objects. Live data that
     * has outgrown the capacity must be given the time to be found. */
    size_t gaps =
        young ? size_min(history.scattered, size_less(capacity, history.whole_old) / 2) : 0;
    size_t ceiling = size_min(size_max(capacity - gaps, used / 16 * 17), settings.max_heap);
    ceiling = size_min(ceiling, size_less(settings.max_heap, history.unusable));
    /* Until a cycle has been timed, and when the live data has grown since, guess from the size. */
    uint64_t guess = young ? size_max(history.nursery, MIN_NURSERY) / 8 : used / 4;
    /* A soft cache can fill any room, and the cycle that clears it must have some left. */
    size_t assist_below = size_less(ceiling, used) / (history.kept_soft ? 2 : 3);
    return (struct trigger_pace){ceiling, assist_below,
                                 size_max(young ? history.young_ns : history.whole_ns, guess)};
}

/* Each time that the room falls by a factor of e, the helpers have done one more cycle's work. A
 * ceiling below max_heap may be passed, but not by much: a collector that is kept off the CPU would
 * otherwise let the heap grow for as long as that lasts. */
uint64_t trigger_assist_ns(struct trigger_pace pace, size_t used, size_t room, size_t bytes) {
    size_t wall = pace.ceiling + pace.ceiling / 64 + START_SIZE;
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
