/* What follows a finished mark: clearing weak references, and reviving objects for finalizers.
 *
 * Once marking is closed a weak load asks the mark bitmap, and gives NULL for the dead. So nothing
 * that changes the answer may happen until the slots have been cleared and a handshake has seen
 * every such load out: no revival, no copying, no sweep. */
#ifndef COLLECT_WEAK_H
#define COLLECT_WEAK_H

#include "collect/collector.h"

/* As marking begins, before its job: queues the objects of the finalizers that are ready. */
void weak_keep_ready(struct collector *collector);

/* When marking is closed: whether weak_process has anything to do. */
bool weak_is_needed(struct collector *collector);

void weak_process(struct collector *collector);

/* Forgets what an unfinished mark has discovered. */
void weak_abandon(struct collector *collector);

#endif
