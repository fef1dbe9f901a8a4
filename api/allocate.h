/* Allocation's slow path, for the entry points that allocate on their way. */
#ifndef API_ALLOCATE_H
#define API_ALLOCATE_H

#include "api/heap.h"

/* A zeroed object of a registered type, or 0 with errno set. A safepoint. Without `zero`, an array
 * of plain data may hold anything. */
ref_t heap_allocate(struct thread *thread, header_t header, size_t length, bool zero);

/* Registers the type. If that fails, it warns and gives 0 with errno set. */
header_t header_for(riffle_type *type);

#endif
