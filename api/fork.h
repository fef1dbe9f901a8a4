/* Bringing the heaps through a fork.
 *
 * A fork has the cycle under way suspended, waits until no thread holds a table's latch, and then
 * takes every lock, so that the child gets each structure whole. Both processes resume the cycle.
 *
 * Between cycles the other threads are not stopped: whatever they were allocating is garbage in the
 * child, and a store marks its card before it writes. In a cycle they are, since a barrier may have
 * marked an object and not queued it yet, or have forwarded one to a copy that has no bits yet.
 *
 * The child starts the collector's threads only when it needs them, so a fork that goes on to exec
 * costs little. */
#ifndef API_FORK_H
#define API_FORK_H

#include "api/heap.h"

/* The caller holds the list's lock, and is blocked or unattached. */
void fork_begin(const struct heap_list *heaps);
void fork_end(const struct heap_list *heaps, bool child);

#endif
