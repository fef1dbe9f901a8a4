/* Old marking: most of a whole-heap cycle's marking, done before it, in the time between young
 * cycles. Young cycles go on freeing memory meanwhile, so the heap needs no room for all that the
 * program allocates while its old objects are traced.
 *
 * It needs no barrier and no handshake of its own, because it decides nothing. It marks old objects
 * in BITMAP_OLD_MARK, and keeps one invariant between cycles:
 *
 *     Each slot of an object that it has traced leads to an object that it has marked, or lies on a
 *     card that is dirty, in the program's table or in the table of owed cards.
 *
 *   1. A young cycle seeds it with the old objects that roots, stacks and survivors lead to.
 *   2. It traces between cycles. Young cycles move no old object, so its queue stays valid.
 *   3. A store dirties a card. The young cycle that cleans the card notes it as owed.
 *      So are the cards of weak slots, which it does not follow.
 *   4. A whole-heap cycle inherits the marks, and reads the dirty cards of the marked objects as it
 *      reads roots. So it finds all that is still unmarked, and it alone judges weak references.
 *
 * An object that dies after it has been marked stays until the next whole-heap cycle. A collection
 * that must find all the garbage therefore drops the marks instead. */
#ifndef COLLECT_OLD_MARKING_H
#define COLLECT_OLD_MARKING_H

#include "collect/collector.h"

/* Before a young cycle, which then seeds it. */
void old_marking_begin(struct collector *collector);

/* Between cycles. Traces until there is no more to do, or until `stop` says so. */
void old_marking_advance(struct collector *collector, bool (*stop)(void *argument), void *argument);

/* Before a young cycle cleans a stripe's cards. */
void old_marking_note_cards(struct collector *collector, struct stripe stripe);

/* Before a whole-heap cycle's first handshake, once the old marker's job has run to its end. */
void old_marking_bequeath(struct collector *collector);

/* Forgets the marks, whether they have been inherited or not. Does nothing if there are none. */
void old_marking_end(struct collector *collector);

#endif
