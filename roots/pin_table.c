#include "roots/pin_table.h"

#include "base/native.h"

static unsigned long pin_hash(const void *pin, unsigned long seed) {
    return bits_mix(((const struct pin *)pin)->object + seed);
}

static bool pin_equal(const void *a, const void *b) {
    return ((const struct pin *)a)->object == ((const struct pin *)b)->object;
}

/* Every reader holds the lock, so nothing needs to be deferred. */
static void set_free(void *memory, size_t size, bool defer) {
    (void)size;
    (void)defer;
    native_free(memory);
}

bool pin_table_init(struct pin_table *table, const struct space *space) {
    static struct ck_malloc allocator = {.malloc = native_alloc, .free = set_free};
    table->space = space;
    lock_init(&table->lock, LOCK_PINS);
    table->ready = ck_hs_init(&table->set, CK_HS_MODE_SPMC | CK_HS_MODE_OBJECT | CK_HS_MODE_DELETE,
                              pin_hash, pin_equal, &allocator, 64, 0);
    return table->ready;
}

void pin_table_destroy(struct pin_table *table) {
    if (!table->ready) {
        return;
    }
    ck_hs_iterator_t iterator = CK_HS_ITERATOR_INITIALIZER;
    for (void *pin = NULL; ck_hs_next(&table->set, &iterator, &pin);) {
        native_free(pin);
    }
    ck_hs_destroy(&table->set);
}

struct pin *pin_table_find(struct pin_table *table, ref_t object) {
    struct pin key = {.object = object};
    return ck_hs_get(&table->set, pin_hash(&key, 0), &key);
}

struct pin *pin_table_add(struct pin_table *table, ref_t object) {
    struct pin *pin = native_alloc(sizeof *pin);
    if (!pin) {
        return NULL;
    }
    pin->object = object;
    if (!ck_hs_put_unique(&table->set, pin_hash(pin, 0), pin)) {
        native_free(pin);
        return NULL;
    }
    FETCH_OR(header_place(object), HEADER_PINNED, RELAXED);
    FETCH_ADD(&table->bytes, range_size(object_extent(object)), RELAXED);
    if (space_is_movable(table->space, object)) {
        FETCH_ADD(&region_of(table->space, object)->pins, 1, RELAXED);
    }
    return pin;
}

void pin_table_remove(struct pin_table *table, struct pin *pin) {
    if (space_is_movable(table->space, pin->object)) {
        FETCH_SUB(&region_of(table->space, pin->object)->pins, 1, RELAXED);
    }
    FETCH_SUB(&table->bytes, range_size(object_extent(pin->object)), RELAXED);
    FETCH_AND(header_place(pin->object), ~HEADER_PINNED, RELAXED);
    ck_hs_remove(&table->set, pin_hash(pin, 0), pin);
    native_free(pin);
}
