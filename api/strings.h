/* Copying bytes into the heap. */
#ifndef API_STRINGS_H
#define API_STRINGS_H

#include "api/heap.h"

/* A byte array that holds `size` bytes and then, if asked for, a zero. NULL with errno set if there
 * is no room. A safepoint. */
char *bytes_duplicate(struct thread *thread, const char *bytes, size_t size, bool terminated);

#endif
