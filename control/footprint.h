/* Keeping the committed memory close to what the program is about to need.
 *
 * After a collection, a stock of empty regions is made ready, so that the program takes no page
 * faults. What lies unused beyond it for uncommit_delay goes back. Once the program has needed no
 * cycle for that long, a compacting one runs and all free memory goes back. It copies into
 * memory that the heap has already, so it may take several cycles, each with more than the last. */
#ifndef CONTROL_FOOTPRINT_H
#define CONTROL_FOOTPRINT_H

#include "base/causes.h"
#include "base/options.h"
#include "regions/collection_set.h"

/* The control thread's. */
struct footprint {
    struct free_set *free_set;
    uint64_t delay;
    size_t min_heap;

    uint64_t opened; /* the free set's count at the last collection */
    size_t used;     /* what that collection left */
    size_t stock;
    bool stocking;

    uint64_t next_look; /* for unused memory; NEVER while there is none */
    size_t surplus;     /* still to be given back */
    bool gaps_too;

    uint64_t next_quiet;       /* when the heap is next compacted, if no collection comes first */
    uint64_t quiet_delay;      /* the wait that leads up to that */
    uint64_t quiet_affordable; /* when the last one's cost has become a small share of the time */
    size_t quiet_ceiling;      /* what the row of them under way may commit, or 0 */
    size_t spare_before;       /* what the last of that row could copy into */
    size_t quiet_live;         /* what it left */
};

struct footprint_news {
    enum cause cause;
    bool cut_short; /* see struct collection_set */
    size_t live, capacity;
    size_t container_room; /* see container.h */
    uint64_t duration_ns;
};

void footprint_init(struct footprint *footprint, struct free_set *free_set,
                    const struct options *options);

/* For a quiet cycle, which must not raise the process's size. */
void footprint_restrain(struct footprint *footprint, struct selection *selection);

/* After each collection. */
void footprint_collected(struct footprint *footprint, struct footprint_news news);

/* Objects have been dropped with no allocation, so the next quiet cycle should come soon. */
static inline void footprint_expect_garbage(struct footprint *footprint, uint64_t now) {
    footprint->next_quiet = size_min(footprint->next_quiet, now + footprint->delay);
}

/* Takes or gives back one piece, if any is due. Otherwise gives false. */
bool footprint_step(struct footprint *footprint, uint64_t now);

#endif
