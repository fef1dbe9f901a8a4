/* A library with a heap of its own, called by a host that knows nothing of it. */
#include <ucontext.h>

#include "tests/support/fixture.h"

static riffle_heap *host_heap, *library_heap;

static size_t stack_count(const riffle_heap *heap) {
    size_t count = 0;
    const struct stack *stack = NULL;
    TAILQ_FOREACH (stack, &heap->collector.world.stacks.list, link) {
        count++;
    }
    return count;
}

/* Holds a list in a local through whatever `call` does, and through each kind of collection. */
static NEVER_INLINE void work_on(riffle_heap *heap, void (*call)(void)) {
    REQUIRE(riffle_attach(heap) == 0);
    struct node *list = list_new(100);
    if (call) {
        call();
    }
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    garbage_make(10 * MB);
    REQUIRE(list_is_whole(list, 100));
    riffle_detach();
}

struct fiber {
    ucontext_t context, caller;
    char stack[256 * KB];
};

static void fiber_call(struct fiber *fiber, void (*run)(void)) {
    riffle_fiber *registration = riffle_fiber_new(fiber->stack, sizeof fiber->stack);
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = sizeof fiber->stack};
    fiber->context.uc_link = &fiber->caller;
    makecontext(&fiber->context, run, 0);
    riffle_fiber_switch(registration);
    swapcontext(&fiber->caller, &fiber->context);
    riffle_fiber_free(registration);
}

static void library_fiber_run(void) {
    work_on(host_heap, NULL);
    riffle_fiber_switch(NULL);
}

static void library_call_back(void) {
    static struct fiber fiber;
    fiber_call(&fiber, library_fiber_run);
}

static void host_fiber_run(void) {
    struct node *list = list_new(50);
    work_on(library_heap, library_call_back);
    REQUIRE(list_is_whole(list, 50));
    riffle_fiber_switch(NULL);
}

static void host_start_fiber(void) {
    static struct fiber fiber;
    fiber_call(&fiber, host_fiber_run);
}

static void host_run(void) {
    work_on(host_heap, host_start_fiber);
}

static void heaps_create(void) {
    host_heap = heap_new("max_heap=8m,verify=on");
    riffle_detach();
    library_heap = heap_new("max_heap=8m,verify=on");
    riffle_detach();
}

static void a_thread_attaches_to_a_second_heap_on_a_fiber_of_the_first(void **state) {
    (void)state;
    if (SANITIZED) {
        skip(); /* they do not follow swapcontext */
    }
    heaps_create();
    host_run();
    work_on(library_heap, host_run); /* now the library holds objects on the thread's own stack */
    assert_int_equal(riffle_stat(host_heap, RIFFLE_STAT_FULL_CYCLES), 4);
    assert_int_equal(riffle_stat(library_heap, RIFFLE_STAT_FULL_CYCLES), 3);
    assert_int_equal(stack_count(host_heap) + stack_count(library_heap), 0);
    riffle_heap_destroy(host_heap);
    riffle_heap_destroy(library_heap);
}

static void *handle_free_run(void *handle) {
    riffle_handle_free(handle);
    return riffle_current_heap();
}

static void any_thread_frees_a_handle(void **state) {
    (void)state;
    heaps_create();
    assert_int_equal(riffle_attach(library_heap), 0);
    riffle_handle *handles[3];
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        handles[i] = riffle_handle_new(list_new(1000));
    }
    riffle_handle *weak = riffle_weak_handle_new(riffle_handle_get(handles[0]));
    collect_detached(library_heap, RIFFLE_COLLECT_FULL);
    assert_true(riffle_stat(library_heap, RIFFLE_STAT_LIVE_BYTES) >= 3000 * sizeof(struct node));

    assert_null(thread_join(thread_start(handle_free_run, handles[0])));
    riffle_blocking_begin();
    riffle_handle_free(handles[1]);
    assert_int_equal(riffle_blocking_depth(), 1);
    riffle_blocking_end();
    riffle_detach();
    assert_int_equal(riffle_attach(host_heap), 0);
    assert_ptr_equal(handle_free_run(handles[2]), host_heap);
    assert_ptr_equal(handle_free_run(weak), host_heap);

    riffle_collect(library_heap, RIFFLE_COLLECT_CONCURRENT);
    assert_int_equal(riffle_stat(library_heap, RIFFLE_STAT_LIVE_BYTES), 0);
    assert_collections(library_heap, 1, 0, 1);
    riffle_heap_destroy(host_heap);
    riffle_heap_destroy(library_heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_attaches_to_a_second_heap_on_a_fiber_of_the_first),
        cmocka_unit_test(any_thread_frees_a_handle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
