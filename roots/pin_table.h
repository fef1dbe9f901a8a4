/* The objects that the program has pinned, and how often each.
 *
 * Each stretch of the heap's addresses that holds a pinned object has a hash table of its own,
 * which is freed with its last pin. A stretch has room for few objects, so no call does more work
 * than rehashing those, however many pins there are. That matters because no call is a safepoint.
 */
#ifndef ROOTS_PIN_TABLE_H
#define ROOTS_PIN_TABLE_H

#include "base/lock.h"
#include "regions/space.h"

/* A longer stretch makes the directory smaller, and the longest rehash longer. */
#define PIN_STRETCH (64 * KB)

struct pin {
    ref_t object; /* 0 in a free entry */
    size_t count;
    slot_t *root; /* keeps the object alive; the caller's to make and to drop */
};

/* Open addressing, with linear probing. */
struct pin_stretch {
    size_t count, capacity; /* the capacity is a power of two */
    struct pin pins[];
};

struct pin_table {
    const struct space *space;
    struct lock lock; /* guards the stretches; the caller holds it around the three calls below */
    struct pin_stretch **stretches; /* by address; NULL where nothing is pinned */
    size_t bytes;                   /* atomic: of the pinned objects */
    size_t own_bytes;               /* atomic: of the stretches' tables */
};

bool pin_table_init(struct pin_table *table, const struct space *space);
void pin_table_destroy(struct pin_table *table);

/* Takes any word. The result is valid until the next pin is added or removed. */
struct pin *pin_table_find(struct pin_table *table, ref_t object);

/* Pins an object that has no pin yet, with a count of 0. NULL if the process is out of memory. */
struct pin *pin_table_add(struct pin_table *table, ref_t object);
void pin_table_remove(struct pin_table *table, struct pin *pin);

#endif
