/* The program's event callback. A collection that ends inside a pause is held back until the pause
 * ends, since a stopped thread may have a lock that the callback needs. */
#ifndef INSPECT_EVENTS_H
#define INSPECT_EVENTS_H

#include "collect/collector.h"

struct events {
    const struct collector *collector;

    struct lock lock;          /* guards these two, and is held for each call */
    riffle_event_fn *callback; /* atomic, so that it can be peeked at */
    void *argument;

    /* The control thread's. One pause can hold a young cycle, a whole one and a full collection. */
    enum cause cause;
    riffle_event deferred[3];
    size_t deferred_count;
};

void events_init(struct events *events, const struct collector *collector);
void events_set_callback(struct events *events, riffle_event_fn *callback, void *argument);

struct listener events_listener(struct events *events);

#endif
