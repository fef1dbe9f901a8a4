#include "inspect/census.h"

#include <string.h>

#include "base/bits.h"
#include "base/report.h"
#include "os/pages.h"
#include "regions/anchors.h"
#include "regions/bitmap.h"
#include "regions/large.h"

bool census_init(struct census *census, const struct space *space) {
    size_t bits_size = bits_bytes(space->movable_size / WORD + space->large_page_count);
    *census = (struct census){.space = space, .size = 2 * bits_size + space->movable_size / 2};
    census->listed = pages_reserve(census->size);
    if (census->listed) {
        census->reached = census->listed + bits_size / 8;
        census->stack = census->reached + bits_size / 8;
    }
    return census->listed != NULL;
}

void census_destroy(struct census *census) {
    pages_unreserve(census->listed, census->size);
}

static size_t census_index(const struct space *space, ref_t ref) {
    size_t offset = space_offset(space, ref);
    return offset < space->movable_size
               ? offset / WORD
               : space->movable_size / WORD + large_page_index(space, ref - WORD);
}

static void object_list(void *argument, ref_t object) {
    struct census *census = argument;
    header_t header = header_load(object);
    CHECK(types_know(header) && header_tag(header) != TAG_LENGTH,
          "verifier: the object at %#zx has the damaged header %#zx; was something written past "
          "the end of the object before it?",
          object, header);
    bits_put(census->listed, census_index(census->space, object), true);
}

static void region_list(struct census *census, const struct region *region) {
    const struct space *space = census->space;
    struct range range = region_range(space, region);
    size_t old_bytes = 0;
    BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, range) {
        object_list(census, object);
        old_bytes += range_size(object_extent(object));
    }
    if (region_epoch(space, region) != EPOCH_OLD) {
        anchors_visit(space, range, object_list, census);
    }
    CHECK(old_bytes == region->old_bytes,
          "verifier: region %zu counts %u old bytes, and its live bitmap holds %zu",
          region_index(space, region), region->old_bytes, old_bytes);
}

void census_begin(struct census *census) {
    const struct space *space = census->space;
    size_t regions = space_regions_touched(space);
    size_t first_large = space->movable_size / WORD / 64;
    uint64_t *const sets[] = {census->listed, census->reached};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        memset(sets[i], 0, bits_bytes(regions * space->region_size / WORD));
        memset(sets[i] + first_large, 0, bits_bytes(LOAD(&space->large_pages_touched, RELAXED)));
    }
    for (size_t i = 0; i < regions; i++) {
        if (region_has_objects(&space->regions[i])) {
            region_list(census, &space->regions[i]);
        }
    }
    struct range rest = large_range(space);
    struct range pages;
    for (ref_t object; (object = large_next(space, &rest, &pages)) != 0;) {
        object_list(census, object);
    }
}

bool census_lists(const struct census *census, ref_t ref) {
    const struct space *space = census->space;
    return bits_get(census->listed, census_index(space, ref)) &&
           (space_is_movable(space, ref) || large_at(space, ref - WORD) == ref);
}

bool census_has_reached(const struct census *census, ref_t object) {
    return bits_get(census->reached, census_index(census->space, object));
}

void census_reach(struct census *census, ref_t object) {
    size_t index = census_index(census->space, object);
    if (!bits_get(census->reached, index)) {
        bits_put(census->reached, index, true);
        census->stack[census->depth++] = object;
    }
}
