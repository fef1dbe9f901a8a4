/* The library's table does the work. This adds an estimate of its size, and a way to drop it all.
 */
#include "store.h"

#include <errno.h>
#include <stdatomic.h>

#include <riffle/containers.h>

struct store {
    RIFFLE_REF(riffle_table) table;
    atomic_long bytes; /* trails the changes, so a race can take it below zero for a moment */
};
static RIFFLE_TYPE(store_type, struct store, table);

static RIFFLE_REF(struct store) current; /* a root; NULL until a key is set */

int store_init(riffle_heap *heap) {
    return riffle_root_add(heap, &current, 1);
}

char *store_get(const char *key) {
    struct store *store = riffle_load(&current);
    return store ? riffle_table_get(riffle_load(&store->table), key, riffle_length(key)) : NULL;
}

static enum store_outcome store_create(void) {
    struct store *store = RIFFLE_NEW(store_type);
    riffle_table *table = store ? riffle_table_new(0) : NULL;
    if (!table) {
        return STORE_NO_MEMORY;
    }
    riffle_store(&store->table, table);
    (void)riffle_cas(&current, NULL, store);
    return STORE_RACED;
}

static long pair_bytes(const char *key, const char *value) {
    return value ? (long)(STORE_KEY_OVERHEAD + riffle_length(key) + riffle_length(value)) : 0;
}

enum store_outcome store_swap(const char *key, char *expected, char *value) {
    struct store *store = riffle_load(&current);
    if (!store) {
        return expected ? STORE_RACED : store_create();
    }
    int status =
        riffle_table_replace(riffle_load(&store->table), key, riffle_length(key), expected, value);
    if (status == 0) {
        store->bytes += pair_bytes(key, value) - pair_bytes(key, expected);
    }
    return status == 0 ? STORE_DONE : status == EAGAIN ? STORE_RACED : STORE_NO_MEMORY;
}

/* A command that is still at work on the old table counts as having come first. */
void store_clear(void) {
    (void)riffle_exchange(&current, NULL);
}

size_t store_bytes(void) {
    struct store *store = riffle_load(&current);
    long bytes = store ? store->bytes : 0;
    return bytes > 0 ? (size_t)bytes : 0;
}

struct store_stats store_stats(void) {
    struct store *store = riffle_load(&current);
    const riffle_table *table = store ? riffle_load(&store->table) : NULL;
    return table ? (struct store_stats){riffle_table_count(table), riffle_table_resizes(table)}
                 : (struct store_stats){0};
}
