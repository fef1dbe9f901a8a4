/* A reference map: 4 bits for each 8 bytes, saying what they hold. Objects are traced by the runs
 * that types.c compiles from maps; frames, whose maps change, straight from these words. */
#ifndef OBJECT_REF_MAP_H
#define OBJECT_REF_MAP_H

#include "object/slot.h"

#define ENTRIES_PER_WORD 16

/* Zeroed, it is empty. */
struct riffle_map {
    uint64_t *words;
    size_t count;       /* of words */
    slot_kind_t tagged; /* the kind of its tagged slots, if it has any */
};

/* Frees what a map holds, and not the map. */
void ref_map_destroy(riffle_map *map);

/* The offset just past its last entry that is not empty. */
size_t ref_map_end(const riffle_map *map);

/* `map` may be NULL. */
static inline void ref_map_visit(const riffle_map *map, void *area, slot_visitor *visit,
                                 void *argument) {
    for (size_t i = 0; map && i < map->count; i++) {
        for (uint64_t remaining = map->words[i]; remaining;) {
            unsigned index = (unsigned)__builtin_ctzl(remaining) / 4;
            unsigned entry = remaining >> index * 4 & 0xFU;
            uintptr_t slot = (uintptr_t)area + (i * ENTRIES_PER_WORD + index) * WORD;
            remaining &= ~(UINT64_C(0xF) << index * 4);
            if (entry == RIFFLE_MAP_WIDE) {
                visit(argument, (void *)slot, SLOT_WIDE);
            } else if (entry > RIFFLE_MAP_DERIVED) {
                visit(argument, (void *)slot, slot_of_entry(entry, map->tagged));
            } else {
                if (entry & RIFFLE_MAP_NARROW) {
                    visit(argument, (void *)slot, SLOT_NARROW);
                }
                if (entry & RIFFLE_MAP_NARROW_HIGH) {
                    visit(argument, (void *)(slot + NARROW_SIZE), SLOT_NARROW);
                }
            }
        }
    }
}

#endif
