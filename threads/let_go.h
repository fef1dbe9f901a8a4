/* What the program has let go of, in case a watched thread took it with no load.
 *
 * Any thread may take a plain pointer to a pinned object, or read one from the stack of a suspended
 * fiber or the frame of a suspended coroutine. The pin, the stack or the frame keeps the object
 * only until it is let go: unpinned, resumed or freed. So that is recorded, whenever another thread
 * is watched and outside a blocking scope. Each handshake hands the records in, and the collector
 * keeps them for the absent threads that could have taken them (collect/keeping.c).
 *
 * A thread cannot have taken an object unless it has run since the object could first be had. That
 * spares one that sleeps for good. */
#ifndef THREADS_LET_GO_H
#define THREADS_LET_GO_H

#include "threads/thread.h"

/* Whether the calls below have anything to do. For the calling thread, which is running. */
bool let_go_matters(const struct thread *thread);

/* These take any word, and log it for the caller too. `since` is a cycle, as stacks.cycle counts.
 */
void let_go_word(struct thread *thread, uintptr_t word, uint64_t since);
void let_go_capture(struct thread *thread, const struct capture *capture, uint64_t since);

/* For a stack at rest that the caller has caught up with, and is about to run on or to free. */
void let_go_stack(struct thread *thread, const struct stack *stack);

static inline bool let_go_has_any(const struct let_go *let_go) {
    return let_go->sets[LET_GO_RECENT].count || let_go->sets[LET_GO_OLDER].count;
}

void let_go_take_all(struct let_go *let_go, struct let_go *other);
void let_go_clear(struct let_go *let_go);

#endif
