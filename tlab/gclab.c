#include "tlab/gclab.h"

void gclab_prefetch(struct lab *lab, const struct space *space) {
    _Static_assert(GCLAB_PIECE / LINE_SIZE == 32, "a piece has 32 bits of the line table");
    uintptr_t piece = align_down(size_max(lab->fetched, lab->top), GCLAB_PIECE);
    for (; piece < lab->top + GCLAB_PIECE && piece < lab->span_end; piece += GCLAB_PIECE) {
        size_t line = space_line(space, piece);
        __builtin_prefetch(bitmap_place(space, BITMAP_LIVE, piece), 1);
        for (uint32_t gaps = (uint32_t)(space->free_lines[line / 64] >> line % 64); gaps;
             gaps &= gaps - 1) {
            __builtin_prefetch((const void *)(piece + (size_t)__builtin_ctz(gaps) * LINE_SIZE), 1);
        }
    }
    lab->fetched = piece < lab->span_end ? piece : UINTPTR_MAX;
}

void gclab_count(struct gclab *gclab, const struct space *space) {
    if (gclab->uncounted) {
        region_count_old(space, gclab->region, gclab->uncounted);
        region_count_marked(space, gclab->region, gclab->uncounted);
        FETCH_ADD(&gclab->region->aged_bytes, gclab->uncounted_aged, RELAXED);
        if (gclab->uncounted > gclab->uncounted_aged) {
            STORE(&gclab->region->has_old_copies, true, RELAXED);
        }
        gclab->copied += gclab->uncounted;
        gclab->uncounted = gclab->uncounted_aged = 0;
    }
}

size_t gclab_retire(struct gclab *gclab, struct free_set *set) {
    gclab_count(gclab, set->space);
    /* With no copies it may still name a region of an earlier cycle, which is not its to read. */
    ASSERT(!gclab->uncounted && (!gclab->copied || LOAD(&gclab->region->old_bytes, RELAXED) <=
                                                       set->space->region_size),
           "region %zu to count each of its copies once when their buffer retires",
           region_index(set->space, gclab->region));
    labs_retire(&gclab->labs, set);
    size_t copied = gclab->copied;
    gclab->copied = 0;
    return copied;
}
