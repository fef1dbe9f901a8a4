#include "collect/ledger.h"

#include "os/pages.h"
#include "regions/bitmap.h"
#include "regions/locate.h"

/* The writer of an entry that a review has made. */
#define REVIEWER 0

static size_t entries_size(const struct ledger *ledger) {
    return ledger->space->size / NARROW_SIZE * sizeof(struct ledger_entry);
}

bool ledger_init(struct ledger *ledger, const struct space *space) {
    *ledger = (struct ledger){.space = space, .period = 1};
    ledger->entries = pages_reserve(entries_size(ledger));
    return ledger->entries != NULL;
}

void ledger_destroy(struct ledger *ledger) {
    if (ledger->entries) {
        pages_unreserve(ledger->entries, entries_size(ledger));
    }
}

static struct ledger_entry *entry_of(const struct ledger *ledger, uintptr_t slot) {
    return &ledger->entries[(slot - ledger->space->base) / NARROW_SIZE];
}

/* An entry of an earlier period may name an earlier writer, which only spares the slot one
 * comparison. */
void ledger_enter(struct ledger *ledger, const void *slot, uintptr_t word, pid_t writer) {
    if ((uintptr_t)slot - ledger->space->base < ledger->space->size) {
        struct ledger_entry *entry = entry_of(ledger, (uintptr_t)slot);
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
        struct ledger_entry *from = entry_of(ledger, slot);
        struct ledger_entry *to = entry_of(ledger, slot - original + copy);
        if (from->period > to->period) {
            *to = *from;
        }
    }
}

void ledger_begin_review(struct ledger *ledger) {
    const struct space *space = ledger->space;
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

bool ledger_agrees(struct ledger *ledger, const void *slot, slot_kind_t kind) {
    const struct space *space = ledger->space;
    uintptr_t word = locate_forwarded(space, slot_read(space->base, slot, kind), kind);
    struct ledger_entry entry = *entry_of(ledger, (uintptr_t)slot);
    if (word || entry.period) {
        *entry_of(ledger, (uintptr_t)slot) =
            (struct ledger_entry){word, ledger->period + 1, REVIEWER};
    }
    if (entry.period != ledger->period) {
        return ledger->out_of_date || !word || entry.period;
    }
    return ledger->out_of_date || entry.writer == LEDGER_UNKNOWN ||
           locate_forwarded(space, entry.word, kind) == word;
}

void ledger_end_review(struct ledger *ledger) {
    ledger->period++;
    ledger->out_of_date = false;
}

void ledger_trim(struct ledger *ledger) {
    const struct space *space = ledger->space;
    for (size_t i = 0; i < space_regions_touched(space); i++) {
        const struct region *region = &space->regions[i];
        if (!region->old_bytes && region_epoch(space, region) == EPOCH_OLD) {
            pages_release(entry_of(ledger, region_range(space, region).start),
                          space->region_size / NARROW_SIZE * sizeof(struct ledger_entry));
        }
    }
}
