/* The public side of ephemerons and finalizers. */
#include "api/heap.h"

#include <errno.h>

#include "api/allocate.h"
#include "base/native.h"
#include "concurrent/barriers.h"
#include "os/clock.h"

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

int riffle_add_finalizer(void *object, riffle_finalizer_fn *finalizer, void *argument) {
    THREAD_ENTER(thread, "add a finalizer");
    struct collector *collector = collector_of(thread);
    if (!finalizer || !space_holds(&collector->space, (ref_t)object)) {
        return EINVAL;
    }
    struct finalizer *entry = native_alloc(sizeof *entry);
    lock_acquire(&collector->finalizers.lock);
    slot_t *handle = entry ? collector_new_handle(thread, ROOTS_FINALIZABLE, (ref_t)object) : NULL;
    if (handle) {
        *entry = (struct finalizer){handle, finalizer, argument, NULL};
        finalizers_add(&collector->finalizers, entry);
    }
    lock_release(&collector->finalizers.lock);
    if (!handle) {
        native_free(entry);
    }
    return handle ? 0 : ENOMEM;
}

/* Gives false if none is ready. */
static NEVER_INLINE bool finalizer_run(struct thread *thread) {
    THREAD_GUARD(thread);
    struct finalizers *finalizers = &collector_of(thread)->finalizers;
    lock_acquire(&finalizers->lock);
    struct finalizer *entry = finalizers_take(finalizers);
    void *object = entry ? riffle_load_(entry->handle, SLOT_WIDE) : NULL;
    if (entry) {
        barrier_before_drop(entry->handle);
        collector_free_handle(thread, ROOTS_FINALIZABLE, entry->handle);
    }
    lock_release(&finalizers->lock);
    if (!entry) {
        return false;
    }
    struct finalizer finalizer = *entry;
    native_free(entry);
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
        } else if (count == 0 && clock_now() < deadline) {
            riffle_blocking_begin();
            (void)event_wait(&finalizers->queued, seen, deadline);
            riffle_blocking_end();
        } else {
            return count;
        }
    }
}
