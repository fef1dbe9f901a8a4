/* From a conservative word to the objects that it may stand for.
 *
 * A word revives nothing. Only two records count: a bitmap, which holds no object that an earlier
 * collection found dead or moved away, and the anchors of memory that has not been swept yet. */
#ifndef REGIONS_LOCATE_H
#define REGIONS_LOCATE_H

#include "regions/space.h"

/* Where to look. Buffers are walked only in the `epochs` given, and must have been retired. */
struct records {
    enum bitmap bitmap;
    uint8_t epochs;
    bool collected_only; /* look in no region outside the collection set */
};

/* The object that covers the byte at `address`, header included, or 0. */
ref_t locate_object(const struct space *space, uintptr_t address, struct records records);

/* The objects that a word points into or just past: none, one or two. */
size_t locate_word(const struct space *space, uintptr_t word, struct records records,
                   ref_t found[2]);

/* The object that the word of an inexact slot stands for, or 0. */
ref_t locate_inexact(const struct space *space, uintptr_t word, slot_kind_t kind,
                     struct records records);

/* Whether a word can be used as an exact slot's is, with no search. Read the slot first: its writer
 * may have just fixed the first object. */
ALWAYS_INLINE bool word_is_exact(const struct space *space, uintptr_t word, slot_kind_t kind) {
    return slot_is_exact(kind) || (slot_is_loose(kind) && word % WORD == 0 && !types_have_inner() &&
                                   word - space->base - space->movable_size > space->size);
}

/* The object that the word of any slot stands for. An exact word is given back unchecked. */
ALWAYS_INLINE ref_t locate_target(const struct space *space, uintptr_t word, slot_kind_t kind,
                                  struct records records) {
    return word_is_exact(space, word, kind) ? word : locate_inexact(space, word, kind, records);
}

/* What moves objects looks at these. Marking has ended, and every object that matters has a mark.
 */
#define MARKED_RECORDS ((struct records){.bitmap = BITMAP_MARK})

/* While the program is stopped. */
#define ALL_RECORDS ((struct records){.bitmap = BITMAP_LIVE, .epochs = EPOCH_ANY})

/* The object that a slot's word stands for, if it is in the collection set and the word may have to
 * follow it; or else 0. */
ALWAYS_INLINE ref_t locate_collected(const struct space *space, uintptr_t word, slot_kind_t kind) {
    return space_is_collected(space, word_address(word, kind)) && !slot_is_conservative(kind)
               ? locate_target(space, word, kind, MARKED_RECORDS)
               : 0;
}

/* The word as it is once it leads to its object's copy, if there is one yet. It keeps its tags. */
ALWAYS_INLINE uintptr_t locate_forwarded(const struct space *space, uintptr_t word,
                                         slot_kind_t kind) {
    ref_t object = locate_collected(space, word, kind);
    return object ? word - object + object_resolve(object, space->base) : word;
}

/* The object that a slot leads to, while the program is stopped. */
static inline ref_t locate_slot(const struct space *space, const void *slot, slot_kind_t kind) {
    return locate_target(space, slot_read(space->base, slot, kind), kind, ALL_RECORDS);
}

/* Whether a reference leads to an object that a young cycle may condemn. Takes any word that a slot
 * may hold. Between sweeps only: from one to the next, the answer can only turn to false. */
bool locate_is_young(const struct space *space, ref_t ref);

#endif
