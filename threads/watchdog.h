/* Says who is keeping a pause or a handshake waiting, and why. */
#ifndef THREADS_WATCHDOG_H
#define THREADS_WATCHDOG_H

#include "os/clock.h"
#include "threads/world.h"

#define WATCHDOG_PATIENCE SECOND

/* A warning for each thread that has been asked and has not answered. */
void watchdog_bark(struct world *world);

#endif
