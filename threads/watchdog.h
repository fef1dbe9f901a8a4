/* The warning that says which thread is late, where it is, and what that costs. */
#ifndef THREADS_WATCHDOG_H
#define THREADS_WATCHDOG_H

#include "os/task.h"

struct late_thread {
    struct task task;
    uint64_t waited_ns;    /* at least */
    const void *last_call; /* where it last called the library from */
    const char *obstacle;  /* why the collector can do no better, as a clause */

    bool absent;    /* the collector has gone on without it */
    size_t garbage; /* the bytes that are then kept for it */
    bool starving;  /* and allocations are waiting for them */
};

void watchdog_bark(const struct late_thread *late);

#endif
