/* The last resort: asking an absent thread what it holds, by a signal.
 *
 * The handler captures the thread's registers and stack, and that capture then says what is alive.
 * Foreign code may hold more, in malloc memory or in a form that no scan knows. So all that was
 * kept for the thread still stays in place, for as long as anything keeps it alive.
 *
 * The handler exists only while a signal is on its way, and a signal that is not taken is
 * discarded. It declines inside the library, on a stack that the thread has not announced, and
 * while the thread has precise frames, which are consistent only at its own safepoints. */
#ifndef THREADS_INTERRUPTION_H
#define THREADS_INTERRUPTION_H

#include "threads/world.h"

/* Interrupts the thread of an absence, by its serial. With `only_unnoticed`, it does so only in a
 * wait that the system restarts. The caller holds the control thread's lock, between collections.
 *
 * Gives NULL if that was done or the absence is over, and otherwise the obstacle, as a clause. */
const char *interruption_make(struct world *world, uint64_t serial, bool only_unnoticed);

#endif
