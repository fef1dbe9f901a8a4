#include "api/narrowing.h"

#include "base/report.h"
#include "threads/handshake.h"

/* While no other thread uses the heap. */
static void limit_lower(riffle_heap *heap) {
    struct collector *collector = &heap->collector;
    if (!collector->space.narrow && free_set_may_narrow(&collector->free_set)) {
        free_set_narrow(&collector->free_set);
        collector->space.narrow = true;
        types_count_wide_heap(-1);
        pacer_review_limit(&heap->control.pacer);
    }
}

bool heap_narrow(riffle_heap *heap, const struct type *type) {
    static bool warned;
    if (heap->may_narrow && free_set_may_narrow(&heap->collector.free_set)) {
        riffle_blocking_begin();
        control_borrow(&heap->control);
        world_stop(&heap->collector.world);
        limit_lower(heap);
        world_release(&heap->collector.world);
        control_give_back(&heap->control);
        riffle_blocking_end();
    }
    if (!heap->collector.space.narrow && !EXCHANGE(&warned, true, RELAXED)) {
        report_warning(
            "type \"%.100s\" has narrow references, which need a max_heap of at most 32g",
            type->detail->name);
    }
    return heap->collector.space.narrow;
}

void heap_narrow_if_needed(riffle_heap *heap) {
    if (heap->may_narrow && types_narrow_is_inline()) {
        limit_lower(heap);
    }
}
