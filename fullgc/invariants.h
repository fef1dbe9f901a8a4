/* What holds between the phases of a full collection, as checks of the whole heap. Only the debug
 * build calls them. */
#ifndef FULLGC_INVARIANTS_H
#define FULLGC_INVARIANTS_H

#include "collect/collector.h"

/* Before marking: nothing is left of the cycle that was abandoned, except forwarded headers. */
void full_assert_fresh_start(const struct collector *collector);

/* How many of the objects in a bitmap have a hash or user bits. */
size_t full_count_identities(const struct space *space, enum bitmap bitmap);

/* At the end: every object is old and settled, each of its slots leads to an object, and the cards
 * are clean. `identities` is that count of the marked objects, from before they were forwarded. */
void full_assert_settled(const struct space *space, size_t identities);

#endif
