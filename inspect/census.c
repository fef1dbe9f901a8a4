#include "inspect/census.h"

#include "base/bits.h"
#include "base/report.h"
#include "os/pages.h"
#include "regions/anchors.h"
#include "regions/bitmap.h"
#include "regions/large.h"

#define STACK_WORDS ((size_t)8192)

bool census_init(struct census *census, const struct space *space) {
    size_t first_large = space_regions_touched(space) * space->region_size / WORD;
    size_t end = first_large + LOAD(&space->large_pages_touched, RELAXED);
    size_t words = align_up(end, OVERFLOW_BLOCK) / 64; /* of each set */
    *census =
        (struct census){.space = space,
                        .first_large = first_large,
                        .end = end,
                        .size = (3 * words + STACK_WORDS) * WORD + overflow_summary_size(end)};
    census->listed = pages_reserve(census->size);
    if (census->listed) {
        census->reached = census->listed + words;
        census->stack = census->listed + 3 * words;
        census->overflow =
            overflow_over(census->listed + 2 * words, census->stack + STACK_WORDS, end);
    }
    return census->listed != NULL;
}

void census_destroy(struct census *census) {
    pages_unreserve(census->listed, census->size);
}

/* At least `end` for an address that has never been in use. */
static size_t census_index(const struct census *census, ref_t ref) {
    const struct space *space = census->space;
    size_t offset = space_offset(space, ref);
    if (offset >= space->movable_size) {
        return census->first_large + large_page_index(space, ref - WORD);
    }
    return offset / WORD < census->first_large ? offset / WORD : census->end;
}

static bool census_has(const struct census *census, const uint64_t *set, ref_t ref) {
    size_t index = census_index(census, ref);
    return index < census->end && bits_get(set, index);
}

static void object_list(void *argument, ref_t object) {
    struct census *census = argument;
    header_t header = header_load(object);
    CHECK(types_know(header) && header_tag(header) != TAG_LENGTH,
          "verifier: the object at %#zx has the damaged header %#zx; was something written past "
          "the end of the object before it?",
          object, header);
    bits_put(census->listed, census_index(census, object), true);
}

static void region_list(struct census *census, const struct region *region) {
    const struct space *space = census->space;
    struct range range = region_range(space, region);
    size_t old_bytes = 0;
    size_t aged_bytes = 0;
    BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, range) {
        object_list(census, object);
        size_t size = range_size(object_extent(object));
        old_bytes += size;
        aged_bytes += bitmap_test(space, BITMAP_AGED, object) ? size : 0;
    }
    if (region_epoch(space, region) != EPOCH_OLD) {
        anchors_visit(space, range, object_list, census);
    }
    CHECK(old_bytes == region->old_bytes && aged_bytes == region->aged_bytes,
          "verifier: region %zu counts %u live and %u aged bytes, and its bitmaps hold %zu and %zu",
          region_index(space, region), region->old_bytes, region->aged_bytes, old_bytes,
          aged_bytes);
}

void census_begin(struct census *census) {
    const struct space *space = census->space;
    size_t regions = space_regions_touched(space);
    for (size_t i = 0; i < regions; i++) {
        if (region_has_objects(&space->regions[i])) {
            region_list(census, &space->regions[i]);
        }
    }
    struct range remaining = large_range(space);
    struct range pages;
    for (ref_t object; (object = large_next(space, &remaining, &pages)) != 0;) {
        object_list(census, object);
    }
}

bool census_lists(const struct census *census, ref_t ref) {
    const struct space *space = census->space;
    return census_has(census, census->listed, ref) &&
           (space_is_movable(space, ref) || large_at(space, ref - WORD) == ref);
}

bool census_has_reached(const struct census *census, ref_t object) {
    return census_has(census, census->reached, object);
}

void census_reach(struct census *census, ref_t object) {
    size_t index = census_index(census, object);
    if (bits_get(census->reached, index)) {
        return;
    }
    bits_put(census->reached, index, true);
    if (census->depth < STACK_WORDS) {
        census->stack[census->depth++] = object;
    } else {
        overflow_add(&census->overflow, index);
    }
}

static ref_t census_object(const struct census *census, size_t index) {
    return index < census->first_large
               ? census->space->base + (index + 1) * WORD
               : large_page_address(census->space, index - census->first_large) + LARGE_LEAD;
}

ref_t census_next(struct census *census) {
    if (census->depth) {
        return census->stack[--census->depth];
    }
    if (!overflow_count(&census->overflow)) {
        return 0;
    }
    return census_object(census, overflow_take(&census->overflow));
}

void census_visit_unreached(const struct census *census, void (*visit)(void *, ref_t),
                            void *argument) {
    for (size_t i = 0; (i = bits_find(census->listed, i, census->end, true)) < census->end; i++) {
        if (!bits_get(census->reached, i)) {
            visit(argument, census_object(census, i));
        }
    }
}
