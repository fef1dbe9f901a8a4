#include "roots/roots.h"

#include <errno.h>
#include <search.h>

#include "base/native.h"
#include "os/clock.h"

#define HANDLES_PER_BLOCK 504 /* makes a block 4 KB */

/* A step's share. More takes the lock less often, and makes a removal wait longer. */
#define PIECE_BYTES (8 * KB)
#define PIECE_RANGES 32

/* A free handle holds the next one's address as an immediate, which the collector ignores. */
#define FREE_HANDLE_TAG 1

void roots_init(struct roots *roots) {
    *roots = (struct roots){0};
    lock_init(&roots->lock, LOCK_ROOTS);
}

static void key_keep(void *key) {
    (void)key;
}

void roots_destroy(struct roots *roots) {
    tdestroy(roots->tree, key_keep);
    for (struct root_range *range = LIST_FIRST(&roots->ranges), *next; range; range = next) {
        next = LIST_NEXT(range, link);
        native_free(range);
    }
}

/* Ranges that overlap or start together are equal. */
static int range_compare(const void *left, const void *right) {
    struct range a = ((const struct root_range *)left)->slots;
    struct range b = ((const struct root_range *)right)->slots;
    if (a.start < b.start) {
        return a.end <= b.start ? -1 : 0;
    }
    return a.start > b.start && a.start >= b.end;
}

int roots_add(struct roots *roots, struct range slots) {
    struct root_range *range = native_alloc(sizeof *range);
    if (!range) {
        return ENOMEM;
    }
    range->slots = slots;
    lock_acquire(&roots->lock);
    struct root_range **node = tsearch(range, &roots->tree, range_compare);
    int status = node ? 0 : ENOMEM;
    if (node && *node != range) {
        status = EEXIST;
    } else if (node) {
        LIST_INSERT_HEAD(&roots->ranges, range, link);
    }
    lock_release(&roots->lock);
    if (status != 0) {
        native_free(range);
    }
    return status;
}

static void scan_move_on(struct roots *roots) {
    STORE(&roots->scan_range, LIST_NEXT(roots->scan_range, link), RELAXED);
    roots->scan_offset = 0;
}

struct range roots_remove(struct roots *roots, uintptr_t start) {
    struct root_range key = {.slots = {start, start}};
    lock_acquire(&roots->lock);
    struct root_range **node = tfind(&key, &roots->tree, range_compare);
    struct root_range *range = node && (*node)->slots.start == start ? *node : NULL;
    if (range) {
        tdelete(range, &roots->tree, range_compare);
        if (roots->scan_range == range) {
            scan_move_on(roots);
        }
        LIST_REMOVE(range, link);
    }
    while (range && range->readers) {
        uint32_t seen = event_value(&roots->read);
        lock_release(&roots->lock);
        (void)event_wait(&roots->read, seen, NEVER);
        lock_acquire(&roots->lock);
    }
    lock_release(&roots->lock);
    struct range slots = range ? range->slots : (struct range){0, 0};
    native_free(range);
    return slots;
}

bool roots_hold(struct roots *roots, uintptr_t address) {
    struct root_range key = {.slots = {address, address}};
    lock_acquire(&roots->lock);
    struct root_range **node = tfind(&key, &roots->tree, range_compare);
    bool held = node && range_holds((*node)->slots, address);
    lock_release(&roots->lock);
    return held;
}

void roots_visit_all(const struct roots *roots, slot_visitor *visit, void *argument) {
    const struct root_range *range = NULL;
    LIST_FOREACH (range, &roots->ranges, link) {
        slots_visit(range->slots, SLOT_WIDE, visit, argument);
    }
}

static void handle_push(struct roots *roots, slot_t *handle) {
    STORE(handle, (uintptr_t)roots->free_handles | FREE_HANDLE_TAG, RELAXED);
    roots->free_handles = handle;
}

static void handles_grow(struct roots *roots) {
    struct root_range *block = native_alloc(sizeof *block + HANDLES_PER_BLOCK * WORD);
    if (block) {
        slot_t *slots = (slot_t *)(block + 1);
        block->slots = (struct range){(uintptr_t)slots, (uintptr_t)(slots + HANDLES_PER_BLOCK)};
        for (size_t i = HANDLES_PER_BLOCK; i-- > 0;) {
            handle_push(roots, &slots[i]);
        }
        LIST_INSERT_HEAD(&roots->ranges, block, link);
    }
}

slot_t *roots_new_handle(struct roots *roots, ref_t value) {
    lock_acquire(&roots->lock);
    if (!roots->free_handles) {
        handles_grow(roots);
    }
    slot_t *handle = roots->free_handles;
    if (handle) {
        FETCH_ADD(&roots->handles, 1, RELAXED);
        roots->free_handles = (slot_t *)(LOAD(handle, RELAXED) - FREE_HANDLE_TAG);
        STORE(handle, value, RELEASE);
    }
    lock_release(&roots->lock);
    return handle;
}

void roots_free_handle(struct roots *roots, slot_t *handle) {
    lock_acquire(&roots->lock);
    FETCH_SUB(&roots->handles, 1, RELAXED);
    handle_push(roots, handle);
    lock_release(&roots->lock);
}

void roots_begin_scan(struct roots *roots) {
    lock_acquire(&roots->lock);
    STORE(&roots->scan_range, LIST_FIRST(&roots->ranges), RELAXED);
    roots->scan_offset = 0;
    lock_release(&roots->lock);
}

bool roots_scan_next(struct roots *roots, slot_visitor *visit, void *argument) {
    struct root_range *ranges[PIECE_RANGES];
    struct range pieces[PIECE_RANGES];
    size_t count = 0;
    if (!LOAD(&roots->scan_range, RELAXED)) {
        return false;
    }
    lock_acquire(&roots->lock);
    for (size_t room = PIECE_BYTES; room && count < PIECE_RANGES && roots->scan_range; count++) {
        struct root_range *range = ranges[count] = roots->scan_range;
        uintptr_t start = range->slots.start + roots->scan_offset;
        pieces[count] = (struct range){start, size_min(start + room, range->slots.end)};
        range->readers++;
        room -= range_size(pieces[count]);
        roots->scan_offset += range_size(pieces[count]);
        if (pieces[count].end == range->slots.end) {
            scan_move_on(roots);
        }
    }
    lock_release(&roots->lock);

    for (size_t i = 0; i < count; i++) {
        slots_visit(pieces[i], SLOT_WIDE, visit, argument);
    }

    lock_acquire(&roots->lock);
    for (size_t i = 0; i < count; i++) {
        ranges[i]->readers--;
    }
    lock_release(&roots->lock);
    event_signal(&roots->read);
    return count > 0;
}
