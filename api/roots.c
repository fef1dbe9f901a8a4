/* The program's own roots. Removing one is a store, and has its barrier: the caller may have the
 * object in a local that no scan has seen. */
#include "api/roots.h"

#include <errno.h>

#include "base/report.h"
#include "concurrent/barriers.h"
#include "os/host.h"
#include "os/task.h"
#include "threads/attach.h"

static pthread_key_t exit_key;
static heap_walker *each_heap; /* atomic */

static void heap_drop_roots(riffle_heap *heap, void *storage) {
    struct roots *roots = &heap->collector.roots[ROOTS_STRONG];
    for (uintptr_t start; (start = roots_find(roots, *(struct range *)storage).slots.start) != 0;) {
        attach_insist(&heap->collector.world);
        riffle_root_remove(heap, (void *)start);
        riffle_detach();
    }
}

/* The key exists only while some heap does. */
static void exit_key_renew(riffle_heap *heap, void *unused) {
    (void)unused;
    pthread_setspecific(exit_key, heap);
}

/* The thread's storage is about to be freed, with any roots that are still in it. This waits one
 * round, in which the program's own destructors may remove them. */
static void thread_exiting(void *round) {
    if (round == &exit_key) {
        LOAD(&each_heap, RELAXED)(exit_key_renew, NULL);
        return;
    }
    struct range storage;
    for (size_t i = 0; host_find_thread_storage(i, &storage); i++) {
        LOAD(&each_heap, RELAXED)(heap_drop_roots, &storage);
    }
}

int root_key_create(heap_walker *walker) {
    STORE(&each_heap, walker, RELAXED);
    return pthread_key_create(&exit_key, thread_exiting);
}

void root_key_delete(void) {
    pthread_key_delete(exit_key);
}

/* In the child of a fork, glibc reuses or unmaps the stacks of the other threads, except that of
 * the main one. Their thread-local storage lies in the same mappings. */
static pthread_t root_host(uintptr_t start) {
    struct range stack;
    bool inside = task_find_stack(&stack) == 0 && range_holds(stack, start);
    return inside && !task_is_main_stack(stack) ? pthread_self() : 0;
}

int riffle_root_add_(riffle_heap *heap, void *slots, size_t n, uint64_t kind) {
    THREAD_CALL();
    if (!heap || riffle_current_heap() != heap || riffle_blocking_depth()) {
        return EPERM;
    }
    const struct space *space = &heap->collector.space;
    uintptr_t start = (uintptr_t)slots;
    if (!slots || start % WORD || n > (UINTPTR_MAX - start) / WORD ||
        (start < space->base + space->size && start + size_max(n, 1) * WORD > space->base)) {
        return EINVAL;
    }
    if (!pthread_getspecific(exit_key) && pthread_setspecific(exit_key, &exit_key) != 0) {
        return ENOMEM;
    }
    struct range range = {start, start + n * WORD};
    int status = roots_add(&heap->collector.roots[ROOTS_STRONG], range, slot_as_root(kind),
                           root_host(start));
    if (status == 0) {
        ledger_add_roots(&heap->verifier.ledger, range);
    }
    for (size_t i = 0; status == 0 && slot_is_conservative(kind) && i < n; i++) {
        barrier_pin_word(slot_read(0, (slot_t *)slots + i, SLOT_WIDE));
    }
    return status;
}

int(riffle_root_add)(riffle_heap *heap, void *slots, size_t n) {
    return riffle_root_add_(heap, slots, n, SLOT_WIDE);
}

void riffle_root_remove(riffle_heap *heap, void *slots) {
    THREAD_ENTER(thread, "remove a root");
    CHECK(heap_of(thread) == heap,
          "riffle_root_remove: the thread is attached to another heap; call riffle_attach first");
    struct root_slots root = roots_remove(&heap->collector.roots[ROOTS_STRONG], (uintptr_t)slots);
    if (!root.slots.start) {
        report_warning("riffle_root_remove: %p is not a root, and is ignored", slots);
    }
    ledger_remove_roots(&heap->verifier.ledger, root.slots);
    /* Healed as well, so that the caller may read them, or add them again, until it next polls. */
    bool needed = context_marking() || RIFFLE_CONTEXT->forwarding || RIFFLE_CONTEXT->watched;
    for (uintptr_t slot = root.slots.start; needed && slot < root.slots.end; slot += WORD) {
        barrier_release_root((slot_t *)slot, root.kind);
    }
}
