/* What becomes of the survivors. Without ageing, one that has a mark is old from then on. A cycle
 * with ageing makes those that survive for the first time *aged*: they have a live bit, so they are
 * found and stepped around as old objects are, but the next young cycle condemns them again. So
 * data that happens to be in use during one cycle does not become old. That matters most in a
 * queue, where one dead old node keeps every later node alive.
 *
 * The cards must then cover the references from old objects to aged ones, and the marker does
 * nothing for that. An object that is old after a cycle was allocated before every object that is
 * aged after it. So such a reference was stored outside the fresh buffer, and dirtied a card that
 * this cycle reads. Those cards are kept for one more cycle (cards.h), and the update of references
 * dirties the cards of copies.
 *
 * A large object is aged by taking the current epoch, as if it had been allocated in this cycle. */
#ifndef REGIONS_AGEING_H
#define REGIONS_AGEING_H

#include "regions/bitmap.h"

/* A stack or a coroutine's frame that has been at rest for this many cycles holds only old objects.
 * It may have come to rest with an object that was allocated during a cycle, and so is still young
 * after it. The next cycle may only age that object, and the one after that makes it old. A frame
 * can get such an object even if it was resumed before the cycle began: it may suspend before its
 * thread answers the handshake that would note it. */
#define CYCLES_UNTIL_OLD 3

/* For a marked object whose region has not been promoted yet: whether it will be aged. */
static inline bool ageing_awaits(const struct space *space, ref_t object) {
    return space->ageing && !bitmap_test(space, BITMAP_LIVE, object);
}

/* Turns a region's marks into live bits. The aged objects that have no mark lose theirs, and with
 * `old_too` so do the old ones. The marks stay. */
void ageing_promote(const struct space *space, struct region *region, bool old_too);

/* Makes a region's aged objects old. */
void ageing_end(const struct space *space, struct region *region);

#endif
