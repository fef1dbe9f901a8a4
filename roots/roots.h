/* Roots: ranges of slots outside the heap, and handles, which are slots in ranges of our own.
 *
 * Workers scan them beside the program, a piece at a time, with the lock dropped. Removing a range
 * waits only for those who are reading that range. A range added during a scan is missed, which is
 * right: its values came from a thread, and so are in the snapshot and in to-space. */
#ifndef ROOTS_ROOTS_H
#define ROOTS_ROOTS_H

#include <sys/queue.h>

#include "base/lock.h"
#include "object/object.h"
#include "os/event.h"

/* A heap has one `struct roots` for each. Marking reads the first; every one is updated. */
enum root_set { ROOTS_STRONG, ROOTS_WEAK, ROOTS_FINALIZABLE, ROOT_SETS };

struct root_range {
    struct range slots;
    unsigned readers;
    LIST_ENTRY(root_range) link;
};

struct roots {
    struct event read; /* a worker has finished a piece */
    struct lock lock;  /* guards the rest, and the ranges */
    LIST_HEAD(root_list, root_range) ranges;
    void *tree; /* the program's ranges by address, for tsearch */
    slot_t *free_handles;
    size_t handles;                /* atomic: how many are in use */
    struct root_range *scan_range; /* atomic, so that it can be peeked at */
    uintptr_t scan_offset;
};

void roots_init(struct roots *roots);
void roots_destroy(struct roots *roots);

/* Gives 0, ENOMEM, or EEXIST for an overlap: sliding would adjust a shared slot twice. */
int roots_add(struct roots *roots, struct range slots);

/* Removes the range that starts at `start`, and gives it. Its start is 0 if there is none. */
struct range roots_remove(struct roots *roots, uintptr_t start);

/* Whether an address lies in one of the program's ranges. */
bool roots_hold(struct roots *roots, uintptr_t address);

/* NULL if the process is out of memory. */
slot_t *roots_new_handle(struct roots *roots, ref_t value);
void roots_free_handle(struct roots *roots, slot_t *handle);

/* While every thread is stopped. */
void roots_visit_all(const struct roots *roots, slot_visitor *visit, void *argument);

/* While nobody is scanning. */
void roots_begin_scan(struct roots *roots);

/* Visits some more slots. False once all are taken. */
bool roots_scan_next(struct roots *roots, slot_visitor *visit, void *argument);

#endif
