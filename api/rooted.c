/* What riffle::root is made of. It knows its heap by number, because a global root is often
 * destroyed after the heap, whose handles went with it. */
#include <riffle/glue.h>

#include "api/process.h"
#include "threads/attach.h"

bool riffle_rooted_new_(riffle_rooted_ *rooted, const void *pointer) {
    THREAD_ENTER(thread, "make a riffle::root");
    const char *object = riffle_start_(pointer);
    *rooted = (riffle_rooted_){riffle_handle_new(object), (size_t)((const char *)pointer - object),
                               heap_of(thread)->serial};
    return rooted->handle != NULL;
}

struct errand {
    riffle_rooted_ *rooted;
    void (*run)(riffle_rooted_ *rooted);
};

static void errand_try(riffle_heap *heap, void *argument) {
    const struct errand *errand = argument;
    if (heap->serial == errand->rooted->heap) {
        attach_insist(&heap->collector.world);
        errand->run(errand->rooted);
        riffle_detach();
    }
}

/* Attached to the root's heap, or not at all if that is gone. */
static void rooted_run(riffle_rooted_ *rooted, void (*run)(riffle_rooted_ *rooted)) {
    const struct thread *thread = thread_current();
    if (LIKELY(thread && heap_of(thread)->serial == rooted->heap && !thread->blocking_depth)) {
        run(rooted);
    } else {
        process_each_heap(errand_try, &(struct errand){rooted, run});
    }
}

static void rooted_repeat(riffle_rooted_ *rooted) {
    rooted->handle = riffle_handle_new(riffle_handle_get(rooted->handle));
}

bool riffle_rooted_again_(riffle_rooted_ *copy) {
    rooted_run(copy, rooted_repeat);
    return copy->handle != NULL;
}

static void rooted_drop(riffle_rooted_ *rooted) {
    riffle_handle_free(rooted->handle);
}

void riffle_rooted_free_(riffle_rooted_ *rooted) {
    rooted_run(rooted, rooted_drop);
}
