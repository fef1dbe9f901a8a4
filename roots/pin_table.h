/* The objects that the program has pinned, and how often each. */
#ifndef ROOTS_PIN_TABLE_H
#define ROOTS_PIN_TABLE_H

#include "base/lock.h"
#include "os/lockfree.h"
#include "regions/space.h"

struct pin {
    ref_t object;
    size_t count;
    slot_t *root; /* keeps the object alive; the caller's to make and to drop */
};

struct pin_table {
    const struct space *space;
    struct lock lock; /* the caller holds it around the three calls that follow */
    ck_hs_t set;
    size_t bytes; /* atomic: of the pinned objects */
    bool ready;
};

bool pin_table_init(struct pin_table *table, const struct space *space);
void pin_table_destroy(struct pin_table *table);

struct pin *pin_table_find(struct pin_table *table, ref_t object);

/* Pins an object that has no pin yet, with a count of 0. NULL if the process is out of memory. */
struct pin *pin_table_add(struct pin_table *table, ref_t object);
void pin_table_remove(struct pin_table *table, struct pin *pin);

#endif
