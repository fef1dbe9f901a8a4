/* One cycle, young or whole-heap, concurrent or degenerated.
 *
 * Degeneration is not a second path. An interrupted phase stops the program and runs the same job
 * again, which carries on where it was; later handshakes then find nobody to ask.
 *
 * For a fork, a cycle is suspended in the same places, or in its sweep or cleanup. Nothing of it is
 * then on any thread's stack, so the parent and the child can each resume it. */
#ifndef CONCURRENT_CYCLE_H
#define CONCURRENT_CYCLE_H

#include "concurrent/evacuator.h"

/* What other threads may ask of a running cycle. It reads the word, and never clears it. */
enum interrupt { INTERRUPT_NONE, INTERRUPT_SUSPEND, INTERRUPT_DEGENERATE, INTERRUPT_ABANDON };

struct cycle_plan {
    bool young;
    bool uses_old_marking; /* a young cycle starts old marking, and a whole-heap one inherits its
                              marks */
    bool ages;             /* see regions/ageing.h */
    struct selection selection;
    const unsigned *interrupt; /* atomic */
};

enum cycle_end {
    CYCLE_CONCURRENT,
    CYCLE_SUSPENDED,   /* unfinished, and the program runs on with its barriers as they are */
    CYCLE_DEGENERATED, /* finished, and the program is still stopped */
    CYCLE_ABANDONED    /* unfinished, and the program is stopped for a full collection */
};

struct cycle_result {
    enum cycle_end end;
    struct notice degeneration; /* begun if the cycle degenerated, for the caller to end */
};

/* Gives a collector the parts that only cycles use. Gives false if the process is out of memory. */
bool cycles_init(struct collector *collector);
void cycles_destroy(struct collector *collector);

/* With `collector->stopped` set, the whole cycle runs as a degeneration. */
struct cycle_result cycle_run(struct collector *collector, struct cycle_plan plan);

/* Goes on with a cycle that was suspended. Any thread that holds the right to collect may. */
struct cycle_result cycle_resume(struct collector *collector);

#endif
