/* The live and mark bitmaps: a bit at the header of each object in a region. Bits carry no order
 * of their own; phases are ordered by the gang and by handshakes. */
#ifndef REGIONS_BITMAP_H
#define REGIONS_BITMAP_H

#include "regions/space.h"

static inline uint64_t *bitmap_place(const struct space *space, enum bitmap which,
                                     uintptr_t address) {
    return &space->bitmaps[which][(address - space->base) / TILE_SIZE * bitmap_stride(which)];
}

static inline uint64_t bitmap_bit_at(uintptr_t address) {
    return UINT64_C(1) << address / WORD % 64;
}

static inline uint64_t bitmap_word(const struct space *space, enum bitmap which,
                                   uintptr_t address) {
    return LOAD(bitmap_place(space, which, address), RELAXED);
}

static inline bool bitmap_test(const struct space *space, enum bitmap which, ref_t object) {
    return bitmap_word(space, which, object - WORD) & bitmap_bit_at(object - WORD);
}

/* For a caller that alone writes the bits of the object's tile. */
static inline void bitmap_set(const struct space *space, enum bitmap which, ref_t object) {
    uint64_t *word = bitmap_place(space, which, object - WORD);
    STORE(word, LOAD(word, RELAXED) | bitmap_bit_at(object - WORD), RELAXED);
}

static inline void bitmap_unset(const struct space *space, enum bitmap which, ref_t object) {
    uint64_t *word = bitmap_place(space, which, object - WORD);
    STORE(word, LOAD(word, RELAXED) & ~bitmap_bit_at(object - WORD), RELAXED);
}

/* In the sparse bitmaps it writes only where a bit is set, so that it touches no page for the first
 * time. In the others that test would often be mispredicted. */
static inline void bitmap_clear(const struct space *space, enum bitmap which, struct range range) {
    for (uintptr_t tile = range.start; tile < range.end; tile += TILE_SIZE) {
        if (which <= BITMAP_MARK || bitmap_word(space, which, tile)) {
            STORE(bitmap_place(space, which, tile), 0, RELEASE); /* for riffle_base */
        }
    }
}

/* The object with the highest header in a range, or 0. It may look a tile below the range. */
static inline ref_t bitmap_last(const struct space *space, enum bitmap which, struct range range) {
    uintptr_t tile = align_down(range.end - 1, TILE_SIZE);
    uint64_t word = bitmap_word(space, which, tile) & (bitmap_bit_at(range.end - 1) * 2 - 1);
    while (!word && tile > range.start) {
        tile -= TILE_SIZE;
        word = bitmap_word(space, which, tile);
    }
    return word ? tile + floor_log2(word) * WORD + WORD : 0;
}

/* Walks the objects whose headers lie in a range that ends on a tile. */
struct bitmap_walk {
    const uint64_t *word;
    size_t stride;
    uintptr_t tile, end;
    uint64_t remaining;
};

static inline struct bitmap_walk bitmap_walk_begin(const struct space *space, enum bitmap which,
                                                   struct range range) {
    struct bitmap_walk walk = {bitmap_place(space, which, range.start), bitmap_stride(which),
                               align_down(range.start, TILE_SIZE), range.end, 0};
    if (range.start < range.end) {
        walk.remaining = bitmap_word(space, which, range.start) & -bitmap_bit_at(range.start);
    }
    return walk;
}

/* 0 at the end. */
static inline ref_t bitmap_walk_next(struct bitmap_walk *walk) {
    while (!walk->remaining) {
        walk->tile += TILE_SIZE;
        if (walk->tile >= walk->end) {
            return 0;
        }
        walk->word += walk->stride;
        walk->remaining = LOAD(walk->word, RELAXED);
    }
    ref_t object = walk->tile + (size_t)__builtin_ctzl(walk->remaining) * WORD + WORD;
    walk->remaining &= walk->remaining - 1;
    return object;
}

/* `break` does not leave it; `return` does. */
#define BITMAP_EACH_OBJECT(object, space, which, range)                                            \
    for (struct bitmap_walk object##_walk = bitmap_walk_begin(space, which, range);                \
         object##_walk.tile < object##_walk.end;)                                                  \
        for (ref_t object; ((object) = bitmap_walk_next(&object##_walk)) != 0;) /* NOLINT */

/* The same, for a loop that reads each header: a second walk, the scout, prefetches them. The
 * hardware cannot, since the steps are uneven. */
#define SCOUTED_OBJECTS 24

struct bitmap_reading {
    struct bitmap_walk walk, scout;
};

static inline struct bitmap_reading bitmap_reading_begin(const struct space *space,
                                                         enum bitmap which, struct range range) {
    struct bitmap_walk walk = bitmap_walk_begin(space, which, range);
    struct bitmap_reading reading = {walk, walk};
    for (int i = 0; i < SCOUTED_OBJECTS; i++) {
        __builtin_prefetch((const void *)(bitmap_walk_next(&reading.scout) - WORD));
    }
    return reading;
}

static inline ref_t bitmap_reading_next(struct bitmap_reading *reading) {
    uintptr_t scout = bitmap_walk_next(&reading->scout);
    __builtin_prefetch((const void *)(scout - 2 * WORD));
    __builtin_prefetch((const void *)(scout + 2 * WORD));
    return bitmap_walk_next(&reading->walk);
}

#define BITMAP_READ_EACH_OBJECT(object, space, which, range)                                       \
    for (struct bitmap_reading object##_reading = bitmap_reading_begin(space, which, range),       \
                               *object##_once = &object##_reading;                                 \
         object##_once; object##_once = NULL)                                                      \
        for (ref_t object; ((object) = bitmap_reading_next(&object##_reading)) != 0;) /* NOLINT */

#endif
