/* The public side of finalizers. */
#include "api/finalizers.h"

#include <errno.h>

#include "concurrent/barriers.h"
#include "control/allocation.h"
#include "os/clock.h"
#include "threads/attach.h"

/* How often riffle_run_all_finalizers looks for those that the last ones have added. */
#define MAX_GENERATIONS 16

static int record_add(struct thread *thread, void *object, riffle_finalizer_fn *run,
                      void *argument) {
    struct collector *collector = collector_of(thread);
    if (!space_holds(&collector->space, (ref_t)object)) {
        return EINVAL;
    }
    if (!finalizers_add(&collector->finalizers, thread, (ref_t)object, run, argument)) {
        return ENOMEM;
    }
    if (run) {
        allocation_count_finalizer(&heap_of(thread)->control, thread);
    }
    return 0;
}

int riffle_add_finalizer(void *object, riffle_finalizer_fn *finalizer, void *argument) {
    THREAD_ENTER(thread, "add a finalizer");
    return finalizer ? record_add(thread, object, finalizer, argument) : EINVAL;
}

int riffle_remove_finalizers(void *object) {
    THREAD_ENTER(thread, "remove finalizers");
    return record_add(thread, object, NULL, NULL);
}

int riffle_set_type_finalizer(riffle_type *type, riffle_finalizer_fn *finalizer, void *argument) {
    THREAD_CALL();
    if (!type || !finalizer) {
        return EINVAL;
    }
    header_t header = types_register(type, NULL);
    return header ? types_set_finalizer(header, finalizer, argument) : errno;
}

/* Gives false if none is ready. It counts the last one as finished, if there was one. */
static NEVER_INLINE bool finalizer_run(struct thread *thread, bool after_another) {
    THREAD_GUARD(thread);
    struct finalizers *finalizers = &collector_of(thread)->finalizers;
    lock_acquire(&finalizers->lock);
    STORE(&finalizers->finished_count, finalizers->finished_count + after_another, RELAXED);
    struct finalizer *entry = finalizers_take(finalizers);
    struct finalizer finalizer = entry ? *entry : (struct finalizer){0};
    void *object = NULL;
    if (entry) {
        slot_t *handle = finalizer_handle(entry);
        object = riffle_load_(handle, SLOT_WIDE);
        barrier_before_drop(handle);
        collector_free_handle(thread, ROOTS_FINALIZABLE, handle);
    }
    lock_release(&finalizers->lock);
    if (!entry) {
        return false;
    }
    callback_begin();
    finalizer.run(object, finalizer.argument);
    callback_end();
    riffle_keep_alive(object);
    return true;
}

size_t finalizers_serve(uint64_t wait_ns, const bool *stop) {
    THREAD_ENTER(thread, "run finalizers");
    struct finalizers *finalizers = &collector_of(thread)->finalizers;
    struct finalizing *finalizing = &heap_of(thread)->control.finalizing;
    uint64_t now = clock_now();
    uint64_t deadline = wait_ns < NEVER - now ? now + wait_ns : NEVER;
    size_t count = 0;
    finalizing_enter(finalizing);
    for (;;) {
        uint32_t seen = event_value(&finalizers->queued);
        if (stop && LOAD(stop, ACQUIRE)) {
            break;
        }
        if (finalizer_run(thread, count > 0)) {
            count++;
            thread_poll(thread);
        } else if (count == 0 && clock_now() < deadline) {
            (void)RIFFLE_BLOCKING(event_wait(&finalizers->queued, seen, deadline));
        } else {
            break;
        }
    }
    finalizing_leave(finalizing);
    return count;
}

size_t riffle_run_finalizers(uint64_t wait_ns) {
    return finalizers_serve(wait_ns, NULL);
}

void finalizers_queue_all(riffle_heap *heap) {
    if (roots_any(&heap->collector.roots[ROOTS_FINALIZABLE], false)) {
        FETCH_ADD(&heap->collector.finalizers.all_due, 1, RELAXED);
        riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
        FETCH_SUB(&heap->collector.finalizers.all_due, 1, RELAXED);
    }
}

size_t riffle_run_all_finalizers(riffle_heap *heap) {
    if (!is_given(heap)) {
        return 0;
    }
    attach_insist(&heap->collector.world);
    size_t total = 0;
    for (size_t round = 0, count = 1; count && round < MAX_GENERATIONS; round++) {
        finalizers_queue_all(heap);
        total += count = finalizers_serve(0, NULL);
    }
    riffle_detach();
    return total;
}
