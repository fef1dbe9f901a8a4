#include "concurrent/updater.h"

#include "regions/ageing.h"
#include "regions/anchors.h"
#include "regions/cards.h"
#include "regions/locate.h"
#include "regions/slot_queue.h"

/* A failed swap means that the program has stored or healed, and either leaves to-space there. */
static inline void slot_heal(void *argument, void *slot, slot_kind_t kind) {
    const struct space *space = argument;
    uintptr_t stale = slot_read(space->base, slot, kind);
    uintptr_t word = locate_forwarded(space, stale, kind);
    if (word != stale) {
        slot_swap(space->base, slot, kind, stale, word);
    }
}

static NEVER_INLINE void slot_postpone(struct rewriting *stale, void *slot, slot_kind_t kind,
                                       ref_t ref) {
    rewriting_put(stale, slot, kind, ref, slot_heal);
}

ALWAYS_INLINE void slot_update(void *argument, void *slot, slot_kind_t kind) {
    struct rewriting *stale = argument;
    ref_t ref = word_address(slot_read(stale->space->base, slot, kind), kind);
    if (space_is_collected(stale->space, ref)) {
        slot_postpone(stale, slot, kind, ref);
    }
}

/* It may say so of an old object that an inexact slot leads into, which only costs a card. The
 * region is asked before the bitmap, whose word is seldom in the cache. */
static inline bool ref_is_newborn(const struct space *space, ref_t ref, slot_kind_t kind) {
    if (space_is_movable(space, ref)) {
        return region_epoch(space, region_of(space, ref)) == space->epoch &&
               (!LOAD(&region_of(space, ref)->old_bytes, RELAXED) ||
                !bitmap_test(space, BITMAP_LIVE, ref));
    }
    return space_holds(space, ref) &&
           (!slot_is_exact(kind) ||
            LOAD(&large_page_of(space, ref)->epoch, RELAXED) == space->epoch);
}

/* A copy is old, and the card that remembered its young referents was the original's. */
ALWAYS_INLINE void slot_update_and_remember(void *argument, void *slot, slot_kind_t kind) {
    struct rewriting *stale = argument;
    ref_t ref = word_address(slot_read(stale->space->base, slot, kind), kind);
    if (space_is_collected(stale->space, ref)) {
        slot_postpone(stale, slot, kind, ref);
    } else if (ref_is_newborn(stale->space, ref, kind)) {
        cards_dirty(stale->space, stale->space->write_cards, slot);
    }
}

/* Whether a marked object, or its copy, is aged once this cycle has ended. */
static inline bool ref_ends_aged(const struct space *space, ref_t ref) {
    if (space_is_collected(space, ref)) {
        return ageing_awaits(space, ref);
    }
    return space_is_movable(space, ref) && LOAD(&region_of(space, ref)->aged_bytes, RELAXED) &&
           bitmap_test(space, BITMAP_AGED, ref);
}

/* The same for a cycle with ageing, after which some survivors are young too. */
static NEVER_INLINE void slot_update_and_remember_aged(void *argument, void *slot,
                                                       slot_kind_t kind) {
    const struct space *space = ((struct rewriting *)argument)->space;
    uintptr_t word = slot_read(space->base, slot, kind);
    if (ref_ends_aged(space, locate_target(space, word, kind, MARKED_RECORDS))) {
        cards_dirty(space, space->write_cards, slot);
    }
    slot_update_and_remember(argument, slot, kind);
}

ALWAYS_INLINE void object_update(void *stale, ref_t object) {
    object_visit(object, type_of(header_load(object)), slot_update, stale);
}

ALWAYS_INLINE void marked_update(struct rewriting *stale, struct range range,
                                 slot_visitor *update) {
    BITMAP_READ_EACH_OBJECT (object, stale->space, BITMAP_MARK, range) {
        header_t header = header_load(object);
        if (header_tag(header) != TAG_FORWARDED) {
            object_visit(object, type_of(header), update, stale);
        }
    }
}

static void region_update(const struct updater *updater, struct rewriting *stale,
                          const struct region *region, struct range range) {
    const struct space *space = stale->space;
    size_t marked_bytes = LOAD(&region->marked_bytes, RELAXED);
    if (region_state(region) == REGION_COLLECTED) {
        if (LOAD(&region->kept, RELAXED)) {
            marked_update(stale, range, slot_update);
        }
        return;
    }
    if (space->ageing && LOAD(&region->has_old_copies, RELAXED)) {
        marked_update(stale, range, slot_update_and_remember_aged);
    } else if (marked_bytes && updater->carded) {
        marked_update(stale, range, slot_update_and_remember);
    } else if (marked_bytes) {
        marked_update(stale, range, slot_update);
    }
    if (updater->young && LOAD(&region->old_bytes, RELAXED) > marked_bytes) {
        cards_visit(space, space->write_cards, BITMAP_LIVE, range, 0, slot_update, stale);
    }
    range.end = range.start + LOAD(&region->walk_limit, RELAXED);
    if (range_size(range)) {
        anchors_visit(space, range, object_update, stale);
    }
}

static void large_update(struct rewriting *stale, struct range range) {
    const struct space *space = stale->space;
    struct range part;
    for (ref_t object; (object = large_next(space, &range, &part)) != 0;) {
        const struct large_page *page = large_page_of(space, object);
        if (!LOAD(&page->has_refs, RELAXED)) {
            continue;
        }
        if (LOAD(&page->marked, RELAXED) || LOAD(&page->epoch, RELAXED) != EPOCH_OLD) {
            object_visit_within(object, type_of(header_load(object)), part, slot_update, stale);
        } else {
            cards_visit(space, space->write_cards, BITMAP_LIVE, part, object, slot_update, stale);
        }
    }
}

static bool updater_step(void *argument, unsigned worker) {
    struct updater *updater = argument;
    struct space *space = updater->space;
    struct stripe stripe;
    (void)worker;
    /* Not through the queue, since a root's memory may be freed once its piece has been visited. */
    for (size_t set = 0; set < ROOT_SETS; set++) {
        if (roots_scan_next(&updater->roots[set], slot_heal, space)) {
            return true;
        }
    }
    if (!stripes_take(&updater->stripes, &stripe)) {
        return false;
    }
    struct rewriting stale = {.space = space};
    if (stripe.region) {
        region_update(updater, &stale, stripe.region, stripe.range);
    } else {
        large_update(&stale, stripe.range);
    }
    rewriting_finish(&stale, slot_heal);
    breakpoint(updater->listeners, BREAK_UPDATE_STEP, 0);
    return true;
}

struct job updater_begin(struct updater *updater) {
    updater->stripes = stripes_begin(updater->space, LARGE_REFS, updater->young);
    for (size_t set = 0; set < ROOT_SETS; set++) {
        roots_begin_scan(&updater->roots[set], updater->young);
    }
    return (struct job){updater_step, NULL, updater};
}
