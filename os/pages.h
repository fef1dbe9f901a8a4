/* The one layer over the system's virtual memory.
 *
 * Addresses are either closed or open. Closed ones cannot be written, so the system does not count
 * them against `ulimit -d` or strict overcommit, mlockall does not fill them, and a core dump
 * leaves them out. Open ones cost memory where they are touched. Both start as zeros. If mlockall
 * came first, only open ones count against `ulimit -l`. */
#ifndef OS_PAGES_H
#define OS_PAGES_H

#include "os/util.h"

/* The largest huge page that Riffle asks for, and the alignment of every reservation. */
#define HUGE_PAGE (2 * MB)

/* What a read of closed addresses does. */
enum closure { CLOSED_FAULTS, CLOSED_READS_ZERO };

/* Open addresses, or closed ones. NULL if the system refuses. */
void *pages_reserve(size_t size);
void *pages_reserve_closed(size_t size, enum closure closure);

/* The same with CLOSED_FAULTS, at addresses below `limit`. */
void *pages_reserve_below(size_t size, uintptr_t limit);
void pages_unreserve(void *start, size_t size);

/* Opens every page that a range touches. Gives false if the system refuses. */
bool pages_open(void *start, size_t size);

/* Closes whole pages and gives their memory back. If the system refuses, they stay as they are. */
bool pages_close(void *start, size_t size, enum closure closure);

/* Whether the system has huge pages, and they are no larger than HUGE_PAGE. With 64 KB pages they
 * are often 512 MB, and one touch would cost that much. */
bool pages_may_be_huge(void);

/* Says whether a range may be given huge pages from now on. At first none may. */
void pages_advise_huge(void *start, size_t size, bool huge);

/* Takes the page faults of a range now, on this thread, without changing its contents. */
void pages_populate(void *start, size_t size);

/* Gives the whole pages inside a range back to the system. They read as zero afterwards. */
void pages_release(void *start, size_t size);

/* The same, and zeroes the rest of the range by hand. */
void pages_discard(void *start, size_t size);

/* Zeroes a range that is about to be used again, by hand or by pages_discard, whichever is likely
 * to be cheaper. */
void pages_zero(void *start, size_t size);

/* For the poison option only: allows or forbids access to the whole pages inside a range. */
void pages_allow(void *start, size_t size, bool allowed);

size_t pages_size(void);

/* Whether another process may map the page of an address too, as after a fork. */
bool pages_may_be_shared(uintptr_t address);

#endif
