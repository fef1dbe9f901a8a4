/* Keeping objects from outside the heap: handles and pins. Letting go of any of them is a
 * store, and has its barrier: the caller may have the object in a local that no scan has seen. */
#include "api/heap.h"

#include <errno.h>

#include "base/native.h"
#include "base/report.h"
#include "concurrent/barriers.h"
#include "threads/attach.h"

/* A riffle_handle is its slot's address plus its set. */
static slot_t *handle_slot(const riffle_handle *handle) {
    return (slot_t *)align_down((uintptr_t)handle, WORD);
}

static enum root_set handle_set(const riffle_handle *handle) {
    return (enum root_set)((uintptr_t)handle % WORD);
}

static riffle_handle *handle_new(enum root_set set, const void *object) {
    THREAD_ENTER(thread, "make a handle");
    slot_t *slot = collector_new_handle(thread, set, (ref_t)object);
    if (!slot) {
        errno = ENOMEM;
        return NULL;
    }
    return (riffle_handle *)((uintptr_t)slot + set);
}

riffle_handle *riffle_handle_new(const void *object) {
    return handle_new(ROOTS_STRONG, object);
}

riffle_handle *riffle_weak_handle_new(const void *object) {
    return handle_new(ROOTS_WEAK, object);
}

void *riffle_handle_get(const riffle_handle *handle) {
    THREAD_ENTER(thread, "read a handle");
    unsigned kind = handle_set(handle) == ROOTS_WEAK ? SLOT_WEAK : SLOT_WIDE;
    return handle ? riffle_load_(handle_slot(handle), kind) : NULL;
}

bool riffle_handle_is_cleared(const riffle_handle *handle) {
    THREAD_ENTER(thread, "read a handle");
    return !handle || (handle_set(handle) == ROOTS_WEAK
                           ? barrier_weak_is_cleared(handle_slot(handle), SLOT_WEAK)
                           : !LOAD(handle_slot(handle), RELAXED));
}

static riffle_heap *handle_heap(const riffle_handle *handle) {
    const struct roots *first = roots_of_handle(handle_slot(handle)) - handle_set(handle);
    return (riffle_heap *)((uintptr_t)first - offsetof(riffle_heap, collector.roots));
}

static void handle_free(riffle_handle *handle) {
    THREAD_ENTER(thread, "free a handle");
    if (handle_set(handle) == ROOTS_STRONG) {
        barrier_before_drop(handle_slot(handle));
        watch_log(thread, LOAD(handle_slot(handle), RELAXED)); /* a fixed one needs no load */
    }
    collector_free_handle(thread, handle_set(handle), handle_slot(handle));
}

/* Destructors run on any thread. The barrier needs an attached one, since another thread may have
 * read the handle after its own stack was marked. */
void riffle_handle_free(riffle_handle *handle) {
    if (!handle) {
        return;
    }
    const struct thread *thread = thread_current();
    riffle_heap *heap = handle_heap(handle);
    if (LIKELY(thread && heap_of(thread) == heap && !thread->blocking_depth) ||
        (thread && thread->inspecting)) { /* attaching would wait for that inspection to end */
        handle_free(handle);
        return;
    }
    int saved_errno = errno;
    attach_insist(&heap->collector.world);
    handle_free(handle);
    riffle_detach();
    errno = saved_errno;
}

static bool pin_try(struct thread *thread, ref_t object) {
    struct collector *collector = collector_of(thread);
    struct pin *pin = pin_table_find(&collector->pins, object);
    if (!pin) {
        slot_t *root = collector_new_handle(thread, ROOTS_STRONG, object);
        pin = root ? pin_table_add(&collector->pins, object) : NULL;
        if (!pin) {
            riffle_handle_free((riffle_handle *)root);
            return false;
        }
        pin->root = root;
        pin->since = stacks_cycle(&collector->world.stacks);
    }
    pin->count++;
    return true;
}

void riffle_pin(const void *object) {
    THREAD_ENTER(thread, "pin");
    struct collector *collector = collector_of(thread);
    THREAD_GUARD(thread);
    while (space_holds(&collector->space, (ref_t)object)) {
        lock_acquire(pin_table_lock(&collector->pins, (ref_t)object));
        bool pinned = pin_try(thread, (ref_t)object);
        lock_release(pin_table_lock(&collector->pins, (ref_t)object));
        if (pinned) {
            return;
        }
        riffle_blocking_begin();
        native_await_memory();
        riffle_blocking_end();
    }
}

void riffle_unpin(const void *object) {
    THREAD_ENTER(thread, "unpin");
    struct collector *collector = collector_of(thread);
    const struct space *space = &collector->space;
    if (!space_holds(space, (ref_t)object)) {
        return;
    }
    lock_acquire(pin_table_lock(&collector->pins, (ref_t)object));
    struct pin *pin = pin_table_find(&collector->pins, (ref_t)object);
    if (!pin) {
        report_warning("riffle_unpin: %p is not pinned, and is ignored", object);
    } else if (--pin->count == 0) {
        /* The world's flag: another thread, whose stack is pinned already, may hold the object. */
        if (LOAD(&collector->world.barriers.forwarding, ACQUIRE) &&
            space_is_collected(space, pin->object)) {
            pins_make_stay(space, pin->object);
        }
        let_go_word(thread, pin->object, pin->since);
        riffle_handle_free((riffle_handle *)pin->root);
        pin_table_remove(&collector->pins, pin);
    }
    lock_release(pin_table_lock(&collector->pins, (ref_t)object));
}
