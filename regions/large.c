#include "regions/large.h"

#include <string.h>

#include "base/bits.h"

/* First fit keeps to low addresses, where pages are most often still committed. */
static size_t pages_find(struct free_set *set, size_t count) {
    size_t limit = set->space->large_page_count;
    set->large_first_free = bits_find(set->large_taken, set->large_first_free, limit, false);
    size_t start = set->large_first_free;
    while (start + count <= limit) {
        size_t taken = bits_find(set->large_taken, start, start + count, true);
        if (taken == start + count) {
            return start;
        }
        start = bits_find(set->large_taken, taken, limit, false);
    }
    return SIZE_MAX;
}

static enum large_status pages_take(struct free_set *set, size_t count, struct large_claim *claim) {
    struct space *space = set->space;
    size_t bytes = count << space->page_shift;
    size_t first = bytes <= free_set_room(set) ? pages_find(set, count) : SIZE_MAX;
    if (first == SIZE_MAX) {
        return LARGE_NO_ROOM;
    }
    size_t end = first + count;
    size_t reused = bits_count(set->large_spare, first, end) << space->page_shift;
    if (!free_set_commit(set, bytes - reused)) {
        return LARGE_OVER_COMMIT;
    }
    *claim = (struct large_claim){
        .pages = {large_page_address(space, first), large_page_address(space, end)}};
    if (reused) {
        claim->stale.start =
            large_page_address(space, bits_find(set->large_spare, first, end, true));
        claim->stale.end = large_page_address(space, bits_end(set->large_spare, end));
    }
    bits_fill(set->large_taken, first, end, true);
    bits_fill(set->large_spare, first, end, false);
    free_set_take_spare(set, reused);
    free_set_charge(set, FOR_PROGRAM, bytes);
    STORE(&space->large_pages_touched, size_max(space->large_pages_touched, end), RELAXED);
    return LARGE_TAKEN;
}

enum large_status large_take(struct free_set *set, size_t size, struct large_claim *claim) {
    lock_acquire(&set->lock);
    enum large_status status = pages_take(set, ((size - 1) >> set->space->page_shift) + 1, claim);
    lock_release(&set->lock);
    return status;
}

void large_prepare(const struct space *space, const struct large_claim *claim, bool zero) {
    if (zero && range_size(claim->stale)) {
        memset((void *)claim->stale.start, 0, range_size(claim->stale));
    }
    *(volatile char *)claim->pages.start = 0; /* takes the header's page fault here too */
    struct large_page *first = large_page_of(space, claim->pages.start);
    for (uint32_t page = 0; page < range_size(claim->pages) >> space->page_shift; page++) {
        STORE(&first[page].back, page + 1, RELAXED);
    }
}

ref_t large_publish(const struct space *space, const struct large_claim *claim, header_t header,
                    size_t length) {
    const struct type *type = type_of(header);
    ref_t object = object_create(claim->pages.start + LARGE_LEAD - type_lead(type), header, length);
    struct large_page *first = large_page_of(space, object);
    STORE(&first->epoch, LOAD(&space->epoch, RELAXED), RELAXED);
    STORE(&first->has_refs, type->shape != SHAPE_LEAF, RELAXED);
    STORE(&first->pages, (uint32_t)(range_size(claim->pages) >> space->page_shift), RELEASE);
    return object;
}

static void pages_free(struct free_set *set, size_t first, size_t end) {
    const struct space *space = set->space;
    for (size_t page = first; page < end; page++) {
        STORE(&space->large_pages[page].back, 0, RELAXED);
    }
    size_t bytes = (end - first) << space->page_shift;
    lock_acquire(&set->lock);
    bits_fill(set->large_taken, first, end, false);
    bits_fill(set->large_spare, first, end, true);
    set->large_first_free = size_min(set->large_first_free, first);
    set->spare += bytes;
    STORE(&set->used, set->used - bytes, RELAXED);
    lock_release(&set->lock);
}

void large_free(struct free_set *set, ref_t object) {
    size_t first = large_page_index(set->space, object);
    pages_free(set, first, first + EXCHANGE(&set->space->large_pages[first].pages, 0, RELAXED));
}

void large_drop_claims(struct free_set *set) {
    size_t end = set->space->large_pages_touched;
    for (size_t page = 0; (page = bits_find(set->large_taken, page, end, true)) < end;) {
        size_t published = set->space->large_pages[page].pages;
        if (!published) {
            pages_free(set, page, page + 1);
        }
        page += size_max(published, 1);
    }
}

ref_t large_at(const struct space *space, uintptr_t address) {
    size_t page = large_page_index(space, address);
    uint32_t back = LOAD(&space->large_pages[page].back, RELAXED);
    if (!back) {
        return 0;
    }
    /* The sweep may free an owner, and another object take its first page, between the loads. */
    size_t first = page - (back - 1);
    bool owns = LOAD(&space->large_pages[first].pages, ACQUIRE) >= back;
    return owns ? large_page_address(space, first) + LARGE_LEAD : 0;
}

ref_t large_next(const struct space *space, struct range *range, struct range *part) {
    for (; range->start < range->end; range->start += (size_t)1 << space->page_shift) {
        ref_t object = large_at(space, range->start);
        if (object) {
            size_t pages = LOAD(&large_page_of(space, object)->pages, RELAXED);
            uintptr_t end = object - LARGE_LEAD + (pages << space->page_shift);
            *part = (struct range){range->start, size_min(end, range->end)};
            range->start = part->end;
            return object;
        }
    }
    return 0;
}
