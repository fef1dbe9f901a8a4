/* Moving frame-local objects to the heap.
 *
 * First every copy is allocated, which may collect or fail; a local's `copy` is a traced slot, and
 * nothing else has changed. Then, with no safepoint, the contents are copied and every reference is
 * rewritten. */
#ifndef INSPECT_ESCAPE_H
#define INSPECT_ESCAPE_H

#include "threads/thread.h"

struct escape {
    riffle_frame *frames;
    riffle_local_ **locals; /* all of them, by address */
    size_t count;
    riffle_local_ **chosen; /* those that move */
    size_t chosen_count;
};

/* Gives false if the process is out of memory. */
bool escape_begin(struct escape *escape, riffle_frame *frames);

/* Chooses a local object and the local ones that it reaches. Gives NULL if it is not local. */
riffle_local_ *escape_choose(struct escape *escape, void *object);

/* If every chosen local has been given a `copy`, moves them. Otherwise changes nothing. Gives
 * `allocated`. */
bool escape_finish(struct escape *escape, bool allocated);

/* All those of a stopped thread or a parked fiber, while no collection can run. They are allocated
 * in the buffer of `inspector`, which is stopped too. Gives false if there is no room. */
bool escape_all(struct stack *stack, struct thread *inspector);

#endif
