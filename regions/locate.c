#include "regions/locate.h"

#include "regions/anchors.h"
#include "regions/bitmap.h"
#include "regions/large.h"

/* The cache lines in which the header of a small object is expected, up to a word inside it. */
#define HEADER_LINES 3

/* Empty if no object can be there. The checking build looks while memory is being swept and reused,
 * so a header may be any word, and another one at a second reading. */
static struct range plausible_extent(ref_t object) {
    header_t header = object ? header_load(object) : 0;
    return types_know(header) ? object_extent_as(object, type_of(header)) : (struct range){0, 0};
}

static ref_t object_if_covers(ref_t object, uintptr_t address) {
    return range_holds(plausible_extent(object), address) ? object : 0;
}

static ref_t locate_in_bitmap(const struct space *space, enum bitmap bitmap, struct range region,
                              uintptr_t address) {
    uintptr_t word = align_down(address, WORD);
    /* The word may be the length of an array, whose bit stands at the next one. */
    if (word + WORD < region.end && bitmap_test(space, bitmap, word + 2 * WORD) &&
        object_if_covers(word + 2 * WORD, address)) {
        return word + 2 * WORD;
    }
    struct range below = {size_max(region.start, word - space->large_threshold), word + WORD};
    return object_if_covers(bitmap_last(space, bitmap, below), address);
}

/* The caller has prefetched the `fetched` bytes that end at `address`. */
static ref_t locate_in_buffers(const struct space *space, struct range region, uintptr_t address,
                               size_t fetched) {
    uintptr_t top = anchor_before(space, region, address);
    if (!top) {
        return 0;
    }
    /* Each header leads to the next, so their misses would not overlap by themselves. */
    lines_prefetch(size_max(top, address - 2 * TILE_SIZE), address - fetched + 1, TO_READ);
    for (;;) {
        ref_t object = object_starting_at(top);
        struct range extent = plausible_extent(object);
        top = size_max(extent.end, top + WORD);
        if (!extent.end || top > address) {
            return range_holds(extent, address) ? object : 0;
        }
    }
}

ref_t locate_object(const struct space *space, uintptr_t address, struct records records) {
    size_t offset = address - space->base;
    if (offset >= space->size) {
        return 0;
    }
    if (records.collected_only && (offset >= space->movable_size ||
                                   !space->in_collection_set[offset >> space->region_shift])) {
        return 0;
    }
    if (offset >= space->movable_size) {
        return object_if_covers(large_at(space, address), address);
    }
    const struct region *region = region_at(space, address);
    struct range range = region_range(space, region);
    ref_t object = locate_in_bitmap(space, records.bitmap, range, address);
    if (!object && (region_epoch(space, region) & records.epochs)) {
        object = locate_in_buffers(space, range, address, 0);
    }
    return object;
}

size_t locate_word(const struct space *space, uintptr_t word, struct records records,
                   ref_t found[2]) {
    size_t count = 0;
    ref_t before = locate_object(space, word - 1, records);
    if (before) {
        found[count++] = before;
    }
    if (!before || object_extent(before).end == word) {
        found[count] = locate_object(space, word, records);
        count += found[count] != 0;
    }
    return count;
}

/* Asks for the lines in which the header of a small object around `address` may lie. The search
 * would otherwise wait for the bitmap, and only then for the header. */
ALWAYS_INLINE void locate_prefetch(uintptr_t address) {
    for (size_t line = 0; line < HEADER_LINES; line++) {
        __builtin_prefetch((const void *)(address - line * CACHE_LINE));
    }
}

/* Most words lead to an object's start, a little way into one, or to one that is young. So the long
 * search of the bitmap comes last. */
static ref_t locate_movable(const struct space *space, uintptr_t address, bool inner,
                            struct records records) {
    if (inner) {
        locate_prefetch(address);
    }
    if (bitmap_test(space, records.bitmap, address)) {
        return address;
    }
    const struct region *region = region_of(space, address);
    struct range range = region_range(space, region);
    struct range near = {size_max(range.start, address - MIN_GAP), address};
    ref_t object =
        inner ? object_if_covers(bitmap_last(space, records.bitmap, near), address - 1) : 0;
    if (!object && (region_epoch(space, region) & records.epochs)) {
        object =
            locate_in_buffers(space, range, address - 1, inner ? HEADER_LINES * CACHE_LINE : 0);
    }
    return object || !inner ? object : locate_in_bitmap(space, records.bitmap, range, address - 1);
}

ref_t locate_inexact(const struct space *space, uintptr_t word, slot_kind_t kind,
                     struct records records) {
    uintptr_t address = word_address(word, kind);
    bool movable = space_is_movable(space, address);
    if (!movable && !space_holds(space, address)) {
        return 0;
    }
    ref_t object = movable ? locate_movable(space, address, slot_is_inner(kind), records)
                           : locate_object(space, address - 1, records);
    if (!slot_is_inner(kind)) {
        return object == address ? object : 0;
    }
    bool immediate = slot_is_loose(kind) && object && movable && word % WORD &&
                     (header_load(object) & (HEADER_FIXED | TAG_FORWARDED)) != HEADER_FIXED;
    return immediate ? 0 : object;
}

bool locate_is_young(const struct space *space, ref_t ref) {
    if (space_is_movable(space, ref)) {
        return !bitmap_test(space, BITMAP_LIVE, ref) || bitmap_test(space, BITMAP_AGED, ref);
    }
    return space_holds(space, ref) && LOAD(&large_page_of(space, ref)->epoch, RELAXED) != EPOCH_OLD;
}
