#include "fullgc/full.h"

#include "collect/keeping.h"
#include "collect/old_marking.h"
#include "collect/pinning.h"
#include "collect/weak.h"
#include "fullgc/invariants.h"
#include "fullgc/slide.h"
#include "regions/ageing.h"
#include "regions/cards.h"
#include "regions/commit.h"
#include "regions/word_pins.h"
#include "threads/frames.h"

static const struct condemned everything = {.epochs = EPOCH_ANY, .aged = true, .old = true};

struct slice_job {
    struct slices *slices;
    void (*visit)(const struct slices *, struct slice *);
    struct claims claims;
};

static bool slice_step(void *argument, unsigned worker) {
    struct slice_job *job = argument;
    struct range taken = claims_take(&job->claims, 1);
    (void)worker;
    if (range_size(taken)) {
        job->visit(job->slices, &job->slices->list[taken.start]);
    }
    return range_size(taken) > 0;
}

static void each_slice(struct full *full, void (*visit)(const struct slices *, struct slice *)) {
    struct slice_job job = {&full->slices, visit, {0, full->slices.count}};
    collector_run(full->collector, (struct job){slice_step, NULL, &job}, NULL);
}

/* A forwarded original loses its bits and keeps its header, by which marking finds the copy. */
static void stripe_drop_marks(struct collector *collector, struct stripe stripe) {
    if (stripe.region && region_state(stripe.region) == REGION_COLLECTED) {
        collection_set_settle(&collector->space, stripe.region, false);
    } else if (stripe.region && region_has_objects(stripe.region)) {
        /* An object that was still queued has a bit, and has not been counted. */
        bitmap_clear(&collector->space, BITMAP_MARK, stripe.range);
        ageing_end(&collector->space, stripe.region);
    }
    collector_clear_marks(collector, stripe);
}

static void stripe_sync_pins(struct collector *collector, struct stripe stripe) {
    struct region *region = stripe.region;
    if (region && (region->kept || pin_table_has_any(&collector->pins, stripe.range))) {
        region_set_state(&collector->space, region, REGION_PINNED);
    }
}

/* Unlike those of the stacks, these pins are known only once marking is over. */
static void stripe_apply_word_pins(struct collector *collector, struct stripe stripe) {
    const struct space *space = &collector->space;
    if (!stripe.region || !stripe.region->has_word_pins) {
        return;
    }
    BITMAP_EACH_OBJECT (object, space, BITMAP_MARK, stripe.range) {
        if (word_pins_cover(space, object)) {
            pins_make_stay(space, object);
        }
    }
    if (region_state(stripe.region) != REGION_PINNED) {
        stripe_sync_pins(collector, stripe);
    }
}

/* Stopping the program has retired its TLABs and GCLABs, and flushed its SATB buffers. */
static void full_prologue(struct full *full) {
    struct collector *collector = full->collector;
    collector_stop_marking(collector, false);
    work_pool_reset(&collector->marker.pool);
    weak_abandon(collector);
    old_marking_end(collector);
    word_pins_clear(&collector->space);
    collector->space.ageing = false;
    STORE(&collector->world.barriers.forwarding, false, RELAXED);
    collector_each_stripe(collector, stripe_drop_marks);
    collector->collection_set.count = 0;
    free_set_withdraw_all(&collector->free_set);

    pinning_begin(collector);
    pinning_finish(collector, true);
    collector->space.stores_race = keeping_expects_store(collector, NULL);
    collector_each_stripe(collector, stripe_sync_pins);
}

static void full_mark(struct full *full) {
    struct collector *collector = full->collector;
    if (ASSERTING) {
        full_assert_fresh_start(collector);
    }
    marker_open(&collector->marker, everything, collector->clears_soft);
    stacks_begin_cycle(&collector->world.stacks);
    stacks_begin_pass(&collector->world.stacks, 0);
    keeping_begin_marking(collector);
    marker_begin(&collector->marker);
    weak_keep_ready(collector);
    do {
        collector_finish_marking(collector);
    } while (keeping_trace_next(collector));
    collector_sample_newborn(collector);
    if (weak_is_needed(collector)) {
        weak_process(collector);
    }
    keeping_end_marking(collector);
    collector_each_stripe(collector, stripe_apply_word_pins);
    word_pins_clear(&collector->space);
    work_pool_reset(&collector->marker.pool);
}

/* Each tile may need an entry (slide.h), and each obstacle that objects slide past one more. Where
 * obstacles are so many that the entries run out, the objects that would need one stay. */
static void slices_limit_preserved(struct full *full) {
    size_t tiles = full->collector->space.region_size / TILE_SIZE;
    for (size_t i = 0; i < full->slices.count; i++) {
        struct slice *slice = &full->slices.list[i];
        slice->preserved.limit =
            size_min(slice->regions * (tiles + tiles / 8), LOAD(&full->preserve_limit, RELAXED));
    }
}

static void full_addresses(struct full *full) {
    struct free_set *free_set = &full->collector->free_set;
    full->large = sweep_large(free_set, everything);
    full->slices.over_limit = free_set_committed(free_set) > free_set->max_heap;
    slices_deal(&full->slices);
    slices_limit_preserved(full);
    each_slice(full, slide_compute_addresses);
}

static void stack_adjust(void *space, struct stack *stack) {
    frames_visit(stack->frames, slide_adjust_slot, space);
}

static bool roots_adjust_step(void *argument, unsigned worker) {
    struct collector *collector = argument;
    (void)worker;
    for (size_t set = 0; set < ROOT_SETS; set++) {
        if (roots_scan_next(&collector->roots[set], slide_adjust_slot, &collector->space)) {
            return true;
        }
    }
    return stacks_step(&collector->world.stacks, stack_adjust, &collector->space);
}

static void stripe_adjust(struct collector *collector, struct stripe stripe) {
    slide_adjust_stripe(&collector->space, stripe);
}

static void full_adjust(struct full *full) {
    struct collector *collector = full->collector;
    for (size_t set = 0; set < ROOT_SETS; set++) {
        roots_begin_scan(&collector->roots[set], false);
    }
    stacks_rewind(&collector->world.stacks);
    collector_run(collector, (struct job){roots_adjust_step, NULL, collector}, NULL);
    collector_each_stripe(collector, stripe_adjust);
}

static void full_move(struct full *full) {
    const struct space *space = &full->collector->space;
    each_slice(full, slide_move);
    STORE(space->old_bytes, space_sum_old(space), RELAXED);
}

static void slice_restore(const struct slices *slices, struct slice *slice) {
    (void)slices;
    preserved_restore(&slice->preserved);
}

static void stripe_rebuild(struct collector *collector, struct stripe stripe) {
    const struct space *space = &collector->space;
    struct region *region = stripe.region;
    collector_clear_marks(collector, stripe);
    cards_clear(space, space->write_cards, stripe.range);
    if (region && region_state(region) == REGION_PINNED) {
        region->kept = false;
        region_set_state(space, region, REGION_REGULAR);
    }
    if (region && region_has_objects(region)) {
        /* This is the last resort, so nearly any gap is worth finding. */
        sweep_recycle(&collector->free_set, region, space->region_size / 64);
    }
}

static void full_epilogue(struct full *full) {
    struct collector *collector = full->collector;
    struct free_set *free_set = &collector->free_set;
    each_slice(full, slice_restore);
    collector_each_stripe(collector, stripe_rebuild);
    collector_count_live(collector, full->large);
    collector_age_roots(collector);
    while (free_set_committed(free_set) > free_set->max_heap && uncommit_any(free_set)) {
    }
}

static void full_phase(struct full *full, enum phase phase, void (*run)(struct full *)) {
    struct notice notice = phase_begin(full->collector, phase);
    run(full);
    phase_end(full->collector, &notice);
}

struct notice full_run(struct full *full) {
    full->collector->young = false;
    struct notice notice = phase_begin(full->collector, PHASE_FULL);
    full_phase(full, PHASE_FULL_PROLOGUE, full_prologue);
    full_phase(full, PHASE_FULL_MARK, full_mark);
    const struct space *space = &full->collector->space;
    size_t identities = ASSERTING ? full_count_identities(space, BITMAP_MARK) : 0;
    full_phase(full, PHASE_FULL_ADDRESSES, full_addresses);
    full_phase(full, PHASE_FULL_ADJUST, full_adjust);
    full_phase(full, PHASE_FULL_MOVE, full_move);
    full_phase(full, PHASE_FULL_EPILOGUE, full_epilogue);
    if (ASSERTING) {
        full_assert_settled(space, identities);
    }
    return notice;
}

bool full_init(struct full *full, struct collector *collector) {
    *full = (struct full){.collector = collector, .preserve_limit = SIZE_MAX};
    return slices_init(&full->slices, &collector->space, collector->workers);
}

size_t full_table_bytes(const struct full *full) {
    size_t bytes = 0;
    for (size_t i = 0; i < full->slices.count; i++) {
        bytes += area_bytes(&full->slices.list[i].preserved.entries);
    }
    return bytes;
}

void full_destroy(struct full *full) {
    slices_destroy(&full->slices);
}
