/* The requester's side of handshakes and pauses. The caller holds the control thread's lock, and so
 * is the only requester. While it waits for answers, it deals with stragglers. */
#ifndef THREADS_HANDSHAKE_H
#define THREADS_HANDSHAKE_H

#include "threads/world.h"

/* Runs `round`, and those that follow it, and returns once every thread has answered the last.
 * Nobody waits but the caller. */
void world_handshake(struct world *world, const struct round *round);

/* Returns once every thread is parked. They stay so until world_release. */
void world_stop(struct world *world);

/* world_stop for one thread, by its id, while no collection can run. Gives its record, or NULL if
 * it is not attached or detaches first. Release it either way. */
struct thread *world_stop_one(struct world *world, pid_t id);

/* Takes the buffers of the caller, which is blocked, as a request would. */
void world_park_caller(struct world *world, struct thread *thread);

#endif
