#include "tlab/gclab.h"

void gclab_count(struct gclab *gclab) {
    if (gclab->uncounted) {
        FETCH_ADD(&gclab->region->old_bytes, gclab->uncounted, RELAXED);
        FETCH_ADD(&gclab->region->marked_bytes, gclab->uncounted, RELAXED);
        FETCH_ADD(&gclab->region->aged_bytes, gclab->uncounted_aged, RELAXED);
        if (gclab->uncounted > gclab->uncounted_aged) {
            STORE(&gclab->region->has_old_copies, true, RELAXED);
        }
        gclab->copied += gclab->uncounted;
        gclab->uncounted = gclab->uncounted_aged = 0;
    }
}

size_t gclab_retire(struct gclab *gclab, struct free_set *set) {
    gclab_count(gclab);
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
