#include "fullgc/slide.h"

#include <string.h>

#include "object/red_zone.h"
#include "os/pages.h"
#include "regions/assertions.h"
#include "regions/bitmap.h"
#include "regions/locate.h"
#include "regions/pins.h"
#include "regions/slot_queue.h"
#include "regions/sweep.h"

/* Where the next object goes. It is never beyond that object, which therefore always fits. */
struct cursor {
    const struct slices *slices;
    uint32_t region;
    uintptr_t top;
    struct range obstacle; /* the next one, or an empty range at the region's end */
    ref_t mover;           /* the last object, if it moves and will end at `top`; or else 0 */
};

static void cursor_move_to(struct cursor *cursor, uint32_t region, uintptr_t top) {
    const struct space *space = cursor->slices->space;
    struct range remaining = region_range(space, &space->regions[region]);
    remaining.start = size_max(remaining.start, top);
    struct bitmap_walk walk = bitmap_walk_begin(space, BITMAP_LIVE, remaining);
    ref_t obstacle = bitmap_walk_next(&walk);
    cursor->region = region;
    cursor->mover = 0;
    cursor->top = remaining.start;
    cursor->obstacle =
        obstacle ? object_extent(obstacle) : (struct range){remaining.end, remaining.end};
}

static uintptr_t cursor_find_room(struct cursor *cursor, const struct type *type, size_t size) {
    while (UNLIKELY(type_place(type, cursor->top) + size > cursor->obstacle.start)) {
        if (range_size(cursor->obstacle)) {
            cursor_move_to(cursor, cursor->region, cursor->obstacle.end);
        } else {
            cursor_move_to(cursor, cursor->slices->next[cursor->region], 0);
        }
    }
    return type_place(type, cursor->top);
}

static uintptr_t tile_of(ref_t object) {
    return align_down(object - WORD, TILE_SIZE);
}

/* Records where the object will go. Gives false if its header cannot be preserved. */
static bool object_forward(const struct cursor *cursor, struct slice *slice, ref_t object,
                           ref_t destination) {
    const struct space *space = cursor->slices->space;
    header_t header = *header_place(object);
    ASSERT_OF(space, object, !header_stays(header), "to stay where it is");
    ASSERT_OF(space, object,
              destination < object &&
                  region_of(space, destination) >= &space->regions[slice->first],
              "to slide towards the start of its slice");
    if (header_needs_preserving(header)) {
        if (tile_of(cursor->mover) == tile_of(object)) {
            *header_place(object) = header | HEADER_FOLLOWS;
            return true;
        }
        if (!preserved_push(&slice->preserved, destination, header)) {
            return false;
        }
    }
    *header_place(object) = header_forwarded(header, space->base, destination);
    return true;
}

static void object_place(struct cursor *cursor, struct slice *slice, ref_t object) {
    const struct space *space = cursor->slices->space;
    header_t header = *header_place(object);
    const struct type *type = type_of(header);
    size_t size = object_size(object, type);
    if (!header_stays(header)) {
        uintptr_t start = cursor_find_room(cursor, type, size);
        ref_t destination = start + type_lead(type);
        if (destination == object || object_forward(cursor, slice, object, destination)) {
            cursor->top = start + size;
            cursor->mover = destination == object ? 0 : object;
            return;
        }
    }
    cursor->mover = 0;
    bitmap_set(space, BITMAP_LIVE, object);
    if (object - WORD < cursor->obstacle.start) {
        cursor->obstacle = object_extent(object);
    }
}

void slide_compute_addresses(const struct slices *slices, struct slice *slice) {
    const struct space *space = slices->space;
    struct cursor cursor = {.slices = slices};
    for (uint32_t i = slice->first; i != SLICE_END; i = slices->next[i]) {
        struct region *region = &space->regions[i];
        struct range range = region_range(space, region);
        if (space->poisoner) {
            space->poisoner->lift(space, region);
        }
        sweep_forget_buffers(space, region);
        bitmap_clear(space, BITMAP_LIVE, range);
        bitmap_clear(space, BITMAP_ORIGINALS, range);
        region->old_bytes = 0;
        if (i == slice->first) {
            cursor_move_to(&cursor, i, 0);
        }
        BITMAP_READ_EACH_OBJECT (object, space, BITMAP_MARK, range) {
            object_place(&cursor, slice, object);
        }
    }
}

static bool header_follows(header_t header) {
    return (header & (HEADER_FOLLOWS | HEADER_TAG_MASK)) == (HEADER_FOLLOWS | TAG_PLAIN);
}

/* The new address of an object that moves. The one before it will end at `*top`, which is moved on
 * to where this one will end. */
ALWAYS_INLINE ref_t mover_destination(const struct space *space, ref_t object, header_t header,
                                      uintptr_t *top) {
    const struct type *type = type_of(header);
    ref_t destination = header_tag(header) == TAG_FORWARDED
                            ? header_forwardee(header, space->base)
                            : type_place(type, *top) + type_lead(type);
    *top = destination - type_lead(type) + object_size(object, type);
    return destination;
}

static NEVER_INLINE ref_t follower_destination(const struct space *space, ref_t object) {
    uintptr_t tile = tile_of(object);
    ref_t leader = object;
    do {
        leader = bitmap_last(space, BITMAP_MARK, (struct range){tile, leader - WORD});
    } while (header_tag(*header_place(leader)) != TAG_FORWARDED);
    struct bitmap_walk walk =
        bitmap_walk_begin(space, BITMAP_MARK, (struct range){leader - WORD, tile + TILE_SIZE});
    for (uintptr_t top = 0;;) {
        ref_t mover = bitmap_walk_next(&walk);
        ref_t destination = mover_destination(space, mover, *header_place(mover), &top);
        if (mover == object) {
            return destination;
        }
    }
}

void slide_adjust_slot(void *argument, void *slot, slot_kind_t kind) {
    const struct space *space = argument;
    uintptr_t word = slot_read(space->base, slot, kind);
    ref_t ref = slot_is_conservative(kind) ? 0 : locate_target(space, word, kind, MARKED_RECORDS);
    header_t header = space_is_movable(space, ref) ? *header_place(ref) : 0;
    if (header_tag(header) != TAG_FORWARDED && !header_follows(header)) {
        return;
    }
    ref_t destination = header_follows(header) ? follower_destination(space, ref)
                                               : header_forwardee(header, space->base);
    if (UNLIKELY(space->stores_race)) {
        slot_swap(space->base, slot, kind, word, word - ref + destination);
    } else {
        slot_write(space->base, slot, kind, word - ref + destination);
    }
}

ALWAYS_INLINE void slot_adjust(void *argument, void *slot, slot_kind_t kind) {
    struct rewriting *queue = argument;
    ref_t ref = slot_read(queue->space->base, slot, kind);
    if (ref) {
        rewriting_put(queue, slot, kind, ref, slide_adjust_slot);
    }
}

void slide_adjust_stripe(struct space *space, struct stripe stripe) {
    struct rewriting queue = {.space = space};
    if (!stripe.region) {
        struct range part;
        for (ref_t object; (object = large_next(space, &stripe.range, &part)) != 0;) {
            object_visit_within(object, type_of(header_load(object)), part, slot_adjust, &queue);
        }
    } else if (stripe.region->marked_bytes) {
        BITMAP_READ_EACH_OBJECT (object, space, BITMAP_MARK, stripe.range) {
            object_visit(object, type_of(header_load(object)), slot_adjust, &queue);
        }
    }
    rewriting_finish(&queue, slide_adjust_slot);
}

static void object_move(const struct space *space, ref_t object, uintptr_t *top) {
    header_t header = *header_place(object);
    const struct type *type = type_of(header);
    size_t size = object_size(object, type);
    bool forwarded = header_tag(header) == TAG_FORWARDED;
    if (forwarded || header_follows(header)) {
        ref_t destination = mover_destination(space, object, header, top);
        uintptr_t start = destination - type_lead(type);
        ASSERT_OF(space, object,
                  bitmap_last(space, BITMAP_LIVE, (struct range){start, start + size}) <= start,
                  "to slide to a place where no other object has settled");
        if (UNLIKELY(sanitizers.bounds)) {
            red_zone_copy(start, object);
        } else {
            /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the heap is not at 0 */
            memmove((void *)start, (const void *)(object - type_lead(type)), size);
        }
        object = destination;
        *header_place(object) = header & (forwarded ? HEADER_TYPE_MASK : ~HEADER_FOLLOWS);
    } else if (header_tag(header) == TAG_STAYS) {
        pins_let_go(object);
    }
    bitmap_set(space, BITMAP_LIVE, object);
    region_of(space, object)->old_bytes += (uint32_t)size;
}

/* Of a region whose own objects have all moved, or stayed. */
static void region_release_vacant(const struct space *space, struct range remaining) {
    BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, remaining) {
        struct range extent = object_extent(object);
        pages_release((void *)remaining.start, extent.start - remaining.start);
        remaining.start = extent.end;
    }
    pages_release((void *)remaining.start, range_size(remaining));
}

void slide_move(const struct slices *slices, struct slice *slice) {
    const struct space *space = slices->space;
    uintptr_t top = 0;
    for (uint32_t i = slice->first; i != SLICE_END; i = slices->next[i]) {
        struct range range = region_range(space, &space->regions[i]);
        BITMAP_READ_EACH_OBJECT (object, space, BITMAP_MARK, range) {
            object_move(space, object, &top);
        }
        if (slices->over_limit) {
            region_release_vacant(space, range);
        }
    }
}
