/* Allocation for copies. A copy exists for the collector only once it is kept, which gives it its
 * bits; so the loser of a race leaves nothing behind. */
#ifndef TLAB_GCLAB_H
#define TLAB_GCLAB_H

#include "regions/assertions.h"
#include "regions/bitmap.h"
#include "tlab/lab.h"

struct gclab {
    struct labs labs;
    struct region *region; /* where the `uncounted` bytes lie */
    uint32_t uncounted, uncounted_aged;
    size_t copied; /* since the last retirement */
};

/* Room for a copy, which the next call reuses unless it is kept. */
struct copy_room {
    struct lab *lab; /* NULL if the heap has none */
    uintptr_t start;
};

/* Forwarding an object waits until its copy has been written. So a span's gaps are prefetched in
 * pieces of this size, which have one line of the bitmaps each, at least one piece ahead. */
#define GCLAB_PIECE (2 * KB)

void gclab_prefetch(struct lab *lab, const struct space *space);

static inline struct copy_room gclab_reserve(struct gclab *gclab, struct free_set *set,
                                             const struct type *type, size_t size) {
    struct lab *lab = &gclab->labs.main;
    size_t needed = size + (type->aligned_16 ? WORD : 0);
    if (UNLIKELY(lab->end - lab->top < needed)) {
        gclab->labs.taker = FOR_COLLECTOR;
        lab = labs_make_room(&gclab->labs, set, needed);
    }
    if (!lab) {
        return (struct copy_room){NULL, 0};
    }
    if (UNLIKELY(lab->fetched < lab->top + GCLAB_PIECE)) {
        gclab_prefetch(lab, set->space);
    }
    return (struct copy_room){lab, type_place(type, lab->top)};
}

void gclab_count(struct gclab *gclab, const struct space *space);

static inline void gclab_keep(struct gclab *gclab, const struct space *space, struct copy_room room,
                              ref_t copy, size_t size, bool aged) {
    ASSERT_OF(space, copy, room.start >= room.lab->top && room.start + size <= room.lab->end,
              "to have been copied into the unused part of its buffer");
    ASSERT_OF(space, copy,
              !bitmap_test(space, BITMAP_LIVE, copy) && !bitmap_test(space, BITMAP_MARK, copy),
              "to have no bits until it is kept as a copy");
    room.lab->top = room.start + size;
    bitmap_set(space, BITMAP_LIVE, copy);
    bitmap_set(space, BITMAP_MARK, copy);
    if (UNLIKELY(gclab->region != region_of(space, copy))) {
        gclab_count(gclab, space);
        gclab->region = region_of(space, copy);
    }
    gclab->uncounted += (uint32_t)size;
    if (aged) {
        bitmap_set(space, BITMAP_AGED, copy);
        gclab->uncounted_aged += (uint32_t)size;
    }
}

/* Gives the bytes copied since the last call. */
size_t gclab_retire(struct gclab *gclab, struct free_set *set);

#endif
