/* What happens when an absent thread costs too much: allocations wait for it, and in the end it
 * gets a signal (threads/interruption.h). There are two occasions for one.
 *
 *   - Allocations have waited a second for room that only this thread can give. That is so when
 *     they would fail otherwise. In a heap with no budget it is also so once the thread's garbage
 *     is more than the heap's size when it left, and more than 256 MB.
 *   - The thread is in a wait that the system restarts, so that it cannot notice, and its garbage
 *     has been over both 64 MB and a quarter of the live data for ten seconds.
 *
 * Where no signal can be sent, allocations go on waiting, and a warning says why.
 *
 * A signal frees garbage, and moves nothing. So it does not help an allocation that fails because
 * live objects stay scattered. That waits until the absence ends, or is ten seconds old. */
#ifndef CONTROL_ABSENTEES_H
#define CONTROL_ABSENTEES_H

#include "collect/collector.h"

/* Constants, but for the tests. */
struct absentee_limits {
    uint64_t starving_ns, costly_ns;
    size_t least_growth, least_costly;
};

struct absentees {
    struct collector *collector;
    bool has_budget;
    struct absentee_limits limits;
    uint64_t overgrown; /* atomic: the serial of an absence that allocations must wait for, or 0 */

    /* The control thread's. */
    uint64_t next_look;
    size_t measure_at; /* with more live bytes than this, an absence's cost is measured again */
    bool released;     /* a signal has made garbage since the last whole-heap collection */
};

void absentees_init(struct absentees *absentees, struct collector *collector,
                    const struct options *options);

/* For the control thread, after each collection. */
void absentees_collected(struct absentees *absentees, bool young);

/* For the control thread, between collections. Gives whether a whole-heap cycle is wanted. */
bool absentees_step(struct absentees *absentees, uint64_t now);

/* The absence that withholds the room for an allocation. */
struct blame {
    uint64_t serial; /* or 0 */
    uint64_t began;
    bool scatters; /* it keeps live objects in place. Otherwise it keeps garbage. */
};

/* After a full collection that has not found `size` bytes. */
struct blame absentees_blame(struct collector *collector, size_t size);

/* Waits until `deadline`, and gives whether the absence still withholds room. The caller is in a
 * blocking scope. */
bool absentees_await(struct absentees *absentees, struct blame blame, uint64_t deadline);

/* For an allocation that has waited `waited_ns`. The caller holds the control thread's lock. */
void absentees_insist(struct absentees *absentees, struct blame blame, uint64_t waited_ns);

#endif
