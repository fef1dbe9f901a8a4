#include "fullgc/slices.h"

#include "base/native.h"
#include "os/pages.h"

bool slices_init(struct slices *slices, const struct space *space, size_t count) {
    *slices = (struct slices){.space = space,
                              .list = native_alloc(count * sizeof *slices->list),
                              .count = count,
                              .next = pages_reserve(space->region_count * sizeof *slices->next)};
    return slices->list && slices->next;
}

void slices_destroy(struct slices *slices) {
    native_free(slices->list);
    if (slices->next) {
        pages_unreserve(slices->next, slices->space->region_count * sizeof *slices->next);
    }
}

static void slice_append(struct slices *slices, struct slice *slice, uint32_t region) {
    *(slice->first == SLICE_END ? &slice->first : &slices->next[slice->last]) = region;
    slices->next[region] = SLICE_END;
    slice->last = region;
    slice->regions++;
    slice->live_bytes += slices->space->regions[region].marked_bytes;
}

/* Ties go round robin. */
static struct slice *slice_lightest(const struct slices *slices, size_t turn) {
    struct slice *lightest = &slices->list[turn % slices->count];
    for (size_t i = 0; i < slices->count; i++) {
        if (slices->list[i].live_bytes < lightest->live_bytes) {
            lightest = &slices->list[i];
        }
    }
    return lightest;
}

void slices_deal(struct slices *slices) {
    const struct space *space = slices->space;
    size_t end = space_regions_touched(space);
    size_t live_bytes = 0;
    for (size_t i = 0; i < end; i++) {
        live_bytes += space->regions[i].marked_bytes;
    }
    for (size_t i = 0; i < slices->count; i++) {
        slices->list[i].first = SLICE_END;
        slices->list[i].live_bytes = slices->list[i].regions = 0;
    }
    /* Each slice ends in a part-filled region, so little data gets few slices. */
    size_t filled = live_bytes / space->region_size;
    struct slices used = *slices;
    used.count = size_max(size_min(filled / 8, slices->count), 1);
    size_t run = filled / used.count;
    size_t dealt = 0;
    for (uint32_t i = 0; i < end; i++) {
        if (region_has_objects(&space->regions[i])) {
            bool in_prefix = dealt < run * used.count;
            slice_append(slices, in_prefix ? &used.list[dealt / run] : slice_lightest(&used, dealt),
                         i);
            dealt++;
        }
    }
}
