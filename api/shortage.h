/* Why an allocation gave NULL, kept for riffle_explain_out_of_memory. */
#ifndef API_SHORTAGE_H
#define API_SHORTAGE_H

#include "api/heap.h"

/* The calling thread's allocation has been refused after a full collection. */
void shortage_note(riffle_heap *heap, const struct allocation *allocation);

/* It asked for more than the heap could ever hold. */
void shortage_note_impossible(const riffle_heap *heap);

/* The option fail_allocation named it. */
void shortage_note_ordered(void);

#endif
