/* Holding a heap still for a debugger, a profiler or a snapshot.
 *
 * An inspection takes the place of a collection: it holds the control thread's lock, and so finds
 * every barrier off and nothing forwarded. It then passes the escape barrier, after which every
 * object that the stopped threads hold is in the heap. */
#ifndef INSPECT_INSPECTION_H
#define INSPECT_INSPECTION_H

#include "control/control.h"

#define EVERY_THREAD 0

/* Stops the thread with that id, or all, and calls `inspect` with its record, or NULL for all. The
 * caller must be attached and running. Gives what `inspect` does, or ESRCH or ENOMEM. */
int inspection_run(struct control *control, pid_t id,
                   int (*inspect)(struct collector *, struct thread *, void *argument),
                   void *argument);

#endif
