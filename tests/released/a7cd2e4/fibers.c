/* Fibers that hold the only references to their objects, and migrate between threads. */
#define RIFFLE_CONTEXT riffle_current_context()

#include <ucontext.h>

#include "common.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED 1
#endif
#endif
#ifndef SANITIZED
#define SANITIZED 0
#endif

enum { FIBERS = 20, TURNS = 4 };
#define STACK (256 * KB)

static struct fiber {
    ucontext_t context;
    riffle_fiber *registration;
    void *stack;
    int turns;
} fibers[FIBERS];

static ucontext_t scheduler; /* one thread schedules at a time */

static void fiber_run(int index) {
    struct fiber *fiber = &fibers[index];
    REQUIRE(!riffle_frame_top());
    struct locals locals;
    locals_push(&locals);
    list_build(&locals.slot[0], 100 + index);
    struct node *local = list_new(200 + index);
    while (++fiber->turns < TURNS) {
        riffle_fiber_switch(NULL);
        swapcontext(&fiber->context, &scheduler);
        garbage_make(16 * KB);
        REQUIRE(riffle_frame_top() == &locals.frame);
        REQUIRE(list_is_whole(locals.slot[0], 100 + index) && list_is_whole(local, 200 + index));
    }
    locals_pop(&locals);
    riffle_fiber_switch(NULL);
    setcontext(&scheduler);
}

static void *each_fiber_resume(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    struct node *own = list_new(50);
    for (size_t i = 0; i < FIBERS; i++) {
        riffle_fiber_switch(fibers[i].registration);
        swapcontext(&scheduler, &fibers[i].context);
    }
    collect_both_ways();
    REQUIRE(!riffle_frame_top() && list_is_whole(own, 50));
    riffle_detach();
    return unused;
}

static __attribute__((noinline)) void fiber_prepare(int index) {
    struct fiber *fiber = &fibers[index];
    fiber->stack = calloc(1, STACK);
    REQUIRE(fiber->stack);
    fiber->registration = riffle_fiber_new(fiber->stack, STACK);
    REQUIRE(fiber->registration && getcontext(&fiber->context) == 0);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK};
    makecontext(&fiber->context, (void (*)(void))fiber_run, 1, index);
}

static void parked_fibers_keep_their_objects_and_resume_on_any_thread(void **state) {
    (void)state;
    heap_open(MOVING);
    assert_true(!riffle_fiber_new(NULL, 0) && errno == EINVAL);
    for (int i = 0; i < FIBERS; i++) {
        fiber_prepare(i);
    }
    riffle_detach();
    for (int turn = 0; turn < TURNS; turn += 2) {
        thread_join(thread_start(each_fiber_resume, NULL));
        each_fiber_resume(NULL);
    }
    REQUIRE(riffle_attach(heap) == 0);
    for (size_t i = 0; i < FIBERS; i++) {
        assert_int_equal(fibers[i].turns, TURNS);
        riffle_fiber_free(fibers[i].registration);
        free(fibers[i].stack);
    }
    riffle_fiber_free(NULL);
    collect_both_ways();
    assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > 0);
    heap_close();
}

int main(void) {
    if (SANITIZED) {
        puts("Skipped: the sanitizers do not follow swapcontext.");
        return 77;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parked_fibers_keep_their_objects_and_resume_on_any_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
