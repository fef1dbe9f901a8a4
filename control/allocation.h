/* What an allocating thread does when it needs more memory, and when it finds none.
 *
 * It first helps the collector, and then waits for a whole-heap cycle. If there is still no room,
 * it asks the control thread to finish the collection in a pause, and to allocate on its behalf. */
#ifndef CONTROL_ALLOCATION_H
#define CONTROL_ALLOCATION_H

#include "control/control.h"

/* One attempt, from the thread's buffer or the free set. */
bool allocation_attempt(struct control *control, struct allocation *allocation);

/* After a failed attempt. Gives false if even a full collection made no room. A safepoint. */
bool allocation_wait(struct control *control, struct allocation *allocation);

/* The calling thread has reported `bytes` more of outside memory, which has outrun the collector.
 * Sees to it that the thread waits, here or in its next allocation. No safepoint. */
void allocation_restrain(struct control *control, size_t bytes);

/* The thread has taken `bytes` from the free set: starts, helps or waits for whatever collection
 * that calls for. A safepoint. */
void allocation_charge(struct control *control, struct thread *thread, size_t bytes);

/* The thread has taken a new span, and allocated `newborn` in it. A safepoint. */
void allocation_settle_refill(struct control *control, struct thread *thread, ref_t newborn);

/* A running thread has given an object a finalizer. It is no safepoint, but the thread's next
 * allocation may have to wait (finalizing.h). */
void allocation_look_at_finalizers(struct control *control, struct thread *thread);

static inline void allocation_count_finalizer(struct control *control, struct thread *thread) {
    if (UNLIKELY(finalizing_countdown-- == 0)) {
        allocation_look_at_finalizers(control, thread);
    }
}

/* Under poison, before each allocation, which is the heap's `number`th. Every so often it waits for
 * objects to move, so that a stale pointer fails in every run. `every` is the option move_every. */
void allocation_stir(struct control *control, struct thread *thread, size_t size, uint64_t number,
                     uint64_t every);

#endif
