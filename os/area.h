/* An array that never moves: addresses are reserved for the most that it may hold, and opened as
 * it grows. One thread at a time may change it. Zeroed, it holds nothing and cannot grow. */
#ifndef OS_AREA_H
#define OS_AREA_H

#include "os/util.h"

struct area {
    void *start;
    size_t size;
    size_t open; /* atomic, for the statistics: this many bytes from the start may be used */
};

/* Gives false if the system refuses the addresses. */
bool area_init(struct area *area, size_t size);
void area_destroy(struct area *area);

/* Opens at least the first `bytes`. Gives false if they are more than the area's size, or if the
 * system refuses. What is newly opened is zero. */
bool area_grow(struct area *area, size_t bytes);

/* Gives back what lies beyond the first `bytes`. */
void area_shrink(struct area *area, size_t bytes);

static inline size_t area_bytes(const struct area *area) {
    return LOAD(&area->open, RELAXED);
}

#endif
