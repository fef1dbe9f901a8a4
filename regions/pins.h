/* Keeping one object in place, while its neighbours move.
 *
 * For one collection that is the tag TAG_STAYS: stacks set it, and so does a copy that finds no
 * room. For longer it is the header's pinned bit, which the pin table counts, or its fixed bit. */
#ifndef REGIONS_PINS_H
#define REGIONS_PINS_H

#include "regions/space.h"

/* Forwards an object in a region to itself, unless a copy has won already. Gives whichever is the
 * object from now on. It needs no memory and waits for nobody. */
static inline ref_t pins_make_stay(const struct space *space, ref_t object) {
    header_t header = header_load(object);
    while (header_tag(header) == TAG_PLAIN) {
        /* First, so that the CAS publishes it: a worker that sees the tag goes on to updating
         * references without waiting for this thread, and skips a region that keeps nothing. */
        STORE(&region_of(space, object)->kept, true, RELAXED);
        if (CAS(header_place(object), &header, header | TAG_STAYS, ACQ_REL, ACQUIRE)) {
            return object;
        }
    }
    return header_tag(header) == TAG_STAYS ? object : header_forwardee(header, space->base);
}

/* Ends pins_make_stay. The program may be changing the header's other bits. */
static inline void pins_let_go(ref_t object) {
    FETCH_AND(header_place(object), ~HEADER_TAG_MASK, RELAXED);
}

static inline bool header_stays(header_t header) {
    return header_tag(header) == TAG_STAYS ||
           (header_tag(header) == TAG_PLAIN && (header & HEADER_IMMOVABLE));
}

#endif
