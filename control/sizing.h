/* How much room the heap keeps above its live data, and how that room is divided.
 *
 * A cycle costs about the same however much it frees. So with room R, collecting takes the share
 * K / R of the program's CPU time, where K is what the program allocates in the CPU time of one
 * cycle. If the process needs M bytes besides, the product of its memory and its CPU time is
 * (M + R) (1 + K / R), and that is least where R is the square root of M K. The nursery and the old
 * objects each get room by that rule, a runway is added for what is allocated during a cycle, and
 * the option `headroom` scales the sum. So a busy small heap gets more than its live data, a large
 * one a small share, and a falling load gives room back.
 *
 * The idea is that of MemBalancer (Kirisame, Shenoy and Panchekha, 2022). */
#ifndef CONTROL_SIZING_H
#define CONTROL_SIZING_H

#include "control/forecast.h"

struct settings {
    enum heuristics heuristics;
    bool generational;
    double headroom; /* the option, as a factor; 0 where the heap uses all of its budget */
    size_t min_heap, soft_max;
    size_t max_heap; /* less the evacuation reserve */
};

/* In bytes. */
struct sizes {
    size_t capacity;     /* that the heap should stay under */
    size_t room;         /* what the last whole-heap collection left of that */
    size_t free;         /* what old objects leave of it now */
    size_t runway;       /* what a whole-heap cycle gets to run in. Assists make up for any lack. */
    size_t marking_room; /* what young cycles promote while old marking runs */
    bool marks_early;    /* there is room for that, and not for the runway that is needed */

    bool young_pays; /* young cycles free a byte at less cost than whole-heap ones do alone */
    size_t nursery;
    size_t least_free; /* with less, young cycles are too frequent or leave no runway */

    size_t outside_allowance; /* what may be added outside the heap, whatever room it has itself */

    bool fragmented; /* gaps take so much of the room that objects should be moved together */
};

struct sizes sizes_of(struct settings settings, struct forecast forecast, struct usage usage);

/* During a cycle, allocations assist while less than `assist_below` is free under `ceiling`. */
struct pace {
    size_t ceiling, assist_below;
    uint64_t expected_ns;
};

/* For a cycle that starts with `used` bytes in use. */
struct pace pace_of(struct settings settings, struct forecast forecast, size_t used, bool young);

/* For how long a thread that has just allocated `bytes` should help, with `room` left for it. */
uint64_t pace_assist_ns(struct pace pace, size_t used, size_t room, size_t bytes);

/* For how long an allocation that has found no room should help, before it stops the program. */
uint64_t pace_patience_ns(size_t bytes);

/* How many workers the next cycle should have, if the last had `workers`. */
unsigned pace_workers(unsigned workers, struct sample sample);

#endif
