/* Fibers that hold the only references to their objects, and migrate between threads. This file is
 * compiled with -O2 -flto, under which a thread-local address would outlive a switch. */
#define RIFFLE_CONTEXT riffle_current_context()

#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "tests/support/framed.h"

enum { FIBERS = 10000, THREADS = 3, TURNS = 6 };
#define STACK (32 * KB)

static struct fiber {
    ucontext_t context;
    ucontext_t *scheduler;
    riffle_fiber *registration;
    pthread_t last_thread;
    bool taken; /* atomic */
    int turns;
} fibers[FIBERS];

static riffle_heap *heap;
static size_t migrations; /* atomic */

static void fiber_yield(struct fiber *fiber) {
    riffle_fiber_switch(NULL);
    swapcontext(&fiber->context, fiber->scheduler);
}

static void fiber_run(int index) {
    struct fiber *fiber = &fibers[index];
    struct framed framed;
    framed_push(&framed);
    struct node *local = list_new(3);
    for (;;) {
        struct node *fresh = RIFFLE_NEW(node_type);
        fresh->value = index;
        riffle_store(&fresh->next, local);
        framed_list(&framed.nodes[0], 4);
        if (index % 2000 == 0) {
            riffle_collect(heap,
                           fiber->turns == 3 ? RIFFLE_COLLECT_FULL : RIFFLE_COLLECT_CONCURRENT);
        }
        fiber_yield(fiber);
        garbage_make(KB);
        REQUIRE(fresh->value == index && list_is_whole(riffle_load(&fresh->next), 3));
        REQUIRE(riffle_frame_top() == &framed.frame && list_is_whole(framed.nodes[0], 4));
    }
}

static void *scheduler_run(void *first) {
    REQUIRE(riffle_attach(heap) == 0);
    struct node *own = list_new(5);
    ucontext_t scheduler;
    for (size_t step = 0; step < FIBERS * TURNS / THREADS; step++) {
        struct fiber *fiber = &fibers[((uintptr_t)first + step) % FIBERS];
        if (!EXCHANGE(&fiber->taken, true, ACQUIRE)) {
            FETCH_ADD(&migrations, fiber->turns++ && fiber->last_thread != pthread_self(), RELAXED);
            fiber->last_thread = pthread_self();
            fiber->scheduler = &scheduler;
            riffle_fiber_switch(fiber->registration);
            swapcontext(&scheduler, &fiber->context);
            STORE(&fiber->taken, false, RELEASE);
        }
    }
    REQUIRE(!riffle_frame_top() && list_is_whole(own, 5));
    return NULL;
}

static NEVER_INLINE void fiber_prepare(int index, char *stack) {
    struct fiber *fiber = &fibers[index];
    *fiber = (struct fiber){.registration = riffle_fiber_new(stack, STACK)};
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    makecontext(&fiber->context, (void (*)(void))fiber_run, 1, index);
}

static void parked_fibers_keep_their_objects_and_resume_anywhere(void **state) {
    heap = heap_new("max_heap=32m,%s", (const char *)*state);
    char *stacks =
        mmap(NULL, FIBERS * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(stacks, MAP_FAILED);
    for (int i = 0; i < FIBERS; i++) {
        fiber_prepare(i, stacks + i * STACK);
    }
    migrations = 0;
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        threads[i] = thread_start(scheduler_run, (void *)(i * FIBERS / THREADS));
    }
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    assert_true(migrations > FIBERS);
    collect_detached(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_in_range(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES), FIBERS * 8 * 32, 16 * MB);
    assert_true(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) > 0);
    /* A handshake visits the records on this list only. */
    assert_null(LIST_NEXT(LIST_FIRST(&heap->collector.world.awake), peers));
    for (int i = 0; i < FIBERS; i++) {
        riffle_fiber_free(fibers[i].registration);
    }
    munmap(stacks, FIBERS * STACK);
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES), 0);
    riffle_heap_destroy(heap);
}

int main(void) {
    if (SANITIZED) {
        puts("Skipped: the sanitizers do not follow swapcontext.");
        return 77;
    }
    static char aggressive[] = "heuristics=aggressive,verify=on";
    static char satb[] = "mode=satb";
    static char passive[] = "mode=passive";
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(parked_fibers_keep_their_objects_and_resume_anywhere, aggressive),
        cmocka_unit_test_prestate(parked_fibers_keep_their_objects_and_resume_anywhere, satb),
        cmocka_unit_test_prestate(parked_fibers_keep_their_objects_and_resume_anywhere, passive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
