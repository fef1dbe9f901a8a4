/* Card tables: a byte for each 512 of the heap, set when a slot in them is stored to. Between them
 * the two tables cover every reference from an old object to a young one. */
#ifndef REGIONS_CARDS_H
#define REGIONS_CARDS_H

#include "regions/bitmap.h"

static inline size_t card_index(const struct space *space, uintptr_t address) {
    return (address - space->base) / CARD_SIZE;
}

static inline void cards_dirty(const struct space *space, const void *slot) {
    STORE(&space->write_cards[card_index(space, (uintptr_t)slot)], 1, RELAXED);
}

/* As a cycle begins. A thread goes on dirtying the old table until it has answered. */
static inline void cards_swap(struct space *space) {
    uint8_t *clean = space->read_cards;
    space->read_cards = space->write_cards;
    space->write_cards = clean;
}

/* Nobody may be dirtying the range in this table. Ranges here are whole multiples of 8 cards. */
void cards_clear(const struct space *space, uint8_t *table, struct range range);

#define CARD_BATCH 32

/* Collects the start of each dirty card from the front of `range`, and moves the range past them.
 * `other` is a second table to look in, or the same one. Gives 0 at the end. */
size_t cards_take_batch(const struct space *space, const uint8_t *other, struct range *range,
                        uintptr_t batch[CARD_BATCH]);

/* Visits the slots on dirty cards of the large object `large`, or, where that is 0, of the old
 * objects in a region. */
ALWAYS_INLINE void cards_visit(const struct space *space, const uint8_t *other, struct range range,
                               ref_t large, slot_visitor *visit, void *argument) {
    uintptr_t floor = range.start;
    uintptr_t batch[CARD_BATCH];
    for (size_t count; (count = cards_take_batch(space, other, &range, batch)) != 0;) {
        for (size_t i = 0; i < count; i++) {
            struct range card = {batch[i], batch[i] + CARD_SIZE};
            struct range before = {size_max(floor, card.start - space->large_threshold),
                                   card.start};
            ref_t first = large;
            if (!large && card.start > floor) {
                first = bitmap_last(space, BITMAP_LIVE, before);
            }
            if (first) {
                object_visit_within(first, type_of(header_load(first)), card, visit, argument);
            }
            if (!large) {
                BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, card) {
                    const struct type *type = type_of(header_load(object));
                    if (type->shape != SHAPE_LEAF) {
                        object_visit_within(object, type, card, visit, argument);
                    }
                }
            }
        }
    }
}

#endif
