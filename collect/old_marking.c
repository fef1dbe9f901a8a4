#include "collect/old_marking.h"

#include "regions/assertions.h"
#include "regions/cards.h"
#include "regions/word_pins.h"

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

struct holder {
    const struct space *space;
    ref_t object;
};

static bool object_is_old(const struct space *space, ref_t object) {
    return space_is_movable(space, object) && !locate_is_young(space, object);
}

/* The program is running, but a store dirties its card before it writes. */
static void slot_assert_covered(void *argument, void *slot, slot_kind_t kind) {
    const struct holder *holder = argument;
    const struct space *space = holder->space;
    ref_t ref = slot_is_exact(kind) ? slot_read(space->base, slot, kind) : 0;
    size_t card = card_index(space, (uintptr_t)slot);
    ASSERT_OF(
        space, holder->object,
        kind == SLOT_VALUE || !object_is_old(space, ref) ||
            bitmap_test(space, BITMAP_OLD_MARK, ref) || LOAD(&space->write_cards[card], RELAXED) ||
            space->owed_cards[card],
        "to lead only to what old marking has marked, or else to lie on a dirty or owed card");
}

static void stripe_assert_covered(struct collector *collector, struct stripe stripe) {
    const struct space *space = &collector->space;
    if (stripe.region) {
        BITMAP_EACH_OBJECT (object, space, BITMAP_OLD_MARK, stripe.range) {
            ASSERT_OF(space, object, object_is_old(space, object),
                      "to be old, since old marking has marked it");
            object_visit(object, type_of(header_load(object)), slot_assert_covered,
                         &(struct holder){space, object});
        }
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
        for (uintptr_t tile = stripe.range.start; tile < stripe.range.end; tile += TILE_SIZE) {
            STORE(bitmap_place(space, BITMAP_MARK, tile), bitmap_word(space, BITMAP_OLD_MARK, tile),
                  RELAXED);
        }
        region_count_marked(space, stripe.region, stripe.region->old_marked_bytes);
    }
}

void old_marking_bequeath(struct collector *collector) {
    ASSERT(!work_pool_has_work(&collector->old_marker.pool) && !collector->old_marker.found_weak,
           "old marking to have finished, and to have left every weak slot to the cycle");
    if (ASSERTING) {
        collector_each_stripe(collector, stripe_assert_covered);
    }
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
        word_pins_clear(&collector->space);
    }
}
