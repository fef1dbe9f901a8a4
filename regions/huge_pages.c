#include "regions/huge_pages.h"

#include "base/bits.h"
#include "os/pages.h"

/* The most runs of small pages in each half of the space. Each can cost two mappings. */
#define MAX_SMALL_RUNS 64

enum fill { FILL_NONE, FILL_PART, FILL_WHOLE };

static enum fill regions_fill(const struct space *space, uintptr_t start) {
    bool any = false;
    bool all = true;
    for (uintptr_t at = start; at < start + HUGE_PAGE; at += space->region_size) {
        const struct region *region = region_at(space, at);
        bool committed = region_state(region) != REGION_UNCOMMITTED;
        any |= committed;
        all &= committed && !region->released;
    }
    return any ? (all ? FILL_WHOLE : FILL_PART) : FILL_NONE;
}

static enum fill large_fill(const struct space *space, struct large_bits large, uintptr_t start) {
    size_t first = large_page_index(space, start);
    size_t end = large_page_index(space, start + HUGE_PAGE);
    size_t count = bits_count(large.taken, first, end) + bits_count(large.spare, first, end);
    return count ? (count == end - first ? FILL_WHOLE : FILL_PART) : FILL_NONE;
}

static size_t runs_count(const uint64_t *bits, struct range range) {
    size_t count = 0;
    while ((range.start = bits_find(bits, range.start, range.end, true)) < range.end) {
        range.start = bits_find(bits, range.start, range.end, false);
        count++;
    }
    return count;
}

/* `index` counts huge pages from the base. */
static void stretch_advise(struct space *space, const struct half *half, size_t index, bool small) {
    uint64_t *bits = space->small_pages;
    struct range open = {(half->first_huge - space->base) / HUGE_PAGE,
                         (half->open_end - space->base) / HUGE_PAGE};
    size_t first = index;
    bits_put(bits, index, small);
    if (runs_count(bits, open) > MAX_SMALL_RUNS) {
        if (!small) {
            bits_put(bits, index, true);
            return;
        }
        /* Join the run below, or else the one above. */
        size_t below = bits_end(bits, index);
        if (below > open.start) {
            first = below;
        } else {
            index = bits_find(bits, index + 1, open.end, true) - 1;
        }
        bits_fill(bits, first, index + 1, true);
    }
    pages_advise_huge((void *)(space->base + first * HUGE_PAGE), (index + 1 - first) * HUGE_PAGE,
                      !small);
}

/* With `growing`, a part-filled stretch keeps its advice, since the rest is committed next. */
static void range_review(struct space *space, struct large_bits large, struct range range,
                         bool growing) {
    const struct half *half = space_half(space, range.start);
    for (uintptr_t start = size_max(align_down(range.start, HUGE_PAGE), half->first_huge);
         start < size_min(range.end, half->open_end); start += HUGE_PAGE) {
        size_t index = (start - space->base) / HUGE_PAGE;
        bool small = bits_get(space->small_pages, index);
        enum fill fill = start < large_base(space) ? regions_fill(space, start)
                                                   : large_fill(space, large, start);
        if (fill == FILL_PART ? !small && !growing : small) {
            stretch_advise(space, half, index, !small);
        }
    }
}

/* Regions are taken lowest first. A large object may instead end inside a hole among others, whose
 * rest stays unused for long. */
void huge_pages_after_commit(struct space *space, struct large_bits large, struct range range) {
    bool growing = true;
    if (range.start >= large_base(space)) {
        size_t end = large_page_index(space, space->halves[HALF_LARGE].open_end);
        growing = bits_find(large.taken, large_page_index(space, range.end), end, true) == end;
    }
    range_review(space, large, range, growing);
}

void huge_pages_after_release(struct space *space, struct large_bits large, struct range range) {
    range_review(space, large, range, false);
}
