/* What all the heaps of a process share: their list, and the hooks for fork and exit. */
#ifndef API_PROCESS_H
#define API_PROCESS_H

#include "api/heap.h"

/* The process's list of heaps, which fork must quiet. Only a debugger reads it directly. */
extern struct heap_list process_heaps;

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
