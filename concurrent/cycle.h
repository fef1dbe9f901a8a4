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

enum scope {
    SCOPE_WHOLE,
    SCOPE_INHERITING, /* the whole heap, starting from old marking's marks if there are any */
    SCOPE_YOUNG,
    SCOPE_SEEDING, /* young, and it starts old marking unless that is under way */
    SCOPE_FULL     /* no cycle, but the full collection */
};

static inline bool scope_is_young(enum scope scope) {
    return scope == SCOPE_YOUNG || scope == SCOPE_SEEDING;
}

struct collection {
    enum cause cause;
    enum scope scope;
    bool stopped; /* a cycle that is degenerated from its start */
    bool ages;    /* see regions/ageing.h */
    struct selection selection;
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

/* With `collector->stopped` set, the whole cycle runs as a degeneration. `interrupt` is atomic. */
struct cycle_result cycle_run(struct collector *collector, struct collection collection,
                              const unsigned *interrupt);

/* Goes on with a cycle that was suspended. Any thread that holds the right to collect may. */
struct cycle_result cycle_resume(struct collector *collector);

#endif
