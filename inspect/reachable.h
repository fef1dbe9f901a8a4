/* The objects that the program can reach, for a stopped program between collections. */
#ifndef INSPECT_REACHABLE_H
#define INSPECT_REACHABLE_H

#include "collect/collector.h"

/* Calls `visit` once for each, following strong and soft slots, and the values of ephemerons whose
 * keys it has found. Gives false, having called it for none, if the process is out of memory. */
bool reachable_each(struct collector *collector, void (*visit)(void *argument, ref_t object),
                    void *argument);

#endif
