/* Slots for which something is on its way into the cache: their targets' headers, or their marks. A
 * pass puts each in, and works on the one that falls out; so many misses overlap where one would
 * stall. */
#ifndef REGIONS_SLOT_QUEUE_H
#define REGIONS_SLOT_QUEUE_H

#include "regions/space.h"

#define SLOT_QUEUE_LENGTH 32

/* An entry's low bits say how its slot holds a reference. `visit` gets the strong kind that holds
 * one in that way, whatever kind was put in. */
enum { QUEUED_NARROW = 1, QUEUED_LOOSE = 2, QUEUED_INNER = 3 };

struct slot_queue {
    size_t in, out; /* equal if it is empty */
    uintptr_t entries[SLOT_QUEUE_LENGTH];
};

ALWAYS_INLINE void slot_queue_take(struct slot_queue *queue, slot_visitor *visit, void *argument) {
    uintptr_t oldest = queue->entries[queue->out++ % SLOT_QUEUE_LENGTH];
    if (UNLIKELY(oldest % NARROW_SIZE)) {
        uintptr_t way = oldest % NARROW_SIZE;
        visit(argument, (void *)(oldest - way),
              way == QUEUED_NARROW  ? SLOT_NARROW
              : way == QUEUED_LOOSE ? SLOT_LOOSE
                                    : SLOT_INNER);
    } else {
        visit(argument, (void *)oldest, SLOT_WIDE);
    }
}

/* `visit` will read `wanted`. An inexact slot is visited at once, unless it is loose or inner. */
ALWAYS_INLINE void slot_queue_put(struct slot_queue *queue, void *slot, slot_kind_t kind,
                                  const void *wanted, slot_visitor *visit, void *argument) {
    if (!slot_is_exact(kind) && !slot_is_loose(kind) && kind != SLOT_INNER) {
        visit(argument, slot, kind);
        return;
    }
    __builtin_prefetch(wanted);
    if (queue->in - queue->out == SLOT_QUEUE_LENGTH) {
        slot_queue_take(queue, visit, argument);
    }
    queue->entries[queue->in++ % SLOT_QUEUE_LENGTH] =
        (uintptr_t)slot | (slot_is_narrow(kind) ? QUEUED_NARROW : 0U) |
        (slot_is_loose(kind) ? QUEUED_LOOSE : 0U) | (kind == SLOT_INNER ? QUEUED_INNER : 0U);
}

ALWAYS_INLINE void slot_queue_drain(struct slot_queue *queue, slot_visitor *visit, void *argument) {
    while (queue->out != queue->in) {
        slot_queue_take(queue, visit, argument);
    }
}

/* For a pass that rewrites slots: `rewrite` gets the space. */
struct rewriting {
    struct space *space;
    struct slot_queue slots;
};

ALWAYS_INLINE void rewriting_put(struct rewriting *rewriting, void *slot, slot_kind_t kind,
                                 ref_t target, slot_visitor *rewrite) {
    slot_queue_put(&rewriting->slots, slot, kind, header_place(target), rewrite, rewriting->space);
}

ALWAYS_INLINE void rewriting_finish(struct rewriting *rewriting, slot_visitor *rewrite) {
    slot_queue_drain(&rewriting->slots, rewrite, rewriting->space);
}

#endif
