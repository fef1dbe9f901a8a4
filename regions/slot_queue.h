/* Slots whose targets' headers are on their way into the cache. A pass that rewrites slots puts
 * each in, and works on the one that falls out; so many misses overlap where one would stall. */
#ifndef REGIONS_SLOT_QUEUE_H
#define REGIONS_SLOT_QUEUE_H

#include "regions/space.h"

#define SLOT_QUEUE_LENGTH 32

/* Zeroed but for `space`, it is empty. An entry's low bits say that the slot is narrow (1) or loose
 * (2). */
struct slot_queue {
    struct space *space;
    uintptr_t entries[SLOT_QUEUE_LENGTH];
    size_t next;
};

/* `rewrite` gets the space. A tagged or inner slot is rewritten at once. */
ALWAYS_INLINE void slot_queue_put(struct slot_queue *queue, void *slot, slot_kind_t kind,
                                  ref_t target, slot_visitor *rewrite) {
    if (!slot_is_exact(kind) && kind != SLOT_LOOSE) {
        rewrite(queue->space, slot, kind);
        return;
    }
    uintptr_t *place = &queue->entries[queue->next++ % SLOT_QUEUE_LENGTH];
    uintptr_t oldest = *place;
    __builtin_prefetch(header_place(target));
    *place = (uintptr_t)slot | (kind == SLOT_NARROW ? 1U : kind == SLOT_LOOSE ? 2U : 0U);
    if (UNLIKELY(oldest % NARROW_SIZE)) {
        rewrite(queue->space, (void *)align_down(oldest, NARROW_SIZE),
                oldest & 1 ? SLOT_NARROW : SLOT_LOOSE);
    } else if (oldest) {
        rewrite(queue->space, (void *)oldest, SLOT_WIDE);
    }
}

ALWAYS_INLINE void slot_queue_drain(struct slot_queue *queue, slot_visitor *rewrite) {
    for (size_t i = 0; queue->next && i < SLOT_QUEUE_LENGTH; i++) {
        slot_queue_put(queue, NULL, SLOT_WIDE, 0, rewrite);
    }
}

#endif
