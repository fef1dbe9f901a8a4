/* The public side of weak slots and ephemerons. */
#include "api/heap.h"

#include "api/allocate.h"
#include "concurrent/barriers.h"

bool riffle_is_cleared_(const void *slot, uint64_t kind) {
    THREAD_CALL();
    return barrier_weak_is_cleared(slot, kind);
}

void riffle_copy_weak_(void *to, uint64_t kind, const void *from) {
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
    riffle_ephemeron *ephemeron =
        (void *)heap_allocate(thread, EPHEMERON_HEADER, 0, ALLOCATE_ZEROED);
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
    return riffle_is_cleared_(&ephemeron->key, SLOT_WEAK);
}
