/* Allocation's slow path, for the entry points that allocate on their way. */
#ifndef API_ALLOCATE_H
#define API_ALLOCATE_H

#include "api/heap.h"

enum allocating {
    ALLOCATE_ZEROED = 0,
    ALLOCATE_RAW = 1 /* an array of plain data may hold anything */
};

/* An object of a registered type, or 0 with errno set. A safepoint. */
ref_t heap_allocate(struct thread *thread, header_t header, size_t length, enum allocating how);

/* The same for an array with a length word, and with that room (object/header.h) if it fits. */
ref_t heap_allocate_roomy(struct thread *thread, header_t header, size_t length, unsigned room);

/* Registers the type. If that fails, it warns and gives 0 with errno set. */
header_t header_for(riffle_type *type);

#endif
