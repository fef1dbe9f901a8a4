#include "regions/word_pins.h"

#include <string.h>

#include "base/bits.h"

/* A region that has no objects may have no side tables either. */
void word_pins_add(const struct space *space, struct condemned condemned, uintptr_t word) {
    ref_t address = word_address(word, SLOT_CONSERVATIVE);
    if (!space_is_movable(space, address)) {
        return;
    }
    struct region *region = region_of(space, address);
    if (!region_has_objects(region) || !(condemned_include_live(condemned, region) ||
                                         (region_epoch(space, region) & condemned.epochs))) {
        return;
    }
    size_t index = space_offset(space, address) / WORD;
    uint64_t bit = UINT64_C(1) << index % 64;
    if (!(LOAD(&space->word_pins[index / 64], RELAXED) & bit)) {
        FETCH_OR(&space->word_pins[index / 64], bit, RELAXED);
    }
    if (!LOAD(&region->has_word_pins, RELAXED)) {
        STORE(&region->has_word_pins, true, RELAXED);
        STORE(space->any_word_pins, true, RELAXED);
    }
}

bool word_pins_cover(const struct space *space, ref_t object) {
    struct range extent = object_extent(object);
    size_t end = (extent.end - space->base) / WORD;
    return bits_find(space->word_pins, (extent.start - space->base) / WORD, end, true) < end;
}

void word_pins_clear(struct space *space) {
    if (!LOAD(space->any_word_pins, RELAXED)) {
        return;
    }
    STORE(space->any_word_pins, false, RELAXED);
    STORE(&space->had_word_pins, true, RELAXED);
    size_t words = space->region_size / TILE_SIZE;
    for (size_t i = 0, end = space_regions_touched(space); i < end; i++) {
        if (EXCHANGE(&space->regions[i].has_word_pins, false, RELAXED)) {
            memset(&space->word_pins[i * words], 0, words * WORD);
        }
    }
}
