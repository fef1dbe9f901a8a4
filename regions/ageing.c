#include "regions/ageing.h"

static uint32_t aged_bytes_count(const struct space *space, struct range range) {
    size_t bytes = 0;
    BITMAP_READ_EACH_OBJECT (object, space, BITMAP_AGED, range) {
        bytes += object_size(object, type_of(header_load(object)));
    }
    return (uint32_t)bytes;
}

void ageing_promote(const struct space *space, struct region *region, bool old_too) {
    uint32_t judged_bytes = old_too ? region->old_bytes : region->aged_bytes;
    if (!region->marked_bytes && !judged_bytes) {
        return;
    }
    struct range range = region_range(space, region);
    uint64_t ageing = space->ageing ? UINT64_MAX : 0;
    uint64_t any_aged = 0;
    uint64_t any_other = 0;
    bool had_aged = region->aged_bytes != 0;
    uint64_t *pair = bitmap_place(space, BITMAP_LIVE, range.start);
    uint64_t *aged_word = bitmap_place(space, BITMAP_AGED, range.start);
    for (size_t tiles = space->region_size / TILE_SIZE; tiles--; pair += 2, aged_word++) {
        uint64_t live = pair[BITMAP_LIVE];
        uint64_t marks = pair[BITMAP_MARK];
        uint64_t was_aged = had_aged ? *aged_word : 0;
        uint64_t aged = marks & ~live & ageing;
        uint64_t judged = old_too ? live : was_aged;
        STORE(&pair[BITMAP_LIVE], (live & ~judged) | marks, RELAXED);
        if (had_aged || aged) {
            STORE(aged_word, aged, RELAXED);
        }
        any_aged |= aged;
        any_other |= marks & ~aged;
    }
    region_count_old(space, region, (int64_t)region->marked_bytes - judged_bytes);
    uint32_t aged_bytes = any_aged ? region->marked_bytes : 0;
    STORE(&region->aged_bytes, any_aged && any_other ? aged_bytes_count(space, range) : aged_bytes,
          RELAXED);
}

void ageing_end(const struct space *space, struct region *region) {
    if (region->aged_bytes) {
        bitmap_clear(space, BITMAP_AGED, region_range(space, region));
        STORE(&region->aged_bytes, 0, RELAXED);
    }
}
