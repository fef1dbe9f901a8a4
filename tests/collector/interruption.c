/* Where a signal may interrupt a thread, and what the thread then still holds. The test's thread
 * sends the collector's signal to itself, so it arrives at a known place. tests/stepping covers the
 * inline sequences, and host/stragglers.c the choice of whom to signal. */
#include <ucontext.h>

#include "os/signals.h"
#include "tests/support/framed.h"
#include "tests/support/stage.h"
#include "threads/interruption.h"

#define SENDS_NO_SIGNAL "verify=off,interrupt_delay=1000s,late_warning=0"

/* Gives whether the handler has interrupted the caller, which counts as computing if so. */
static bool signal_self(void) {
    struct thread *thread = thread_current();
    lock_acquire(&thread->world->lock);
    int signal = interruption_prepare(thread, false);
    lock_release(&thread->world->lock);
    REQUIRE(signal);
    signal_send(thread->task, signal);
    return thread->armed;
}

/* Lets the cycle end, with no call that would tell the library that the caller is back. */
static void cycle_await(struct stage *stage) {
    REQUIRE(pthread_join(stage->driver, NULL) == 0);
    stage->driving = false;
}

static void nothing_moves_under_a_computation_that_began_after_the_set_was_chosen(void **state) {
    struct stage *stage = stage_new(*state, SENDS_NO_SIGNAL);
    riffle_store(&stage->roots[0], list_new(100));
    stage_run_to(stage, BEFORE(PHASE_PIN));
    stage_await_request(stage);
    assert_true(signal_self());
    cycle_await(stage);
    assert_int_equal(stage->ended[PHASE_EVACUATE], 1);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES), 0);
    stage_scribble(stage);
    assert_true(list_is_whole(stage_node(stage, 0), 100));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static bool signal_inside_the_library(void) {
    THREAD_CALL();
    return signal_self();
}

static bool signal_under_a_frame(void) {
    struct framed framed;
    framed_push(&framed);
    bool interrupted = signal_self();
    riffle_frame_pop(&framed.frame);
    return interrupted;
}

static bool interrupted_elsewhere;

static void elsewhere_run(void) {
    interrupted_elsewhere = signal_self();
}

/* The handler runs on an alternate stack, so its own frame does not give the other one away. */
static bool signal_on_an_unannounced_stack(void) {
    static char other[256 * KB];
    static char alternate[256 * KB];
    ucontext_t home;
    ucontext_t elsewhere;
    stack_t before;
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, &before) == 0);
    REQUIRE(getcontext(&elsewhere) == 0);
    elsewhere.uc_stack = (stack_t){.ss_sp = other, .ss_size = sizeof other};
    elsewhere.uc_link = &home;
    makecontext(&elsewhere, elsewhere_run, 0);
    REQUIRE(swapcontext(&home, &elsewhere) == 0 && sigaltstack(&before, NULL) == 0);
    return interrupted_elsewhere;
}

static void the_handler_declines_where_a_capture_would_be_wrong(void **state) {
    struct stage *stage = stage_new(*state, SENDS_NO_SIGNAL);
    stage_run_to(stage, BEFORE(PHASE_INIT_MARK));
    stage_await_request(stage);
    assert_false(signal_inside_the_library());
    assert_false(signal_under_a_frame());
    assert_false(signal_on_an_unannounced_stack());
    assert_true(signal_self());
    cycle_await(stage);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void an_interrupted_thread_gives_up_only_the_rest_of_its_buffer(void **state) {
    struct stage *stage = stage_new(*state, SENDS_NO_SIGNAL);
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    /* Until inline code has filled part of a tile that the thread's record does not know of. */
    struct node *list = NULL;
    long length = 0;
    while (RIFFLE_CONTEXT->top <= align_up(thread_current()->tlab.main.top + WORD, TILE_SIZE)) {
        list = node_new(length++, list);
    }
    halt_arm(&stage->collector_halt, AFTER(PHASE_FINAL_MARK));
    stage_await_request(stage);
    assert_true(signal_self());
    riffle_store(&list->other, NULL); /* which may not take the object for a fresh one any more */
    assert_false(thread_current()->armed);
    halt_await(&stage->collector_halt);
    garbage_make(64 * KB);
    assert_true(list_is_whole(list, length));
    stage_finish(stage);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void a_stack_that_holds_many_objects_takes_a_second_signal(void **state) {
    enum { COUNT = 4000 };
    struct stage *stage = stage_new(*state, SENDS_NO_SIGNAL);
    struct node *volatile nodes[COUNT];
    stage_run_to(stage, BEFORE(PHASE_INIT_MARK));
    for (long i = 0; i < COUNT; i++) {
        nodes[i] = node_new(i, NULL);
    }
    stage_await_request(stage);
    assert_false(signal_self());
    assert_true(signal_self());
    cycle_await(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), COUNT * 32);
    stage_scribble(stage);
    for (long i = 0; i < COUNT; i++) {
        assert_int_equal(nodes[i]->value, i);
    }
    stage_free(stage);
}

/* In a form that no scan knows. */
static NEVER_INLINE uintptr_t bytes_hidden(size_t size) {
    return ~(uintptr_t)memset(riffle_new_bytes(size), 7, size);
}

static void the_newest_objects_may_be_held_by_foreign_code_alone(void **state) {
    struct stage *stage = stage_new(*state, SENDS_NO_SIGNAL);
    stage_run_to(stage, BEFORE(PHASE_INIT_MARK));
    volatile uintptr_t large = bytes_hidden(MB);
    volatile uintptr_t small = bytes_hidden(48);
    stack_scrub();
    stage_await_request(stage);
    assert_true(signal_self());
    cycle_await(stage);
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), MB, 2 * MB);
    assert_true(bitmap_test(&stage->collector->space, BITMAP_LIVE, ~small));
    stage_scribble(stage);
    assert_true(((char *)~large)[MB - 1] == 7 && ((char *)~small)[47] == 7);
    stage_free(stage);
}

/* The fiber is registered over the caller's own stack, so that no stack has to be switched. */
static NEVER_INLINE struct stack *fiber_holding_list(void) {
    struct range own = thread_current()->stack->range;
    struct stack *fiber = (struct stack *)riffle_fiber_new((void *)own.start, range_size(own));
    capture_add(&fiber->capture, (uintptr_t)list_new(100));
    return fiber;
}

static void a_fiber_keeps_the_registers_that_its_switch_has_yet_to_reload(void **state) {
    struct stage *stage = stage_new(*state, SENDS_NO_SIGNAL);
    struct stack *fiber = fiber_holding_list();
    stage_run_to(stage, BEFORE(PHASE_INIT_MARK));
    stack_scrub();
    riffle_fiber_switch((riffle_fiber *)fiber);
    stage_await_request(stage);
    assert_true(signal_self());
    cycle_await(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 100 * 32);
    riffle_fiber_switch(NULL);
    stage_free(stage);
}

int main(void) {
    if (SANITIZED) {
        return 77; /* their runtimes put off signals, and do not follow a switch of stacks */
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_moves_under_a_computation_that_began_after_the_set_was_chosen),
        cmocka_unit_test(the_handler_declines_where_a_capture_would_be_wrong),
        cmocka_unit_test(an_interrupted_thread_gives_up_only_the_rest_of_its_buffer),
        cmocka_unit_test(a_stack_that_holds_many_objects_takes_a_second_signal),
        cmocka_unit_test(the_newest_objects_may_be_held_by_foreign_code_alone),
        cmocka_unit_test(a_fiber_keeps_the_registers_that_its_switch_has_yet_to_reload),
    };
    return variants_run(tests, COUNT_OF(tests));
}
