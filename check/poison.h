/* The debugging option `poison`: memory that objects have left is made unusable, and is held back
 * from allocation for some collections, so that a stale pointer fails where it is used.
 *
 * Under AddressSanitizer the poison is its own. Otherwise it is a pattern that is no valid address,
 * and whole pages of it lose their permissions too. */
#ifndef CHECK_POISON_H
#define CHECK_POISON_H

#include "regions/free_set.h"

#define POISON_PATTERN 0xD8

/* The sweep and the full collection call these, through the space. */
extern const struct poisoner poison_hooks;

/* Before the heap is unmapped. The sanitizer would keep the poison for whatever is mapped next. */
void poison_lift_all(const struct space *space);

#endif
