#include "regions/space.h"

#include "base/bits.h"
#include "base/overflow.h"
#include "base/report.h"
#include "os/pages.h"
#include "os/sanitizers.h"

/* These have small pages, so that a program with one modest buffer pays for no huge one. */
#define FIRST_LARGE_BYTES (4 * MB)

/* The first regions have small pages too, so that a heap that holds next to nothing stays small. */
#define FIRST_REGION_BYTES (2 * MB)

/* A half opens by this share of what is open already, so that growing takes few system calls. */
#define OPENING_DIVISOR 8

static void *table_carve(char *tables, size_t *offset, size_t size) {
    size_t start = *offset;
    *offset += align_up(size, pages_size());
    return tables ? tables + start : NULL;
}

static size_t card_summary_size(const struct space *space) {
    return align_up(space->size >> space->region_shift, pages_size());
}

/* Gives the tables' total size, and places them if they have been reserved. Those before `bitmaps`
 * are small, and always open, as are the cards' summaries. The others must be listed in
 * table_parts_of. */
static size_t tables_lay_out(struct space *space) {
    char *tables = space->tables;
    size_t end = 0;
    size_t regions = space->movable_size >> space->region_shift;
    space->regions = table_carve(tables, &end, regions * sizeof(struct region));
    space->epochs = table_carve(tables, &end, regions);
    space->in_collection_set = table_carve(tables, &end, regions);
    space->unsettled = table_carve(tables, &end, regions);
    space->large_stripes = table_carve(tables, &end, space->size >> space->region_shift);
    space->weak_stripes = table_carve(tables, &end, space->size >> space->region_shift);
    for (size_t i = 0; i < COUNT_OF(space->overflow_summaries); i++) {
        space->overflow_summaries[i] =
            table_carve(tables, &end, overflow_summary_size(space->size / WORD));
    }
    space->starts = table_carve(tables, &end, sizeof *space->starts);
    space->old_bytes = table_carve(tables, &end, sizeof *space->old_bytes);
    space->any_word_pins = table_carve(tables, &end, sizeof(bool));
    space->small_pages = table_carve(tables, &end, bits_bytes(space->size / HUGE_PAGE));
    size_t bitmap_size = space->movable_size / TILE_SIZE * WORD;
    space->bitmaps[BITMAP_LIVE] = table_carve(tables, &end, 2 * bitmap_size);
    space->bitmaps[BITMAP_MARK] = tables ? space->bitmaps[BITMAP_LIVE] + 1 : NULL;
    space->bitmaps[BITMAP_OLD_MARK] = table_carve(tables, &end, bitmap_size);
    space->bitmaps[BITMAP_AGED] = table_carve(tables, &end, bitmap_size);
    space->word_pins = table_carve(tables, &end, bitmap_size);
    space->free_lines = table_carve(tables, &end, bits_bytes(space->movable_size / LINE_SIZE));
    space->anchors = table_carve(tables, &end, space->movable_size / ANCHOR_SIZE);
    for (size_t i = 0; i < CARD_TABLES; i++) {
        (void)table_carve(tables, &end, card_summary_size(space));
        space->cards[i] = table_carve(tables, &end, space->size / CARD_SIZE);
    }
    space->write_cards = space->cards[0];
    space->read_cards = space->cards[1];
    space->owed_cards = space->cards[2];
    space->large_pages =
        table_carve(tables, &end, space->large_page_count * sizeof(struct large_page));
    space->weak_slots = table_carve(tables, &end, bits_bytes(space->size / WORD));
    for (size_t i = 0; i < COUNT_OF(space->overflow_bits); i++) {
        space->overflow_bits[i] = table_carve(tables, &end, bits_bytes(space->size / WORD));
    }
    return end;
}

static struct half half_of(uintptr_t start, uintptr_t end, size_t small_bytes) {
    return (struct half){.range = {start, end},
                         .open_end = start,
                         .tables_end = start,
                         .first_huge = start + size_min(small_bytes, end - start)};
}

/* A whole huge page comes before the base, which is then aligned to one. */
static bool addresses_reserve(struct space *space) {
    char *start = pages_reserve_below(HUGE_PAGE + space->size, RIFFLE_ADDRESS_BITS_);
    if (!start) {
        return false;
    }
    space->base = (uintptr_t)start + HUGE_PAGE;
    sanitizer_add_roots((void *)space->base, space->size);
    if (!pages_open(narrow_paged_start(space->base), WORD)) {
        return false;
    }
    *narrow_paged_start(space->base) = size_max(space->movable_size, NARROW_LINEAR);
    return true;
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
        .large_page_count = movable_size * LARGE_RANGE_FACTOR / LARGE_PAGE_SIZE,
        .region_shift = floor_log2(region_size),
        .page_shift = floor_log2(LARGE_PAGE_SIZE),
        .epoch = 1,
        .bare = true,
    };
    types_count_wide_heap(!narrow);
    space->tables_size = tables_lay_out(space);
    if (!addresses_reserve(space)) {
        return false;
    }
    /* A word of a stack may point anywhere in the space, and is looked up in these. */
    space->tables = pages_reserve_closed(space->tables_size, CLOSED_READS_ZERO);
    if (!space->tables) {
        return false;
    }
    tables_lay_out(space);
    bool huge = pages_may_be_huge();
    uintptr_t middle = space->base + movable_size;
    space->halves[HALF_REGIONS] =
        half_of(space->base, middle, huge ? FIRST_REGION_BYTES : SIZE_MAX);
    space->halves[HALF_LARGE] =
        half_of(middle, space->base + space->size, huge ? FIRST_LARGE_BYTES : SIZE_MAX);
    for (size_t i = 0; i < CARD_TABLES; i++) {
        if (!pages_open(space->cards[i] - card_summary_size(space), card_summary_size(space))) {
            return false;
        }
    }
    return pages_open(space->tables, (uintptr_t)space->bitmaps[0] - (uintptr_t)space->tables);
}

void space_destroy(struct space *space) {
    types_count_wide_heap(-(space->size && !space->narrow));
    if (space->base) {
        sanitizer_remove_roots((void *)space->base, space->size);
        pages_unreserve((void *)(space->base - HUGE_PAGE), HUGE_PAGE + space->size);
    }
    pages_unreserve(space->tables, space->tables_size);
}

/* The overflow sets come last among the parts. They count and give back their own memory. */
#define OVERFLOW_PARTS 2

/* The parts of the side tables that describe a range. */
struct table_parts {
    struct range list[12];
    size_t common;  /* this many are in use wherever the range is */
    size_t lasting; /* this many may hold something after a whole-heap collection */
    size_t count;
};

static void parts_add(struct table_parts *parts, const void *start, size_t size) {
    parts->list[parts->count++] = (struct range){(uintptr_t)start, (uintptr_t)start + size};
}

static struct table_parts table_parts_of(const struct space *space, struct range range) {
    struct table_parts parts = {.count = 0};
    size_t offset = range.start - space->base;
    size_t size = range_size(range);
    parts_add(&parts, space->cards[0] + offset / CARD_SIZE, size / CARD_SIZE);
    parts_add(&parts, space->cards[1] + offset / CARD_SIZE, size / CARD_SIZE);
    if (offset < space->movable_size) {
        parts_add(&parts, space->bitmaps[BITMAP_LIVE] + offset / TILE_SIZE * 2,
                  size / TILE_SIZE * 2 * WORD);
        parts_add(&parts, space->free_lines + offset / LINE_SIZE / 64,
                  bits_bytes(size / LINE_SIZE));
        parts_add(&parts, space->anchors + offset / ANCHOR_SIZE, size / ANCHOR_SIZE);
    } else {
        parts_add(&parts,
                  space->large_pages + ((offset - space->movable_size) >> space->page_shift),
                  (size >> space->page_shift) * sizeof(struct large_page));
    }
    parts.common = parts.lasting = parts.count;
    if (offset < space->movable_size) {
        parts_add(&parts, space->bitmaps[BITMAP_AGED] + offset / TILE_SIZE,
                  size / TILE_SIZE * WORD);
        parts.lasting = parts.count;
        parts_add(&parts, space->bitmaps[BITMAP_OLD_MARK] + offset / TILE_SIZE,
                  size / TILE_SIZE * WORD);
    }
    parts_add(&parts, space->weak_slots + offset / WORD / 64, bits_bytes(size / WORD));
    parts_add(&parts, space->owed_cards + offset / CARD_SIZE, size / CARD_SIZE);
    if (offset < space->movable_size) { /* last of those that are counted, since few heaps use it */
        parts_add(&parts, space->word_pins + offset / TILE_SIZE, size / TILE_SIZE * WORD);
    }
    for (size_t i = 0; i < COUNT_OF(space->overflow_bits); i++) {
        parts_add(&parts, space->overflow_bits[i] + offset / WORD / 64, bits_bytes(size / WORD));
    }
    return parts;
}

size_t space_table_bytes(const struct space *space, size_t committed) {
    struct table_parts parts =
        table_parts_of(space, (struct range){space->base, space->base + committed});
    size_t bytes = committed / space->region_size * sizeof(struct region);
    bool pins = LOAD(&space->had_word_pins, RELAXED) || LOAD(space->any_word_pins, RELAXED);
    size_t count =
        LOAD(&space->bare, RELAXED) ? parts.common : parts.count - OVERFLOW_PARTS - !pins;
    for (size_t i = 0; i < count; i++) {
        bytes += align_up(range_size(parts.list[i]), pages_size());
    }
    return bytes;
}

static bool half_open(struct space *space, struct half *half, uintptr_t end) {
    if (end > half->tables_end) {
        struct table_parts parts = table_parts_of(space, (struct range){half->tables_end, end});
        for (size_t i = 0; i < parts.count; i++) {
            if (!pages_open((void *)parts.list[i].start, range_size(parts.list[i]))) {
                return false;
            }
        }
        half->tables_end = end;
    }
    if (!pages_open((void *)half->open_end, end - half->open_end)) {
        return false;
    }
    uintptr_t huge = size_max(half->open_end, half->first_huge);
    if (huge < end) {
        pages_advise_huge((void *)huge, end - huge, true);
    }
    half->open_end = end;
    return true;
}

/* The first address from `address` on at which the open part of a half may end. */
static uintptr_t half_boundary(const struct space *space, const struct half *half,
                               uintptr_t address) {
    size_t unit = size_max(space->region_size, HUGE_PAGE);
    return size_min(half->range.start + align_up(address - half->range.start, unit),
                    half->range.end);
}

bool space_open(struct space *space, struct range range) {
    struct half *half = space_half(space, range.start);
    size_t step = (half->open_end - half->range.start) / OPENING_DIVISOR;
    return range.end <= half->open_end ||
           half_open(space, half,
                     half_boundary(space, half, size_max(range.end, half->open_end + step))) ||
           half_open(space, half, half_boundary(space, half, range.end));
}

static void tables_release(const struct space *space, struct range range) {
    struct table_parts parts = table_parts_of(space, range);
    for (size_t i = 0; i < parts.count; i++) {
        pages_release((void *)parts.list[i].start, range_size(parts.list[i]));
    }
}

void space_close(struct space *space, enum half_name name, size_t bytes) {
    struct half *half = &space->halves[name];
    uintptr_t end = half_boundary(space, half, half->range.start + bytes);
    if (end >= half->open_end) {
        return;
    }
    /* The checking build may yet read the header of an object that was here. */
    if (!pages_close((void *)end, half->open_end - end, CLOSED_READS_ZERO)) {
        return;
    }
    bits_fill(space->small_pages, (end - space->base) / HUGE_PAGE,
              (half->open_end - space->base) / HUGE_PAGE, false);
    /* With big pages, the pieces that were given back one by one each had less than a page of the
     * smaller tables. */
    size_t under_a_page = TILE_SIZE * pages_size();
    if (under_a_page > HUGE_PAGE) {
        tables_release(
            space, (struct range){end, size_min(half->open_end + under_a_page, half->tables_end)});
    }
    half->open_end = end;
}

void space_release_scratch(struct space *space, bool aged_too) {
    STORE(&space->bare, aged_too, RELAXED);
    size_t used[HALVES] = {space_regions_touched(space) << space->region_shift,
                           LOAD(&space->large_pages_touched, RELAXED) << space->page_shift};
    for (size_t name = 0; name < HALVES; name++) {
        uintptr_t start = space->halves[name].range.start;
        struct table_parts parts = table_parts_of(space, (struct range){start, start + used[name]});
        for (size_t i = aged_too ? parts.common : parts.lasting; i < parts.count - OVERFLOW_PARTS;
             i++) {
            pages_release((void *)parts.list[i].start, range_size(parts.list[i]));
        }
    }
}

void space_populate(const struct space *space, struct range range) {
    struct table_parts parts = table_parts_of(space, range);
    pages_populate((void *)range.start, range_size(range));
    for (size_t i = 0; i < parts.common; i++) {
        pages_populate((void *)parts.list[i].start, range_size(parts.list[i]));
    }
}

void space_release(const struct space *space, struct range range) {
    pages_release((void *)range.start, range_size(range));
    tables_release(space, range);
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
    STORE(&region->state, (uint8_t)state, RELAXED);
}
