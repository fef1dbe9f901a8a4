/* A thread with a deep stack leaves its words to the deputy, and one that detaches leaves its
 * buffer to the next. */
#include <stdlib.h>

#include "tests/support/framed.h"
#include "tests/support/stage.h"

enum { DEEP = 20000 };

static size_t deputy_words(const struct stage *stage) {
    struct stack *stack = stage->collector->world.deputy.stack;
    if (!stack) {
        return 0;
    }
    lock_acquire(&stack->lock);
    size_t count = stack->capture.count;
    lock_release(&stack->lock);
    return count;
}

/* The first cycle only tells the collector how deep the stack is. */
static void cycle_answer(struct stage *stage, bool by_deputy) {
    stage_poll_to(stage, AFTER(PHASE_INIT_MARK));
    assert_int_equal(deputy_words(stage) >= DEEP, by_deputy);
    stage_poll_to(stage, AFTER(PHASE_CLEANUP));
    assert_int_equal(deputy_words(stage), 0);
    stage_finish_attached(stage);
    stage_scribble(stage);
}

static void a_deep_value_stack_is_read_by_the_workers(void **state) {
    struct stage *stage = stage_new(*state, "verify=off");
    riffle_detach();
    assert_int_equal(riffle_attach_precise(stage->heap), 0);
    uint64_t *values = calloc(DEEP, sizeof *values);
    uint64_t *top = values + DEEP;
    struct framed framed;
    riffle_value_stack stack;
    framed_push(&framed);
    assert_true(riffle_frame_push_tagged_stack(&stack, values, &top, 1, 0));
    for (int round = 0; round < 3; round++) {
        framed_list(&framed.nodes[1], 5);
        for (long i = 0; i < DEEP; i++) {
            values[i] = (uintptr_t)node_new(i + round, NULL) | (i % 2 ? 1 : 4);
        }
        cycle_answer(stage, round > 0);
        for (long i = 0; i < DEEP; i += 2) {
            assert_int_equal(((struct node *)(values[i] - 4))->value, i + round);
        }
        assert_true(list_is_whole(framed.nodes[1], 5));
    }
    stage->order.scope = SCOPE_WHOLE;
    cycle_answer(stage, true);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), (DEEP / 2 + 5) * 32);
    top = values;
    for (int round = 0; round < 2; round++) {
        cycle_answer(stage, false);
    }
    assert_null(stage->collector->world.deputy.stack);
    assert_collections(stage->heap, 6, 0, 0);
    riffle_frame_pop(&framed.frame);
    free(values);
    stage_free(stage);
}

static void deep_locals_stay_alive_and_in_place(void **state) {
    struct stage *stage = stage_new(*state, "verify=off");
    struct node *volatile nodes[DEEP];
    for (int round = 0; round < 3; round++) {
        for (long i = 0; i < DEEP; i++) {
            nodes[i] = node_new(i, list_new(1));
            garbage_make(64);
        }
        cycle_answer(stage, round > 0);
        for (long i = 0; i < DEEP; i++) {
            assert_int_equal(nodes[i]->value, i);
            assert_true(list_is_whole(riffle_load(&nodes[i]->next), 1));
        }
    }
    assert_true(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_collections(stage->heap, 3, 0, 0);
    stage_free(stage);
}

static NEVER_INLINE void callback(struct stage *stage, long value) {
    REQUIRE(riffle_attach(stage->heap) == 0);
    riffle_store(&stage->roots[0], node_new(value, stage_node(stage, 0)));
    riffle_detach();
}

static void callbacks_that_attach_share_a_buffer_but_not_across_a_handshake(void **state) {
    static const enum phase phases[] = {PHASE_INIT_MARK, PHASE_FINAL_MARK, PHASE_PIN,
                                        PHASE_EVACUATE, PHASE_CLEANUP};
    struct stage *stage = stage_new(*state, "verify=off");
    long count = 0;
    for (size_t i = 0; i <= COUNT_OF(phases); i++) {
        uint64_t before = riffle_stat(stage->heap, RIFFLE_STAT_USED_BYTES);
        riffle_detach();
        for (int calls = 0; calls < 2000; calls++) {
            callback(stage, count++);
        }
        assert_int_equal(riffle_attach(stage->heap), 0);
        assert_true(riffle_stat(stage->heap, RIFFLE_STAT_USED_BYTES) < before + 256 * KB);
        garbage_make(i ? 0 : 256 * KB);
        if (i < COUNT_OF(phases)) {
            stage_run_to(stage, AFTER(phases[i]));
        }
    }
    for (int round = 0; round < 2; round++) {
        stage_finish(stage);
        stage_scribble(stage);
        assert_true(list_is_whole(stage_node(stage, 0), count));
    }
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deep_value_stack_is_read_by_the_workers),
        cmocka_unit_test(deep_locals_stay_alive_and_in_place),
        cmocka_unit_test(callbacks_that_attach_share_a_buffer_but_not_across_a_handshake),
    };
    return variants_run(tests, COUNT_OF(tests));
}
