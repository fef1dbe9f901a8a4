/* The debugging option `poison`: memory that objects have left is made unusable, and is held back
 * from allocation for some collections, so that a stale pointer fails where it is used.
 *
 * Under AddressSanitizer the poison is its own. Otherwise it is a pattern that is no valid address,
 * and whole pages of it lose their permissions too. */
#ifndef REGIONS_POISON_H
#define REGIONS_POISON_H

#include "regions/free_set.h"

#define POISON_PATTERN 0xD8

void poison_range(struct range range, bool protect);
void poison_lift(struct range range);

/* For a withdrawn region, as it is recycled. Poisons all but its live objects, and gives whether it
 * stays withdrawn. Otherwise only the pattern is left. */
bool poison_region(const struct free_set *set, struct region *region);

/* Before the heap is unmapped. The sanitizer would keep the poison for whatever is mapped next. */
void poison_lift_all(const struct space *space);

#endif
