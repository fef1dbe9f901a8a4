/* The starts of objects that marking has lately walked past.
 *
 * An unswept object has no bit, so it takes a walk from an anchor to learn that a word leads to its
 * start. Once a program has a fixed object, every C++ member needs that. Objects that are marked
 * one after another are mostly neighbours, so each walk leaves what it saw in a cache.
 *
 * An entry is one word, so threads may race for it. It is only ever trusted to say yes, and that
 * stays true until the buffers are swept or their objects slide. So each pass for marking or
 * pinning starts with an empty cache, and nothing else may ask. */
#ifndef REGIONS_STARTS_H
#define REGIONS_STARTS_H

#include "regions/space.h"

/* The low half of an entry has a bit for each word of this many bytes. The high half says which. */
#define STARTS_SPAN (32 * WORD)

/* Before any thread marks. */
void starts_forget(const struct space *space);

bool starts_walk_to(const struct space *space, ref_t address);

/* Whether an object starts at an aligned address, in a region that has buffers. If it gives false,
 * one may all the same. */
static inline bool starts_include(const struct space *space, ref_t address) {
    size_t offset = address - WORD - space->base;
    uint64_t entry = LOAD(&space->starts->entries[offset / STARTS_SPAN % STARTS_ENTRIES], RELAXED);
    return (entry >> 32 == offset / STARTS_SPAN / STARTS_ENTRIES &&
            (entry >> offset / WORD % 32 & 1)) ||
           starts_walk_to(space, address);
}

#endif
