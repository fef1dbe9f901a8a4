/* The thread key by which a thread that ends loses the roots in its thread-local storage. */
#ifndef API_ROOTS_H
#define API_ROOTS_H

#include "api/heap.h"

/* Visits each of the process's heaps, none of which is destroyed meanwhile. */
typedef void heap_walker(void (*visit)(riffle_heap *heap, void *argument), void *argument);

/* It exists while there is a heap. Gives 0 or an errno value. */
int root_key_create(heap_walker *walker);
void root_key_delete(void);

#endif
