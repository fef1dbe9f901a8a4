/* Roots: the program's ranges of slots outside the heap, and handles, which are slots in blocks of
 * our own.
 *
 * Workers scan them beside the program, a piece at a time, with the lock dropped. Removing a range
 * waits only for those who are reading that range. A range added during a scan may be missed, which
 * is right: its values came from a thread, and so are in the snapshot and in to-space.
 *
 * A young cycle scans only what is on the young list. The program's ranges are always on it, since
 * a store to them leaves no trace. A block is on it whenever one of its handles may hold an object
 * that is not old:
 *
 *   - Making a handle puts its block on the list, after the store. A block that is on lease stays
 *     on the list throughout.
 *   - After a collection, roots_age takes each block off the list, then reads it, and puts it back
 *     if it finds such an object. In the other order it could read a free slot, a thread could make
 *     a handle there, and the block would then leave the list with a young object in it.
 *
 * So a block's age follows from what it holds, and never from when it was written. */
#ifndef ROOTS_ROOTS_H
#define ROOTS_ROOTS_H

#include <sys/queue.h>

#include "base/listener.h"
#include "base/lock.h"
#include "os/event.h"
#include "threads/thread.h"

/* One of the program's ranges, or the start of a block of handles. */
struct root_range {
    struct range slots;
    slot_kind_t kind;
    pthread_t host; /* the thread whose stack's mapping holds it, or 0 */
    void *node;     /* see roots_point_to_nodes */
    unsigned readers;
    bool is_block;
    bool is_young; /* it is on the young list */
    LIST_ENTRY(root_range) link;
    TAILQ_ENTRY(root_range) young_link;
};

struct roots {
    struct event read;                          /* a worker has finished a piece */
    struct lock lock;                           /* guards the rest, and the ranges */
    LIST_HEAD(root_list, root_range) ranges;    /* with the blocks */
    TAILQ_HEAD(young_list, root_range) young;   /* the blocks come first */
    TAILQ_HEAD(block_list, handle_block) roomy; /* the blocks that have a free handle */
    size_t payload_size; /* kept beside each handle, for its owner; it never changes */
    void *tree;          /* the program's ranges by address, for tsearch */

    /* Atomic, so that they can be read without the lock. Sizes include our own records. */
    size_t range_bytes, block_bytes;
    uint64_t scanned_bytes; /* of slots, by all scans so far */
    struct root_range *scan_range;

    uintptr_t scan_offset;
    bool scan_is_young;
};

void roots_init(struct roots *roots, size_t payload_size);
void roots_destroy(struct roots *roots);

/* Gives 0, ENOMEM, or EEXIST for an overlap: sliding would adjust a shared slot twice. */
int roots_add(struct roots *roots, struct range slots, slot_kind_t kind, pthread_t host);

/* In the child of a fork: removes the ranges whose host is another thread, and gives their slots to
 * `release`, unless that is NULL. */
void roots_forget_other_threads(struct roots *roots, slot_visitor *release, void *argument);

/* For a leak check. glibc's tree keeps a flag in some of its pointers, and Valgrind calls the nodes
 * behind those "possibly lost" unless a plain pointer leads to each. */
void roots_point_to_nodes(struct roots *roots);

/* A copy of what the program registered. Its start is 0 where there is none. */
struct root_slots {
    struct range slots;
    slot_kind_t kind;
};

/* Removes the range that starts at `start`, and gives it. */
struct root_slots roots_remove(struct roots *roots, uintptr_t start);

/* One of the program's ranges that overlaps these addresses. */
struct root_slots roots_find(struct roots *roots, struct range addresses);

/* The word at an address, if that is in one of the program's ranges; or else 0. */
uintptr_t roots_peek(struct roots *roots, uintptr_t address);

/* NULL if the process is out of memory. A block is freed with its last handle. */
slot_t *roots_new_handle(struct roots *roots, ref_t value);
void roots_free_handle(struct roots *roots, slot_t *handle);
struct roots *roots_of_handle(const slot_t *handle);
void *roots_payload(const slot_t *handle);

/* The same with next to no locking. A thread takes all the free handles of a block on lease, and
 * saves up the handles of other blocks that it frees. Each handshake ends its lease. */
slot_t *roots_new_leased_handle(struct roots *roots, struct handle_lease *lease, ref_t value);
void roots_free_leased_handle(struct roots *roots, struct handle_lease *lease, slot_t *handle);
void roots_end_lease(struct roots *roots, struct handle_lease *lease);

/* While every thread is stopped. */
void roots_visit_all(const struct roots *roots, slot_visitor *visit, void *argument);

/* Whether a scan could find anything: of the young list, or else of everything. */
bool roots_any(struct roots *roots, bool young);

/* While nobody is scanning. */
void roots_begin_scan(struct roots *roots, bool young);

/* Once the survivors have their live bits, and while nobody is scanning. */
void roots_age(struct roots *roots, const struct space *space, const struct listeners *listeners);

/* More takes the lock less often, and makes a removal wait longer. */
#define PIECE_RANGES 32

/* One step's share of a scan. Its ranges stay until it is handed back. */
struct root_piece {
    size_t count;
    struct root_range *ranges[PIECE_RANGES];
    struct range slots[PIECE_RANGES];
};

bool roots_take_piece(struct roots *roots, struct root_piece *piece);
void roots_return_piece(struct roots *roots, const struct root_piece *piece);

static inline bool root_line_is_null(const slot_t *line) {
    uintptr_t any = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < CACHE_LINE / WORD; i++) {
        any |= LOAD(&line[i], RELAXED);
    }
    return !any;
}

/* Gives the usual kind of root a loop of its own. */
ALWAYS_INLINE void root_line_visit(struct range line, slot_kind_t kind, slot_visitor *visit,
                                   void *argument) {
    if (kind == SLOT_LOOSE) {
        slots_visit(line, SLOT_LOOSE, visit, argument);
    } else {
        slots_visit(line, kind, visit, argument);
    }
}

/* Visits some more slots, and may leave out those that are NULL. False once all are taken. It is
 * inline so that `visit` is too: every cycle reads the whole of the program's ranges. */
ALWAYS_INLINE bool roots_scan_next(struct roots *roots, slot_visitor *visit, void *argument) {
    struct root_piece piece;
    if (!roots_take_piece(roots, &piece)) {
        return false;
    }
    for (size_t i = 0; i < piece.count; i++) {
        slot_kind_t kind = piece.ranges[i]->kind;
        for (struct range remaining = piece.slots[i]; remaining.start < remaining.end;
             remaining.start += CACHE_LINE) {
            struct range line = {remaining.start,
                                 size_min(remaining.start + CACHE_LINE, remaining.end)};
            __builtin_prefetch((const void *)(line.start + 2 * KB));
            if (range_size(line) < CACHE_LINE || !root_line_is_null((const slot_t *)line.start)) {
                root_line_visit(line, kind, visit, argument);
            }
        }
    }
    roots_return_piece(roots, &piece);
    return true;
}

#endif
