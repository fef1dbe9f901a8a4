/* Passing quickly over the parts of a stack that cannot point into the heap, such as a buffer.
 *
 * A block of words is tested by their high halves, with the widest vectors that the processor has.
 */
#ifndef OS_SKIM_H
#define OS_SKIM_H

#include "os/util.h"

/* A longer block skips faster, and is more often read a second time. */
#define SKIM_BLOCK ((size_t)256)

/* The start of the first block of `words` that is cut short by their end, or in which the address
 * bits of some word may lie in `addresses`. Blocks begin at the start of `words`. */
uintptr_t skim(struct range words, struct range addresses);

#endif
