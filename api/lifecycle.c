/* Creating and ending a heap. */
#include "api/heap.h"

#include <errno.h>
#include <string.h>

#include "api/narrowing.h"
#include "api/process.h"
#include "base/native.h"
#include "base/option_reader.h"
#include "base/option_table.h"
#include "base/quantity.h"
#include "base/report.h"
#include "check/poison.h"
#include "threads/attach.h"

const char *riffle_version(void) {
    return RIFFLE_VERSION;
}

static void heap_free(riffle_heap *heap) {
    observers_destroy(&heap->observers);
    control_destroy(&heap->control);
    verifier_destroy(&heap->verifier);
    poison_lift_all(&heap->collector.space);
    collector_destroy(&heap->collector);
    native_free(heap);
}

static riffle_heap *heap_reserve(const struct options *options) {
    riffle_heap *heap = native_alloc(sizeof *heap);
    if (heap && !(collector_init(&heap->collector, options) &&
                  verifier_init(&heap->verifier, &heap->collector, options->check) &&
                  control_init(&heap->control, &heap->collector, options) &&
                  observers_init(&heap->observers, &heap->control, options))) {
        heap_free(heap);
        return NULL;
    }
    return heap;
}

/* Under a limit on addresses, a heap that was given no size takes what it can get, and then half
 * of that, so that the host has some left. */
static riffle_heap *heap_reserve_what_fits(struct options *options) {
    riffle_heap *heap = heap_reserve(options);
    bool fitted = heap != NULL;
    while (!fitted && !options->max_heap_given && options_halve_heap(options)) {
        fitted = heap != NULL;
        if (fitted) {
            heap_free(heap);
        }
        heap = heap_reserve(options);
    }
    return heap;
}

static void heap_open_listeners(riffle_heap *heap, const struct options *options) {
    struct listeners *listeners = &heap->collector.listeners;
    process_claim_outlets(&heap->observers.outlets);
    observers_open(&heap->observers, options);
    heap->collector.space.poisoner = options->poison ? &poison_hooks : NULL;
    if (options->verify) {
        listeners_add(listeners, verifier_listener(&heap->verifier));
    }
    if (options->check) {
        listeners_add(listeners, dwell_listener(&heap->control.dwell, &heap->collector));
    }
}

static void heap_close(riffle_heap *heap) {
    observers_finish(&heap->observers);
    observers_close(&heap->observers);
    process_release_outlets(&heap->observers.outlets);
    heap_free(heap);
}

static riffle_heap *heap_create(struct options *options, const char *text, riffle_error *error) {
    if (!options_read(options, text, machine_measure(), error)) {
        errno = EINVAL;
        return NULL;
    }
    riffle_heap *heap = heap_reserve_what_fits(options);
    if (!heap) {
        report_error(error,
                     "cannot reserve memory for max_heap=%s, which takes about five times that in "
                     "addresses; lower max_heap, or raise the process's limits (ulimit -v)",
                     quantity_size_text(options->max_heap).text);
        errno = ENOMEM;
        return NULL;
    }
    if (options->help) {
        option_table_print_help(options);
    }
    heap->may_narrow = !options->max_heap_given && options->min_heap <= NARROW_MAX_HEAP;
    heap->fail_allocation = options->fail_allocation;
    heap->move_every = options->move_every;
    heap->collector.space.counts_allocations = options->fail_allocation || options->poison;
    heap_narrow_if_needed(heap);
    heap_open_listeners(heap, options);
    int status = process_add_heap(heap);
    if (status != 0) {
        report_error(error, "cannot start the collector's threads: %s", strerror(status));
        heap_close(heap);
        errno = status;
        return NULL;
    }
    return heap;
}

riffle_heap *riffle_heap_create(const char *options, riffle_error *error) {
    struct options read;
    TASK_DEFER_CANCELLING();
    riffle_blocking_begin();
    riffle_heap *heap = heap_create(&read, options, error);
    riffle_blocking_end();
    return heap;
}

/* The library itself attaches a thread to free a riffle::root, or the roots of a thread that ends.
 * It does so only inside process_each_heap, so a count that is made there leaves those out. */
static void heap_must_be_deserted(riffle_heap *heap, void *doomed) {
    if (heap != doomed) {
        return;
    }
    struct world *world = &heap->collector.world;
    lock_acquire(&world->lock);
    unsigned attached = chore_others_attached(&heap->control.chore, world);
    lock_release(&world->lock);
    CHECK(attached == 0,
          "riffle_heap_destroy: %u other thread(s) are still attached; each must call "
          "riffle_detach, or end, first",
          attached);
}

void riffle_heap_destroy(riffle_heap *heap) {
    if (!heap) {
        return;
    }
    struct world *world = &heap->collector.world;
    while (attach_includes(world)) {
        riffle_detach();
    }
    process_each_heap(heap_must_be_deserted, heap);
    TASK_DEFER_CANCELLING();
    riffle_blocking_begin();
    process_remove_heap(heap);
    if (heap->collector.space.checks) {
        control_borrow(&heap->control); /* a fork may have left a cycle suspended */
        verifier_finish(&heap->verifier);
        control_give_back(&heap->control);
    }
    heap_close(heap);
    riffle_blocking_end();
}
