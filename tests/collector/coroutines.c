/* The frames of coroutines, through the calls that riffle::promise_base makes. A test's "coroutine"
 * runs from riffle_coroutine_enter_ until its thread's stack no longer points into the frame. */
#include <riffle/glue.h>

#include "tests/support/stage.h"

/* More than a thread reads at once as it resumes a frame. The local is the last. */
enum { FRAME_WORDS = 2 * CAPTURE_INLINE_WORDS + 1, LENGTH = 10 };

struct frame {
    uintptr_t others[FRAME_WORDS - 1];
    void *volatile local;
};

/* No scan reads these, as none reads a scheduler's queue. */
static struct frame *volatile frame;
static riffle_handle *watch; /* weak, on the local's object */
static volatile uintptr_t address;

static NEVER_INLINE void local_set(void *object) {
    frame->local = object;
    address = (uintptr_t)object;
    watch = riffle_weak_handle_new(object);
}

/* Root 1 holds a neighbour of the list, which shows whether a collection moved anything. */
static NEVER_INLINE void local_fill(struct stage *stage) {
    garbage_make(4 * KB);
    local_set(list_new(LENGTH));
    riffle_store(&stage->roots[1], node_new(0, NULL));
}

/* The verifier is off, because it reads every frame into the capture that the cycle uses. */
static NEVER_INLINE struct stage *stage_with_frame(const struct variant *variant) {
    struct stage *stage = stage_new(variant, "verify=off");
    frame = riffle_coroutine_new_(sizeof *frame);
    local_fill(stage);
    return stage;
}

/* A new object is never traced, so it hides the list from marking as a marked stack does. */
static NEVER_INLINE void local_take(struct stage *stage) {
    riffle_store(&stage->roots[0], node_new(0, frame->local));
    frame->local = NULL;
}

static void local_check(struct stage *stage) {
    assert_false(riffle_handle_is_cleared(watch));
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_handle_get(watch), LENGTH));
}

static void assert_in_place(void) {
    assert_int_equal((uintptr_t)riffle_handle_get(watch), address);
}

static void a_suspended_frame_keeps_and_pins_until_it_is_freed(void **state) {
    struct stage *stage = stage_with_frame(*state);
    ref_t neighbour = slot_peek(&stage->roots[1]);
    stage_finish(stage);
    assert_int_not_equal(slot_peek(&stage->roots[1]), neighbour);
    assert_in_place();
    local_check(stage);
    riffle_coroutine_free_(frame);
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_true(riffle_handle_is_cleared(watch));
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

static void a_frame_that_young_cycles_skip_is_read_by_the_others(void **state) {
    struct stage *stage = stage_with_frame(*state);
    bool young = scope_is_young(stage->order.scope);
    for (int i = 0; i < 4; i++) {
        stage_finish(stage);
    }
    assert_int_equal(stage->collector->coroutines.stack->capture.count == 0, young);
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    assert_in_place();
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_in_place();
    local_check(stage);
    assert_collections(stage->heap, 5, 0, 1);
    stage_free(stage);
}

static void resuming_marks_a_frame_that_the_collector_has_not_read(void **state) {
    struct stage *stage = stage_with_frame(*state);
    stage_run_to(stage, AT(BREAK_FRAMES_UNREAD));
    assert_true(riffle_coroutine_enter_(frame));
    local_take(stage);
    stage_finish(stage);
    local_check(stage);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void resuming_pins_a_frame_that_the_collector_has_not_read(void **state) {
    struct stage *stage = stage_with_frame(*state);
    ref_t neighbour = slot_peek(&stage->roots[1]);
    stage_run_to(stage, BEFORE(PHASE_PIN));
    stage_run_to(stage, AT(BREAK_FRAMES_UNREAD));
    assert_true(riffle_coroutine_enter_(frame));
    frame->local = NULL;
    stage_finish(stage);
    assert_int_not_equal(slot_peek(&stage->roots[1]), neighbour);
    assert_in_place();
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void a_running_frame_is_marked_with_its_stack(void **state) {
    struct stage *stage = stage_with_frame(*state);
    struct frame *volatile running = frame;
    stack_scrub();
    stage_poll_to(stage, AT(BREAK_FRAMES_UNREAD));
    local_take(stage);
    riffle_keep_alive(running);
    stage_finish(stage);
    local_check(stage);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void a_frame_that_has_rested_is_read_again_once_it_is_resumed(void **state) {
    struct stage *stage = stage_with_frame(*state);
    /* Each size has a chunk of its own, so this frame's is in the middle of the list. */
    frame = riffle_coroutine_new_(2 * sizeof *frame);
    assert_non_null(riffle_coroutine_new_(4 * sizeof *frame));
    for (int i = 0; i < 4; i++) {
        stage_finish(stage);
    }
    assert_true(riffle_coroutine_enter_(frame));
    local_fill(stage);
    stage_finish(stage);
    local_check(stage);
    assert_collections(stage->heap, 5, 0, 0);
    stage_free(stage);
}

static void a_frame_that_runs_through_many_cycles_does_not_count_as_old(void **state) {
    struct stage *stage = stage_with_frame(*state);
    struct frame *volatile running = frame;
    for (int i = 0; i < 4; i++) {
        stage_finish_attached(stage);
    }
    local_fill(stage);
    riffle_keep_alive(running);
    stage_finish(stage);
    local_check(stage);
    assert_collections(stage->heap, 5, 0, 0);
    stage_free(stage);
}

/* It was resumed before the cycle, and suspends before its thread's stack is read. So nothing notes
 * that it ran in this cycle, and yet it holds an object that is still young in the next. */
static void buffer_drop(struct stage *stage) {
    struct thread *thread = thread_current();
    thread_read_top(thread);
    labs_retire(&thread->tlab, &stage->collector->free_set);
    thread_publish_tlab(thread);
}

static void a_frame_that_suspends_as_an_epoch_begins_keeps_a_new_object(void **state) {
    struct stage *stage = stage_with_frame(*state);
    stack_scrub();
    stage_run_attached_to(stage, AT(BREAK_BARRIERS_ON));
    stage_run_attached_to(stage, AT(BREAK_EPOCH_BEGUN));
    buffer_drop(stage); /* it is condemned */
    local_set(node_new(0, NULL));
    halt_arm(&stage->collector_halt, BEFORE(PHASE_MARK));
    stage_await_request(stage);
    riffle_detach();
    halt_await(&stage->collector_halt);
    assert_int_equal(riffle_attach(stage->heap), 0);
    for (int i = 0; i < 4; i++) {
        stage_finish(stage);
    }
    assert_false(riffle_handle_is_cleared(watch));
    assert_collections(stage->heap, 4, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_suspended_frame_keeps_and_pins_until_it_is_freed),
        cmocka_unit_test(a_frame_that_young_cycles_skip_is_read_by_the_others),
        cmocka_unit_test(resuming_marks_a_frame_that_the_collector_has_not_read),
        cmocka_unit_test(resuming_pins_a_frame_that_the_collector_has_not_read),
        cmocka_unit_test(a_running_frame_is_marked_with_its_stack),
        cmocka_unit_test(a_frame_that_has_rested_is_read_again_once_it_is_resumed),
        cmocka_unit_test(a_frame_that_runs_through_many_cycles_does_not_count_as_old),
        cmocka_unit_test(a_frame_that_suspends_as_an_epoch_begins_keeps_a_new_object),
    };
    return variants_run(tests, COUNT_OF(tests));
}
