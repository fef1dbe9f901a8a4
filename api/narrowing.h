/* Lowering the limit of a heap to what narrow references reach.
 *
 * With no max_heap, a heap on a large machine may be larger than that. It fills each half of its
 * addresses from the start, so it can give up the rest for as long as it has not used them. */
#ifndef API_NARROWING_H
#define API_NARROWING_H

#include "api/heap.h"

/* For the first object of a type that has narrow slots. It stops the program for a moment, and is a
 * safepoint. Gives false, and warns once, if the limit cannot be lowered. */
bool heap_narrow(riffle_heap *heap, const struct type *type);

/* For a new heap, since inline code may never ask. */
void heap_narrow_if_needed(riffle_heap *heap);

#endif
