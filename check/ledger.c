#include "check/ledger.h"

#include "os/pages.h"
#include "regions/bitmap.h"
#include "regions/locate.h"

/* The writer of an entry that a review has made. */
#define REVIEWER 0

/* That of one that two threads have stored to. */
#define WRITER_UNKNOWN (-1)

/* Roots that lie within this many words of each other never compete for a place. */
#define ROOT_PLACES ((size_t)1 << 20)
#define ROOTS_SIZE (ROOT_PLACES * sizeof(struct ledger_root))

static size_t entries_size(const struct ledger *ledger) {
    return ledger->space->size / NARROW_SIZE * sizeof(struct ledger_entry);
}

bool ledger_init(struct ledger *ledger, const struct space *space) {
    *ledger = (struct ledger){.space = space, .period = 1};
    ledger->entries = pages_reserve(entries_size(ledger));
    ledger->roots = pages_reserve(ROOTS_SIZE);
    return ledger->entries && ledger->roots;
}

void ledger_destroy(struct ledger *ledger) {
    if (ledger->entries) {
        pages_unreserve(ledger->entries, entries_size(ledger));
    }
    pages_unreserve(ledger->roots, ROOTS_SIZE);
}

static struct ledger_entry *entry_of(const struct ledger *ledger, uintptr_t slot) {
    return &ledger->entries[(slot - ledger->space->base) / NARROW_SIZE];
}

static struct ledger_root *root_place(const struct ledger *ledger, uintptr_t slot) {
    return &ledger->roots[slot / WORD % ROOT_PLACES];
}

/* Of any slot, or NULL. */
static struct ledger_entry *entry_find(const struct ledger *ledger, uintptr_t slot) {
    if (slot - ledger->space->base < ledger->space->size) {
        return entry_of(ledger, slot);
    }
    struct ledger_root *root = root_place(ledger, slot);
    return LOAD(&root->slot, ACQUIRE) == slot ? &root->entry : NULL;
}

void ledger_add_roots(struct ledger *ledger, struct range slots) {
    for (uintptr_t slot = slots.start; ledger->roots && slot < slots.end; slot += WORD) {
        struct ledger_root *root = root_place(ledger, slot);
        uintptr_t owner = 0;
        if (CAS(&root->slot, &owner, UINTPTR_MAX, ACQUIRE, RELAXED)) {
            root->entry = (struct ledger_entry){LOAD((const slot_t *)slot, RELAXED), ledger->period,
                                                REVIEWER};
            STORE(&root->slot, slot, RELEASE);
        }
    }
}

void ledger_remove_roots(struct ledger *ledger, struct range slots) {
    for (uintptr_t slot = slots.start; ledger->roots && slot < slots.end; slot += WORD) {
        if (entry_find(ledger, slot)) {
            STORE(&root_place(ledger, slot)->slot, 0, RELEASE);
        }
    }
}

void ledger_forked(struct ledger *ledger) {
    ledger->out_of_date = true;
    if (ledger->roots) {
        pages_release(ledger->roots, ROOTS_SIZE);
    }
}

/* An entry of an earlier period may name an earlier writer, which only spares the slot one
 * comparison. */
static void ledger_enter(void *argument, const void *slot, uintptr_t word, pid_t writer) {
    const struct ledger *ledger = argument;
    struct ledger_entry *entry = entry_find(ledger, (uintptr_t)slot);
    if (entry) {
        STORE(&entry->word, word, RELAXED);
        STORE(&entry->period, ledger->period, RELAXED);
        pid_t before = EXCHANGE(&entry->writer, writer, RELAXED);
        if (before != REVIEWER && before != writer) {
            STORE(&entry->writer, WRITER_UNKNOWN, RELAXED);
        }
    }
}

static void ledger_outdate(void *ledger) {
    ((struct ledger *)ledger)->out_of_date = true;
}

struct auditor ledger_auditor(struct ledger *ledger) {
    return (struct auditor){.stored = ledger_enter, .bypassed = ledger_outdate, .argument = ledger};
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
    struct ledger_entry *kept = entry_find(ledger, (uintptr_t)slot);
    if (!kept) {
        return true;
    }
    uintptr_t word = locate_forwarded(space, slot_read(space->base, slot, kind), kind);
    struct ledger_entry entry = *kept;
    if (word || entry.period) {
        *kept = (struct ledger_entry){word, ledger->period + 1, REVIEWER};
    }
    if (entry.period != ledger->period) {
        return ledger->out_of_date || !word || entry.period;
    }
    /* A range of roots may have plain data among its slots, and a conservative word may share a
     * union with numbers. */
    bool is_data = ((uintptr_t)slot - space->base >= space->size || slot_is_conservative(kind)) &&
                   !space_holds(space, word_address(word, kind)) &&
                   !space_holds(space, word_address(entry.word, kind));
    return ledger->out_of_date || entry.writer == WRITER_UNKNOWN || is_data ||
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
