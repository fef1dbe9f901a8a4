/* Card tables: a byte for each 128 of the heap, set when a slot in them is stored to. Between them
 * the two tables cover every reference from an old object to a young one.
 *
 * A cycle reads one table while the program dirties the other, and then cleans it. A cycle with
 * ageing *keeps* the dirty cards instead, under a value of their own. The next cycle finds them in
 * the table that the program is then writing, and the one after that ignores and cleans them.
 *
 * Each table has a summary, which lies just below it and runs downwards: a byte for each stripe,
 * set if any of the stripe's cards may be. So a young cycle reads no card of what nobody writes.
 *
 * An absent thread's last store may dirty its card in either table, at any time (threads/arming.h).
 * The collector has dirtied the card that counts, so this one may be lost, or stay under a clear
 * summary. But every access to these two tables must be atomic. */
#ifndef REGIONS_CARDS_H
#define REGIONS_CARDS_H

#include <endian.h>

#include "regions/bitmap.h"

enum card { CARD_CLEAN, CARD_DIRTY, CARD_KEPT };

static inline size_t card_index(const struct space *space, uintptr_t address) {
    return (address - space->base) / CARD_SIZE;
}

static inline uint8_t *cards_summary(const struct space *space, uint8_t *table, uintptr_t address) {
    return table - 1 - ((address - space->base) >> space->region_shift);
}

static inline void cards_dirty(const struct space *space, uint8_t *table, const void *slot) {
    riffle_dirty_(table, (uintptr_t)slot - space->base, space->region_shift);
}

/* Whether the stripe of `address` may have a dirty card in that table. */
static inline bool cards_any(const struct space *space, uint8_t *table, uintptr_t address) {
    return LOAD(cards_summary(space, table, address), RELAXED);
}

/* The summaries of the eight stripes from `first` on, with that of the first in the lowest byte. */
static inline uint64_t cards_summaries(const uint8_t *table, size_t first) {
    return be64toh(LOAD((const riffle_word_ *)(table - first) - 1, RELAXED));
}

/* As a cycle begins. A thread goes on dirtying the old table until it has answered. */
static inline void cards_swap(struct space *space) {
    uint8_t *clean = space->read_cards;
    space->read_cards = space->write_cards;
    space->write_cards = clean;
}

/* A card that is dirtied meanwhile may be lost. */
void cards_clear(const struct space *space, uint8_t *table, struct range stripe);

/* As a collection ends: cleans or keeps the stripe's cards in the table that it has read. */
void cards_retire(const struct space *space, struct range stripe);

/* Dirties in `to` the stripe's cards that are dirty in `from`. Nobody else may be writing `to`. */
void cards_merge(const struct space *space, uint8_t *to, uint8_t *from, struct range stripe);

#define CARD_BATCH 64

/* Collects the start of each dirty card from the front of `range`, and moves the range past them.
 * `other` is a second table to look in, or the same one, where kept cards count too. Gives 0 at
 * the end. */
size_t cards_take_batch(const struct space *space, const uint8_t *other, struct range *range,
                        uintptr_t batch[CARD_BATCH]);

/* What a walk over a region's cards knows of the memory behind it. Without this, each card in a
 * long gap would search the bitmap back to the same object. */
struct card_walk {
    enum bitmap holders;
    bool any_aged;
    uintptr_t searched; /* up to here */
    ref_t last;         /* the last object before that, or 0 if none can reach a later card */
};

/* Visits the slots on a card of those of a region's objects that are in the bitmap `holders`, and
 * not aged. The cards come in rising order. */
ALWAYS_INLINE void card_visit(const struct space *space, struct card_walk *walk, struct range card,
                              slot_visitor *visit, void *argument) {
    if (card.start > walk->searched) {
        uintptr_t floor = size_max(walk->searched, card.start - space->large_threshold);
        ref_t found = bitmap_last(space, walk->holders, (struct range){floor, card.start});
        walk->last = found > floor ? found : walk->last;
        walk->searched = card.start;
    }
    if (walk->last && ((walk->any_aged && bitmap_test(space, BITMAP_AGED, walk->last)) ||
                       object_extent(walk->last).end <= card.start)) {
        walk->last = 0;
    }
    uint64_t starts = bitmap_word(space, walk->holders, card.start) &
                      ~(walk->any_aged ? bitmap_word(space, BITMAP_AGED, card.start) : 0);
    starts = starts >> card.start / WORD % 64 & ((UINT64_C(1) << CARD_SIZE / WORD) - 1);
    for (ref_t object = walk->last; object || starts; object = 0) {
        if (!object) {
            object = card.start + (size_t)__builtin_ctzl(starts) * WORD + WORD;
            starts &= starts - 1;
        }
        object_visit_part(object, card, visit, argument);
    }
}

/* The same for each dirty card of a range in one stripe. Where `large` is not 0, the range is part
 * of that object. */
ALWAYS_INLINE void cards_visit(const struct space *space, uint8_t *other, enum bitmap holders,
                               struct range range, ref_t large, slot_visitor *visit,
                               void *argument) {
    if (!cards_any(space, space->read_cards, range.start) &&
        !cards_any(space, other, range.start)) {
        return;
    }
    struct card_walk walk = {.holders = holders,
                             .any_aged = !large &&
                                         LOAD(&region_at(space, range.start)->aged_bytes, RELAXED),
                             .searched = range.start};
    uintptr_t batch[CARD_BATCH];
    for (size_t count; (count = cards_take_batch(space, other, &range, batch)) != 0;) {
        for (size_t i = 0; i < count; i++) {
            struct range card = {batch[i], batch[i] + CARD_SIZE};
            if (large) {
                object_visit_part(large, card, visit, argument);
            } else {
                card_visit(space, &walk, card, visit, argument);
            }
        }
    }
}

#endif
