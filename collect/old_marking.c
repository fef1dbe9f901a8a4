#include "collect/old_marking.h"

void old_marking_begin(struct collector *collector) {
    /* It takes soft slots for weak ones, since only the cycle will know if memory is short. */
    marker_open(&collector->old_marker, (struct condemned){.old = true}, true);
    collector->marker.seeded = &collector->old_marker;
    collector->old_marking = OLD_MARKING_UNDER_WAY;
}

struct advance {
    struct job job;
    bool (*stop)(void *argument);
    void *argument;
};

static bool advance_step(void *argument, unsigned worker) {
    const struct advance *advance = argument;
    return !advance->stop(advance->argument) && advance->job.step(advance->job.argument, worker);
}

static void advance_leave(void *argument, unsigned worker) {
    const struct advance *advance = argument;
    advance->job.leave(advance->job.argument, worker);
}

void old_marking_advance(struct collector *collector, bool (*stop)(void *argument),
                         void *argument) {
    struct advance advance = {marker_job(&collector->old_marker), stop, argument};
    collector->young = false;
    struct notice notice = phase_begin(collector, PHASE_OLD_MARK);
    collector_run(collector, (struct job){advance_step, advance_leave, &advance}, NULL);
    if (!work_pool_has_work(&collector->old_marker.pool)) {
        collector->old_marking = OLD_MARKING_DONE;
    }
    phase_end(collector, &notice);
}

void old_marking_note_cards(struct collector *collector, struct stripe stripe) {
    const struct space *space = &collector->space;
    if (collector->old_marking != OLD_MARKING_OFF) {
        cards_merge(space, space->owed_cards, space->read_cards, stripe.range);
    }
}

static void stripe_bequeath(struct collector *collector, struct stripe stripe) {
    const struct space *space = &collector->space;
    if (!stripe.region) {
        struct range part;
        for (ref_t object; (object = large_next(space, &stripe.range, &part)) != 0;) {
            struct large_page *page = large_page_of(space, object);
            STORE(&page->marked, LOAD(&page->old_marked, RELAXED), RELAXED);
        }
    } else if (stripe.region->old_marked_bytes) {
        const struct bitmap_words *end = bitmap_words_at(space, stripe.range.end);
        for (struct bitmap_words *at = bitmap_words_at(space, stripe.range.start); at < end; at++) {
            STORE(&at->of[BITMAP_MARK], at->of[BITMAP_OLD_MARK], RELAXED);
        }
        STORE(&stripe.region->marked_bytes, stripe.region->old_marked_bytes, RELAXED);
    }
}

void old_marking_bequeath(struct collector *collector) {
    collector_each_stripe(collector, stripe_bequeath);
    collector->marker.inherits = true;
}

static void stripe_forget(struct collector *collector, struct stripe stripe) {
    const struct space *space = &collector->space;
    cards_clear(space, space->owed_cards, stripe.range);
    if (stripe.region) {
        bitmap_clear(space, BITMAP_OLD_MARK, stripe.range);
        stripe.region->old_marked_bytes = 0;
        return;
    }
    struct range part;
    for (ref_t object; (object = large_next(space, &stripe.range, &part)) != 0;) {
        STORE(&large_page_of(space, object)->old_marked, false, RELAXED);
    }
}

void old_marking_end(struct collector *collector) {
    if (collector->old_marking != OLD_MARKING_OFF) {
        collector->old_marking = OLD_MARKING_OFF;
        collector->marker.seeded = NULL;
        collector->marker.inherits = false;
        work_pool_reset(&collector->old_marker.pool);
        collector_each_stripe(collector, stripe_forget);
    }
}
