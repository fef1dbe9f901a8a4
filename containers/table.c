/* The tables' operations. One kind of table serves both kinds of key, strong or weak. directory.h
 * says how it changes size, and segment.h how readers do without a lock. */
#include <errno.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "containers/stay.h"
#include "containers/strings.h"
#include "containers/weak_tables.h"
#include "os/entropy.h"

static RIFFLE_TYPE(table_type, riffle_table, directory, tallies);

/* No key that is made has this hash. */
#define BAD_KEY ((struct key){.hash = 0})

static struct key key_of_bytes(const riffle_table *table, const void *bytes, size_t size) {
    bytes = size ? bytes : ""; /* memcmp may not be given NULL */
    if (!is_given(table) || !is_given(bytes)) {
        return BAD_KEY;
    }
    uint64_t hash = XXH3_64bits_withSeed(bytes, size, table->seed);
    return (struct key){bytes, size, (hash & ~LABEL_SERIAL) | LABEL_IN_USE};
}

static struct key key_of_object(const riffle_table *table, const void *object) {
    if (!is_given(table)) {
        return BAD_KEY;
    }
    uint64_t hash = bits_mix(riffle_hash(object) ^ table->seed);
    return (struct key){object, 0, (hash & ~LABEL_SERIAL) | LABEL_IN_USE};
}

static riffle_table *table_new(unsigned flags, unsigned legal, unsigned by_identity) {
    THREAD_ENTER(thread, "allocate");
    THREAD_GUARD(thread);
    if (flags & ~legal) {
        errno = EINVAL;
        return NULL;
    }
    riffle_table *table = types_forbid_cloning(RIFFLE_NEW(table_type));
    if (!table) {
        return NULL;
    }
    table->flags = flags | by_identity;
    /* A seed of its own, or copying one table to another in order would crowd a few cells. */
    table->seed = bits_mix(entropy_secret() + riffle_hash(table));
    return directory_init(table) ? table : NULL;
}

ALWAYS_INLINE void *table_get(const riffle_table *table, unsigned possible, struct key key) {
    if (UNLIKELY(!key.hash)) {
        return NULL;
    }
    unsigned flags = table->flags & possible;
    struct finding found = segment_find(directory_find(table, key.hash), flags, key);
    return found.cell ? cell_value(found.cell, flags, found.label) : NULL;
}

static bool table_grow(riffle_table *table, uint64_t label) {
    if (!riffle_load(&table->tallies) && directory_find(table, label)->depth > 0) {
        void *tallies = riffle_new_bytes(TALLY_LINES * sizeof(struct tally_line));
        if (!tallies) {
            return false;
        }
        if ((table->flags & TABLE_WEAK) && !weak_tables_add(thread_current(), table)) {
            return false;
        }
        (void)riffle_cas(&table->tallies, NULL, tallies);
    }
    return directory_grow(table, label);
}

/* What a writer is asked to do to one key, and what it finds. */
struct change {
    struct key key;
    const void *desired;
    bool conditional;
    const void *expected;

    const void *own_key, *own_value; /* what the cell is to hold; NULL until they are allocated */
    void *found;                     /* if it is conditional */
    bool removed;                    /* a live entry was */
};

enum outcome { OUTCOME_DONE, OUTCOME_REFUSED, OUTCOME_NEEDS_KEY, OUTCOME_NEEDS_ROOM };

/* Under the segment's latch. */
ALWAYS_INLINE enum outcome change_apply(struct change *change, struct segment *segment,
                                        struct finding found) {
    unsigned flags = segment->flags;
    if (change->conditional) {
        change->found = found.cell ? cell_value(found.cell, flags, found.label) : NULL;
        if (change->found != change->expected) {
            return OUTCOME_REFUSED;
        }
    }
    if (found.cell && change->desired) {
        cell_store(&found.cell->value, flags & RIFFLE_TABLE_WEAK_VALUES, change->own_value);
    } else if (found.cell) {
        change->removed = !cell_is_dead(found.cell, flags);
        segment_erase(segment, found.cell);
    } else if (change->desired && !change->own_key) {
        return OUTCOME_NEEDS_KEY;
    } else if (change->desired &&
               !segment_insert(segment, change->key.hash, change->own_key, change->own_value)) {
        return OUTCOME_NEEDS_ROOM;
    }
    return OUTCOME_DONE;
}

/* The search comes before the latch, to keep its cache misses out of the stay, and to learn whether
 * the key must be copied, which cannot be done under a latch. */
static int change_try(struct change *change, struct thread *thread, riffle_table *table) {
    unsigned flags = table->flags;
    struct key key = change->key;
    change->own_value = change->desired;
    if (UNLIKELY(flags_want_ephemerons(flags)) && change->desired &&
        !(change->own_value = riffle_ephemeron_new(key.data, change->desired))) {
        return ENOMEM;
    }
    for (;;) {
        struct segment *searched = directory_find(table, key.hash);
        __builtin_prefetch(&searched->latch, 1);
        struct finding found = segment_find(searched, flags, key);
        if (!found.cell && (change->expected || !change->desired)) {
            change->found = NULL;
            return change->expected ? EAGAIN : 0;
        }
        if (!found.cell && !change->own_key &&
            !(change->own_key = bytes_duplicate(thread, key.data, key.size, false))) {
            return ENOMEM;
        }
        struct stay stay = stay_begin(thread, table, key.hash);
        if (!found.cell || stay.segment != searched || found.cell->label != found.label) {
            found = segment_find(stay.segment, flags, key);
        }
        enum outcome outcome = change_apply(change, stay.segment, found);
        if (UNLIKELY(stay_end(thread, table, stay))) {
            int saved_errno = errno;
            (void)directory_shrink(table, key.hash);
            errno = saved_errno;
        }
        if (LIKELY(outcome == OUTCOME_DONE || outcome == OUTCOME_REFUSED)) {
            return outcome == OUTCOME_DONE ? 0 : EAGAIN;
        }
        if (outcome == OUTCOME_NEEDS_ROOM && !table_grow(table, key.hash)) {
            return ENOMEM;
        }
    }
}

/* Gives 0, EAGAIN, EINVAL or ENOMEM, and sets errno for the last two. */
static int table_change(riffle_table *table, struct change *request) {
    THREAD_ENTER(thread, "change a table");
    THREAD_GUARD(thread);
    struct change change = *request; /* the guard does not cover the caller's frame */
    if (!change.key.hash) {
        return EINVAL;
    }
    if (table->flags & TABLE_BY_IDENTITY) {
        change.own_key = change.key.data;
        if (!change.own_key && change.desired) {
            return errno = EINVAL;
        }
    }
    thread_poll(thread);
    size_t sheddings = LOAD(&table->sheddings, RELAXED);
    int status = change_try(&change, thread, table);
    if (UNLIKELY(status == ENOMEM)) {
        weak_table_shed(thread, table);
        if (LOAD(&table->sheddings, RELAXED) != sheddings) { /* perhaps by the control thread */
            status = change_try(&change, thread, table);
        }
    }
    request->found = status == 0 ? (void *)(uintptr_t)change.desired : change.found;
    request->removed = change.removed;
    return status;
}

static bool table_put(riffle_table *table, struct key key, const void *value) {
    return table_change(table, &(struct change){.key = key, .desired = value}) == 0;
}

static void *table_put_if_absent(riffle_table *table, struct key key, const void *value) {
    struct change change = {.key = key, .desired = value, .conditional = true};
    int status = table_change(table, &change);
    return status == 0 || status == EAGAIN ? change.found : NULL;
}

static int table_replace(riffle_table *table, struct key key, const void *expected,
                         const void *desired) {
    return table_change(table, &(struct change){key, desired, true, .expected = expected});
}

static bool table_remove(riffle_table *table, struct key key) {
    struct change change = {.key = key};
    (void)table_change(table, &change);
    return change.removed;
}

size_t riffle_table_count(const riffle_table *table) {
    THREAD_ENTER(thread, "read a table");
    THREAD_GUARD(thread);
    if (!is_given(table)) {
        return 0;
    }
    weak_table_shed(thread, (riffle_table *)(uintptr_t)table);
    ptrdiff_t count = LOAD(&table->count, RELAXED);
    const struct tally_line *tallies = riffle_load(&table->tallies);
    for (size_t i = 0; tallies && i < TALLY_LINES; i++) {
        count += LOAD(&tallies[i].count, RELAXED);
    }
    return count > 0 ? (size_t)count : 0;
}

size_t riffle_table_resizes(const riffle_table *table) {
    return is_given(table) ? LOAD(&table->resizes, RELAXED) : 0;
}

/* The cursor is the last label that has been passed. An entry keeps its label through every
 * rebuild, and no two entries have the same. */
bool riffle_table_next(const riffle_table *table, riffle_table_entry *entry) {
    THREAD_ENTER(thread, "read a table");
    THREAD_GUARD(thread);
    if (!is_given(table) || !is_given(entry)) {
        return false;
    }
    unsigned flags = table->flags;
    while (entry->cursor != UINT64_MAX) {
        thread_poll(thread);
        uint64_t from = entry->cursor + 1;
        struct segment *segment = directory_find(table, from);
        struct finding found = segment_find_from(segment, from);
        entry->cursor = found.cell ? found.label : segment_last_label(segment, from);
        const void *key =
            found.cell && !cell_is_dead(found.cell, flags) ? cell_key(found.cell, flags) : NULL;
        void *value = key ? cell_value(found.cell, flags, found.label) : NULL;
        if (value) {
            entry->key = key;
            entry->key_size = flags & TABLE_BY_IDENTITY ? 0 : riffle_length(key);
            entry->value = value;
            return true;
        }
    }
    return false;
}

riffle_table *riffle_table_new(unsigned flags) {
    return table_new(flags, RIFFLE_TABLE_WEAK_VALUES, 0);
}

void *riffle_table_get(const riffle_table *table, const void *key, size_t key_size) {
    thread_must_be_running("read a table");
    return table_get(table, RIFFLE_TABLE_WEAK_VALUES, key_of_bytes(table, key, key_size));
}

bool riffle_table_put(riffle_table *table, const void *key, size_t key_size, const void *value) {
    return table_put(table, key_of_bytes(table, key, key_size), value);
}

void *riffle_table_put_if_absent(riffle_table *table, const void *key, size_t key_size,
                                 const void *value) {
    return table_put_if_absent(table, key_of_bytes(table, key, key_size), value);
}

int riffle_table_replace(riffle_table *table, const void *key, size_t key_size,
                         const void *expected, const void *desired) {
    return table_replace(table, key_of_bytes(table, key, key_size), expected, desired);
}

bool riffle_table_remove(riffle_table *table, const void *key, size_t key_size) {
    return table_remove(table, key_of_bytes(table, key, key_size));
}

/* An identity table is a table under another name, so that the compiler tells the two apart. */
static riffle_table *table_of(const riffle_identity_table *table) {
    return (riffle_table *)(uintptr_t)table;
}

riffle_identity_table *riffle_identity_table_new(unsigned flags) {
    return (riffle_identity_table *)table_new(flags, TABLE_WEAK, TABLE_BY_IDENTITY);
}

void *riffle_identity_table_get(const riffle_identity_table *table, const void *key) {
    return table_get(table_of(table), TABLE_WEAK | TABLE_BY_IDENTITY,
                     key_of_object(table_of(table), key));
}

bool riffle_identity_table_put(riffle_identity_table *table, const void *key, const void *value) {
    return table_put(table_of(table), key_of_object(table_of(table), key), value);
}

void *riffle_identity_table_put_if_absent(riffle_identity_table *table, const void *key,
                                          const void *value) {
    return table_put_if_absent(table_of(table), key_of_object(table_of(table), key), value);
}

int riffle_identity_table_replace(riffle_identity_table *table, const void *key,
                                  const void *expected, const void *desired) {
    return table_replace(table_of(table), key_of_object(table_of(table), key), expected, desired);
}

bool riffle_identity_table_remove(riffle_identity_table *table, const void *key) {
    return table_remove(table_of(table), key_of_object(table_of(table), key));
}

size_t riffle_identity_table_count(const riffle_identity_table *table) {
    return riffle_table_count(table_of(table));
}

bool riffle_identity_table_next(const riffle_identity_table *table, riffle_table_entry *entry) {
    return riffle_table_next(table_of(table), entry);
}
