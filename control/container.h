/* How much of a container's memory is left for a heap that was given no max_heap. The rest of the
 * process, and other processes in the same control group, share the limit with it. */
#ifndef CONTROL_CONTAINER_H
#define CONTROL_CONTAINER_H

#include "base/options.h"

/* The control thread's. */
struct container {
    struct machine machine;
    bool watched;
    uint64_t next_reading; /* a time */
    size_t room;           /* the most that the heap should commit; SIZE_MAX if nothing limits it */
};

void container_init(struct container *container, const struct options *options);

/* Brings `room` up to date, unless that was done just now. The heap has `committed` bytes. */
void container_read(struct container *container, size_t committed);

/* The size to plan for. The rest of the room is for a late cycle, and for its copies. */
static inline size_t container_goal(const struct container *container) {
    return container->room - container->room / 4;
}

/* The bytes in use beyond which allocation waits for a collection. The last whole-heap collection
 * left `old` bytes. Live data is never refused, so the wall recedes before it. */
static inline size_t container_wall(const struct container *container, size_t old) {
    return size_max(container->room - container->room / 8, old + old / 8 + 4 * MB);
}

/* The most that a cycle may copy, since the originals stay until it ends. */
static inline size_t container_copy_room(const struct container *container, size_t used) {
    return size_max(size_less(container->room, used) / 2, 2 * MB);
}

#endif
