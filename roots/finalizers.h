/* Finalizers: those that wait for their object to die, and those that are ready to run.
 *
 * Neither kind is a root of marking. After Final Mark the dead objects of both are traced, with no
 * barrier, which is safe because the program cannot reach them. So that it stays so, the queue is
 * closed from Final Mark until that trace is over. */
#ifndef ROOTS_FINALIZERS_H
#define ROOTS_FINALIZERS_H

#include "base/lock.h"
#include "object/header.h"
#include "os/event.h"

struct finalizer {
    slot_t *handle; /* in ROOTS_FINALIZABLE */
    riffle_finalizer_fn *run;
    void *argument;
    struct finalizer *next;
};

struct finalizers {
    struct event opened;
    struct lock lock; /* guards the rest, but the ready list is the collector's while closed */
    struct finalizer *waiting, *ready;
    bool closed, had_ready;
};

void finalizers_init(struct finalizers *finalizers);
void finalizers_destroy(struct finalizers *finalizers);

void finalizers_add(struct finalizers *finalizers, struct finalizer *finalizer);

/* A ready one, or NULL. `*later` says that some are ready, and the queue is closed. */
struct finalizer *finalizers_take(struct finalizers *finalizers, bool *later);

void finalizers_close(struct finalizers *finalizers);

/* While closed. Makes ready those whose handle `is_dead`, and then calls `keep` for each ready
 * one's. All are judged first, so that the whole of a dead cycle is queued. */
void finalizers_sort(struct finalizers *finalizers, bool (*is_dead)(void *argument, slot_t *handle),
                     void (*keep)(void *argument, slot_t *handle), void *argument);

void finalizers_open(struct finalizers *finalizers);

#endif
