#include "regions/starts.h"

#include "regions/anchors.h"

void starts_forget(const struct space *space) {
    if (EXCHANGE(&space->starts->used, false, RELAXED)) {
        for (size_t i = 0; i < STARTS_ENTRIES; i++) {
            STORE(&space->starts->entries[i], 0, RELAXED);
        }
    }
}

static void span_note(const struct space *space, size_t span, uint64_t bits) {
    uint64_t *entry = &space->starts->entries[span % STARTS_ENTRIES];
    uint64_t tag = span / STARTS_ENTRIES;
    uint64_t known = LOAD(entry, RELAXED);
    STORE(entry, (known >> 32 == tag ? known : tag << 32) | bits, RELAXED);
}

/* It goes on to the end of the address's span, so that the next word there needs no walk. */
bool starts_walk_to(const struct space *space, ref_t address) {
    uintptr_t header = address - WORD;
    uintptr_t top = anchor_before(space, region_range(space, region_of(space, address)), header);
    uintptr_t end = align_down(header, STARTS_SPAN) + STARTS_SPAN;
    if (!top) {
        return false;
    }
    if (!LOAD(&space->starts->used, RELAXED)) {
        STORE(&space->starts->used, true, RELAXED);
    }
    /* Each header leads to the next, so their misses would not overlap by themselves. */
    lines_prefetch(size_max(top, header - 2 * TILE_SIZE), end, TO_READ);
    bool found = false;
    size_t span = (top - space->base) / STARTS_SPAN;
    uint64_t bits = 0;
    for (ref_t object;
         top < end && (object = object_starting_at(top)) != 0 && types_know(header_load(object));) {
        size_t offset = object - WORD - space->base;
        if (offset / STARTS_SPAN != span) {
            span_note(space, span, bits);
            span = offset / STARTS_SPAN;
            bits = 0;
        }
        bits |= UINT64_C(1) << offset / WORD % 32;
        found |= object == address;
        top = size_max(object_extent(object).end, top + WORD);
    }
    span_note(space, span, bits);
    return found;
}
