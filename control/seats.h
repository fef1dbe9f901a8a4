/* Seats for the threads that have found no room. As many as the gang has room for help it, and
 * the rest sleep until a seat is free, in the order in which they came. A crowd that all tried to
 * help would only take the CPUs from the control thread, and the same few would get the room. */
#ifndef CONTROL_SEATS_H
#define CONTROL_SEATS_H

#include <sys/queue.h>

#include "base/lock.h"

struct seats {
    struct lock lock; /* guards the rest */
    unsigned vacant;
    STAILQ_HEAD(seat_queue, seat_waiter) queue;
};

/* Also in the child of a fork, where the threads that had seats are gone. */
void seats_init(struct seats *seats, unsigned count);

/* For a running thread. It waits in a blocking scope, so this is a safepoint. */
void seats_take(struct seats *seats);
void seats_leave(struct seats *seats);

#endif
