/* The frames of C++ coroutines. A frame is read as a stack is: any word may be a pointer, and what
 * it points to stays alive and in place. Nobody tells us when a coroutine suspends, only when it is
 * resumed, so three readers share the work of each pass over the stacks:
 *
 *   - A frame that a stack points into may be running. It is captured with that stack.
 *   - After the pass's handshake the collector reads the frames, into a stack of its own.
 *   - A thread that resumes a coroutine during a cycle reads its frame first. Otherwise the code
 *     could move a pointer from the frame to a stack that has been read, before the collector
 *     comes.
 *
 * A frame that has not run in this cycle or the last CYCLES_UNTIL_OLD holds only old objects, and a
 * young cycle skips it. So each frame records the cycle in which it last ran: as it is resumed, and
 * whenever a thread goes on with a stack that points into it. The chunks are listed by their latest
 * such cycle. */
#ifndef ROOTS_COROUTINES_H
#define ROOTS_COROUTINES_H

#include "regions/frame_chunks.h"
#include "threads/stack.h"

/* Four sizes to each doubling. */
#define FRAME_CLASSES (4 * 64)

struct coroutines {
    const struct space *space;
    struct stacks *stacks;
    uint64_t all_ran_in; /* atomic: any frame may have run in this cycle */

    struct lock lock;    /* guards the rest */
    struct stack *stack; /* atomic; NULL until there is a frame */
    TAILQ_HEAD(chunk_list, frame_chunk) chunks;
    struct frame_chunk *next; /* for the collector to read */
    LIST_HEAD(roomy_chunks, frame_chunk) roomy[FRAME_CLASSES];
};

void coroutines_init(struct coroutines *coroutines, const struct space *space,
                     struct stacks *stacks);

/* The size of the place for a frame of `size` bytes. */
size_t coroutines_stride(size_t size);

/* A zeroed place, or NULL if a chunk must be added first. */
riffle_coroutine_ *coroutines_take(struct coroutines *coroutines, size_t stride);

/* Turns a zeroed large byte array into a chunk. Gives false if the process is out of memory. */
bool coroutines_add_chunk(struct coroutines *coroutines, riffle_handle *handle, ref_t bytes,
                          size_t stride);

/* Gives the handle of a chunk that is no longer needed, or NULL. */
riffle_handle *coroutines_put_back(struct coroutines *coroutines, riffle_coroutine_ *place);

/* Notes that the frame at `address`, if there is one, may run from now on. */
void coroutines_note_run(struct coroutines *coroutines, uintptr_t address);

/* The same for every frame, since nobody knows which an absent thread has been running. */
static inline void coroutines_note_all_run(struct coroutines *coroutines) {
    STORE(&coroutines->all_ran_in, stacks_cycle(coroutines->stacks), RELAXED);
}

/* Reads the frames, or only those that may hold young objects. Call it once a pass has begun on
 * every thread, and before the workers take the stacks. */
void coroutines_capture(struct coroutines *coroutines, bool young);

#endif
