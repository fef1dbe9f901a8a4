/* Finalizers: those that wait for their object to die, and those that are ready to run.
 *
 * The object of a ready finalizer is a root like any other. The object of a waiting one is not.
 * When marking has ended, the waiting finalizers whose objects are dead are taken off the list, and
 * those objects are traced with no barrier. That is safe only because the program cannot reach
 * them, so the finalizers are made ready after the trace, and not before. */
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
    struct event queued; /* some have become ready */
    struct lock lock;    /* guards the two lists */
    struct finalizer *waiting, *ready;
};

void finalizers_init(struct finalizers *finalizers);
void finalizers_destroy(struct finalizers *finalizers);

void finalizers_add(struct finalizers *finalizers, struct finalizer *finalizer);

/* A ready one, or NULL. */
struct finalizer *finalizers_take(struct finalizers *finalizers);

typedef void handle_visitor(void *argument, slot_t *handle);
void finalizers_visit_ready(struct finalizers *finalizers, handle_visitor *visit, void *argument);

/* Takes those whose handle `is_dead` off the waiting list, calls `keep` for each, and gives them.
 * All are judged before any is kept, so that the whole of a dead cycle is queued. */
struct finalizer *finalizers_take_dead(struct finalizers *finalizers,
                                       bool (*is_dead)(void *argument, slot_t *handle),
                                       handle_visitor *keep, void *argument);

/* Makes ready what finalizers_take_dead gave. */
void finalizers_queue(struct finalizers *finalizers, struct finalizer *dead);

#endif
