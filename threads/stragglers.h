/* Choosing the late threads that the collector goes on without.
 *
 * While answers are missing, the requester looks at each late thread from time to time. A thread
 * is a straggler once it has been seen to burn CPU time, or to sleep, for interrupt_delay outside
 * the library. A thread that keeps the rules does neither, however long the scheduler leaves it
 * out.
 *
 * Going on without a watched thread costs next to nothing. So where stragglers have been met
 * lately, such a thread gets no time at all. Going on without an unwatched one keeps every object,
 * so that waits until the delay costs something too. */
#ifndef THREADS_STRAGGLERS_H
#define THREADS_STRAGGLERS_H

#include "threads/world.h"

/* Whether any have been met lately. */
bool stragglers_are_expected(const struct world *world);

/* How long the requester waits before its first look in a round, and between two later ones. */
uint64_t stragglers_interval(const struct world *world, bool first);

/* The world's hook of that name. Where more threads have been asked than can be running, some are
 * asleep or must wait for a CPU, and so may the requester. So it is not left to a later look. */
unsigned stragglers_forestall(struct world *world);

/* One look at each thread that has yet to answer. Gives how many it asked the kernel about. */
unsigned stragglers_look(struct world *world);

/* Zeroes the late threads' limits again: see thread_publish_limit. */
void stragglers_remind(struct world *world);

/* Counts a collection. Watching gets shorter again after many that have met no straggler. */
void stragglers_count_collection(struct world *world);

#endif
