#include "regions/large.h"

#include "base/bits.h"
#include "object/red_zone.h"
#include "os/pages.h"

/* First fit keeps to low addresses, where pages are most often still committed. */
static enum large_status pages_take(struct free_set *set, size_t count, struct large_claim *claim) {
    struct space *space = set->space;
    size_t bytes = count << space->page_shift;
    if (bytes > free_set_room(set)) {
        return LARGE_NO_ROOM;
    }
    size_t first = holes_find(&set->holes, count);
    if (first == SIZE_MAX || first + count > set->large_page_limit) {
        return LARGE_NO_HOLE;
    }
    size_t end = first + count;
    size_t reused = bits_count(set->large_spare, first, end) << space->page_shift;
    struct range pages = {large_page_address(space, first), large_page_address(space, end)};
    if (!free_set_commit(set, pages, bytes - reused)) {
        return LARGE_OVER_COMMIT;
    }
    *claim = (struct large_claim){.pages = {first, end}};
    if (reused) {
        claim->stale = (struct range){bits_find(set->large_spare, first, end, true),
                                      bits_end(set->large_spare, end)};
    }
    holes_set(&set->holes, first, end, true);
    bits_fill(set->large_spare, first, end, false);
    free_set_take_spare(set, reused);
    free_set_charge(set, FOR_PROGRAM, bytes);
    STORE(&space->large_pages_touched, size_max(space->large_pages_touched, end), RELAXED);
    if (reused < bytes) {
        huge_pages_after_commit(set->space, free_set_large_bits(set), pages);
    }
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
        pages_zero((void *)large_page_address(space, claim->stale.start), range_size(claim->stale)
                                                                              << space->page_shift);
    }
    /* Takes the header's page fault here too. */
    *(volatile char *)large_page_address(space, claim->pages.start) = 0;
    struct large_page *first = &space->large_pages[claim->pages.start];
    for (uint32_t page = 0; page < range_size(claim->pages); page++) {
        STORE(&first[page].back, page + 1, RELAXED);
    }
}

static size_t stripe_index(const struct space *space, uintptr_t address) {
    return (address - large_base(space)) >> space->region_shift;
}

static uint8_t page_content(const struct large_page *first) {
    return (uint8_t)(LARGE_ANY | (LOAD(&first->epoch, RELAXED) != EPOCH_OLD ? LARGE_YOUNG : 0) |
                     (LOAD(&first->has_refs, RELAXED) ? LARGE_REFS : 0));
}

ref_t large_publish(const struct space *space, const struct large_claim *claim, header_t header,
                    size_t length) {
    const struct type *type = type_of(header);
    uintptr_t start = large_page_address(space, claim->pages.start);
    ref_t object = object_create(start + LARGE_LEAD - type_lead(type), header, length);
    if (UNLIKELY(sanitizers.bounds)) {
        red_zone_add(object);
    }
    struct large_page *first = large_page_of(space, object);
    STORE(&first->epoch, LOAD(&space->epoch, RELAXED), RELAXED);
    STORE(&first->aged, false, RELAXED);
    STORE(&first->has_refs, type->shape != SHAPE_LEAF, RELAXED);
    STORE(&first->pages, (uint32_t)range_size(claim->pages), RELEASE);
    size_t last = stripe_index(space, large_page_address(space, claim->pages.end - 1));
    for (size_t i = stripe_index(space, object); i <= last; i++) {
        FETCH_OR(&space->large_stripes[i], page_content(first), RELEASE);
    }
    return object;
}

/* The summary is cleared before the objects are read. One that is published meanwhile is therefore
 * either seen here, or adds its own bits afterwards. */
void large_clear_marks(const struct space *space, struct range stripe) {
    uint8_t *summary = &space->large_stripes[stripe_index(space, stripe.start)];
    uint8_t content = 0;
    (void)EXCHANGE(summary, 0, ACQUIRE);
    struct range part;
    for (ref_t object; (object = large_next(space, &stripe, &part)) != 0;) {
        struct large_page *first = large_page_of(space, object);
        STORE(&first->marked, false, RELAXED);
        content |= page_content(first);
    }
    FETCH_OR(summary, content, RELAXED);
}

static void pages_free(struct free_set *set, size_t first, size_t end) {
    const struct space *space = set->space;
    for (size_t page = first; page < end; page++) {
        STORE(&space->large_pages[page].back, 0, RELAXED);
    }
    size_t bytes = (end - first) << space->page_shift;
    lock_acquire(&set->lock);
    holes_set(&set->holes, first, end, false);
    bits_fill(set->large_spare, first, end, true);
    set->spare += bytes;
    set->large_spare_end = size_max(set->large_spare_end, end);
    STORE(&set->used, set->used - bytes, RELAXED);
    lock_release(&set->lock);
}

void large_free(struct free_set *set, ref_t object) {
    size_t first = large_page_index(set->space, object);
    pages_free(set, first, first + EXCHANGE(&set->space->large_pages[first].pages, 0, RELAXED));
}

void large_drop_claims(struct free_set *set) {
    size_t end = set->space->large_pages_touched;
    for (size_t page = 0; (page = bits_find(set->holes.taken, page, end, true)) < end;) {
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
