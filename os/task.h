/* Threads as the kernel sees them: starting one, and finding its stack. */
#ifndef OS_TASK_H
#define OS_TASK_H

#include <pthread.h>

#include "os/util.h"

/* Starts one of the collector's threads, named and with every signal blocked. Gives 0 or an errno
 * value. */
int task_spawn(pthread_t *id, const char *name, void *(*run)(void *), void *argument);

/* The calling thread's stack. Gives 0 or an errno value. */
int task_find_stack(struct range *stack);

#endif
