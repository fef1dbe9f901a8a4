#include "inspect/reachable.h"

#include "inspect/census.h"
#include "threads/frames.h"

static void slot_reach(void *argument, void *slot, slot_kind_t kind) {
    struct census *census = argument;
    ref_t ref = locate_slot(census->space, slot, kind);
    if (slot_retains(kind) && space_holds(census->space, ref) && census_lists(census, ref)) {
        census_reach(census, ref);
    }
}

static void captured_reach(void *census, ref_t object) {
    census_reach(census, object);
}

static void roots_reach(struct census *census, const struct collector *collector) {
    roots_visit_all(&collector->roots[ROOTS_STRONG], slot_reach, census);
    const struct stack *stack = NULL;
    TAILQ_FOREACH (stack, &collector->world.stacks.list, link) {
        frames_visit(stack->frames, slot_reach, census);
        capture_visit(&stack->capture, census->space, ALL_RECORDS, captured_reach, census);
    }
}

/* Borrows the marker's table, which is idle, as the marker would use it. */
static void object_follow(struct census *census, struct ephemerons *table, ref_t object) {
    header_t header = header_load(object);
    if ((header & HEADER_TYPE_MASK) == EPHEMERON_HEADER) {
        riffle_ephemeron *pair = (riffle_ephemeron *)object;
        if (space_holds(census->space, pair->key) && !census_has_reached(census, pair->key)) {
            ephemerons_await_key(table, pair);
        } else {
            slot_reach(census, &pair->value, SLOT_WIDE);
        }
    }
    for (riffle_ephemeron *pair = header & HEADER_AWAITED ? *ephemerons_bucket(table, object)
                                                          : NULL;
         pair; pair = pair->next_in_bucket) {
        if (pair->key == object) {
            slot_reach(census, &pair->value, SLOT_WIDE);
        }
    }
    object_visit(object, type_of(header), slot_reach, census);
}

bool reachable_each(struct collector *collector, void (*visit)(void *argument, ref_t object),
                    void *argument) {
    struct census census;
    if (!census_init(&census, &collector->space)) {
        return false;
    }
    coroutines_capture(&collector->coroutines, false);
    census_begin(&census);
    roots_reach(&census, collector);
    for (ref_t object; (object = census_next(&census)) != 0;) {
        object_follow(&census, &collector->marker.ephemerons, object);
        visit(argument, object);
    }
    while (ephemerons_take(&collector->marker.ephemerons)) {
    }
    census_destroy(&census);
    return true;
}
