#include "roots/roots.h"

#include <errno.h>
#include <search.h>

#include "base/native.h"
#include "os/clock.h"
#include "regions/assertions.h"
#include "regions/locate.h"

/* A step's share. More takes the lock less often, and makes a removal wait longer. */
#define PIECE_BYTES (32 * KB)

/* Makes a block 2 KB. More lines take fewer blocks, and give a young cycle more old handles to read
 * beside each new one. */
#define BLOCK_LINES 30
#define HANDLES_PER_LINE (CACHE_LINE / WORD - 1)

/* More takes the lock less often, and holds it for longer. */
#define MAX_RETURNS 64

/* A free handle holds the next one's address as an immediate, which the collector ignores. */
#define FREE_HANDLE_TAG 1

/* A handle finds its block through the first word of its cache line. A scan reads that word too,
 * and ignores it like any address outside the heap. */
struct handle_line {
    _Alignas(CACHE_LINE) slot_t block;
    slot_t handles[HANDLES_PER_LINE];
};

struct handle_block {
    struct root_range range;
    struct roots *owner;
    TAILQ_ENTRY(handle_block) roomy_link;
    slot_t *free_handles;
    size_t used; /* those on lease included */
    unsigned leases;
    struct handle_line lines[BLOCK_LINES];
};

void roots_init(struct roots *roots, size_t payload_size) {
    *roots = (struct roots){.payload_size = payload_size};
    lock_init(&roots->lock, LOCK_ROOTS);
    TAILQ_INIT(&roots->young);
    TAILQ_INIT(&roots->roomy);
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

void roots_destroy(struct roots *roots) {
    for (struct root_range *range = LIST_FIRST(&roots->ranges), *next; range; range = next) {
        next = LIST_NEXT(range, link);
        if (!range->is_block) {
            tdelete(range, &roots->tree, range_compare);
        }
        native_free(range);
    }
}

static void scan_move_on(struct roots *roots) {
    const struct root_range *range = roots->scan_range;
    STORE(&roots->scan_range,
          roots->scan_is_young ? TAILQ_NEXT(range, young_link) : LIST_NEXT(range, link), RELAXED);
    roots->scan_offset = 0;
}

static void range_unlist(struct roots *roots, struct root_range *range) {
    if (roots->scan_range == range) {
        scan_move_on(roots);
    }
    LIST_REMOVE(range, link);
    if (range->is_young) {
        TAILQ_REMOVE(&roots->young, range, young_link);
    }
}

static size_t range_bytes(const struct root_range *range) {
    return sizeof *range + range_size(range->slots);
}

int roots_add(struct roots *roots, struct range slots, slot_kind_t kind, pthread_t host) {
    struct root_range *range = native_alloc(sizeof *range);
    if (!range) {
        return ENOMEM;
    }
    *range = (struct root_range){.slots = slots, .kind = kind, .host = host, .is_young = true};
    lock_acquire(&roots->lock);
    struct root_range **node = tsearch(range, &roots->tree, range_compare);
    int status = node ? 0 : ENOMEM;
    if (node && *node != range) {
        status = EEXIST;
    } else if (node) {
        LIST_INSERT_HEAD(&roots->ranges, range, link);
        TAILQ_INSERT_TAIL(&roots->young, range, young_link);
        FETCH_ADD(&roots->range_bytes, range_bytes(range), RELAXED);
    }
    lock_release(&roots->lock);
    if (status != 0) {
        native_free(range);
    }
    return status;
}

static struct root_slots range_copy(const struct root_range *range) {
    return range ? (struct root_slots){range->slots, range->kind} : (struct root_slots){{0, 0}, 0};
}

struct root_slots roots_remove(struct roots *roots, uintptr_t start) {
    struct root_range key = {.slots = {start, start}};
    lock_acquire(&roots->lock);
    struct root_range **node = tfind(&key, &roots->tree, range_compare);
    struct root_range *range = node && (*node)->slots.start == start ? *node : NULL;
    if (range) {
        tdelete(range, &roots->tree, range_compare);
        range_unlist(roots, range);
        FETCH_SUB(&roots->range_bytes, range_bytes(range), RELAXED);
    }
    while (range && range->readers) {
        uint32_t seen = event_value(&roots->read);
        lock_release(&roots->lock);
        (void)event_wait(&roots->read, seen, NEVER);
        lock_acquire(&roots->lock);
    }
    ASSERT(!range || !range->readers, "no worker to be reading the removed roots at %#zx", start);
    lock_release(&roots->lock);
    struct root_slots slots = range_copy(range);
    native_free(range);
    return slots;
}

void roots_forget_other_threads(struct roots *roots, slot_visitor *release, void *argument) {
    for (struct root_range *range = LIST_FIRST(&roots->ranges), *next; range; range = next) {
        next = LIST_NEXT(range, link);
        if (range->host && !pthread_equal(range->host, pthread_self())) {
            struct root_slots root = roots_remove(roots, range->slots.start);
            for (uintptr_t slot = root.slots.start; release && slot < root.slots.end;
                 slot += WORD) {
                release(argument, (void *)slot, root.kind);
            }
        }
    }
}

void roots_point_to_nodes(struct roots *roots) {
    lock_acquire(&roots->lock);
    struct root_range *range = NULL;
    LIST_FOREACH (range, &roots->ranges, link) {
        range->node = tfind(range, &roots->tree, range_compare);
    }
    lock_release(&roots->lock);
}

struct root_slots roots_find(struct roots *roots, struct range addresses) {
    struct root_range key = {.slots = addresses};
    lock_acquire(&roots->lock);
    struct root_range **node = tfind(&key, &roots->tree, range_compare);
    struct root_slots found = range_copy(node ? *node : NULL);
    lock_release(&roots->lock);
    return found;
}

uintptr_t roots_peek(struct roots *roots, uintptr_t address) {
    struct root_range key = {.slots = {address, address + WORD}};
    lock_acquire(&roots->lock);
    bool is_root = address % WORD == 0 && tfind(&key, &roots->tree, range_compare);
    uintptr_t word = is_root ? LOAD((const slot_t *)address, ACQUIRE) : 0;
    lock_release(&roots->lock);
    return word;
}

void roots_visit_all(const struct roots *roots, slot_visitor *visit, void *argument) {
    const struct root_range *range = NULL;
    LIST_FOREACH (range, &roots->ranges, link) {
        slots_visit(range->slots, range->kind, visit, argument);
    }
}

static void handle_push(slot_t **list, slot_t *handle) {
    STORE(handle, (uintptr_t)*list | FREE_HANDLE_TAG, RELAXED);
    *list = handle;
}

/* The payloads follow the lines, one for each of their words. */
static size_t block_size(const struct roots *roots) {
    return sizeof(struct handle_block) + BLOCK_LINES * CACHE_LINE / WORD * roots->payload_size;
}

static struct handle_block *block_new(struct roots *roots) {
    struct handle_block *block = native_alloc(block_size(roots));
    if (!block) {
        return NULL;
    }
    block->range.slots = (struct range){(uintptr_t)block->lines, (uintptr_t)(block + 1)};
    block->range.kind = SLOT_WIDE;
    block->range.is_block = true;
    block->owner = roots;
    for (size_t line = BLOCK_LINES; line-- > 0;) {
        block->lines[line].block = (uintptr_t)block;
        for (size_t i = HANDLES_PER_LINE; i-- > 0;) {
            handle_push(&block->free_handles, &block->lines[line].handles[i]);
        }
    }
    LIST_INSERT_HEAD(&roots->ranges, &block->range, link);
    TAILQ_INSERT_TAIL(&roots->roomy, block, roomy_link);
    FETCH_ADD(&roots->block_bytes, block_size(roots), RELAXED);
    return block;
}

/* The only block with room stays, or one handle that comes and goes would make a block each time.
 * A block that is being read is left to its last reader. */
static void block_free_if_idle(struct roots *roots, struct handle_block *block) {
    if (!block->used && !block->leases && !block->range.readers &&
        (TAILQ_FIRST(&roots->roomy) != block || TAILQ_NEXT(block, roomy_link))) {
        range_unlist(roots, &block->range);
        TAILQ_REMOVE(&roots->roomy, block, roomy_link);
        FETCH_SUB(&roots->block_bytes, block_size(roots), RELAXED);
        native_free(block);
    }
}

static void block_set_young(struct roots *roots, struct root_range *block, bool young) {
    if (young && !block->is_young) {
        TAILQ_INSERT_HEAD(&roots->young, block, young_link);
    } else if (!young && block->is_young) {
        TAILQ_REMOVE(&roots->young, block, young_link);
    }
    block->is_young = young;
}

/* Fills one block before it turns to the next, so that new handles make few blocks young. */
static struct handle_block *block_with_room(struct roots *roots) {
    return TAILQ_EMPTY(&roots->roomy) ? block_new(roots) : TAILQ_FIRST(&roots->roomy);
}

static slot_t *handle_pop(slot_t **list) {
    slot_t *handle = *list;
    *list = (slot_t *)(LOAD(handle, RELAXED) - FREE_HANDLE_TAG);
    return handle;
}

slot_t *roots_new_handle(struct roots *roots, ref_t value) {
    lock_acquire(&roots->lock);
    struct handle_block *block = block_with_room(roots);
    slot_t *handle = block ? handle_pop(&block->free_handles) : NULL;
    if (handle) {
        block->used++;
        if (!block->free_handles) {
            TAILQ_REMOVE(&roots->roomy, block, roomy_link);
        }
        STORE(handle, value, RELEASE);
        block_set_young(roots, &block->range, true);
    }
    lock_release(&roots->lock);
    return handle;
}

static struct handle_block *block_of(const slot_t *handle) {
    const struct handle_line *line = (void *)align_down((uintptr_t)handle, CACHE_LINE);
    return (struct handle_block *)line->block;
}

struct roots *roots_of_handle(const slot_t *handle) {
    return block_of(handle)->owner;
}

void *roots_payload(const slot_t *handle) {
    struct handle_block *block = block_of(handle);
    size_t index = ((uintptr_t)handle - block->range.slots.start) / WORD;
    return (char *)(block + 1) + index * block->owner->payload_size;
}

static void handle_put_back(struct roots *roots, slot_t *handle) {
    struct handle_block *block = block_of(handle);
    if (!block->free_handles) {
        TAILQ_INSERT_TAIL(&roots->roomy, block, roomy_link);
    }
    handle_push(&block->free_handles, handle);
    block->used--;
    block_free_if_idle(roots, block);
}

void roots_free_handle(struct roots *roots, slot_t *handle) {
    lock_acquire(&roots->lock);
    handle_put_back(roots, handle);
    lock_release(&roots->lock);
}

static void lease_settle(struct roots *roots, struct handle_lease *lease) {
    while (lease->returns) {
        handle_put_back(roots, handle_pop(&lease->returns));
    }
    lease->return_count = 0;
}

static void lease_end(struct roots *roots, struct handle_lease *lease) {
    struct handle_block *block = lease->block;
    lease_settle(roots, lease);
    if (block) {
        while (lease->handles) {
            handle_put_back(roots, handle_pop(&lease->handles));
        }
        lease->block = NULL;
        block->leases--;
        block_free_if_idle(roots, block);
    }
}

void roots_end_lease(struct roots *roots, struct handle_lease *lease) {
    if (lease->block || lease->returns) {
        lock_acquire(&roots->lock);
        lease_end(roots, lease);
        lock_release(&roots->lock);
    }
}

static NEVER_INLINE bool lease_renew(struct roots *roots, struct handle_lease *lease) {
    lock_acquire(&roots->lock);
    lease_end(roots, lease);
    struct handle_block *block = lease->block = block_with_room(roots);
    if (block) {
        lease->handles = block->free_handles;
        block->free_handles = NULL;
        block->used = BLOCK_LINES * HANDLES_PER_LINE;
        block->leases++;
        TAILQ_REMOVE(&roots->roomy, block, roomy_link);
        block_set_young(roots, &block->range, true);
    }
    lock_release(&roots->lock);
    return block != NULL;
}

slot_t *roots_new_leased_handle(struct roots *roots, struct handle_lease *lease, ref_t value) {
    if (UNLIKELY(!lease->handles) && !lease_renew(roots, lease)) {
        return NULL;
    }
    slot_t *handle = handle_pop(&lease->handles);
    STORE(handle, value, RELEASE);
    return handle;
}

void roots_free_leased_handle(struct roots *roots, struct handle_lease *lease, slot_t *handle) {
    if (block_of(handle) == lease->block) {
        handle_push(&lease->handles, handle);
        return;
    }
    handle_push(&lease->returns, handle);
    if (++lease->return_count == MAX_RETURNS) {
        lock_acquire(&roots->lock);
        lease_settle(roots, lease);
        lock_release(&roots->lock);
    }
}

static struct root_range *scan_first(const struct roots *roots, bool young) {
    return young ? TAILQ_FIRST(&roots->young) : LIST_FIRST(&roots->ranges);
}

bool roots_any(struct roots *roots, bool young) {
    lock_acquire(&roots->lock);
    const struct root_range *first = scan_first(roots, young);
    /* At most one block is empty, apart from those that are being read. */
    bool any = first && (!first->is_block || ((const struct handle_block *)first)->used ||
                         roots->block_bytes > block_size(roots) || roots->range_bytes);
    lock_release(&roots->lock);
    return any;
}

void roots_begin_scan(struct roots *roots, bool young) {
    lock_acquire(&roots->lock);
    STORE(&roots->scan_range, scan_first(roots, young), RELAXED);
    roots->scan_offset = 0;
    roots->scan_is_young = young;
    lock_release(&roots->lock);
}

bool roots_take_piece(struct roots *roots, struct root_piece *piece) {
    if (!LOAD(&roots->scan_range, RELAXED)) {
        return false;
    }
    size_t room = PIECE_BYTES;
    lock_acquire(&roots->lock);
    for (piece->count = 0; room && piece->count < PIECE_RANGES && roots->scan_range;) {
        struct root_range *range = roots->scan_range;
        uintptr_t start = range->slots.start + roots->scan_offset;
        struct range slots = {start, start + size_min(room, range->slots.end - start)};
        piece->ranges[piece->count] = range;
        piece->slots[piece->count++] = slots;
        range->readers++;
        room -= range_size(slots);
        roots->scan_offset += range_size(slots);
        if (slots.end == range->slots.end) {
            scan_move_on(roots);
        }
    }
    STORE(&roots->scanned_bytes, roots->scanned_bytes + PIECE_BYTES - room, RELAXED);
    lock_release(&roots->lock);
    return piece->count > 0;
}

static void range_end_reading(struct roots *roots, struct root_range *range) {
    range->readers--;
    if (range->is_block) {
        block_free_if_idle(roots, (struct handle_block *)range);
    }
}

void roots_return_piece(struct roots *roots, const struct root_piece *piece) {
    lock_acquire(&roots->lock);
    for (size_t i = 0; i < piece->count; i++) {
        range_end_reading(roots, piece->ranges[i]);
    }
    lock_release(&roots->lock);
    event_signal(&roots->read);
}

/* The first young object that they hold, or 0. */
static ref_t slots_find_young(const struct space *space, struct range slots) {
    for (; slots.start < slots.end; slots.start += WORD) {
        ref_t ref = LOAD((const slot_t *)slots.start, ACQUIRE);
        if (locate_is_young(space, ref)) {
            return ref;
        }
    }
    return 0;
}

/* Under the lock. */
static void roots_assert_young_listed(const struct roots *roots, const struct space *space) {
    const struct root_range *range = NULL;
    LIST_FOREACH (range, &roots->ranges, link) {
        ASSERT(range->is_block || range->is_young, "young cycles to scan the roots at %#zx",
               range->slots.start);
        ref_t young = range->is_young ? 0 : slots_find_young(space, range->slots);
        ASSERT_OF(space, young, !young,
                  "to be old, since its handle's block is not on the young list");
    }
}

/* A block that goes back on the list does so at its head, which the scan has passed. */
void roots_age(struct roots *roots, const struct space *space, const struct listeners *listeners) {
    roots_begin_scan(roots, true);
    lock_acquire(&roots->lock);
    for (struct root_range *block; (block = roots->scan_range) != NULL && block->is_block;) {
        scan_move_on(roots);
        if (((struct handle_block *)block)->leases) {
            continue;
        }
        block_set_young(roots, block, false);
        block->readers++;
        lock_release(&roots->lock);

        bool found = slots_find_young(space, block->slots) != 0;
        breakpoint(listeners, BREAK_BLOCK_READ, 0);

        lock_acquire(&roots->lock);
        block_set_young(roots, block, found || block->is_young);
        range_end_reading(roots, block);
    }
    STORE(&roots->scan_range, NULL, RELAXED);
    if (ASSERTING) {
        roots_assert_young_listed(roots, space);
    }
    lock_release(&roots->lock);
}
