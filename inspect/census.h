/* A second, plain trace of the heap, for a stopped program. It shares no state with the marker and
 * trusts no reference: it first lists every object, and then follows slots only to those. */
#ifndef INSPECT_CENSUS_H
#define INSPECT_CENSUS_H

#include "base/overflow.h"
#include "regions/space.h"

struct census {
    const struct space *space;

    /* An object's index is that of its header among the words of the regions, or for a large one
     * `first_large` plus that of its first page. */
    size_t first_large, end;
    uint64_t *listed, *reached; /* by index */

    ref_t *stack;
    size_t depth;
    struct overflow overflow; /* the indexes of the queued objects that the stack cannot hold */
    size_t size;              /* of the one mapping that holds all this */
};

/* Takes memory for the heap as it is now, which must not change until census_destroy. Gives false
 * if there is none. */
bool census_init(struct census *census, const struct space *space);
void census_destroy(struct census *census);

/* Lists the objects that the bitmaps, the buffers and the large pages record, and reaches none.
 * Aborts on a header that no type has. */
void census_begin(struct census *census);

/* `ref` must lie in the heap. */
bool census_lists(const struct census *census, ref_t ref);

bool census_has_reached(const struct census *census, ref_t object);

/* Queues a listed object, the first time only. */
void census_reach(struct census *census, ref_t object);

/* The next queued object, or 0. */
ref_t census_next(struct census *census);

/* Visits the listed objects that have not been reached. */
void census_visit_unreached(const struct census *census, void (*visit)(void *, ref_t),
                            void *argument);

#endif
