/* What riffle::root is made of. It knows its heap by number, because a global root is often
 * destroyed after the heap, whose handles went with it. */
#include <riffle/glue.h>

#include "api/process.h"
#include "threads/attach.h"

bool riffle_hold_new_(riffle_hold_ *hold, const void *pointer) {
    THREAD_ENTER(thread, "make a riffle::root");
    const char *object = riffle_start_(pointer);
    *hold = (riffle_hold_){riffle_handle_new(object), (size_t)((const char *)pointer - object),
                           heap_of(thread)->serial};
    return hold->handle != NULL;
}

struct errand {
    riffle_hold_ *hold;
    void (*run)(riffle_hold_ *hold);
};

static void errand_try(riffle_heap *heap, void *argument) {
    const struct errand *errand = argument;
    if (heap->serial == errand->hold->heap) {
        attach_insist(&heap->collector.world);
        errand->run(errand->hold);
        riffle_detach();
    }
}

/* Attached to the hold's heap, or not at all if that is gone. */
static void hold_run(riffle_hold_ *hold, void (*run)(riffle_hold_ *hold)) {
    const struct thread *thread = thread_current();
    if (LIKELY(thread && heap_of(thread)->serial == hold->heap && !thread->blocking_depth)) {
        run(hold);
    } else {
        process_each_heap(errand_try, &(struct errand){hold, run});
    }
}

static void hold_repeat(riffle_hold_ *hold) {
    hold->handle = riffle_handle_new(riffle_handle_get(hold->handle));
}

bool riffle_hold_again_(riffle_hold_ *copy) {
    hold_run(copy, hold_repeat);
    return copy->handle != NULL;
}

static void hold_drop(riffle_hold_ *hold) {
    riffle_handle_free(hold->handle);
}

void riffle_hold_free_(riffle_hold_ *hold) {
    hold_run(hold, hold_drop);
}
