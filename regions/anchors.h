/* Finding objects that no collection has seen yet.
 *
 * Allocation writes no bitmap. Instead a thread drops an anchor at the start of each buffer and
 * each time it zeroes more of it, and objects are found by walking from there to the zero word
 * that always follows the last one. A region has anchors only while it has an epoch. */
#ifndef REGIONS_ANCHORS_H
#define REGIONS_ANCHORS_H

#include "regions/space.h"

static inline uint8_t *anchor_cell(const struct space *space, uintptr_t address) {
    return &space->anchors[(address - space->base) / ANCHOR_SIZE];
}

/* The anchor in the cell that starts at `cell`, or 0. */
static inline uintptr_t anchor_in(const struct space *space, uintptr_t cell) {
    uint8_t anchor = LOAD(anchor_cell(space, cell), ACQUIRE);
    return anchor ? cell + (anchor - 1U) * WORD : 0;
}

/* The last anchor in a region that is not above `address`, or 0. */
static inline uintptr_t anchor_before(const struct space *space, struct range region,
                                      uintptr_t address) {
    for (uintptr_t cell = align_down(address, ANCHOR_SIZE); cell >= region.start;
         cell -= ANCHOR_SIZE) {
        uintptr_t anchor = anchor_in(space, cell);
        if (anchor && anchor <= address) {
            return anchor;
        }
    }
    return 0;
}

/* `address` is zeroed already. A buffer's start replaces an earlier buffer's last anchor, which
 * was only a shortcut; nothing replaces a start. */
static inline void anchor_drop(const struct space *space, uintptr_t address, bool buffer_start) {
    uint8_t *cell = anchor_cell(space, address);
    if (buffer_start || !LOAD(cell, RELAXED)) {
        STORE(cell, (uint8_t)(address % ANCHOR_SIZE / WORD + 1), RELEASE);
    }
}

/* Each header leads to the next, and the hardware follows only short steps. After a long one, a
 * walk prefetches this much. */
#define WALK_PREFETCH (4 * KB)

/* Visits every object in the retired buffers of a range, dead or not. A header is not trusted
 * until it has been visited, so that the verifier can report a damaged one. */
ALWAYS_INLINE void anchors_visit(const struct space *space, struct range range,
                                 void (*visit)(void *argument, ref_t object), void *argument) {
    uintptr_t top = range.start;
    uintptr_t fetched = 0;
    for (uintptr_t cell = range.start; cell < range.end;) {
        uintptr_t anchor = anchor_in(space, cell);
        if (anchor >= top) {
            top = anchor;
            for (ref_t object; (object = object_starting_at(top)) != 0;) {
                visit(argument, object);
                top = object_extent(object).end;
                if (top - object > 2 * CACHE_LINE) {
                    fetched = lines_prefetch(size_max(fetched, top), top + WALK_PREFETCH, TO_READ);
                }
            }
        }
        cell = size_max(cell + ANCHOR_SIZE, align_down(top, ANCHOR_SIZE));
    }
}

#endif
