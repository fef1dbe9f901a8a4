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
 * found `live` bytes, and `gaps` that nothing fits lie between them. Live data is never refused, so
 * the wall recedes before it. */
static inline size_t container_wall(const struct container *container, size_t live, size_t gaps) {
    return size_max(size_less(container->room - container->room / 8, gaps),
                    live + live / 8 + 4 * MB);
}

/* The most that a cycle may copy, since the originals stay until it ends. Copies take empty
 * regions, so `spread` is the bytes in use together with the gaps between them. */
static inline size_t container_copy_room(const struct container *container, size_t spread) {
    return size_max(size_less(container->room, spread) / 2, 2 * MB);
}

#endif
