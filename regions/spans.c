#include "regions/spans.h"

#include "base/bits.h"
#include "regions/commit.h"

#define SPAN_NEAR_GOAL (128 * KB)

static bool region_open(struct free_set *set, struct region *region, enum taker taker) {
    struct space *space = set->space;
    size_t index = region_index(space, region);
    enum region_state state = region_state(region);
    if (!free_set_commit(set, region_range(space, region),
                         state == REGION_UNCOMMITTED ? space->region_size : region->released)) {
        return false;
    }
    if (state == REGION_UNCOMMITTED) {
        region_set_state(space, region, REGION_EMPTY);
        STORE(&space->regions_touched, size_max(space->regions_touched, index + 1), RELAXED);
    } else if (state == REGION_EMPTY) {
        free_set_take_spare(set, space->region_size);
    }
    if (state != REGION_REGULAR) {
        struct range range = region_range(space, region);
        region_set_state(space, region, REGION_REGULAR);
        bits_fill(space->free_lines, space_line(space, range.start), space_line(space, range.end),
                  true);
        region->cursor = 0;
        region->free_bytes = region->largest_gap = (uint32_t)space->region_size;
        region->born_in = set->cycle;
        STORE(&set->opened, set->opened + space->region_size, RELAXED);
    }
    region->released = 0;
    region->hollow = false;
    free_set_unlist(set, region);
    huge_pages_after_commit(set->space, free_set_large_bits(set), region_range(space, region));
    if (taker == FOR_PROGRAM) {
        /* Copies may have filled these, and the next young sweep trusts the line table. */
        size_t first_line = space_line(space, region_range(space, region).start);
        bits_fill(space->free_lines, first_line, first_line + region->cursor / LINE_SIZE, false);
        size_t end = space->regions_touched;
        STORE(&set->growing,
              bits_find(set->sources[SOURCE_EMPTY], 0, end, true) == end &&
                  bits_find(set->sources[SOURCE_ROOMY], 0, end, true) == end,
              RELAXED);
        STORE(&space->epochs[index], space->epoch, RELAXED);
        if (set->marking) {
            STORE(&region->walk_limit, (uint32_t)space->region_size, RELAXED);
        }
    }
    return true;
}

/* The lowest address first, which keeps the heap dense and reuses the same memory each cycle. */
static struct region *source_open(struct free_set *set, enum source source, enum taker taker,
                                  size_t least) {
    const struct space *space = set->space;
    bool whole = source == SOURCE_EMPTY || source == SOURCE_UNCOMMITTED;
    if (!whole && taker == FOR_COLLECTOR && set->sweeping) {
        return NULL;
    }
    size_t end = source == SOURCE_UNCOMMITTED ? space->region_count : space->regions_touched;
    for (size_t i = 0; (i = bits_find(set->sources[source], i, end, true)) < end; i++) {
        struct region *region = &space->regions[i];
        if (source == SOURCE_GAPPED && bits_get(set->sources[SOURCE_ROOMY], i)) {
            continue; /* it has its own turn */
        }
        if ((whole || region->largest_gap >= least) && region_open(set, region, taker)) {
            return region;
        }
        if (whole) {
            break;
        }
    }
    return NULL;
}

/* The program prefers regions without old objects, which a young cycle can empty. The collector
 * prefers gaps, which survivors fill for good. It takes a roomy region only after those, or each
 * cycle's few survivors would spoil another for the program. */
static struct region *region_find(struct free_set *set, enum taker taker, size_t least) {
    static const enum source orders[][SOURCES] = {
        {SOURCE_EMPTY, SOURCE_ROOMY, SOURCE_UNCOMMITTED, SOURCE_GAPPED},
        {SOURCE_EMPTY, SOURCE_ROOMY, SOURCE_GAPPED, SOURCE_UNCOMMITTED},
        {SOURCE_GAPPED, SOURCE_ROOMY, SOURCE_EMPTY, SOURCE_UNCOMMITTED},
    };
    size_t goal = LOAD(&set->goal, RELAXED);
    size_t order = set->committed >= goal + (LOAD(&set->spares_gaps, RELAXED) ? goal / 32 : 0);
    if (taker == FOR_COLLECTOR) {
        order = least <= 4 * MIN_GAP ? 2 : 0;
    }
    struct region *region = NULL;
    for (size_t i = 0; !region && i < SOURCES; i++) {
        region = source_open(set, orders[order][i], taker, least);
    }
    return region;
}

/* With `search`, smaller gaps before the first that fits are given up. */
static struct range region_carve(struct free_set *set, struct region *region, enum taker taker,
                                 size_t least, size_t wanted, bool search) {
    const struct space *space = set->space;
    struct range whole = region_range(space, region);
    uintptr_t cursor = whole.start + region->cursor;
    struct range uncarved = {cursor, whole.end};
    if (!search) {
        uncarved.start = free_set_gap_start(space, uncarved, LINE_SIZE);
        uncarved.end = size_min(whole.end, uncarved.start + align_up(least, LINE_SIZE));
    }
    uintptr_t start = free_set_gap_start(space, uncarved, least);
    if (start == uncarved.end) {
        return (struct range){0, 0};
    }
    struct range span = {start, start};
    size_t bytes = 0;
    wanted = size_max(wanted, least);
    while (bytes < wanted && span.end < whole.end) {
        uintptr_t end = size_min(align_up(span.end + wanted - bytes, TILE_SIZE), whole.end);
        bytes += free_set_gap_bytes(space, (struct range){span.end, end});
        span.end = end;
    }
    size_t skipped = free_set_gap_bytes(space, (struct range){cursor, span.start});
    region->cursor = (uint32_t)(span.end - whole.start);
    region->free_bytes -= (uint32_t)(skipped + bytes);
    free_set_charge(set, taker, skipped + bytes);
    return span;
}

static struct range span_find(struct free_set *set, enum taker taker, size_t least, size_t wanted) {
    size_t room = taker == FOR_PROGRAM ? free_set_room(set) : size_less(set->max_heap, set->used);
    struct range span = {0, 0};
    if (room < least) {
        return span;
    }
    if (taker == FOR_PROGRAM) {
        set->largest_request[0] = size_max(set->largest_request[0], least);
    }
    wanted = size_min(wanted, room / 16); /* one thread must not take all that is left */
    struct region **open = &set->open[taker][OPEN_SMALL];
    if (least > MIN_GAP) {
        span = *open ? region_carve(set, *open, taker, least, wanted, false) : span;
        open = &set->open[taker][OPEN_MEDIUM];
    }
    while (!span.end) {
        span = *open ? region_carve(set, *open, taker, least, wanted, true) : span;
        if (!span.end) {
            struct region *next = region_find(set, taker, least);
            if (!next) {
                break;
            }
            if (*open) {
                free_set_drop_gaps(set, *open);
            }
            *open = next;
        }
    }
    for (size_t kind = 0; !span.end && kind < OPEN_KINDS; kind++) {
        struct region *other = set->open[taker][kind];
        span = other ? region_carve(set, other, taker, least, wanted, true) : span;
    }
    return span;
}

/* Spans shrink as the heap nears its goal, so that threads come to help a cycle in time. */
static size_t span_limit(const struct free_set *set) {
    size_t parts = size_max(16, 8 * (size_t)LOAD(&set->sharers, RELAXED));
    return size_max(size_less(LOAD(&set->goal, RELAXED), set->used) / parts, SPAN_NEAR_GOAL);
}

struct range spans_take(struct free_set *set, enum taker taker, size_t least, size_t wanted,
                        struct spans *more) {
    for (;;) {
        lock_acquire(&set->lock);
        size_t remaining = size_min(wanted, span_limit(set));
        struct range span =
            span_find(set, taker, size_max(least, taker_smallest_gap(taker)), remaining);
        for (struct range last = span; more && last.end && more->count < COUNT_OF(more->list) &&
                                       (remaining = size_less(remaining, range_size(last))) != 0;) {
            last = more->list[more->count] = span_find(set, taker, MIN_GAP, remaining);
            more->count += last.end != 0;
        }
        bool over_commit =
            (set->refused || set->committed + set->space->region_size > set->max_heap) &&
            (taker == FOR_COLLECTOR || free_set_room(set) >= least);
        lock_release(&set->lock);
        if (span.end || !over_commit || !uncommit_large_pages(set)) {
            return span;
        }
    }
}

void spans_give_back(struct free_set *set, enum taker taker, struct range remaining) {
    const struct space *space = set->space;
    remaining.start = align_up(remaining.start, TILE_SIZE);
    if (remaining.start >= remaining.end) {
        return;
    }
    struct region *region = region_at(space, remaining.start);
    uintptr_t origin = region_range(space, region).start;
    lock_acquire(&set->lock);
    if ((region == set->open[taker][OPEN_SMALL] || region == set->open[taker][OPEN_MEDIUM]) &&
        origin + region->cursor == remaining.end) {
        if (!set->marking) { /* no new buffer may begin where references are to be updated */
            remaining.start = size_clamp(origin + LOAD(&region->walk_limit, RELAXED),
                                         remaining.start, remaining.end);
        }
        size_t bytes = free_set_gap_bytes(space, remaining);
        region->cursor = (uint32_t)(remaining.start - origin);
        region->free_bytes += (uint32_t)bytes;
        STORE(&set->used, set->used - bytes, RELAXED);
        set->returned += taker == FOR_PROGRAM ? bytes : 0;
    }
    lock_release(&set->lock);
}
