/* Finalizers: those that wait for their object to die, and those that are ready to run.
 *
 * The object of a ready finalizer is a root like any other. The object of a waiting one is not.
 * When marking has ended, the waiting finalizers whose objects are dead are taken off the list, and
 * those objects are traced with no barrier. That is safe only because the program cannot reach
 * them, so the finalizers are made ready after the trace, and not before.
 *
 * A young cycle cannot find an old object dead, so the finalizers of old objects wait on a list of
 * their own. Each starts on the young list, and leaves it once its object is seen to be old. */
#ifndef ROOTS_FINALIZERS_H
#define ROOTS_FINALIZERS_H

#include "base/lock.h"
#include "os/event.h"
#include "regions/space.h"

struct finalizer {
    slot_t *handle; /* in ROOTS_FINALIZABLE */
    riffle_finalizer_fn *run;
    void *argument;
    struct finalizer *next;
};

struct finalizers {
    struct event queued; /* some have become ready */
    struct lock lock;    /* guards the lists */
    struct finalizer *young, *old, *ready;
    size_t count;    /* atomic: on all three */
    uint64_t judged; /* the collector's: how many it has looked at so far */
};

void finalizers_init(struct finalizers *finalizers);
void finalizers_destroy(struct finalizers *finalizers);

/* The caller holds the lock around these two, and makes or frees the handle under it too. Otherwise
 * the child of a fork could be left with a handle that no finalizer keeps alive. */
void finalizers_add(struct finalizers *finalizers, struct finalizer *finalizer);

/* A ready one, or NULL. */
struct finalizer *finalizers_take(struct finalizers *finalizers);

typedef void handle_visitor(void *argument, slot_t *handle);
void finalizers_visit_ready(struct finalizers *finalizers, handle_visitor *visit, void *argument);

/* Takes those whose handle `is_dead` off the young list, and with `old_too` off the old one. Calls
 * `keep` for each, and gives them. All are judged before any is kept, so that the whole of a dead
 * cycle is queued. */
struct finalizer *finalizers_take_dead(struct finalizers *finalizers, bool old_too,
                                       bool (*is_dead)(void *argument, slot_t *handle),
                                       handle_visitor *keep, void *argument);

/* Makes ready what finalizers_take_dead gave. */
void finalizers_queue(struct finalizers *finalizers, struct finalizer *dead);

/* Once a collection has made its survivors old. */
void finalizers_age(struct finalizers *finalizers, const struct space *space);

#endif
