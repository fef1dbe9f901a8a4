/* A memory fence that one thread makes for all the others, so that they need none of their own. */
#ifndef OS_FENCE_H
#define OS_FENCE_H

#include <stdbool.h>

/* Returns once every thread of the process has passed a full fence. Gives false if the system has
 * no such call, or refuses it. */
bool fence_all_threads(void);

/* Makes the process's first such fence, which takes milliseconds once there are several threads. */
void fence_prepare(void);

#endif
