#include "collect/collector.h"

#include "os/clock.h"
#include "regions/cards.h"
#include "threads/handshake.h"
#include "threads/stragglers.h"

static void thread_hand_in(struct thread *thread) {
    struct collector *collector = collector_of(thread);
    satb_flush(&collector->marker, thread);
    for (size_t set = 0; set < ROOT_SETS; set++) {
        roots_end_lease(&collector->roots[set], &thread->leases[set]);
    }
}

static void stack_mark(struct thread *thread, const struct stack *stack) {
    satb_keep_stack(&collector_of(thread)->marker, thread, stack);
}

static void capture_note_coroutines(struct thread *thread, const struct capture *capture) {
    if (capture->stale) {
        coroutines_note_all_run(&collector_of(thread)->coroutines);
        return;
    }
    for (size_t i = 0; i < capture->count; i++) {
        coroutines_note_run(&collector_of(thread)->coroutines, capture->words[i]);
    }
}

bool collector_init(struct collector *collector, const struct options *options) {
    unsigned cpus = options->machine.cpus;
    collector->workers = (unsigned)options->workers;
    collector->concurrent_workers = (unsigned)options->concurrent_workers;
    gang_init(&collector->gang, (unsigned)size_max(options->workers, options->concurrent_workers),
              (unsigned)size_clamp(cpus, 2, GANG_MAX_GUESTS));
    world_init(&collector->world, &collector->free_set, options);
    collector->world.hooks = (struct world_hooks){.forestall = stragglers_forestall,
                                                  .hand_in = thread_hand_in,
                                                  .mark_stack = stack_mark,
                                                  .note_coroutines = capture_note_coroutines};
    collector->carded = options->mode == MODE_GENERATIONAL;
    for (size_t set = 0; set < ROOT_SETS; set++) {
        roots_init(&collector->roots[set], set == ROOTS_FINALIZABLE ? sizeof(struct finalizer) : 0);
    }
    coroutines_init(&collector->coroutines, &collector->space, &collector->world.stacks);
    finalizers_init(&collector->finalizers, &collector->roots[ROOTS_FINALIZABLE]);
    collector->marker = (struct marker){.space = &collector->space,
                                        .world = &collector->world,
                                        .roots = &collector->roots[ROOTS_STRONG],
                                        .gang = &collector->gang,
                                        .listeners = &collector->listeners,
                                        .bitmap = BITMAP_MARK};
    collector->old_marker = collector->marker;
    collector->old_marker.bitmap = BITMAP_OLD_MARK;
    bool reserved = space_init(&collector->space, options->max_heap, options->region_size);
    collector->world.barriers.cards = collector->carded ? collector->space.write_cards : NULL;
    return reserved && free_set_init(&collector->free_set, &collector->space, options->max_heap) &&
           collection_set_init(&collector->collection_set, &collector->free_set) &&
           pin_table_init(&collector->pins, &collector->space) &&
           marker_init(&collector->marker, options->max_heap) &&
           (!collector->carded || marker_init(&collector->old_marker, options->max_heap));
}

void collector_destroy(struct collector *collector) {
    marker_destroy(&collector->marker);
    marker_destroy(&collector->old_marker);
    pin_table_destroy(&collector->pins);
    collection_set_destroy(&collector->collection_set);
    free_set_destroy(&collector->free_set);
    space_destroy(&collector->space);
    for (size_t set = 0; set < ROOT_SETS; set++) {
        roots_destroy(&collector->roots[set]);
    }
    world_destroy(&collector->world);
}

struct notice collector_notice(const struct collector *collector, enum notice_kind kind) {
    uint64_t now = clock_now();
    size_t used = free_set_used(&collector->free_set);
    return (struct notice){.kind = kind,
                           .collection = collector->collection,
                           .young = collector->young,
                           .in_pause = collector->stopped,
                           .start = now,
                           .end = now,
                           .used_before = used,
                           .used_after = used,
                           .committed = free_set_committed(&collector->free_set)};
}

struct notice phase_begin(struct collector *collector, enum phase phase) {
    struct notice notice = collector_notice(collector, NOTICE_BEGIN);
    notice.phase = phase;
    listeners_notify(&collector->listeners, &notice);
    return notice;
}

void phase_end(struct collector *collector, struct notice *notice) {
    notice->kind = NOTICE_END;
    notice->in_pause = collector->stopped;
    notice->end = notice->paused ? notice->end : clock_now();
    notice->used_after = free_set_used(&collector->free_set);
    notice->committed = free_set_committed(&collector->free_set);
    listeners_notify(&collector->listeners, notice);
}

void phase_end_pause(struct collector *collector, struct notice *notice, struct pause_times times) {
    notice->paused = true;
    notice->start = times.requested;
    notice->safepoint_ns = times.stopped - times.requested;
    notice->end = times.released;
    phase_end(collector, notice);
}

bool collector_run(struct collector *collector, struct job job, const unsigned *interrupt) {
    return gang_run(&collector->gang, job,
                    collector->stopped ? collector->workers : collector->concurrent_workers,
                    interrupt);
}

void collector_handshake(struct collector *collector, const struct round *round) {
    if (!collector->stopped) {
        world_handshake(&collector->world, round);
        return;
    }
    for (; round; round = round->then) {
        if (round->prepare) {
            round->prepare(round->argument);
        }
    }
}

static void barriers_stop_marking(void *world) {
    STORE(&((struct world *)world)->barriers.marking, MARKING_OFF, RELAXED);
}

static void barriers_stop_storing(void *world) {
    barriers_stop_marking(world);
    ((struct world *)world)->barriers.pinning = false;
}

void collector_stop_marking(struct collector *collector, bool pins_on) {
    const struct barriers *barriers = &collector->world.barriers;
    if (barriers->marking != MARKING_OFF || (barriers->pinning && !pins_on)) {
        collector_handshake(collector, &(struct round){.prepare = pins_on ? barriers_stop_marking
                                                                          : barriers_stop_storing,
                                                       .argument = &collector->world});
    }
}

void collector_finish_marking(struct collector *collector) {
    do {
        collector_run(collector, marker_job(&collector->marker), NULL);
    } while (marker_review_ephemerons(&collector->marker));
}

static bool stripe_step(void *argument, unsigned worker) {
    struct stripe_job *job = argument;
    struct stripe stripe;
    (void)worker;
    bool taken = stripes_take(&job->stripes, &stripe);
    if (taken) {
        job->visit(job->collector, stripe);
    }
    return taken;
}

struct job collector_stripe_job(struct collector *collector, struct stripe_job *state,
                                void (*visit)(struct collector *, struct stripe)) {
    unsigned wanted = collector->young ? LARGE_YOUNG | LARGE_REFS : LARGE_ANY;
    *state = (struct stripe_job){collector, visit,
                                 stripes_begin(&collector->space, wanted, collector->young)};
    return (struct job){stripe_step, NULL, state};
}

void collector_each_stripe(struct collector *collector,
                           void (*visit)(struct collector *, struct stripe)) {
    struct stripe_job state;
    collector_run(collector, collector_stripe_job(collector, &state, visit), NULL);
}

void collector_clear_marks(struct collector *collector, struct stripe stripe) {
    const struct space *space = &collector->space;
    struct region *region = stripe.region;
    if (collector->carded) {
        cards_retire(space, stripe.range);
    }
    if (region) {
        if (region->marked_bytes) {
            bitmap_clear(space, BITMAP_MARK, stripe.range);
        }
        STORE(&region->marked_bytes, 0, RELAXED);
        STORE(&space->unsettled[region_index(space, region)], region->aged_bytes != 0, RELAXED);
        STORE(&region->walk_limit, 0, RELAXED);
        STORE(&region->has_old_copies, false, RELAXED);
    } else {
        large_clear_marks(space, stripe.range);
    }
}

/* Only a region with no older objects tells how many of its new ones were marked. */
void collector_sample_newborn(struct collector *collector) {
    const struct space *space = &collector->space;
    collector->newborn.judged = collector->newborn.kept = 0;
    for (size_t i = 0, end = space_regions_touched(space); i < end; i++) {
        const struct region *region = &space->regions[i];
        if ((region_epoch(space, region) & collector->marker.condemned.epochs) &&
            !region->old_bytes) {
            collector->newborn.judged += space->region_size;
            collector->newborn.kept += region->marked_bytes;
        }
    }
}

void collector_count_live(struct collector *collector, struct large_census large) {
    const struct space *space = &collector->space;
    size_t old_bytes = LOAD(space->old_bytes, RELAXED);
    ASSERT(old_bytes == space_sum_old(space), "the regions to hold %zu old bytes, as counted",
           old_bytes);
    STORE(&collector->live_bytes, old_bytes + large.live, RELAXED);
    collector->aged_bytes = large.aged;
    const struct stripes unsettled = stripes_begin(space, 0, true);
    for (size_t i = 0; (i = stripes_find_region(&unsettled, i)) < unsettled.regions; i++) {
        collector->aged_bytes += space->regions[i].aged_bytes;
    }
    if (!collector->young) {
        collector->newborn.judged += large.newborn;
        collector->newborn.kept += large.newborn_kept;
        space_release_scratch(&collector->space, collector->aged_bytes == large.aged);
    }
}

void collector_age_roots(struct collector *collector) {
    for (size_t set = 0; set < ROOT_SETS; set++) {
        roots_age(&collector->roots[set], &collector->space, &collector->listeners);
    }
}

size_t collector_root_bytes(const struct collector *collector) {
    return LOAD(&collector->roots[ROOTS_STRONG].range_bytes, RELAXED) +
           world_stack_bytes(&collector->world);
}

size_t collector_record_bytes(const struct collector *collector) {
    size_t bytes = 0;
    for (size_t set = 0; set < ROOT_SETS; set++) {
        bytes += LOAD(&collector->roots[set].block_bytes, RELAXED);
    }
    return bytes;
}
