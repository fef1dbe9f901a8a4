/* Giving free pages back to the system, and stocking up on them, a piece at a time.
 *
 * A piece is taken out of the free set, worked on with the lock dropped, and put back. It must not
 * be out across a pause, so a program thread calls these outside any blocking scope. Each gives
 * the bytes of its piece, or 0 if it found none. */
#ifndef REGIONS_COMMIT_H
#define REGIONS_COMMIT_H

#include "regions/free_set.h"

/* Takes the page faults of the next regions that the program would, unless `stock` bytes of empty
 * ones are ready or the heap has reached its goal. A huge page's fault can take milliseconds. */
size_t commit_stock(struct free_set *set, size_t stock);

/* A hint: whether the program's next region would be a new one, in a heap with plenty of those.
 * Only then may a blocked thread call commit_stock, since nobody can need its piece meanwhile. */
bool commit_is_next(const struct free_set *set);

/* In the child of a fork: puts back the pieces that such threads had out. */
void commit_drop_pieces(struct free_set *set);

size_t uncommit_large_pages(struct free_set *set);

/* Free large pages, or else empty regions. */
size_t uncommit_spare(struct free_set *set);

/* Those, or else the pages inside a region's gaps: what scattered pins would otherwise hold. */
size_t uncommit_any(struct free_set *set);

/* How many spare bytes nobody has needed since the last call. */
size_t uncommit_measure_idle(struct free_set *set);

/* How many there are now. */
size_t uncommit_spare_bytes(struct free_set *set);

#endif
