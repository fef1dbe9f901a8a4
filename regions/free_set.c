#include "regions/free_set.h"

#include "base/bits.h"
#include "os/pages.h"

bool free_set_init(struct free_set *set, struct space *space, size_t max_heap) {
    size_t region_words = bits_bytes(space->region_count) / 8;
    size_t page_words = bits_bytes(space->large_page_count) / 8;
    *set = (struct free_set){.space = space,
                             .max_heap = max_heap,
                             .large_page_limit = space->large_page_count,
                             .goal = max_heap,
                             .cycle = 1,
                             .tables_size = (SOURCES * region_words + page_words) * 8 +
                                            holes_table_size(space->large_page_count)};
    lock_init(&set->lock, LOCK_FREE_SET);
    lock_init(&set->release_lock, LOCK_RELEASE);
    uint64_t *tables = pages_reserve(set->tables_size);
    if (!tables) {
        return false;
    }
    for (size_t source = 0; source < SOURCES; source++) {
        set->sources[source] = tables + source * region_words;
    }
    set->large_spare = tables + SOURCES * region_words;
    holes_init(&set->holes, space->large_page_count, set->large_spare + page_words);
    bits_fill(set->sources[SOURCE_UNCOMMITTED], 0, space->region_count, true);
    return true;
}

void free_set_destroy(struct free_set *set) {
    pages_unreserve(set->sources[0], set->tables_size);
}

#define NARROW_LARGE_PAGES (NARROW_LINEAR * LARGE_RANGE_FACTOR / LARGE_PAGE_SIZE)

bool free_set_may_narrow(const struct free_set *set) {
    const struct space *space = set->space;
    return space_regions_touched(space) <= NARROW_LINEAR / space->region_size &&
           LOAD(&space->large_pages_touched, RELAXED) <= NARROW_LARGE_PAGES &&
           free_set_committed(set) <= NARROW_MAX_HEAP;
}

void free_set_narrow(struct free_set *set) {
    const struct space *space = set->space;
    lock_acquire(&set->lock);
    bits_fill(set->sources[SOURCE_UNCOMMITTED], NARROW_LINEAR / space->region_size,
              space->region_count, false);
    set->large_page_limit = NARROW_LARGE_PAGES;
    STORE(&set->max_heap, NARROW_MAX_HEAP, RELAXED);
    lock_release(&set->lock);
}

bool free_set_commit(struct free_set *set, struct range range, size_t bytes) {
    if (set->committed + bytes > set->max_heap) {
        return false;
    }
    set->refused = !space_open(set->space, range);
    if (!set->refused) {
        STORE(&set->committed, set->committed + bytes, RELAXED);
    }
    return !set->refused;
}

void free_set_charge(struct free_set *set, enum taker taker, size_t bytes) {
    STORE(&set->used, set->used + bytes, RELAXED);
    if (taker == FOR_PROGRAM) {
        size_t again = size_min(bytes, set->returned);
        set->returned -= again;
        STORE(&set->allocated, set->allocated + bytes - again, RELAXED);
    }
}

void free_set_take_spare(struct free_set *set, size_t bytes) {
    set->spare -= bytes;
    set->spare_low = size_min(set->spare_low, set->spare);
}

/* The program allocates in such a region about as fast as in an empty one. */
static bool region_is_roomy(const struct space *space, const struct region *region) {
    size_t eighth = space->region_size / 8;
    return region->free_bytes >= (region->largest_gap >= eighth ? eighth : 7 * eighth);
}

void free_set_list(struct free_set *set, const struct region *region) {
    size_t index = region_index(set->space, region);
    enum region_state state = region_state(region);
    bool gapped = state == REGION_REGULAR && region->free_bytes > 0;
    bits_put(set->sources[SOURCE_EMPTY], index, state == REGION_EMPTY);
    bits_put(set->sources[SOURCE_UNCOMMITTED], index, state == REGION_UNCOMMITTED);
    bits_put(set->sources[SOURCE_GAPPED], index, gapped);
    bits_put(set->sources[SOURCE_ROOMY], index, gapped && region_is_roomy(set->space, region));
}

void free_set_unlist(struct free_set *set, const struct region *region) {
    for (size_t source = 0; source < SOURCES; source++) {
        bits_put(set->sources[source], region_index(set->space, region), false);
    }
}

uintptr_t free_set_gap_start(const struct space *space, struct range range, size_t least) {
    return space->base + LINE_SIZE * bits_find_run(space->free_lines,
                                                   space_line(space, range.start),
                                                   space_line(space, range.end),
                                                   align_up(least, LINE_SIZE) / LINE_SIZE);
}

struct range free_set_gap(const struct space *space, struct range range, size_t least) {
    uintptr_t start = free_set_gap_start(space, range, least);
    size_t end =
        bits_find(space->free_lines, space_line(space, start), space_line(space, range.end), false);
    return (struct range){start, space->base + end * LINE_SIZE};
}

size_t free_set_gap_bytes(const struct space *space, struct range range) {
    return LINE_SIZE * bits_count(space->free_lines, space_line(space, range.start),
                                  space_line(space, range.end));
}

void free_set_drop_gaps(struct free_set *set, struct region *region) {
    STORE(&set->used, set->used + region->free_bytes, RELAXED);
    region->free_bytes = 0;
    free_set_unlist(set, region);
}

struct gap_census free_set_count_gaps(struct free_set *set) {
    const struct space *space = set->space;
    struct gap_census census = {0};
    lock_acquire(&set->lock);
    size_t request = size_max(set->largest_request[0], set->largest_request[1]);
    size_t end = space->regions_touched;
    for (size_t i = 0; (i = bits_find(set->sources[SOURCE_GAPPED], i, end, true)) < end; i++) {
        const struct region *region = &space->regions[i];
        if (region->largest_gap < request) {
            census.unusable += region->free_bytes;
        } else if (!bits_get(set->sources[SOURCE_ROOMY], i)) {
            census.scattered += region->free_bytes;
        }
    }
    lock_release(&set->lock);
    return census;
}

void free_set_shrink(struct free_set *set) {
    struct space *space = set->space;
    size_t regions = space->regions_touched;
    while (regions && bits_get(set->sources[SOURCE_UNCOMMITTED], regions - 1)) {
        regions--;
    }
    STORE(&space->regions_touched, regions, RELAXED);

    size_t words = bits_bytes(space->large_pages_touched) / WORD;
    while (words && !(set->holes.taken[words - 1] | set->large_spare[words - 1])) {
        words--;
    }
    STORE(&space->large_pages_touched, size_min(space->large_pages_touched, words * 64), RELAXED);

    space_close(space, HALF_REGIONS, regions * space->region_size);
    space_close(space, HALF_LARGE, space->large_pages_touched << space->page_shift);
}

static void taker_close(struct free_set *set, enum taker taker) {
    for (size_t kind = 0; kind < OPEN_KINDS; kind++) {
        struct region *region = set->open[taker][kind];
        set->open[taker][kind] = NULL;
        if (region && taker == FOR_PROGRAM) {
            free_set_drop_gaps(set, region);
        } else if (region) {
            free_set_list(set, region);
        }
    }
}

void free_set_close(struct free_set *set, enum taker taker) {
    lock_acquire(&set->lock);
    taker_close(set, taker);
    lock_release(&set->lock);
}

void free_set_begin_marking(struct free_set *set) {
    lock_acquire(&set->lock);
    taker_close(set, FOR_PROGRAM);
    STORE(&set->space->epoch, set->space->epoch ^ EPOCH_ANY, RELAXED);
    set->cycle++;
    set->marking = true;
    lock_release(&set->lock);
}

void free_set_end_marking(struct free_set *set, struct condemned condemned) {
    lock_acquire(&set->lock);
    for (size_t kind = 0; kind < OPEN_KINDS; kind++) {
        struct region *region = set->open[FOR_PROGRAM][kind];
        if (region) {
            STORE(&region->walk_limit, region->cursor, RELAXED);
        }
    }
    set->marking = false;
    set->sweeping = condemned.old || condemned.aged;
    if (condemned.old) {
        set->largest_request[1] = set->largest_request[0];
        set->largest_request[0] = 0;
    }
    lock_release(&set->lock);
}

void free_set_end_sweeping(struct free_set *set) {
    lock_acquire(&set->lock);
    set->sweeping = false;
    lock_release(&set->lock);
}

void free_set_withdraw_all(struct free_set *set) {
    lock_acquire(&set->lock);
    taker_close(set, FOR_PROGRAM);
    taker_close(set, FOR_COLLECTOR);
    set->marking = false;
    for (size_t i = 0; i < set->space->regions_touched; i++) {
        struct region *region = &set->space->regions[i];
        if (region_has_objects(region)) {
            free_set_drop_gaps(set, region);
            /* Objects may slide into any page of it. The caller restores the limit afterwards. */
            STORE(&set->committed, set->committed + region->released, RELAXED);
            region->released = 0;
        }
    }
    lock_release(&set->lock);
}

enum withdrawal free_set_withdraw(struct free_set *set, struct region *region) {
    enum withdrawal result = WITHDRAWN;
    lock_acquire(&set->lock);
    if (region_state(region) != REGION_REGULAR || region->born_in == set->cycle) {
        result = NOT_IN_CYCLE;
    } else if (region->releasing || region_epoch(set->space, region) == set->space->epoch) {
        result = IN_USE;
    } else {
        free_set_drop_gaps(set, region);
    }
    lock_release(&set->lock);
    return result;
}

void free_set_add(struct free_set *set, struct region *region, size_t free_bytes,
                  size_t largest_gap) {
    struct space *space = set->space;
    bool empty = region->old_bytes == 0;
    if (empty && region->released) {
        space_release(space, region_range(space, region));
    }
    lock_acquire(&set->lock);
    region->cursor = 0;
    region->hollow = false;
    region->largest_gap = (uint32_t)largest_gap;
    region->free_bytes = empty ? 0 : (uint32_t)free_bytes;
    STORE(&set->used, set->used - (empty ? space->region_size : free_bytes), RELAXED);
    if (empty) {
        region_set_state(space, region, REGION_EMPTY);
        if (region->released) {
            region_set_state(space, region, REGION_UNCOMMITTED);
            STORE(&set->committed, set->committed - (space->region_size - region->released),
                  RELAXED);
            region->released = 0;
            huge_pages_after_release(set->space, free_set_large_bits(set),
                                     region_range(space, region));
        } else {
            set->spare += space->region_size;
        }
    }
    free_set_list(set, region);
    lock_release(&set->lock);
}
