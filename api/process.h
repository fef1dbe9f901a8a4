/* What all the heaps of a process share: their list, fork and exit.
 *
 * A fork waits for the collection under way to end, and then takes every lock, so that the child
 * gets each structure whole. Other threads are not stopped: whatever they were allocating is
 * garbage in the child, and a store marks its card before it writes. The child starts the
 * collector's threads only when it needs them, so a fork that goes on to exec costs little. */
#ifndef API_PROCESS_H
#define API_PROCESS_H

#include "api/heap.h"

/* The process's list of heaps, which fork must quiet. Only a debugger reads it directly. */
extern LIST_HEAD(heap_list, riffle_heap) process_heaps;

/* Adding gives 0 or an errno value. */
int process_add_heap(riffle_heap *heap);
void process_remove_heap(riffle_heap *heap);

/* No heap is destroyed meanwhile. `visit` may attach. */
void process_each_heap(void (*visit)(riffle_heap *heap, void *argument), void *argument);

/* Gives false, rather than wait, while the list is changing or a fork is under way. */
bool process_is_in_a_heap(uintptr_t address);

/* A heap has its label and its files from before it opens them until it has closed them. */
void process_claim_outlets(struct outlets *outlets);
void process_release_outlets(struct outlets *outlets);

#endif
