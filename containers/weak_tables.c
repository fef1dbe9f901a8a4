#include "containers/weak_tables.h"

#include <errno.h>

#include "containers/stay.h"

/* A table is left alone unless this share of its first segment's entries is dead. A larger share
 * reads fewer tables to their end, and lets more dead entries stay. */
#define DEAD_DIVISOR 4

struct shedding {
    uint64_t label;       /* the first that has not been passed; 0 at both ends */
    size_t entries, dead; /* so far */
};

struct listing {
    RIFFLE_WEAK_REF(riffle_table) table;
    RIFFLE_REF(struct listing) next;
};
static RIFFLE_TYPE(listing_type, struct listing, table, next);

/* Threads add at the front, and only the control thread removes. */
struct weak_tables {
    RIFFLE_REF(struct listing) first;
    RIFFLE_REF(struct listing) passed; /* the last that the chore has finished with, or NULL */
    struct shedding shedding;          /* of the one after that */
};
static RIFFLE_TYPE(weak_tables_type, struct weak_tables, first, passed);

/* All are dropped before any segment shrinks, so that their memory can serve for that. */
void weak_table_shed(struct thread *thread, riffle_table *table) {
    uint64_t now = collections_ended(thread);
    if (!(table->flags & TABLE_WEAK) || LOAD(&table->shed_at, ACQUIRE) == now) {
        return;
    }
    bool found = false;
    uint64_t label = 0;
    do {
        struct stay stay = stay_begin(thread, table, label);
        found |= stay.segment->count < stay.count;
        (void)stay_end(thread, table, stay);
        label = segment_last_label(stay.segment, label) + 1;
        thread_poll(thread);
    } while (label != 0);
    STORE(&table->shed_at, now, RELEASE);
    int saved_errno = errno;
    while (found && directory_shrink(table, label) &&
           (label = segment_last_label(directory_find(table, label), label) + 1) != 0) {
        thread_poll(thread);
    }
    errno = saved_errno;
}

/* Drops the dead entries of the next segment, and shrinks it. A safepoint. */
static void table_shed_next(struct thread *thread, riffle_table *table, struct shedding *shedding) {
    struct stay stay = stay_begin(thread, table, shedding->label);
    shedding->entries += stay.count;
    shedding->dead += stay.count - stay.segment->count;
    (void)stay_end(thread, table, stay);
    (void)directory_shrink(table, shedding->label);
    shedding->label = segment_last_label(stay.segment, shedding->label) + 1;
}

static enum chore_progress weak_tables_tend(struct thread *thread, bool afresh) {
    struct weak_tables *list = riffle_handle_get(LOAD(&heap_of(thread)->weak_tables, ACQUIRE));
    if (afresh) {
        riffle_store(&list->passed, NULL);
        list->shedding = (struct shedding){0};
    }
    struct listing *passed = riffle_load(&list->passed);
    struct listing *listing = passed ? riffle_load(&passed->next) : riffle_load(&list->first);
    if (!listing) {
        return CHORE_DONE;
    }
    riffle_table *table = riffle_load(&listing->table);
    if (!table && passed) {
        riffle_store(&passed->next, riffle_load(&listing->next));
    } else if (!table) {
        (void)riffle_cas(&list->first, listing, riffle_load(&listing->next));
    } else {
        size_t dead = list->shedding.dead;
        table_shed_next(thread, table, &list->shedding);
        bool found = list->shedding.dead > dead;
        if (!list->shedding.label || list->shedding.dead < list->shedding.entries / DEAD_DIVISOR) {
            riffle_store(&list->passed, listing);
            list->shedding = (struct shedding){0};
        }
        return found ? CHORE_MADE_GARBAGE : CHORE_GOES_ON;
    }
    return CHORE_GOES_ON;
}

static struct weak_tables *weak_tables_of(riffle_heap *heap) {
    riffle_handle *known = LOAD(&heap->weak_tables, ACQUIRE);
    if (known) {
        return riffle_handle_get(known);
    }
    struct weak_tables *list = RIFFLE_NEW(weak_tables_type);
    riffle_handle *made = list ? riffle_handle_new(list) : NULL;
    if (made && !CAS(&heap->weak_tables, &known, made, ACQ_REL, ACQUIRE)) {
        riffle_handle_free(made);
        return riffle_handle_get(known);
    }
    return made ? list : NULL;
}

bool weak_tables_add(struct thread *thread, riffle_table *table) {
    struct weak_tables *list = weak_tables_of(heap_of(thread));
    struct listing *listing = list ? RIFFLE_NEW(listing_type) : NULL;
    if (!listing) {
        return false;
    }
    riffle_store(&listing->table, table);
    struct listing *first = NULL;
    do {
        first = riffle_load(&list->first);
        riffle_store(&listing->next, first);
    } while (!riffle_cas(&list->first, first, listing));
    STORE(&heap_of(thread)->control.chore.step, weak_tables_tend, RELEASE);
    return true;
}
