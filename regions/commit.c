#include "regions/commit.h"

#include "base/bits.h"
#include "os/pages.h"
#include "regions/large.h"

#define PLENTY_OF_PIECES 16

/* A piece lies within one huge page, so that a wholly free one goes back unsplit, with whole pages
 * of its side tables. The highest goes first, since allocation prefers the lowest. */
static size_t piece_start(size_t last, size_t unit) {
    return align_down(last, size_max(HUGE_PAGE / unit, 1));
}

size_t commit_stock(struct free_set *set, size_t stock) {
    struct space *space = set->space;
    const uint64_t *uncommitted = set->sources[SOURCE_UNCOMMITTED];
    lock_acquire(&set->lock);
    size_t ready = bits_count(set->sources[SOURCE_EMPTY], 0, space->regions_touched);
    struct range run = bits_run(uncommitted, 0, space->region_count, true);
    size_t next_piece = piece_start(run.start, space->region_size) + HUGE_PAGE / space->region_size;
    run.end = size_min(run.end, size_max(next_piece, run.start + 1));
    size_t bytes = range_size(run) * space->region_size;
    uintptr_t start = space->base + run.start * space->region_size;
    struct range piece = {start, start + bytes};
    STORE(&set->growing, false, RELAXED);
    if (!bytes || ready * space->region_size >= stock ||
        set->committed + bytes > LOAD(&set->goal, RELAXED) || !free_set_commit(set, piece, bytes)) {
        lock_release(&set->lock);
        return 0;
    }
    bits_fill(set->sources[SOURCE_UNCOMMITTED], run.start, run.end, false);
    STORE(&space->regions_touched, size_max(space->regions_touched, run.end), RELAXED);

    lock_release(&set->lock);
    space_populate(space, piece);
    lock_acquire(&set->lock);

    for (size_t i = run.start; i < run.end; i++) {
        region_set_state(space, &space->regions[i], REGION_EMPTY);
        free_set_list(set, &space->regions[i]);
    }
    set->spare += bytes;
    huge_pages_after_commit(set->space, free_set_large_bits(set), piece);
    lock_release(&set->lock);
    return bytes;
}

bool commit_is_next(const struct free_set *set) {
    size_t piece = size_max(HUGE_PAGE, set->space->region_size);
    size_t committed = free_set_committed(set);
    return LOAD(&set->growing, RELAXED) && committed >= piece &&
           committed + piece <= LOAD(&set->goal, RELAXED) &&
           committed + PLENTY_OF_PIECES * piece <= set->max_heap;
}

static void books_release(struct free_set *set, size_t bytes) {
    STORE(&set->committed, set->committed - bytes, RELAXED);
}

void commit_drop_pieces(struct free_set *set) {
    for (size_t i = 0; i < set->space->regions_touched; i++) {
        const struct region *region = &set->space->regions[i];
        if (region_state(region) == REGION_UNCOMMITTED &&
            !bits_get(set->sources[SOURCE_UNCOMMITTED], i)) {
            free_set_list(set, region);
            books_release(set, set->space->region_size);
        }
    }
}

/* The free pages around `last`. They reach down over four huge pages at most, because their page
 * table takes that many to fill a page. They reach up to the end of its huge page, all of
 * which one touch may have brought in. */
static struct range large_free_around(const struct free_set *set, size_t last) {
    size_t huge = HUGE_PAGE / LARGE_PAGE_SIZE;
    size_t floor = align_down(last, 4 * huge);
    size_t start = last;
    while (start > floor && !bits_get(set->holes.taken, start - 1)) {
        start--;
    }
    return (struct range){start, bits_find(set->holes.taken, last, align_up(last + 1, huge), true)};
}

/* The highest free pages with spare ones among them, or none. They are cut to whole pages of the
 * system: where those are the larger, a spare page that shares one with an object stays spare. */
static struct range large_piece_find(struct free_set *set) {
    size_t unit = pages_size() / LARGE_PAGE_SIZE;
    for (size_t end; (end = bits_end(set->large_spare, set->large_spare_end)) != 0;) {
        struct range around = large_free_around(set, end - 1);
        struct range piece = {align_up(around.start, unit), align_down(around.end, unit)};
        set->large_spare_end = around.start;
        if (piece.start < piece.end && bits_count(set->large_spare, piece.start, piece.end)) {
            return piece;
        }
    }
    set->large_spare_end = 0;
    return (struct range){0, 0};
}

static size_t release_large_pages(struct free_set *set) {
    struct space *space = set->space;
    struct range piece = large_piece_find(set);
    size_t start = piece.start;
    size_t end = piece.end;
    if (!end) {
        return 0;
    }
    struct range pages = {large_page_address(space, start), large_page_address(space, end)};
    size_t bytes = bits_count(set->large_spare, start, end) << space->page_shift;
    bits_fill(set->large_spare, start, end, false);
    holes_set(&set->holes, start, end, true);
    free_set_take_spare(set, bytes);

    lock_release(&set->lock);
    space_release(space, pages);
    lock_acquire(&set->lock);

    holes_set(&set->holes, start, end, false);
    books_release(set, bytes);
    huge_pages_after_release(set->space, free_set_large_bits(set), pages);
    return bytes;
}

static bool region_is_idle(const struct free_set *set, size_t index) {
    return bits_get(set->sources[SOURCE_EMPTY], index) ||
           bits_get(set->sources[SOURCE_UNCOMMITTED], index);
}

static size_t release_empty_regions(struct free_set *set) {
    struct space *space = set->space;
    size_t end = bits_end(set->sources[SOURCE_EMPTY], space->regions_touched);
    if (!end) {
        return 0;
    }
    size_t start = end - 1;
    size_t floor = piece_start(start, space->region_size);
    size_t ceiling = size_min(floor + HUGE_PAGE / space->region_size, space->region_count);
    while (start > floor && region_is_idle(set, start - 1)) {
        start--;
    }
    while (end < ceiling && region_is_idle(set, end)) {
        end++;
    }
    size_t bytes = bits_count(set->sources[SOURCE_EMPTY], start, end) * space->region_size;
    for (size_t i = start; i < end; i++) {
        free_set_unlist(set, &space->regions[i]);
    }
    free_set_take_spare(set, bytes);
    struct range piece = {region_range(space, &space->regions[start]).start,
                          region_range(space, &space->regions[end - 1]).end};

    lock_release(&set->lock);
    space_release(space, piece);
    lock_acquire(&set->lock);

    for (size_t i = start; i < end; i++) {
        if (region_state(&space->regions[i]) == REGION_EMPTY) {
            region_set_state(space, &space->regions[i], REGION_UNCOMMITTED);
        }
        free_set_list(set, &space->regions[i]);
    }
    books_release(set, bytes);
    huge_pages_after_release(set->space, free_set_large_bits(set), piece);
    return bytes;
}

static size_t region_hollow_out(struct free_set *set, struct region *region) {
    struct range remaining = region_range(set->space, region);
    remaining.start += region->cursor;
    region->releasing = true;
    free_set_unlist(set, region);

    lock_release(&set->lock);
    size_t released = 0;
    while (remaining.start < remaining.end) {
        struct range gap = free_set_gap(set->space, remaining, LINE_SIZE);
        pages_release((void *)gap.start, range_size(gap));
        released += size_less(align_down(gap.end, pages_size()), align_up(gap.start, pages_size()));
        remaining.start = gap.end;
    }
    lock_acquire(&set->lock);

    size_t bytes = size_less(released, region->released);
    region->released += (uint32_t)bytes;
    region->releasing = false;
    region->hollow = true;
    free_set_list(set, region);
    books_release(set, bytes);
    huge_pages_after_release(set->space, free_set_large_bits(set),
                             region_range(set->space, region));
    return bytes;
}

static size_t release_gaps(struct free_set *set) {
    const struct space *space = set->space;
    size_t end = space->regions_touched;
    size_t bytes = 0;
    while (!bytes && (end = bits_end(set->sources[SOURCE_GAPPED], end)) != 0) {
        struct region *region = &space->regions[--end];
        if (!region->hollow && region->largest_gap >= 2 * pages_size()) {
            bytes = region_hollow_out(set, region);
        }
    }
    return bytes;
}

/* Each release is entered and left with the free set's lock held. */
static size_t uncommit_first_of(struct free_set *set, size_t count) {
    static size_t (*const releases[])(struct free_set *) = {release_large_pages,
                                                            release_empty_regions, release_gaps};
    size_t bytes = 0;
    lock_acquire(&set->release_lock);
    lock_acquire(&set->lock);
    for (size_t i = 0; !bytes && i < count; i++) {
        bytes = releases[i](set);
    }
    free_set_shrink(set);
    lock_release(&set->lock);
    lock_release(&set->release_lock);
    return bytes;
}

size_t uncommit_large_pages(struct free_set *set) {
    return uncommit_first_of(set, 1);
}

size_t uncommit_spare(struct free_set *set) {
    return uncommit_first_of(set, 2);
}

size_t uncommit_any(struct free_set *set) {
    return uncommit_first_of(set, 3);
}

size_t uncommit_measure_idle(struct free_set *set) {
    lock_acquire(&set->lock);
    size_t idle = set->spare_low;
    set->spare_low = set->spare;
    lock_release(&set->lock);
    return idle;
}

size_t uncommit_spare_bytes(struct free_set *set) {
    lock_acquire(&set->lock);
    size_t spare = set->spare;
    lock_release(&set->lock);
    return spare;
}
