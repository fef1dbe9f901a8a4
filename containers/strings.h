/* Copying bytes into the heap. */
#ifndef CONTAINERS_STRINGS_H
#define CONTAINERS_STRINGS_H

#include "api/heap.h"

/* A byte array that holds `size` bytes and then, if asked for, a zero. NULL with errno set if there
 * is no room. A safepoint. */
char *bytes_duplicate(struct thread *thread, const char *bytes, size_t size, bool terminated);

#endif
