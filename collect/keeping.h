/* The collector's side of absences (threads/absence.h): it marks and pins what is kept for each
 * absent thread, in place of that thread's stack.
 *
 * The real roots are traced first, and the kept sets after them, one absence at a time. So what is
 * marked for an absence is garbage to everybody else, and that is what the absence costs.
 *
 * Every object is listed only where the bitmaps and buffers hold no forwarded original and nothing
 * that points into freed memory: as marking begins, and as a collection ends. An unwatched thread
 * that goes absent in between has answered for its stack, so marking needs nothing more from it. */
#ifndef COLLECT_KEEPING_H
#define COLLECT_KEEPING_H

#include "collect/collector.h"

/* While no request is under way: whether this collection has met an absence. */
static inline bool keeping_has_any(const struct collector *collector) {
    return !TAILQ_EMPTY(&collector->world.absences.list);
}

/* Before the handshake in which stacks are marked, with every store barrier on. An absent thread's
 * last inline store may land at any time, unseen. This does for its slot what the barrier would. */
void keeping_guard_stores(struct collector *collector);

/* After the handshake of a pass for marking, or of a full collection's pause. */
void keeping_begin_marking(struct collector *collector);

/* When the marker's job has run dry: gives it the next kept sets, or false if there are none. */
bool keeping_trace_next(struct collector *collector);

/* Once all is marked that will be: forgets the words in the kept sets that lead to no survivor. */
void keeping_end_marking(struct collector *collector);

/* Whether nothing may move, because what an absent thread could hold has yet to be listed. */
static inline bool keeping_forbids_moving(const struct collector *collector) {
    return LOAD(&collector->world.absences.unlisted, RELAXED) != NULL;
}

/* After the handshake of a pass for pinning. absences_step then gives what is to stay in place. */
void keeping_begin_pinning(struct collector *collector, bool full);

void keeping_end_collection(struct collector *collector);

/* Whether an absent thread may yet store to this slot with no barrier; with NULL, to any slot. */
bool keeping_expects_store(struct collector *collector, const void *slot);

#endif
