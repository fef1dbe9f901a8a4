/* The public side of weak slots, ephemerons and finalizers. */
#include "api/heap.h"

#include <errno.h>
#include <riffle/glue.h>

#include "api/allocate.h"
#include "concurrent/barriers.h"
#include "os/clock.h"
#include "os/signals.h"

bool riffle_is_cleared_(const void *slot) {
    THREAD_CALL();
    return barrier_weak_is_cleared(slot, SLOT_WEAK);
}

void riffle_copy_weak_(void *to, unsigned kind, const void *from) {
    THREAD_CALL();
    if (slot_is_only_weak(kind)) {
        barrier_copy_weak(to, from, kind);
    } else {
        riffle_store_(to, SLOT_SOFT, riffle_load_(from, SLOT_WEAK));
    }
}

riffle_ephemeron *riffle_ephemeron_new(const void *key, const void *value) {
    THREAD_ENTER(thread, "allocate");
    THREAD_GUARD(thread);
    riffle_ephemeron *ephemeron = (void *)heap_allocate(thread, EPHEMERON_HEADER, 0, true);
    if (ephemeron) {
        riffle_store_(&ephemeron->key, SLOT_WEAK, key);
        riffle_store_(&ephemeron->value, SLOT_WEAK, key ? value : NULL);
    }
    return ephemeron;
}

void *riffle_ephemeron_key(const riffle_ephemeron *ephemeron) {
    return riffle_load_(&ephemeron->key, SLOT_WEAK);
}

void *riffle_ephemeron_value(const riffle_ephemeron *ephemeron) {
    return riffle_ephemeron_key(ephemeron) ? riffle_load_(&ephemeron->value, SLOT_WEAK) : NULL;
}

bool riffle_ephemeron_is_cleared(const riffle_ephemeron *ephemeron) {
    return riffle_is_cleared_(&ephemeron->key);
}

static int record_add(struct thread *thread, void *object, riffle_finalizer_fn *run,
                      void *argument) {
    struct collector *collector = collector_of(thread);
    if (!space_holds(&collector->space, (ref_t)object)) {
        return EINVAL;
    }
    return finalizers_add(&collector->finalizers, thread, (ref_t)object, run, argument) ? 0
                                                                                        : ENOMEM;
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

/* Gives false if none is ready. */
static NEVER_INLINE bool finalizer_run(struct thread *thread) {
    THREAD_GUARD(thread);
    struct finalizers *finalizers = &collector_of(thread)->finalizers;
    lock_acquire(&finalizers->lock);
    struct finalizer *entry = finalizers_take(finalizers);
    struct finalizer finalizer = entry ? *entry : (struct finalizer){0};
    void *object = entry ? riffle_load_(finalizer.handle, SLOT_WIDE) : NULL;
    if (entry) {
        barrier_before_drop(finalizer.handle);
        collector_free_handle(thread, ROOTS_FINALIZABLE, finalizer.handle);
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

size_t riffle_run_finalizers(uint64_t wait_ns) {
    THREAD_ENTER(thread, "run finalizers");
    struct finalizers *finalizers = &collector_of(thread)->finalizers;
    uint64_t now = clock_now();
    uint64_t deadline = wait_ns < NEVER - now ? now + wait_ns : NEVER;
    for (size_t count = 0;;) {
        uint32_t seen = event_value(&finalizers->queued);
        if (finalizer_run(thread)) {
            count++;
            thread_poll(thread);
        } else if (count == 0 && clock_now() < deadline &&
                   !LOAD(&finalizers->no_waiting, ACQUIRE)) {
            riffle_blocking_begin();
            (void)event_wait(&finalizers->queued, seen, deadline);
            riffle_blocking_end();
        } else {
            return count;
        }
    }
}

void riffle_block_signals_(const riffle_heap *heap) {
    signals_block_hosts(heap->collector.world.policy.interrupt_signal);
}

void riffle_name_thread_(const char *name) {
    task_set_own_name(name);
}

void riffle_end_waiting_(riffle_heap *heap) {
    STORE(&heap->collector.finalizers.no_waiting, true, RELEASE);
    event_signal(&heap->collector.finalizers.queued);
}

void riffle_queue_all_(riffle_heap *heap) {
    if (roots_any(&heap->collector.roots[ROOTS_FINALIZABLE], false)) {
        STORE(&heap->collector.finalizers.all_due, true, RELAXED);
        riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
        STORE(&heap->collector.finalizers.all_due, false, RELAXED);
    }
}
