/* Telling a straggler from a thread that is only waiting for a CPU.
 *
 * While answers are missing, the requester looks at each late thread from time to time. A thread
 * is a straggler once it has been seen to burn CPU time, or to sleep, for interrupt_delay outside
 * the library. A thread that keeps the rules does neither, however long the scheduler leaves it
 * out. Stragglers are interrupted if they can be, and otherwise warned of. */
#ifndef THREADS_STRAGGLERS_H
#define THREADS_STRAGGLERS_H

#include "threads/world.h"

/* How long the requester waits between two looks. */
uint64_t stragglers_interval(const struct world *world);

/* One look at each thread that has yet to answer. */
void stragglers_look(struct world *world);

/* Counts the answers of the threads that have been interrupted, and reminds the others. */
void stragglers_settle(struct world *world);

/* Between collections. A thread that was interrupted while it computed may since have gone to sleep
 * for good, and would keep everything from moving. This has the next request interrupt it again.
 * With `insist`, it waits until it can tell whether a sleep is a long one. */
void stragglers_recall(struct world *world, bool insist);

#endif
