/* A host that keeps each thread's context in a record of its own. */
struct host_thread {
    void *context;
    long lookups;
};
static _Thread_local struct host_thread host;

static inline void *host_context(void) {
    host.lookups++;
    return host.context;
}
#define RIFFLE_CONTEXT ((riffle_context *)host_context())

#include "common.h"

static void *host_run(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    host.context = riffle_current_context();
    struct locals locals;
    locals_push(&locals);
    list_build(&locals.slot[0], 500);
    node_ref *array = riffle_new_refs(1);
    riffle_store(&array[0], list_new(300));
    garbage_make(MB);
    collect_both_ways();
    riffle_poll();
    REQUIRE(list_is_whole(locals.slot[0], 500) && list_is_whole(riffle_load(&array[0]), 300));
    REQUIRE(riffle_frame_top() == &locals.frame);
    locals_pop(&locals);
    REQUIRE(host.lookups > 0 && host.context == riffle_current_context());
    riffle_detach();
    return unused;
}

static void the_inline_paths_use_the_context_that_the_host_gives(void **state) {
    (void)state;
    heap = heap_new(MOVING);
    host_run(NULL);
    thread_join(thread_start(host_run, NULL));
    assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > 0);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_inline_paths_use_the_context_that_the_host_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
