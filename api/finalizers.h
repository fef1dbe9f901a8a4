/* What the threads that run C++ destructors share with riffle_run_finalizers. */
#ifndef API_FINALIZERS_H
#define API_FINALIZERS_H

#include "api/heap.h"

/* As riffle_run_finalizers. It returns early once `*stop` is set, which is atomic and may be NULL.
 * Whoever sets that signals the finalizers' event. */
size_t finalizers_serve(uint64_t wait_ns, const bool *stop);

/* Collects, and has that queue the finalizers of live objects too. */
void finalizers_queue_all(riffle_heap *heap);

#endif
