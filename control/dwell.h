/* Under the option `check`, the program runs at the one point of a cycle where a load without a
 * barrier goes wrong: after objects have been copied, and before the slots are updated. The
 * collector fills the originals with poison, and dwells there until a thread has allocated enough
 * to want the next cycle, or for a moment if none does. */
#ifndef CONTROL_DWELL_H
#define CONTROL_DWELL_H

#include "control/pacer.h"

struct dwell {
    struct collector *collector;
    uint64_t entered, released; /* atomic: how many dwells have begun, and been ended by a thread */
    struct event release;
};

struct listener dwell_listener(struct dwell *dwell, struct collector *collector);

/* Ends the dwell, and helps until the next begins or `collections` has counted two more. */
void dwell_await_next(struct dwell *dwell, struct pacer *pacer, struct thread *thread,
                      const uint64_t *collections);

#endif
