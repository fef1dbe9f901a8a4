#include "check/poison.h"

#include <string.h>

#include "object/red_zone.h"
#include "os/pages.h"
#include "os/sanitizers.h"
#include "regions/bitmap.h"

/* The collections for which vacated memory is held back, unless half of the heap is in use. Each
 * counts once more for every HASTE bytes in use, so that a large heap holds back less. */
#define QUARANTINE 255
#define HASTE (64 * MB)

static void poison_range(struct range range, bool protect) {
    memset((void *)range.start, POISON_PATTERN, range_size(range));
    if (protect && __asan_poison_memory_region) {
        __asan_poison_memory_region((void *)range.start, range_size(range));
    } else if (protect) {
        pages_allow((void *)range.start, range_size(range), false);
    }
}

static void poison_lift(struct range range) {
    if (__asan_unpoison_memory_region) {
        __asan_unpoison_memory_region((void *)range.start, range_size(range));
    } else {
        pages_allow((void *)range.start, range_size(range), true);
    }
}

/* Red zones too. AddressSanitizer's marks would outlast the mapping. */
void poison_lift_all(const struct space *space) {
    for (size_t i = 0; __asan_unpoison_memory_region && i < HALVES; i++) {
        poison_lift((struct range){space->halves[i].range.start, space->halves[i].tables_end});
    }
}

/* Leaves only the red zones of the live objects. */
static void red_zones_restore(const struct space *space, struct range range) {
    BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, range) {
        struct range extent = object_extent(object);
        sanitizer_allow((struct range){range.start, extent.start});
        red_zone_add(object);
        range.start = extent.end;
    }
    sanitizer_allow(range);
}

/* A region that does not stay withdrawn is left with only the pattern. */
static bool poison_region(const struct free_set *set, struct region *region) {
    const struct space *space = set->space;
    struct range remaining = region_range(space, region);
    bool vacated = !region->quarantine || region->poisoned_at != region->old_bytes;
    size_t used = free_set_used(set);
    bool roomy = used < set->max_heap / 2;
    region->quarantine =
        vacated ? QUARANTINE : (uint8_t)size_less(region->quarantine, 1 + used / HASTE);
    region->poisoned_at = region->old_bytes;
    bool quarantined = roomy && region->quarantine;
    if (quarantined && !vacated) {
        return true;
    }
    poison_lift(remaining);
    if (sanitizers.bounds) {
        red_zones_restore(space, remaining);
    }
    if (vacated && !region->released) {
        BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, remaining) {
            struct range extent = object_extent(object);
            poison_range((struct range){remaining.start, extent.start}, quarantined);
            remaining.start = extent.end;
        }
        poison_range(remaining, quarantined);
    }
    region->quarantine = quarantined ? region->quarantine : 0;
    return quarantined;
}

static void poison_fill(struct range range) {
    poison_range(range, false);
}

static void poison_lift_region(const struct space *space, struct region *region) {
    poison_lift(region_range(space, region));
    region->quarantine = 0;
}

const struct poisoner poison_hooks = {
    .fill = poison_fill, .quarantine = poison_region, .lift = poison_lift_region};
