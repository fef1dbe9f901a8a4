/* Handing out memory to allocation buffers.
 *
 * A span is a stretch of one region, whose gaps the thread that takes it may fill. An empty region
 * is one gap. A span starts and ends on a tile, so that only its taker writes its words of the
 * bitmaps and its anchors. */
#ifndef REGIONS_SPANS_H
#define REGIONS_SPANS_H

#include "regions/free_set.h"

/* Spare spans, which a thread has taken before it needs them. */
struct spans {
    struct range list[7];
    size_t count;
};

/* A span whose first gap holds at least `least` bytes, and whose gaps hold about `wanted`. Empty if
 * there is no room. If its region ends sooner, further spans make up the rest, and go in `more`
 * unless that is NULL. */
struct range spans_take(struct free_set *set, enum taker taker, size_t least, size_t wanted,
                        struct spans *more);

/* Offers back the unused end of a span. It is taken if nobody has allocated beyond it. */
void spans_give_back(struct free_set *set, enum taker taker, struct range remaining);

#endif
