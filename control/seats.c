#include "control/seats.h"

#include <riffle.h>

#include "os/clock.h"
#include "os/event.h"

/* On the stack of the thread that waits. */
struct seat_waiter {
    struct event seated; /* signalled once, under the lock */
    STAILQ_ENTRY(seat_waiter) link;
};

void seats_init(struct seats *seats, unsigned count) {
    lock_init(&seats->lock, LOCK_SEATS);
    seats->vacant = count;
    STAILQ_INIT(&seats->queue);
}

void seats_take(struct seats *seats) {
    struct seat_waiter waiter = {0};
    lock_acquire(&seats->lock);
    bool seated = seats->vacant > 0;
    if (seated) {
        seats->vacant--;
    } else {
        STAILQ_INSERT_TAIL(&seats->queue, &waiter, link);
    }
    lock_release(&seats->lock);
    while (!seated) {
        riffle_blocking_begin();
        (void)event_wait(&waiter.seated, 0, NEVER);
        lock_acquire(&seats->lock); /* the signaller is done with `waiter` once it lets go */
        seated = event_value(&waiter.seated) != 0;
        lock_release(&seats->lock);
        riffle_blocking_end();
    }
}

void seats_leave(struct seats *seats) {
    lock_acquire(&seats->lock);
    struct seat_waiter *next = STAILQ_FIRST(&seats->queue);
    if (next) {
        STAILQ_REMOVE_HEAD(&seats->queue, link);
        event_signal(&next->seated);
    } else {
        seats->vacant++;
    }
    lock_release(&seats->lock);
}
