/* The warning that says who is keeping the collector waiting, where, and why. */
#ifndef THREADS_WATCHDOG_H
#define THREADS_WATCHDOG_H

#include "os/task.h"

struct late_thread {
    struct task task;
    struct task_status status;
    uint64_t waited_ns;    /* at least */
    const char *obstacle;  /* why it has not been interrupted */
    const void *last_call; /* where it last called the library from */
};

void watchdog_bark(const struct late_thread *late);

#endif
