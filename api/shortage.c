#include "api/shortage.h"

#include "base/quantity.h"
#include "base/report.h"

enum shortage_cause {
    SHORTAGE_NONE,
    SHORTAGE_IMPOSSIBLE,
    SHORTAGE_ORDERED,
    SHORTAGE_SYSTEM,
    SHORTAGE_FRAGMENTED,
    SHORTAGE_PINNED,
    SHORTAGE_FULL
};

static __thread struct {
    enum shortage_cause cause;
    size_t size, live, max_heap;
} last;

/* A full collection packs all that can move, and rounding to regions and pages wastes less than a
 * quarter. So if more than that is neither live nor usable, objects that stay are in the way. */
static enum shortage_cause cause_find(struct free_set *set, const struct allocation *allocation) {
    lock_acquire(&set->lock);
    bool refused = set->refused;
    lock_release(&set->lock);
    if (refused) {
        return SHORTAGE_SYSTEM;
    }
    if (allocation->large_status == LARGE_NO_HOLE) {
        return SHORTAGE_FRAGMENTED;
    }
    bool wasted = last.live + allocation->given_to_others + last.size < set->max_heap / 4 * 3;
    return allocation->large_status == LARGE_OVER_COMMIT || wasted ? SHORTAGE_PINNED
                                                                   : SHORTAGE_FULL;
}

void shortage_note(riffle_heap *heap, const struct allocation *allocation) {
    struct collector *collector = &heap->collector;
    last.size = allocation->size;
    last.live = LOAD(&collector->live_bytes, RELAXED);
    last.max_heap = collector->free_set.max_heap;
    last.cause = cause_find(&collector->free_set, allocation);
    if (sink_is_open(&heap->observers.log.sink)) {
        riffle_error error;
        (void)riffle_explain_out_of_memory(&error);
        log_out_of_memory(&heap->observers.log, error.message);
    }
}

void shortage_note_impossible(const riffle_heap *heap) {
    last.cause = SHORTAGE_IMPOSSIBLE;
    last.max_heap = heap->collector.free_set.max_heap;
}

void shortage_note_ordered(void) {
    last.cause = SHORTAGE_ORDERED;
}

bool riffle_explain_out_of_memory(riffle_error *error) {
    static const char *const causes[] = {
        [SHORTAGE_SYSTEM] =
            "the system refuses more memory; see ulimit -d and vm.overcommit_memory",
        [SHORTAGE_FRAGMENTED] = "large objects, which never move, have fragmented their range of "
                                "addresses; use fewer sizes of them, or raise max_heap",
        [SHORTAGE_PINNED] =
            "the rest lies on pages that hold pinned objects, or others that cannot "
            "move; unpin some, or raise max_heap",
        [SHORTAGE_FULL] = "the heap is full of live objects; look for a leak, or raise max_heap",
    };
    struct quantity_text max_heap = quantity_size_text(last.max_heap);
    if (last.cause == SHORTAGE_IMPOSSIBLE) {
        report_error(error, "the object is larger than max_heap=%s", max_heap.text);
    } else if (last.cause == SHORTAGE_ORDERED) {
        report_error(error, "the option fail_allocation chose this allocation to fail");
    } else if (last.cause != SHORTAGE_NONE) {
        report_error(error, "no room for %zu bytes, with %zu%% of max_heap=%s live: %s", last.size,
                     last.live * 100 / last.max_heap, max_heap.text, causes[last.cause]);
    }
    return last.cause != SHORTAGE_NONE;
}
