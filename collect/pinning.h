/* Keeping in place what stacks point to. A word on a stack may not be a pointer at all, so it
 * cannot be rewritten, and its object is forwarded to itself before anything is copied.
 *
 * Precise frames can be rewritten, as long as nobody is reading them. Other threads may read the
 * slots of a parked fiber, so what those hold is pinned too, unless every thread is truly stopped.
 */
#ifndef COLLECT_PINNING_H
#define COLLECT_PINNING_H

#include "collect/collector.h"

/* As a handshake begins, or while every thread is stopped. */
void pinning_begin(struct collector *collector);

/* For a thread that reads a stack itself, in a cycle. */
void pinning_read_capture(struct collector *collector, const struct capture *capture);

/* Reads the stacks that are still behind, and what is kept for absent threads. It pins the marked
 * objects of the collection set, or with `full` any object. */
void pinning_finish(struct collector *collector, bool full);

/* The same in a cycle, by the caller alone, if it takes only microseconds. Gives whether it did. */
bool pinning_try(struct collector *collector);

#endif
