/* Keeping in place what conservative words lead to. Such a word may be a number, so it cannot be
 * rewritten. A table has a bit for each word of the regions, and an object with a bit anywhere in
 * it is not moved. Setting a bit needs no search for the object.
 *
 * By the time that copies begin, every word that leads to a condemned object has its bit:
 *
 *   - The marker sets it for each slot that it reads, whether or not the object has its mark.
 *   - From Init Mark until it has pinned its stack, a thread sets it for each word that it stores.
 *     That goes for its fresh buffer too, which the marker never reads, and for the time after the
 *     store barrier has stopped marking.
 *   - What a thread stores after that, it holds; so that object stays already, or is a copy.
 *   - So does what an absent thread stores, however late.
 *
 * A cycle that inherits old marking does not read the slots that have been traced. So the bits last
 * for as long as old marking does, and otherwise until the collection ends. */
#ifndef REGIONS_WORD_PINS_H
#define REGIONS_WORD_PINS_H

#include "regions/space.h"

/* Takes any word. */
void word_pins_add(const struct space *space, struct condemned condemned, uintptr_t word);

bool word_pins_cover(const struct space *space, ref_t object);

/* Whether an object of a region must stay. */
static inline bool word_pins_hold(const struct space *space, ref_t object) {
    return UNLIKELY(LOAD(&region_of(space, object)->has_word_pins, RELAXED)) &&
           word_pins_cover(space, object);
}

/* While nobody is adding any. */
void word_pins_clear(struct space *space);

#endif
