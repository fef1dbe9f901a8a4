/* What riffle::root and weak_root are made of. Each knows its heap by number, because a global is
 * often destroyed after the heap, whose handles went with it. */
#include <riffle/glue.h>

#include "api/destructors.h"
#include "api/process.h"
#include "threads/attach.h"

bool riffle_rooted_new_(riffle_rooted_ *rooted, const void *pointer, bool strong) {
    THREAD_ENTER(thread, "make a riffle::root");
    const char *object = riffle_start_(pointer);
    *rooted = (riffle_rooted_){strong ? riffle_handle_new(object) : riffle_weak_handle_new(object),
                               (size_t)((const char *)pointer - object), heap_of(thread)->serial};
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

static void rooted_repeat_weakly(riffle_rooted_ *rooted) {
    rooted->handle = riffle_weak_handle_new(riffle_handle_get(rooted->handle));
}

bool riffle_rooted_again_(riffle_rooted_ *copy, bool strong) {
    rooted_run(copy, strong ? rooted_repeat : rooted_repeat_weakly);
    return copy->handle != NULL;
}

static void rooted_drop_weak(riffle_rooted_ *rooted) {
    riffle_handle_free(rooted->handle);
}

static void rooted_drop(riffle_rooted_ *rooted) {
    destructor_note_root(rooted->handle);
    riffle_handle_free(rooted->handle);
}

void riffle_rooted_free_(riffle_rooted_ *rooted, bool strong) {
    rooted_run(rooted, strong ? rooted_drop : rooted_drop_weak);
}

static void rooted_ask(riffle_rooted_ *question) {
    question->offset = !riffle_handle_is_cleared(question->handle);
}

/* The answer comes back in a copy's offset, which stays 0 if the heap is gone. */
bool riffle_rooted_is_alive_(const riffle_rooted_ *rooted) {
    riffle_rooted_ question = {rooted->handle, 0, rooted->heap};
    rooted_run(&question, rooted_ask);
    return question.offset != 0;
}
