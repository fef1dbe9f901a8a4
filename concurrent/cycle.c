#include "concurrent/cycle.h"

#include "base/native.h"
#include "collect/keeping.h"
#include "collect/old_marking.h"
#include "collect/pinning.h"
#include "collect/weak.h"
#include "concurrent/barriers.h"
#include "concurrent/updater.h"
#include "regions/cards.h"
#include "regions/word_pins.h"
#include "threads/handshake.h"

struct cycle {
    struct collector *collector;
    struct collection collection;
    const unsigned *interrupt;
    struct cycle_result result;
    struct condemned condemned;
    bool pinned; /* every stack has pinned what it holds */
    bool moves;  /* the collection set is not empty */
    struct large_census large;
    size_t used_before;
    struct updater updater;
    struct stripe_job stripes;
    struct job job;      /* of the current phase, over one of those two */
    struct notice whole; /* of PHASE_CYCLE */
    struct notice phase; /* of the last phase that could be interrupted */
    bool resumed;        /* that phase has begun already */
};

static void degeneration_begin(struct cycle *cycle, const char *point) {
    cycle->result.end = CYCLE_DEGENERATED;
    cycle->result.degeneration = phase_begin(cycle->collector, PHASE_DEGENERATED);
    cycle->result.degeneration.text = point;
}

/* Runs a phase's job to its end, unless the cycle is abandoned or suspended. `interrupted` may be
 * NULL. */
static bool cycle_work(struct cycle *cycle, struct job job, const char *point,
                       void (*interrupted)(struct collector *)) {
    struct collector *collector = cycle->collector;
    if (!collector->stopped) {
        collector_run(collector, job, cycle->interrupt);
        unsigned interrupt = LOAD(cycle->interrupt, RELAXED);
        if (interrupt == INTERRUPT_NONE) {
            return true;
        }
        if (interrupted) {
            interrupted(collector);
        }
        if (interrupt == INTERRUPT_SUSPEND) {
            cycle->result.end = CYCLE_SUSPENDED;
            return false;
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

/* Runs the job of a phase that needs no pause to end soon, and that a full collection cannot take
 * over from. So it goes on to its end, unless the cycle is suspended. */
static bool cycle_work_through(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    if (!collector->stopped && collector_run(collector, cycle->job, cycle->interrupt)) {
        return true;
    }
    if (!collector->stopped && LOAD(cycle->interrupt, RELAXED) == INTERRUPT_SUSPEND) {
        cycle->result.end = CYCLE_SUSPENDED;
        return false;
    }
    return collector_run(collector, cycle->job, NULL);
}

/* For a phase that can be interrupted. Gives false if it is resumed, and so has begun already. */
static bool cycle_begin_phase(struct cycle *cycle, enum phase phase) {
    bool begins = !cycle->resumed;
    if (begins) {
        cycle->phase = phase_begin(cycle->collector, phase);
    }
    cycle->resumed = false;
    return begins;
}

/* Gives whether the cycle goes on. */
static bool cycle_end_phase(struct cycle *cycle, struct notice *notice) {
    if (cycle->result.end == CYCLE_SUSPENDED) {
        return false;
    }
    notice->abandoned = cycle->result.end == CYCLE_ABANDONED;
    phase_end(cycle->collector, notice);
    return !notice->abandoned;
}

/* Finishes old marking, if the time between cycles was not enough for it. */
static bool concurrent_inherit(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    cycle_begin_phase(cycle, PHASE_OLD_MARK);
    if (cycle_work(cycle, marker_job(&collector->old_marker), "Mark", NULL)) {
        old_marking_bequeath(collector);
    }
    return cycle_end_phase(cycle, &cycle->phase);
}

/* Gives whether the cycle goes on. */
static bool old_marking_arrange(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    bool begun = collector->old_marking != OLD_MARKING_OFF;
    if (scope_is_young(cycle->collection.scope)) {
        if (cycle->collection.scope == SCOPE_SEEDING && !begun) {
            old_marking_begin(collector);
        }
    } else if (cycle->collection.scope == SCOPE_INHERITING && begun) {
        return concurrent_inherit(cycle);
    } else {
        old_marking_end(collector);
    }
    return true;
}

static void barriers_enter_marking(void *argument) {
    struct cycle *cycle = argument;
    struct collector *collector = cycle->collector;
    marker_open(&collector->marker, cycle->condemned, collector->clears_soft);
    collector->space.ageing = cycle->collection.ages;
    cards_swap(&collector->space);
    collector->world.barriers.cards = collector->carded ? collector->space.write_cards : NULL;
    collector->world.barriers.pinning = true;
    STORE(&collector->world.barriers.marking, MARKING_ENTERING, RELEASE);
}

/* Runs on whichever thread gave the round's last answer, as does the start of the next round. */
static void stores_have_landed(void *collector) {
    breakpoint(&((struct collector *)collector)->listeners, BREAK_BARRIERS_ON, 0);
}

static void stacks_begin_marking(void *argument) {
    struct collector *collector = argument;
    keeping_guard_stores(collector);
    free_set_begin_marking(&collector->free_set);
    bool young = collector->young && !collector->marker.seeded;
    stacks_begin_pass(&collector->world.stacks, young ? PASS_YOUNG : 0);
    STORE(&collector->world.barriers.marking, MARKING_ON, RELEASE);
    breakpoint(&collector->listeners, BREAK_EPOCH_BEGUN, 0);
}

/* Three rounds. No stack may be marked until every barrier is on. Otherwise:
 *
 *     thread A, which has marked its stack     thread B, which has no barrier yet
 *     x = load(&list->head)
 *                                              store(&list->head, NULL)
 *
 * and nothing would mark x. Nor may a stack be marked until every store that began before then has
 * landed, which is what the empty round in the middle waits for. Otherwise:
 *
 *     thread A, which has a barrier            thread B
 *     finds NULL in the slot, marks nothing
 *                                              store(&slot, x), with no barrier yet
 *                                              marks its stack, which no longer holds x
 *                                              x = load(&slot)
 *     overwrites x
 *
 * Until its last answer a thread also marks what it stores, since it may move an object from its
 * unmarked stack to a new object, which is never traced. */
static void concurrent_init_mark(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    struct notice notice = phase_begin(collector, PHASE_INIT_MARK);
    cycle->condemned = (struct condemned){.epochs = collector->space.epoch,
                                          .aged = collector->aged_bytes > 0,
                                          .old = !scope_is_young(cycle->collection.scope)};
    struct round stacks = {
        .prepare = stacks_begin_marking, .argument = collector, .retires_tlabs = true};
    struct round stores = {.conclude = stores_have_landed, .argument = collector, .then = &stacks};
    struct round barriers = {.prepare = barriers_enter_marking, .argument = cycle, .then = &stores};
    stacks_begin_cycle(&collector->world.stacks);
    deputy_prepare(&collector->world.deputy, &collector->world.stacks);
    collector_handshake(collector, &barriers);
    breakpoint(&collector->listeners, BREAK_FRAMES_UNREAD, 0);
    coroutines_capture(&collector->coroutines, collector->young && !collector->marker.seeded);
    keeping_begin_marking(collector);
    marker_begin(&collector->marker);
    weak_keep_ready(collector);
    phase_end(collector, &notice);
}

static bool queued_trace(struct cycle *cycle) {
    struct marker *marker = &cycle->collector->marker;
    while (cycle_work(cycle, marker_job(marker), "Mark", NULL)) {
        if (!marker_review_ephemerons(marker) && !keeping_trace_next(cycle->collector)) {
            return true;
        }
    }
    return false;
}

static bool concurrent_mark(struct cycle *cycle) {
    cycle_begin_phase(cycle, PHASE_MARK);
    queued_trace(cycle);
    return cycle_end_phase(cycle, &cycle->phase);
}

static bool concurrent_final_mark(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    if (cycle_begin_phase(cycle, PHASE_FINAL_MARK)) {
        satb_begin_closing(&collector->marker);
        collector_handshake(collector, &(struct round){0});
    } else if (!queued_trace(cycle)) {
        return cycle_end_phase(cycle, &cycle->phase);
    }
    do {
        breakpoint(&collector->listeners, BREAK_MARK_CLOSING, 0);
    } while (!satb_close(&collector->marker) && queued_trace(cycle));
    return cycle_end_phase(cycle, &cycle->phase);
}

static void concurrent_weak(struct collector *collector) {
    struct notice notice = phase_begin(collector, PHASE_WEAK);
    weak_process(collector);
    phase_end(collector, &notice);
}

/* Gives whether there is anything to move. */
static bool collection_set_fill(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    collector->collection_set.cut_short = false;
    if (!keeping_forbids_moving(collector)) {
        collection_set_choose(&collector->collection_set, cycle->condemned,
                              cycle->collection.selection);
    }
    return collector->collection_set.count > 0;
}

static void barriers_begin_forwarding(void *argument) {
    struct collector *collector = ((struct cycle *)argument)->collector;
    evacuator_begin(collector->evacuator);
    pinning_begin(collector);
    collector->world.barriers.pinning = false;
    STORE(&collector->world.barriers.marking, MARKING_OFF, RELAXED);
    STORE(&collector->world.barriers.forwarding, true, RELEASE);
}

static void copies_begin(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    cycle->pinned = true;
    /* First, since it keeps copies out of the regions that are about to be swept. */
    free_set_end_marking(&collector->free_set, cycle->condemned);
    if (!keeping_forbids_moving(collector)) {
        evacuator_allow_copies(collector->evacuator);
    }
}

/* Whatever the program loads stays where it is until copies begin, so do not wait to be woken. */
static void copies_begin_if_quick(void *argument) {
    struct cycle *cycle = argument;
    if (pinning_try(cycle->collector)) {
        copies_begin(cycle);
    }
}

static void stripe_spare_old(struct collector *collector, struct stripe stripe) {
    if (stripe.region) {
        collection_set_spare_old(&collector->space, stripe.region);
    }
}

/* The load barrier can come on one thread at a time, because nothing is copied until the last. */
static void concurrent_pin(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    struct notice notice = phase_begin(collector, PHASE_PIN);
    if (collector->collection_set.spares_old) {
        collector_each_stripe(collector, stripe_spare_old);
    }
    collector_handshake(collector, &(struct round){.prepare = barriers_begin_forwarding,
                                                   .conclude = copies_begin_if_quick,
                                                   .argument = cycle});
    if (!cycle->pinned) {
        pinning_finish(collector, false);
        copies_begin(cycle);
    }
    phase_end(collector, &notice);
}

static void stripe_sweep(struct collector *collector, struct stripe stripe) {
    if (stripe.region) {
        sweep_region(&collector->free_set, stripe.region, collector->marker.condemned);
    }
}

/* Never abandoned: it is what frees memory, and half of it would leave dead objects that point into
 * reused memory. */
static bool concurrent_sweep(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    if (cycle_begin_phase(cycle, PHASE_SWEEP)) {
        if (!cycle->pinned) {
            collector_stop_marking(collector, false);
            free_set_end_marking(&collector->free_set, cycle->condemned);
        }
        cycle->large = sweep_large(&collector->free_set, cycle->condemned);
        breakpoint(&collector->listeners, BREAK_LARGE_SWEPT, 0);
        cycle->job = collector_stripe_job(collector, &cycle->stripes, stripe_sweep);
    }
    if (cycle_work_through(cycle)) {
        free_set_end_sweeping(&collector->free_set);
    }
    return cycle_end_phase(cycle, &cycle->phase);
}

static void copies_count(struct collector *collector) {
    size_t copied = evacuator_retire(collector->evacuator);
    FETCH_ADD(&collector->world.evacuated_bytes, collector->stopped ? 0 : copied, RELAXED);
}

static bool concurrent_evacuate(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    if (cycle_begin_phase(cycle, PHASE_EVACUATE)) {
        stacks_rewind(&collector->world.stacks);
    }
    cycle_work(cycle, evacuator_job(collector->evacuator), "Evacuation", copies_count);
    if (cycle->result.end == CYCLE_SUSPENDED) {
        return false;
    }
    copies_count(collector);
    /* Updating walks the buffers that were filled during marking, so they must be retired. And a
     * barrier's copy has its bits, and so gets updated, only once the barrier has returned. */
    collector_handshake(collector, &(struct round){.retires_tlabs = true});
    return cycle_end_phase(cycle, &cycle->phase);
}

static bool concurrent_update_refs(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    if (cycle_begin_phase(cycle, PHASE_UPDATE_REFS)) {
        cycle->updater = (struct updater){.space = &collector->space,
                                          .roots = collector->roots,
                                          .listeners = &collector->listeners,
                                          .young = scope_is_young(cycle->collection.scope),
                                          .carded = collector->carded};
        cycle->job = updater_begin(&cycle->updater);
    }
    cycle_work(cycle, cycle->job, "Update References", NULL);
    return cycle_end_phase(cycle, &cycle->phase);
}

static void barriers_stop_forwarding(void *world) {
    STORE(&((struct world *)world)->barriers.forwarding, false, RELAXED);
}

/* A barrier may have loaded a stale reference just before it was updated, and still be reading
 * the original's header. */
static void concurrent_final_update_refs(struct collector *collector) {
    struct notice notice = phase_begin(collector, PHASE_FINAL_UPDATE_REFS);
    collector_handshake(collector, &(struct round){.prepare = barriers_stop_forwarding,
                                                   .argument = &collector->world});
    phase_end(collector, &notice);
}

static void stripe_clean_up(struct collector *collector, struct stripe stripe) {
    bool collected = stripe.region && region_state(stripe.region) == REGION_COLLECTED;
    if (collected) {
        collection_set_settle(&collector->space, stripe.region, true);
    }
    old_marking_note_cards(collector, stripe);
    collector_clear_marks(collector, stripe);
    if (collected) {
        sweep_recycle(&collector->free_set, stripe.region, sweep_worthwhile(&collector->free_set));
    }
}

static void concurrent_cleanup(struct cycle *cycle) {
    struct collector *collector = cycle->collector;
    if (cycle_begin_phase(cycle, PHASE_CLEANUP)) {
        collector->marker.seeded = NULL;
        if (!scope_is_young(cycle->collection.scope)) {
            old_marking_end(collector);
        }
        if (collector->old_marking == OLD_MARKING_OFF) {
            word_pins_clear(&collector->space);
        }
        cycle->job = collector_stripe_job(collector, &cycle->stripes, stripe_clean_up);
    }
    if (!cycle_work_through(cycle)) {
        return;
    }
    collector->collection_set.count = 0;
    free_set_close(&collector->free_set, FOR_COLLECTOR);
    work_pool_reset(&collector->marker.pool);
    collector_count_live(collector, cycle->large);
    collector_age_roots(collector);
    cycle->phase.used_before = cycle->used_before;
    phase_end(collector, &cycle->phase);
}

/* `from` is PHASE_CYCLE, or the phase in which the cycle was suspended. */
static void cycle_phases(struct cycle *cycle, enum phase from) {
    struct collector *collector = cycle->collector;
    if (from <= PHASE_OLD_MARK) {
        if (!old_marking_arrange(cycle)) {
            return;
        }
        concurrent_init_mark(cycle);
    }
    if (from <= PHASE_FINAL_MARK) {
        if ((from <= PHASE_MARK && !concurrent_mark(cycle)) || !concurrent_final_mark(cycle)) {
            return;
        }
        cycle->used_before = free_set_used(&collector->free_set);
        if (!collector->young) {
            collector_sample_newborn(collector);
        }
        if (weak_is_needed(collector)) {
            concurrent_weak(collector);
        }
        keeping_end_marking(collector);
        cycle->moves = collection_set_fill(cycle);
        if (cycle->moves) {
            concurrent_pin(cycle);
        }
    }
    if (from <= PHASE_SWEEP && !concurrent_sweep(cycle)) {
        return;
    }
    if (cycle->moves && from <= PHASE_UPDATE_REFS) {
        if ((from <= PHASE_EVACUATE && !concurrent_evacuate(cycle)) ||
            !concurrent_update_refs(cycle)) {
            return;
        }
        concurrent_final_update_refs(collector);
    }
    concurrent_cleanup(cycle);
}

struct cycle_result cycle_run(struct collector *collector, struct collection collection,
                              const unsigned *interrupt) {
    struct cycle *cycle = collector->cycle;
    *cycle =
        (struct cycle){.collector = collector, .collection = collection, .interrupt = interrupt};
    collector->young = scope_is_young(collection.scope);
    cycle->whole = phase_begin(collector, PHASE_CYCLE);
    if (collector->stopped) {
        degeneration_begin(cycle, "Outside of Cycle");
    }
    cycle_phases(cycle, PHASE_CYCLE);
    cycle_end_phase(cycle, &cycle->whole);
    return cycle->result;
}

struct cycle_result cycle_resume(struct collector *collector) {
    struct cycle *cycle = collector->cycle;
    cycle->result.end = CYCLE_CONCURRENT;
    cycle->resumed = true;
    cycle_phases(cycle, cycle->phase.phase);
    cycle_end_phase(cycle, &cycle->whole);
    return cycle->result;
}

bool cycles_init(struct collector *collector) {
    collector->world.hooks.pin_stack = barrier_pin_stack;
    collector->evacuator = evacuator_new(collector);
    collector->cycle = native_alloc(sizeof *collector->cycle);
    return collector->evacuator && collector->cycle;
}

void cycles_destroy(struct collector *collector) {
    native_free(collector->evacuator);
    native_free(collector->cycle);
}
