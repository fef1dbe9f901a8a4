#include "regions/cards.h"

#include <endian.h>

#define CARDS_PER_WORD 8

/* CARD_DIRTY in each card of a word. One shift to the left makes it CARD_KEPT. */
#define ALL_DIRTY UINT64_C(0x0101010101010101)

/* Keeps the dirty cards that `mask` lets through, and cleans the rest. */
static void cards_sift(const struct space *space, uint8_t *table, struct range stripe,
                       uint64_t mask) {
    if (!cards_any(space, table, stripe.start)) {
        return;
    }
    uint64_t kept = 0;
    riffle_word_ *end = (riffle_word_ *)(table + card_index(space, stripe.end));
    for (riffle_word_ *word = (riffle_word_ *)(table + card_index(space, stripe.start)); word < end;
         word++) {
        uint64_t cards = LOAD(word, RELAXED);
        if (cards) {
            STORE(word, (cards & mask) << 1, RELAXED);
            kept |= cards & mask;
        }
    }
    STORE(cards_summary(space, table, stripe.start), kept != 0, RELAXED);
}

void cards_clear(const struct space *space, uint8_t *table, struct range stripe) {
    cards_sift(space, table, stripe, 0);
}

void cards_retire(const struct space *space, struct range stripe) {
    cards_sift(space, space->read_cards, stripe, space->ageing ? ALL_DIRTY : 0);
}

void cards_merge(const struct space *space, uint8_t *to, uint8_t *from, struct range stripe) {
    if (!cards_any(space, from, stripe.start)) {
        return;
    }
    STORE(cards_summary(space, to, stripe.start), 1, RELAXED);
    size_t end = card_index(space, stripe.end);
    for (size_t card = card_index(space, stripe.start); card < end; card += CARDS_PER_WORD) {
        uint64_t dirty = LOAD((const riffle_word_ *)(from + card), RELAXED) & ALL_DIRTY;
        if (dirty) {
            *(riffle_word_ *)(to + card) |= dirty;
        }
    }
}

size_t cards_take_batch(const struct space *space, const uint8_t *other, struct range *range,
                        uintptr_t batch[CARD_BATCH]) {
    size_t count = 0;
    size_t card = card_index(space, range->start);
    size_t end = card_index(space, range->end);
    for (; card < end && count + CARDS_PER_WORD <= CARD_BATCH; card += CARDS_PER_WORD) {
        /* The program may be dirtying `other`; the cards that matter were dirty before. */
        uint64_t dirty = LOAD((const riffle_word_ *)(other + card), RELAXED);
        dirty |= dirty >> 1 | LOAD((const riffle_word_ *)(space->read_cards + card), RELAXED);
        dirty = le64toh(dirty & ALL_DIRTY);
        /* A long run is most often over new objects, which are not read. */
        for (bool scattered = dirty != ALL_DIRTY; dirty; dirty &= dirty - 1) {
            uintptr_t start = space->base + (card + (size_t)__builtin_ctzl(dirty) / 8) * CARD_SIZE;
            /* From the line before, which often has the header of the card's first object. */
            for (size_t line = 0; scattered && line <= CARD_SIZE; line += CACHE_LINE) {
                __builtin_prefetch((const void *)(start + line - CACHE_LINE));
            }
            batch[count++] = start;
        }
    }
    range->start = space->base + card * CARD_SIZE;
    return count;
}
