#include "fullgc/invariants.h"

#include "regions/assertions.h"
#include "regions/stripes.h"

static struct range regions_range(const struct space *space) {
    return (struct range){space->base,
                          space->base + space_regions_touched(space) * space->region_size};
}

void full_assert_fresh_start(const struct collector *collector) {
    const struct space *space = &collector->space;
    ASSERT(collector->stopped && collector->world.barriers.marking == MARKING_OFF &&
               !collector->world.barriers.forwarding,
           "a full collection to mark with the program stopped, and both barriers off");
    ASSERT(collector->old_marking == OLD_MARKING_OFF,
           "a full collection to have dropped the marks of old marking");
    struct bitmap_walk marks = bitmap_walk_begin(space, BITMAP_MARK, regions_range(space));
    ref_t marked = bitmap_walk_next(&marks);
    ASSERT_OF(space, marked, !marked, "to have lost the mark that an abandoned cycle gave it");
    BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, regions_range(space)) {
        ASSERT_OF(space, object, header_tag(header_load(object)) != TAG_FORWARDED,
                  "to have lost its live bit, since it has been copied");
    }
}

size_t full_count_identities(const struct space *space, enum bitmap bitmap) {
    size_t count = 0;
    BITMAP_EACH_OBJECT (object, space, bitmap, regions_range(space)) {
        header_t header = header_load(object);
        count += header_hash(header) || header_user_bits(header);
    }
    return count;
}

struct holder {
    const struct space *space;
    ref_t object;
};

static void slot_assert_settled(void *argument, void *slot, slot_kind_t kind) {
    const struct holder *holder = argument;
    const struct space *space = holder->space;
    ref_t ref = slot_read(space->base, slot, kind);
    ASSERT_OF(space, holder->object,
              !slot_is_exact(kind) || !space_is_movable(space, ref) ||
                  bitmap_test(space, BITMAP_LIVE, ref),
              "to have had every slot adjusted, so that each leads to a live object");
}

void full_assert_settled(const struct space *space, size_t identities) {
    BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, regions_range(space)) {
        header_t header = header_load(object);
        ASSERT_OF(space, object,
                  types_know(header) && header_tag(header) == TAG_PLAIN &&
                      !(header & HEADER_FOLLOWS),
                  "to have a plain header after a full collection");
        ASSERT_OF(space, object,
                  !bitmap_test(space, BITMAP_AGED, object) &&
                      !bitmap_test(space, BITMAP_MARK, object),
                  "to be old and unmarked after a full collection");
        ASSERT_OF(space, object,
                  space->stores_race || !stripe_is_dirty(space, object_extent(object)),
                  "to lie on clean cards after a full collection");
        object_visit(object, type_of(header), slot_assert_settled, &(struct holder){space, object});
    }
    size_t kept = full_count_identities(space, BITMAP_LIVE);
    ASSERT(kept == identities, "%zu objects to keep their hashes and user bits, and %zu have them",
           identities, kept);
}
