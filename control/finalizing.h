/* Keeps garbage that has finalizers from piling up. It counts such objects as they are made, and
 * applies two rules: owned.h says when their malloc memory needs a collection, and backlog.h when
 * the program must wait for the finalizers to run.
 *
 * All that the pacer learns of this is a level of outside memory (pacer_raise_outside).
 *
 * A thread waits only at an allocation, and only for finalizers that another thread is serving. It
 * never runs them itself, because it may hold a lock that they take. */
#ifndef CONTROL_FINALIZING_H
#define CONTROL_FINALIZING_H

#include "control/backlog.h"
#include "control/owned.h"
#include "control/pacer.h"

struct finalizing {
    struct pacer *pacer;

    /* Atomic. */
    unsigned servers;   /* threads that are running finalizers, or waiting for some */
    uint64_t served_at; /* when the last of them left off */

    struct lock lock; /* guards the rest */
    struct owned owned;
    struct backlog backlog;
    uint64_t made;          /* finalizers, but for each thread's last few */
    uint64_t made_at_begin; /* of the last collection */
    uint64_t made_judged;   /* as the last whole-heap one began, and those found dead since */
    uint64_t queued_judged; /* as the last collection ended */
    uint64_t ns_each;
    uint64_t next_reading; /* a time */
    int64_t resident;
};

void finalizing_init(struct finalizing *finalizing, struct pacer *pacer);

/* For the control thread, around each collection. */
void finalizing_begin(struct finalizing *finalizing);
void finalizing_end(struct finalizing *finalizing, bool young);

/* A thread counts this many finalizers by itself before it looks at the heap's figures. */
extern __thread unsigned finalizing_countdown __attribute__((visibility("hidden")));

/* When that has run out. It is no safepoint, and gives whether the thread's next allocation should
 * wait, for a collection or in finalizing_wait. */
bool finalizing_look(struct finalizing *finalizing);

/* Waits while the thread is too far ahead of the finalizers, and gives whether it did. A safepoint.
 */
bool finalizing_wait(struct finalizing *finalizing);

/* For an allocation of `size` bytes that has found no room. If the ready finalizers keep at least
 * `least_bytes` alive, it waits for a good part of them to run, and gives whether any did. A
 * safepoint. */
bool finalizing_drain(struct finalizing *finalizing, size_t size, size_t least_bytes);

/* Whether a finalizer has returned since finalizers_finished gave `finished`. */
static inline bool finalizing_has_progressed(const struct finalizing *finalizing,
                                             uint64_t finished) {
    return finalizers_finished(&finalizing->pacer->collector->finalizers) != finished;
}

/* Around a thread's running of finalizers, and its wait for them. The calls nest. */
void finalizing_enter(struct finalizing *finalizing);
void finalizing_leave(struct finalizing *finalizing);

/* In the child of a fork. */
void finalizing_forget_threads(struct finalizing *finalizing);

#endif
