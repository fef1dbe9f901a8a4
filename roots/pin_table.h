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
#define PIN_STRETCH (512 * KB)

/* A stretch's tiles are dealt out among this many tables, since neighbouring tiles are often those
 * of different threads. */
#define PIN_LANES 7

struct pin {
    ref_t object; /* 0 in a free entry */
    size_t count;
    uint64_t since; /* the cycle in which it was pinned; the caller's */
    slot_t *root;   /* keeps the object alive; the caller's to make and to drop */
};

/* Open addressing, with linear probing. */
struct pin_stretch {
    size_t count, capacity; /* the capacity is a power of two */
    struct pin pins[];
};

/* The stretches are dealt out among this many locks. Fork takes them all. */
#define PIN_SHARDS 32

struct pin_shard {
    _Alignas(CACHE_LINE) struct lock lock;
    struct pin_stretch
        *spare;    /* an empty table, so that one pin coming and going needs no malloc */
    size_t bytes;  /* atomic: of the pinned objects */
    size_t tables; /* in use */
};

struct pin_table {
    const struct space *space;
    struct pin_stretch **stretches; /* by lane and address; NULL where nothing is pinned */
    struct pin_shard shards[PIN_SHARDS];
};

bool pin_table_init(struct pin_table *table, const struct space *space);
void pin_table_destroy(struct pin_table *table);

/* The size of the pinned objects. Any thread. */
size_t pin_table_bytes(const struct pin_table *table);

/* Whether a region's range holds a pinned object. Any thread. */
bool pin_table_has_any(struct pin_table *table, struct range range);

/* What the caller holds around the three calls below. Takes any word. */
struct lock *pin_table_lock(struct pin_table *table, ref_t object);

/* Takes any word. The result is valid until the next pin is added or removed. */
struct pin *pin_table_find(struct pin_table *table, ref_t object);

/* Pins an object that has no pin yet, with a count of 0. NULL if the process is out of memory. */
struct pin *pin_table_add(struct pin_table *table, ref_t object);
void pin_table_remove(struct pin_table *table, struct pin *pin);

#endif
