#include "collect/ledger.h"

#include "os/pages.h"
#include "regions/bitmap.h"
#include "regions/locate.h"

/* The writer of an entry that a review has made. */
#define REVIEWER 0

static size_t book_size(const struct ledger *ledger) {
    return ledger->space->size / NARROW_SIZE * sizeof(struct ledger_entry);
}

bool ledger_init(struct ledger *ledger, const struct space *space) {
    *ledger = (struct ledger){.space = space, .period = 1};
    ledger->books[0] = pages_reserve(book_size(ledger));
    ledger->books[1] = pages_reserve(book_size(ledger));
    return ledger->books[0] && ledger->books[1];
}

void ledger_destroy(struct ledger *ledger) {
    for (size_t i = 0; ledger->space && i < COUNT_OF(ledger->books); i++) {
        pages_unreserve(ledger->books[i], book_size(ledger));
    }
}

static struct ledger_entry *entry_of(const struct ledger *ledger, unsigned book, uintptr_t slot) {
    return &ledger->books[book][(slot - ledger->space->base) / NARROW_SIZE];
}

/* An entry of an earlier period may name an earlier writer, which only spares the slot one
 * comparison. */
void ledger_enter(struct ledger *ledger, const void *slot, uintptr_t word, pid_t writer) {
    if ((uintptr_t)slot - ledger->space->base < ledger->space->size) {
        struct ledger_entry *entry = entry_of(ledger, ledger->open, (uintptr_t)slot);
        STORE(&entry->word, word, RELAXED);
        STORE(&entry->period, ledger->period, RELAXED);
        pid_t before = EXCHANGE(&entry->writer, writer, RELAXED);
        if (before != REVIEWER && before != writer) {
            STORE(&entry->writer, LEDGER_UNKNOWN, RELAXED);
        }
    }
}

/* A store to the copy has made a newer entry than the original's. */
static void entries_follow(struct ledger *ledger, ref_t original, ref_t copy) {
    for (uintptr_t slot = original, end = object_extent(original).end; slot < end;
         slot += NARROW_SIZE) {
        struct ledger_entry *from = entry_of(ledger, ledger->open, slot);
        struct ledger_entry *to = entry_of(ledger, ledger->open, slot - original + copy);
        if (from->period == ledger->period && to->period != ledger->period) {
            *to = *from;
        }
    }
}

void ledger_begin_review(struct ledger *ledger, bool turns) {
    const struct space *space = ledger->space;
    ledger->turning = turns;
    for (size_t i = 0; i < space_regions_touched(space); i++) {
        if (space->in_collection_set[i]) {
            BITMAP_EACH_OBJECT (object, space, BITMAP_MARK,
                                region_range(space, &space->regions[i])) {
                if (object_resolve(object, space->base) != object) {
                    entries_follow(ledger, object, object_resolve(object, space->base));
                }
            }
        }
    }
}

static uintptr_t word_forwarded(const struct space *space, uintptr_t word, slot_kind_t kind) {
    ref_t object = locate_collected(space, word, kind);
    return object ? word - object + object_resolve(object, space->base) : word;
}

bool ledger_agrees(struct ledger *ledger, const void *slot, slot_kind_t kind) {
    const struct space *space = ledger->space;
    uintptr_t word = word_forwarded(space, slot_read(space->base, slot, kind), kind);
    struct ledger_entry entry = *entry_of(ledger, ledger->open, (uintptr_t)slot);
    if (word || entry.period) {
        *entry_of(ledger, ledger->open ^ ledger->turning, (uintptr_t)slot) =
            (struct ledger_entry){word, ledger->period + 1, REVIEWER};
    }
    if (entry.period != ledger->period) {
        return ledger->out_of_date || !word;
    }
    return ledger->out_of_date || entry.writer == LEDGER_UNKNOWN ||
           word_forwarded(space, entry.word, kind) == word;
}

void ledger_end_review(struct ledger *ledger) {
    if (ledger->turning) {
        pages_release(ledger->books[ledger->open], book_size(ledger));
        ledger->open ^= 1;
    }
    ledger->period++;
    ledger->out_of_date = false;
}
