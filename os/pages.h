/* The one layer over the system's virtual memory. */
#ifndef OS_PAGES_H
#define OS_PAGES_H

#include "os/util.h"

#define HUGE_PAGE (2 * MB)

/* Zeroed, writable address space that costs memory only where it is touched, aligned to a huge
 * page. It stays one mapping for life. NULL if the system refuses. */
void *pages_reserve(size_t size);
void pages_unreserve(void *start, size_t size);

void pages_prefer_huge(void *start, size_t size);

/* Takes the page faults of a range now, on this thread, without changing its contents. */
void pages_populate(void *start, size_t size);

/* Gives the whole pages inside a range back to the system. They read as zero afterwards. */
void pages_release(void *start, size_t size);

/* For the poison option only: allows or forbids access to the whole pages inside a range. */
void pages_allow(void *start, size_t size, bool allowed);

size_t pages_size(void);

#endif
