/* The three passes of sliding compaction over marked objects.
 *
 * The mark bitmap says where objects are, and the live bitmap is rebuilt to say where they end up.
 * An object that stays gets its live bit as soon as the first pass meets it, and is from then on
 * an obstacle to those that slide down behind it.
 *
 * A forwarding address overwrites a header's hash and user bits, so such a header is preserved on a
 * stack. That takes 16 bytes, which is too much to spend on every object. If the object before it
 * starts in the same tile, moves, and ends up just before it, then the object keeps its header
 * instead, with the bit HEADER_FOLLOWS. Its new address is worked out from the nearest forwarded
 * object below. So the stack needs about one entry for each tile. */
#ifndef FULLGC_SLIDE_H
#define FULLGC_SLIDE_H

#include "fullgc/slices.h"
#include "regions/stripes.h"

/* Forwards each object of a slice that will move. */
void slide_compute_addresses(const struct slices *slices, struct slice *slice);

/* `argument` is a struct space. A slot must be adjusted once only. */
void slide_adjust_slot(void *argument, void *slot, slot_kind_t kind);
void slide_adjust_stripe(struct space *space, struct stripe stripe);

/* Forwarded objects get a default header. Sets each region's old bytes. */
void slide_move(const struct slices *slices, struct slice *slice);

#endif
