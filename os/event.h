/* An event count, the one way in which Riffle's threads sleep.
 *
 * A waiter reads the value, checks its condition, and then waits for the value to change; so a
 * signal between the check and the wait is not lost. A zeroed event is ready for use. Waiting is
 * not a cancellation point. */
#ifndef OS_EVENT_H
#define OS_EVENT_H

#include "os/lockfree.h"

struct event {
    struct ck_ec32 count;
};

uint32_t event_value(const struct event *event);

/* Wakes every waiter. Makes no system call when nobody sleeps. */
void event_signal(struct event *event);

/* Gives false if `deadline`, which may be NEVER, came first. */
bool event_wait(struct event *event, uint32_t seen, uint64_t deadline);

/* Unlike the sleeps of libc, this is not a cancellation point. */
void event_sleep_until(uint64_t deadline);

/* Watches for a change for at most `duration`, for waits that are often shorter than a wake-up. */
void event_spin(const struct event *event, uint32_t seen, uint64_t duration);

#endif
