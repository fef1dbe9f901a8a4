#include "regions/sweep.h"

#include <string.h>

#include "base/bits.h"
#include "os/sanitizers.h"
#include "regions/ageing.h"
#include "regions/anchors.h"
#include "regions/bitmap.h"
#include "regions/cards.h"
#include "regions/large.h"

struct gaps {
    size_t smallest; /* that is worth noting */
    size_t bytes, largest;
};

static void lines_set(const struct space *space, struct range range, bool is_free) {
    bits_fill(space->free_lines, space_line(space, range.start), space_line(space, range.end),
              is_free);
}

/* From a live object, or 0 at the region's start, to the next one. */
struct interval {
    ref_t before;
    struct range range;
};

#define INTERVAL_BATCH 32

static void intervals_free(const struct space *space, struct gaps *gaps,
                           const struct interval *intervals, size_t count) {
    for (const struct interval *at = intervals; at < intervals + count; at++) {
        struct range gap = {
            align_up(at->before ? object_extent(at->before).end : at->range.start, LINE_SIZE),
            align_down(at->range.end, LINE_SIZE)};
        if (gap.end >= gap.start + gaps->smallest) {
            lines_set(space, gap, true);
            gaps->bytes += range_size(gap);
            gaps->largest = size_max(gaps->largest, range_size(gap));
        }
    }
}

/* Reads the header of an object only if the next is far away, and a batch of those at a time. */
static struct gaps gaps_find(const struct space *space, struct range range, size_t smallest) {
    struct gaps gaps = {.smallest = smallest};
    struct interval batch[INTERVAL_BATCH];
    struct interval open = {0, range};
    size_t count = 0;
    lines_set(space, range, false);
    for (uintptr_t tile = range.start; tile < range.end; tile += TILE_SIZE) {
        uint64_t headers = bitmap_word(space, BITMAP_LIVE, tile);
        if (!headers) {
            continue;
        }
        /* Those that no other follows closely in this tile, which includes its last. */
        uint64_t apart = word_run_starts(~(headers >> 1), smallest / WORD);
        while (headers) {
            /* Any object may be an array, with a length before its header. */
            open.range.end = tile + (size_t)__builtin_ctzl(headers) * WORD - WORD;
            if (open.range.end >= open.range.start + smallest) {
                __builtin_prefetch((const void *)(open.range.start - WORD));
                batch[count++] = open;
            }
            if (count == INTERVAL_BATCH) {
                intervals_free(space, &gaps, batch, count);
                count = 0;
            }
            size_t last = (size_t)__builtin_ctzl(headers & apart);
            ref_t object = tile + last * WORD + WORD;
            open = (struct interval){object, {object, range.end}};
            headers &= ~UINT64_C(1) << last;
        }
    }
    batch[count++] = open;
    intervals_free(space, &gaps, batch, count);
    return gaps;
}

/* After a young mark the gaps are those that the program was given, less the survivors. That reads
 * no old object, which matters in a heap so tight that the program allocates among them. */
static struct gaps gaps_narrow(const struct space *space, struct range range, size_t smallest) {
    struct gaps gaps = {.smallest = smallest};
    BITMAP_READ_EACH_OBJECT (object, space, BITMAP_MARK, range) {
        struct range extent = object_extent(object);
        lines_set(space, (struct range){extent.start, align_up(extent.end, LINE_SIZE)}, false);
    }
    /* Where every gap counts, only the largest needs finding, and the others are passed quickly. */
    for (struct range unread = range; unread.start < unread.end;) {
        bool all_count = smallest == LINE_SIZE;
        struct range gap = free_set_gap(space, unread, all_count ? gaps.largest + 1 : smallest);
        if (!all_count) {
            lines_set(space, (struct range){unread.start, gap.start}, false);
        }
        gaps.largest = size_max(gaps.largest, range_size(gap));
        unread.start = gap.end;
    }
    gaps.bytes = free_set_gap_bytes(space, range);
    return gaps;
}

void sweep_forget_buffers(const struct space *space, const struct region *region) {
    if (region_epoch(space, region) != EPOCH_OLD) {
        memset(anchor_cell(space, region_range(space, region).start), 0,
               space->region_size / ANCHOR_SIZE);
        STORE(&space->epochs[region_index(space, region)], EPOCH_OLD, RELAXED);
    }
}

/* Only copies can fill a gap below MIN_GAP, and slowly. That pays once the heap cannot grow. */
static size_t smallest_gap(const struct free_set *set) {
    return taker_smallest_gap(free_set_room(set) < set->max_heap / 8 ? FOR_COLLECTOR : FOR_PROGRAM);
}

static void region_recycle(struct free_set *set, struct region *region, size_t worthwhile,
                           struct gaps (*find)(const struct space *, struct range, size_t)) {
    const struct space *space = set->space;
    struct gaps gaps = {0};
    sweep_forget_buffers(space, region);
    if (space->poisoner) {
        lock_acquire(&set->release_lock); /* waits for a search that saw the dead objects */
        lock_release(&set->release_lock);
        if (space->poisoner->quarantine(set, region)) {
            return;
        }
    }
    if (!region->old_bytes) { /* no job visits an empty region, so none would clean its cards */
        cards_clear(space, space->cards[0], region_range(space, region));
        cards_clear(space, space->cards[1], region_range(space, region));
    }
    /* A hollow region's released pages must stay gaps, or they would be counted as used. */
    if (region->old_bytes &&
        (space->region_size - region->old_bytes >= worthwhile || region->released)) {
        gaps = find(space, region_range(space, region), smallest_gap(set));
    }
    free_set_add(set, region, gaps.bytes, gaps.largest);
}

void sweep_recycle(struct free_set *set, struct region *region, size_t worthwhile) {
    region_recycle(set, region, worthwhile, gaps_find);
}

void sweep_region(struct free_set *set, struct region *region, struct condemned condemned) {
    bool judges_live = condemned_include_live(condemned, region);
    if (!judges_live && !(region_epoch(set->space, region) & condemned.epochs)) {
        return;
    }
    enum withdrawal withdrawal = free_set_withdraw(set, region);
    if (withdrawal != NOT_IN_CYCLE) {
        ageing_promote(set->space, region, condemned.old);
    }
    if (withdrawal == WITHDRAWN) {
        region_recycle(set, region, sweep_worthwhile(set), judges_live ? gaps_find : gaps_narrow);
    }
}

static void large_sweep(struct free_set *set, ref_t object, struct condemned condemned,
                        struct large_census *census) {
    const struct space *space = set->space;
    struct large_page *page = large_page_of(space, object);
    uint8_t epoch = LOAD(&page->epoch, RELAXED);
    size_t bytes = (size_t)LOAD(&page->pages, RELAXED) << space->page_shift;
    if (epoch == EPOCH_OLD ? !condemned.old : !(epoch & condemned.epochs)) {
        return;
    }
    set->large_old_bytes -= epoch == EPOCH_OLD ? bytes : 0;
    bool newborn = epoch != EPOCH_OLD && !LOAD(&page->aged, RELAXED);
    census->newborn += newborn ? bytes : 0;
    if (LOAD(&page->marked, RELAXED)) {
        bool ages = newborn && space->ageing;
        STORE(&page->aged, ages, RELAXED);
        STORE(&page->epoch, ages ? space->epoch : EPOCH_OLD, RELAXED);
        *(ages ? &census->aged : &set->large_old_bytes) += bytes;
        census->newborn_kept += newborn ? bytes : 0;
        return;
    }
    if (UNLIKELY(sanitizers.bounds)) {
        sanitizer_allow(object_extent(object));
    }
    if (space->poisoner) {
        space->poisoner->fill(object_extent(object));
    }
    large_free(set, object);
}

struct large_census sweep_large(struct free_set *set, struct condemned condemned) {
    struct large_census census = {0};
    const struct space *space = set->space;
    for (size_t i = 0, end = large_stripe_count(space); i < end; i++) {
        if (!large_stripe_has(space, i, condemned.old ? LARGE_ANY : LARGE_YOUNG)) {
            continue;
        }
        struct range remaining = large_stripe_range(space, i);
        struct range part;
        for (ref_t object; (object = large_next(space, &remaining, &part)) != 0;) {
            if (range_holds(part, object)) { /* or else it began in an earlier stripe */
                large_sweep(set, object, condemned, &census);
            }
        }
    }
    census.live = set->large_old_bytes + census.aged;
    return census;
}
