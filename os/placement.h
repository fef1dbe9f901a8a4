/* Keeps one of the collector's threads off the CPU of the program thread that wakes it.
 *
 * Linux often wakes a thread on its waker's CPU even while another is idle, expecting the waker to
 * sleep. Ours does not, and would lose a scheduler slice of several milliseconds in every cycle. */
#ifndef OS_PLACEMENT_H
#define OS_PLACEMENT_H

#include <pthread.h>
#include <sched.h>

#include "os/util.h"

/* Zeroed, it stands for no thread. */
struct placement {
    bool ready; /* atomic: the rest is set, and nobody is changing it */
    pthread_t thread;
    int avoided; /* a CPU, or -1 */
    cpu_set_t allowed, given;
};

void placement_init(struct placement *placement, pthread_t thread);

/* Just before waking the thread. With `avoid` false it may run anywhere again. Makes a system call
 * only when that is a change, and never widens a mask that somebody else has narrowed. */
void placement_update(struct placement *placement, bool avoid);

#endif
