/* Making garbage, and timing it. */
#include "cost/cost.h"
#include "harness/report.h"

#define GARBAGE_MB 1024

/* This share of the garbage is made first and not timed, while the nursery finds its size. */
#define WARM_UP_DIVISOR 2

/* Garbage comes in lists, so that a few cells survive each young cycle and some are moved. */
#define LIST_CELLS 100

static RIFFLE_TYPE(cell_type, struct cell, next);

struct cell *cell_new(size_t value) {
    struct cell *cell = mem_checked(RIFFLE_NEW(cell_type));
    cell->value = value;
    return cell;
}

void cell_check(const struct cell *cell, size_t value) {
    if (!cell || cell->value != value) {
        system_fail("an object that was held has been lost");
    }
}

static void list_make(void) {
    struct cell *list = NULL;
    for (size_t i = 0; i < LIST_CELLS; i++) {
        struct cell *cell = cell_new(i);
        riffle_store(&cell->next, list);
        list = cell;
    }
    cell_check(riffle_load(&list->next), LIST_CELLS - 2);
}

static void garbage_make(const struct trial *trial, size_t bytes) {
    size_t list_bytes = LIST_CELLS * (sizeof(uint64_t) + sizeof(struct cell));
    size_t step = trial->large_garbage ? LARGE_GARBAGE_BYTES : list_bytes;
    for (size_t made = 0; made < bytes; made += step) {
        if (trial->large_garbage) {
            mem_checked(riffle_new_bytes(LARGE_GARBAGE_BYTES));
        } else {
            list_make();
        }
    }
}

static void garbage_time(const struct trial *trial, const char *figure) {
    riffle_collect(mem_heap(), RIFFLE_COLLECT_CONCURRENT);
    garbage_make(trial, trial->garbage_bytes / WARM_UP_DIVISOR);
    double start = system_cpu_seconds();
    garbage_make(trial, trial->garbage_bytes);
    double gigabytes = (double)trial->garbage_bytes / (1024.0 * MB);
    report_add(figure, (system_cpu_seconds() - start) * 1e3 / gigabytes);
}

void trial_measure(const struct trial *trial) {
    garbage_time(trial, "beside_ms");
}

uint64_t trial_run(const struct config *config, trial_fn *hold, size_t count, bool large_garbage) {
    struct trial trial = {.count = config_objects(config, (double)count),
                          .large_garbage = large_garbage,
                          .garbage_bytes = config_operations(config, GARBAGE_MB) * MB};
    report_add("count", (double)trial.count);
    garbage_time(&trial, "before_ms");
    hold(&trial);
    garbage_time(&trial, "after_ms");
    return 0;
}
