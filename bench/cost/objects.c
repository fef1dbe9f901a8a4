/* Things in the heap: weak fields, ephemerons, objects of many types, large objects and holes. */
#include "cost/cost.h"

typedef RIFFLE_REF(void) any_ref;

/* Fills an array with what `make` gives, measures, and lets `check` see each element. With
 * `thinned` it makes twice as many, and drops every other one first. */
static void array_hold(const struct trial *trial, void *(*make)(size_t),
                       void (*check)(void *, size_t), bool thinned) {
    size_t stride = thinned ? 2 : 1;
    any_ref *all = mem_checked(riffle_new_refs(trial->count * stride));
    for (size_t i = 0; i < trial->count * stride; i++) {
        riffle_store(&all[i], make(i));
    }
    for (size_t i = 0; thinned && i < trial->count; i++) {
        riffle_store(&all[2 * i + 1], NULL);
    }
    trial_measure(trial);
    for (size_t i = 0; i < trial->count * stride; i += stride) {
        check(riffle_exchange(&all[i], NULL), i);
        riffle_poll();
    }
}

struct watcher {
    RIFFLE_REF(struct cell) strong;
    RIFFLE_WEAK_REF(struct cell) weak;
    RIFFLE_REF(riffle_ephemeron) pair;
};
static RIFFLE_TYPE(watcher_type, struct watcher, strong, weak, pair);

static void *watcher_new(size_t i) {
    struct watcher *watcher = mem_checked(RIFFLE_NEW(watcher_type));
    struct cell *cell = cell_new(i);
    riffle_store(&watcher->strong, cell);
    riffle_store(&watcher->weak, cell);
    riffle_store(&watcher->pair, mem_checked(riffle_ephemeron_new(cell, cell_new(i + 1))));
    return watcher;
}

static void watcher_check(void *object, size_t i) {
    struct watcher *watcher = object;
    cell_check(riffle_load(&watcher->weak), i);
    cell_check(riffle_ephemeron_value(riffle_load(&watcher->pair)), i + 1);
}

static void weak_fields_hold(const struct trial *trial) {
    array_hold(trial, watcher_new, watcher_check, false);
}

static void cell_like_check(void *object, size_t i) {
    cell_check(object, i);
}

/* A type lasts as long as the process, so only its object is ever released. */
static void *typed_new(size_t i) {
    riffle_error error;
    riffle_layout layout = {.name = "one of many", .size = sizeof(struct cell)};
    riffle_type *type = riffle_type_create(&layout, &error);
    if (!type) {
        system_fail(error.message);
    }
    struct cell *cell = mem_checked(riffle_new(type));
    cell->value = i;
    return cell;
}

static void types_hold(const struct trial *trial) {
    array_hold(trial, typed_new, cell_like_check, false);
}

static void *buffer_new(size_t i) {
    struct cell *start = mem_checked(riffle_new_raw_bytes(BUFFER_BYTES));
    start->value = i;
    return start;
}

static void large_objects_hold(const struct trial *trial) {
    array_hold(trial, buffer_new, cell_like_check, false);
}

static void holes_hold(const struct trial *trial) {
    array_hold(trial, buffer_new, cell_like_check, true);
}

COST_WORKLOAD(weak_fields, 50000, false);
COST_WORKLOAD(types, 2000, false);
COST_WORKLOAD(large_objects, 1000, false);
COST_WORKLOAD(holes, 1000, true);
