#include "concurrent/cycle.h"

#include "base/native.h"
#include "collect/weak.h"
#include "concurrent/barriers.h"
#include "concurrent/updater.h"
#include "os/clock.h"
#include "regions/cards.h"

/* How long Final Mark traces before it lets the program go on and tries again later. */
#define FINAL_MARK_BUDGET (100 * MICROSECOND)

struct cycle {
    struct collector *collector;
    struct cycle_plan plan;
    struct cycle_result result;
    struct condemned condemned;
    bool marked, has_weak;
    size_t large_bytes;
};

static void degeneration_begin(struct cycle *cycle, const char *point) {
    cycle->result.end = CYCLE_DEGENERATED;
    cycle->result.degeneration = phase_begin(cycle->collector, PHASE_DEGENERATED);
    cycle->result.degeneration.text = point;
}

/* Runs a phase's job to its end, unless the cycle is abandoned. `interrupted` may be NULL. */
static bool cycle_work(struct cycle *cycle, struct job job, const char *point,
                       void (*interrupted)(struct collector *)) {
    struct collector *collector = cycle->collector;
    if (!collector->stopped) {
        collector_run(collector, job, cycle->plan.interrupt);
        unsigned interrupt = LOAD(cycle->plan.interrupt, RELAXED);
        if (interrupt == INTERRUPT_NONE) {
            return true;
        }
        if (interrupted) {
            interrupted(collector);
        }
        world_stop(&collector->world);
        collector->stopped = true;
        if (interrupt == INTERRUPT_ABANDON) {
            cycle->result.end = CYCLE_ABANDONED;
            return false;
        }
        degeneration_begin(cycle, point);
    }
    return collector_run(collector, job, NULL);
}

static void cycle_pause(struct cycle *cycle, enum phase phase, void (*operation)(void *)) {
    struct collector *collector = cycle->collector;
    struct notice notice = phase_begin(collector, phase);
    if (collector->stopped) {
        operation(cycle);
        phase_end(collector, &notice);
    } else {
        phase_end_pause(collector, &notice, world_pause(&collector->world, operation, cycle));
    }
}

static bool cycle_end_phase(struct cycle *cycle, struct notice *notice) {
    notice->abandoned = cycle->result.end == CYCLE_ABANDONED;
    phase_end(cycle->collector, notice);
    return !notice->abandoned;
}

static void pause_init_mark(void *argument) {
    struct cycle *cycle = argument;
    struct collector *collector = cycle->collector;
    cycle->condemned = (struct condemned){collector->space.epoch, !cycle->plan.young};
    free_set_begin_marking(&collector->free_set);
    cards_swap(&collector->space);
    marker_begin(&collector->marker, cycle->condemned, collector->clears_soft);
    STORE(&collector->world.marking, true, RELEASE);
}

static bool concurrent_mark(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    struct collection_set *set = &collector->collection_set;
    struct notice notice = phase_begin(collector, PHASE_MARK);
    collection_set_abandon(set); /* if Final Mark found too much to do */
    while (cycle_work(cycle, marker_job(&collector->marker), "Mark", NULL)) {
        if (marker_review_ephemerons(&collector->marker)) {
            continue;
        }
        if (!EXCHANGE(&collector->marker.buffered, false, RELAXED)) {
            collection_set_choose(set, cycle->condemned, cycle->plan.selection);
            break;
        }
        collector_handshake(collector);
    }
    return cycle_end_phase(cycle, &notice);
}

static void pause_final_mark(void *argument) {
    struct cycle *cycle = argument;
    struct collector *collector = cycle->collector;
    cycle->marked = marker_finish(&collector->marker, FINAL_MARK_BUDGET);
    if (!cycle->marked) {
        return;
    }
    STORE(&collector->world.marking, false, RELEASE);
    cycle->has_weak = weak_begin(collector);
    free_set_end_marking(&collector->free_set, cycle->condemned.old);
    if (collector->collection_set.count) {
        evacuator_begin(collector->evacuator);
        scan_begin(&collector->world);
        STORE(&collector->world.forwarding, true, RELEASE);
    }
}

static void concurrent_weak(struct collector *collector) {
    struct notice notice = phase_begin(collector, PHASE_WEAK);
    weak_process(collector);
    phase_end(collector, &notice);
}

static void concurrent_pin(struct collector *collector) {
    struct notice notice = phase_begin(collector, PHASE_PIN);
    collector_pin_stacks(collector, false);
    evacuator_allow_copies(collector->evacuator);
    phase_end(collector, &notice);
}

static void stripe_sweep(struct collector *collector, struct stripe stripe) {
    if (stripe.region) {
        sweep_region(&collector->free_set, stripe.region, collector->marker.condemned);
    }
}

/* Never interrupted: it is what frees memory, and half of it would leave dead objects that point
 * into reused memory. */
static void concurrent_sweep(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    struct notice notice = phase_begin(collector, PHASE_SWEEP);
    cycle->large_bytes = sweep_large(&collector->free_set, cycle->condemned);
    collector_each_stripe(collector, stripe_sweep);
    free_set_end_sweeping(&collector->free_set);
    phase_end(collector, &notice);
}

static void copies_count(struct collector *collector) {
    size_t copied = evacuator_retire(collector->evacuator);
    FETCH_ADD(&collector->world.evacuated_bytes, collector->stopped ? 0 : copied, RELAXED);
}

static bool concurrent_evacuate(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    struct notice notice = phase_begin(collector, PHASE_EVACUATE);
    cycle_work(cycle, evacuator_job(collector->evacuator), "Evacuation", copies_count);
    copies_count(collector);
    /* A barrier's copy has its bits, and so gets updated, only once the barrier has returned. */
    if (LOAD(&collector->evacuator->barrier_copied, RELAXED)) {
        collector_handshake(collector);
    }
    return cycle_end_phase(cycle, &notice);
}

static bool concurrent_update_refs(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    struct notice notice = phase_begin(collector, PHASE_UPDATE_REFS);
    struct updater updater = {.space = &collector->space,
                              .roots = collector->roots,
                              .listeners = &collector->listeners,
                              .young = cycle->plan.young,
                              .carded = collector->world.carded};
    cycle_work(cycle, updater_begin(&updater), "Update References", NULL);
    return cycle_end_phase(cycle, &notice);
}

/* A barrier may have loaded a stale reference just before it was updated, and still be reading
 * the original's header. */
static void concurrent_final_update_refs(struct collector *collector) {
    struct notice notice = phase_begin(collector, PHASE_FINAL_UPDATE_REFS);
    STORE(&collector->world.forwarding, false, RELEASE);
    collector_handshake(collector);
    phase_end(collector, &notice);
}

static void stripe_clean_up(struct collector *collector, struct stripe stripe) {
    bool collected = stripe.region && region_state(stripe.region) == REGION_COLLECTED;
    if (collected) {
        collection_set_settle(&collector->space, stripe.region, true);
    }
    collector_clear_marks(collector, stripe);
    if (collected) {
        sweep_recycle(&collector->free_set, stripe.region, sweep_worthwhile(&collector->space));
    }
}

static void concurrent_cleanup(struct cycle *cycle, size_t used_before) {
    struct collector *collector = cycle->collector;
    struct notice notice = phase_begin(collector, PHASE_CLEANUP);
    collector_each_stripe(collector, stripe_clean_up);
    collector->collection_set.count = 0;
    free_set_close(&collector->free_set, FOR_COLLECTOR);
    work_pool_reset(&collector->marker.pool);
    collector_count_live(collector, cycle->large_bytes);
    notice.used_before = used_before;
    phase_end(collector, &notice);
}

static void cycle_phases(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    cycle_pause(cycle, PHASE_INIT_MARK, pause_init_mark);
    weak_keep_ready(collector);
    while (!cycle->marked) {
        if (!concurrent_mark(cycle)) {
            return;
        }
        cycle_pause(cycle, PHASE_FINAL_MARK, pause_final_mark);
    }
    size_t used = free_set_used(&collector->free_set);
    bool moves = collector->collection_set.count > 0;
    if (cycle->has_weak) {
        concurrent_weak(collector);
    }
    if (moves) {
        concurrent_pin(collector);
    }
    concurrent_sweep(cycle);
    if (moves) {
        if (!concurrent_evacuate(cycle) || !concurrent_update_refs(cycle)) {
            return;
        }
        concurrent_final_update_refs(collector);
    }
    concurrent_cleanup(cycle, used);
}

struct cycle_result cycle_run(struct collector *collector, struct cycle_plan plan) {
    struct cycle cycle = {.collector = collector, .plan = plan};
    collector->young = plan.young;
    struct notice notice = phase_begin(collector, PHASE_CYCLE);
    if (collector->stopped) {
        degeneration_begin(&cycle, "Outside of Cycle");
    }
    cycle_phases(&cycle);
    cycle_end_phase(&cycle, &notice);
    return cycle.result;
}

bool cycles_init(struct collector *collector) {
    collector->world.hooks.catch_up = barrier_catch_up;
    collector->evacuator = evacuator_new(collector);
    return collector->evacuator != NULL;
}

void cycles_destroy(struct collector *collector) {
    native_free(collector->evacuator);
}
