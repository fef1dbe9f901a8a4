/* Things outside the heap that hold or watch objects. */
#include <stdlib.h>

#include "cost/cost.h"

static void cells_fill(cell_ref *slots, size_t count) {
    for (size_t i = 0; i < count; i++) {
        riffle_store(&slots[i], cell_new(i));
    }
}

static void cells_drop(cell_ref *slots, size_t count) {
    for (size_t i = 0; i < count; i++) {
        cell_check(riffle_exchange(&slots[i], NULL), i);
        riffle_poll();
    }
}

static void roots_hold_in(const struct trial *trial, size_t slots_in_each) {
    cell_ref *slots = mem_checked(calloc(trial->count, sizeof *slots));
    for (size_t i = 0; i < trial->count; i += slots_in_each) {
        system_check(riffle_root_add(mem_heap(), &slots[i], slots_in_each), "riffle_root_add");
        riffle_poll();
    }
    cells_fill(slots, trial->count);
    trial_measure(trial);
    cells_drop(slots, trial->count);
    for (size_t i = 0; i < trial->count; i += slots_in_each) {
        riffle_root_remove(mem_heap(), &slots[i]);
        riffle_poll();
    }
    free(slots);
}

static void root_slots_hold(const struct trial *trial) {
    roots_hold_in(trial, trial->count);
}

static void roots_hold(const struct trial *trial) {
    roots_hold_in(trial, 1);
}

/* `kept`, if there is one, keeps the cells alive. */
static void handles_hold_by(const struct trial *trial, riffle_handle *(*make)(const void *),
                            cell_ref *kept) {
    riffle_handle **handles = mem_checked(calloc(trial->count, sizeof(riffle_handle *)));
    for (size_t i = 0; i < trial->count; i++) {
        handles[i] = mem_checked(make(kept ? riffle_load(&kept[i]) : cell_new(i)));
        riffle_poll();
    }
    trial_measure(trial);
    for (size_t i = 0; i < trial->count; i++) {
        cell_check(riffle_handle_get(handles[i]), i);
        riffle_handle_free(handles[i]);
        riffle_poll();
    }
    free(handles);
}

static void handles_hold(const struct trial *trial) {
    handles_hold_by(trial, riffle_handle_new, NULL);
}

static void weak_handles_hold(const struct trial *trial) {
    cell_ref *kept = mem_checked(riffle_new_refs(trial->count));
    cells_fill(kept, trial->count);
    handles_hold_by(trial, riffle_weak_handle_new, kept);
    cells_drop(kept, trial->count);
}

/* The gaps between the pinned cells are too small to be used again. */
static void pins_hold(const struct trial *trial) {
    enum { GAP_BYTES = 176 };
    struct cell **cells = mem_checked(calloc(trial->count, sizeof(struct cell *)));
    for (size_t i = 0; i < trial->count; i++) {
        struct cell *cell = cell_new(i);
        riffle_pin(cell);
        cells[i] = cell;
        mem_checked(riffle_new_bytes(GAP_BYTES));
    }
    trial_measure(trial);
    for (size_t i = 0; i < trial->count; i++) {
        cell_check(cells[i], i);
        riffle_unpin(cells[i]);
        riffle_poll();
    }
    free(cells);
}

static void finalize(void *cell, void *value) {
    cell_check(cell, (uintptr_t)value);
}

static void finalizers_hold(const struct trial *trial) {
    cell_ref *kept = mem_checked(riffle_new_refs(trial->count));
    cells_fill(kept, trial->count);
    for (size_t i = 0; i < trial->count; i++) {
        system_check(riffle_add_finalizer(riffle_load(&kept[i]), finalize, (void *)i),
                     "riffle_add_finalizer");
        riffle_poll();
    }
    trial_measure(trial);
    cells_drop(kept, trial->count);
    riffle_collect(mem_heap(), RIFFLE_COLLECT_CONCURRENT);
    if (riffle_run_finalizers(0) < trial->count / 2) { /* stale words on the stack may keep some */
        system_fail("the finalizers of dead objects were not queued");
    }
}

COST_WORKLOAD(roots, 20000, false);
COST_WORKLOAD(root_slots, 200000, false);
COST_WORKLOAD(handles, 200000, false);
COST_WORKLOAD(weak_handles, 200000, false);
COST_WORKLOAD(pins, 50000, false);
COST_WORKLOAD(finalizers, 100000, false);
