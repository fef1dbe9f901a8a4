#include "regions/space.h"

#include "base/bits.h"
#include "base/report.h"
#include "os/pages.h"

/* First fit over sizes that differ a hundredfold wastes well under this. */
#define LARGE_RANGE_FACTOR 3

/* These have small pages, so that a program with one modest buffer pays for no huge one. */
#define FIRST_LARGE_BYTES (4 * MB)

static void *table_carve(char *tables, size_t *offset, size_t size) {
    size_t start = *offset;
    *offset += align_up(size, pages_size());
    return tables ? tables + start : NULL;
}

/* Gives the tables' total size, and places them if they have been reserved. */
static size_t tables_lay_out(struct space *space) {
    char *tables = space->tables;
    size_t end = 0;
    size_t regions = space->movable_size >> space->region_shift;
    space->regions = table_carve(tables, &end, regions * sizeof(struct region));
    space->epochs = table_carve(tables, &end, regions);
    space->in_collection_set = table_carve(tables, &end, regions);
    space->large_stripes = table_carve(tables, &end, space->size >> space->region_shift);
    space->bitmaps =
        table_carve(tables, &end, space->movable_size / CARD_SIZE * sizeof(struct bitmap_words));
    space->free_lines = table_carve(tables, &end, bits_bytes(space->movable_size / LINE_SIZE));
    space->anchors = table_carve(tables, &end, space->movable_size / ANCHOR_SIZE);
    space->write_cards = space->cards[0] = table_carve(tables, &end, space->size / CARD_SIZE);
    space->read_cards = space->cards[1] = table_carve(tables, &end, space->size / CARD_SIZE);
    space->large_pages =
        table_carve(tables, &end, space->large_page_count * sizeof(struct large_page));
    space->weak_slots = table_carve(tables, &end, bits_bytes(space->size / WORD));
    space->weak_stripes = table_carve(tables, &end, space->size >> space->region_shift);
    return end;
}

bool space_init(struct space *space, size_t max_heap, size_t region_size) {
    size_t unit = size_max(region_size, HUGE_PAGE);
    bool narrow = max_heap <= NARROW_MAX_HEAP;
    /* The last 256 MB of the largest narrow heap can hold large objects only. */
    size_t in_regions = narrow ? size_min(max_heap, NARROW_LINEAR) : max_heap;
    size_t movable_size = align_up(in_regions, unit);
    *space = (struct space){
        .movable_size = movable_size,
        .size = movable_size * (1 + LARGE_RANGE_FACTOR),
        .region_size = region_size,
        .region_count = in_regions / region_size,
        .narrow = narrow,
        /* At a twelfth, neither a region's tail nor a page's wastes a tenth of the heap. */
        .large_threshold = size_clamp(region_size / 12, 16 * KB, 128 * KB),
        .large_page_count = movable_size * LARGE_RANGE_FACTOR / pages_size(),
        .region_shift = floor_log2(region_size),
        .page_shift = floor_log2(pages_size()),
        .epoch = 1,
    };
    if (!narrow) {
        types_distrust_narrow();
    }
    space->tables_size = tables_lay_out(space);
    space->base = (uintptr_t)pages_reserve(space->size);
    space->tables = space->base ? pages_reserve(space->tables_size) : NULL;
    if (!space->tables) {
        return false;
    }
    tables_lay_out(space);
    size_t small_pages = size_min(FIRST_LARGE_BYTES, space->movable_size);
    pages_prefer_huge((void *)space->base, space->movable_size);
    pages_prefer_huge((void *)(space->base + space->movable_size + small_pages),
                      space->size - space->movable_size - small_pages);
    return true;
}

void space_destroy(struct space *space) {
    pages_unreserve((void *)space->base, space->size);
    pages_unreserve(space->tables, space->tables_size);
}

/* To the pages of a range, and to those of the side tables that are in use wherever it is. */
static void space_apply(const struct space *space, struct range range,
                        void (*apply)(void *start, size_t size)) {
    size_t offset = range.start - space->base;
    size_t size = range_size(range);
    apply((void *)range.start, size);
    apply(space->cards[0] + offset / CARD_SIZE, size / CARD_SIZE);
    apply(space->cards[1] + offset / CARD_SIZE, size / CARD_SIZE);
    if (offset < space->movable_size) {
        apply(space->bitmaps + offset / CARD_SIZE, size / CARD_SIZE * sizeof(struct bitmap_words));
        apply(space->free_lines + offset / LINE_SIZE / 64, bits_bytes(size / LINE_SIZE));
        apply(space->anchors + offset / ANCHOR_SIZE, size / ANCHOR_SIZE);
    } else {
        apply(space->large_pages + ((offset - space->movable_size) >> space->page_shift),
              (size >> space->page_shift) * sizeof(struct large_page));
    }
}

void space_populate(const struct space *space, struct range range) {
    space_apply(space, range, pages_populate);
}

void space_release(const struct space *space, struct range range) {
    space_apply(space, range, pages_release);
    pages_release(space->weak_slots + (range.start - space->base) / WORD / 64,
                  bits_bytes(range_size(range) / WORD));
}

const char *region_state_name(enum region_state state) {
    static const char *const names[REGION_STATES] = {"uncommitted", "empty", "regular",
                                                     "in the collection set", "pinned"};
    return names[state];
}

void region_set_state(const struct space *space, struct region *region, enum region_state state) {
    static const unsigned allowed[REGION_STATES] = {
        [REGION_UNCOMMITTED] = 1U << REGION_EMPTY,
        [REGION_EMPTY] = 1U << REGION_UNCOMMITTED | 1U << REGION_REGULAR,
        [REGION_REGULAR] = 1U << REGION_EMPTY | 1U << REGION_COLLECTED | 1U << REGION_PINNED,
        [REGION_COLLECTED] = 1U << REGION_REGULAR,
        [REGION_PINNED] = 1U << REGION_REGULAR,
    };
    enum region_state before = region_state(region);
    CHECK(allowed[before] >> state & 1, "region %zu is %s and cannot become %s",
          region_index(space, region), region_state_name(before), region_state_name(state));
    CHECK(state != REGION_EMPTY || LOAD(&region->pins, RELAXED) == 0,
          "region %zu cannot become empty: it holds a pinned object", region_index(space, region));
    STORE(&region->state, (uint8_t)state, RELAXED);
}
