/* Finalizers for a whole type, finalizers across cycles, and their removal. */
#include <errno.h>

#include "tests/support/stage.h"

enum { COUNT = 1000 };

static void count_up(void *object, void *sum) {
    *(long *)sum += ((struct node *)object)->value;
}

struct flexible {
    struct node head;
    char tail[];
};

static long type_sum;

static void each_object_of_a_type_is_finalized_once(void **state) {
    static RIFFLE_TYPE(mortal_type, struct node, next, other);
    static RIFFLE_TYPE_WITH_BYTES(flexible_type, tail, struct flexible);
    struct stage *stage = stage_new(*state, "");
    type_sum = 0;
    assert_int_equal(riffle_set_type_finalizer(&mortal_type, count_up, &type_sum), 0);
    assert_int_equal(riffle_set_type_finalizer(&flexible_type, count_up, &type_sum), 0);
    assert_int_equal(riffle_set_type_finalizer(&mortal_type, count_up, NULL), EBUSY);
    assert_int_equal(riffle_set_type_finalizer(riffle_type_of(list_new(1)), count_up, NULL), EBUSY);
    for (long i = 0; i < COUNT; i++) {
        struct node *node =
            i % 2 ? riffle_new(&mortal_type) : riffle_new_flex(&flexible_type, (size_t)i);
        node->value = 1;
        riffle_store(&stage->roots[0], riffle_clone(node));
        if (i % 10 == 0) {
            assert_int_equal(riffle_remove_finalizers(node), 0);
        }
    }
    stage_finish(stage);
    assert_int_equal(riffle_run_finalizers(0), 2 * COUNT - COUNT / 10 - 1);
    riffle_store(&stage->roots[0], NULL);
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_int_equal(riffle_run_finalizers(0), 1);
    assert_int_equal(type_sum, 2 * COUNT - COUNT / 10);
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

static void a_removal_takes_back_only_what_came_before(void **state) {
    for (int aged = 0; aged < 2; aged++) {
        struct stage *stage = stage_new(*state, "");
        long before = 0;
        long after = 0;
        riffle_store(&stage->roots[0], node_new(1, NULL));
        riffle_store(&stage->roots[1], node_new(10, list_new(100)));
        for (size_t i = 0; i < 4; i++) {
            assert_int_equal(riffle_add_finalizer(stage_node(stage, i % 2), count_up, &before), 0);
        }
        if (aged) {
            stage_age(stage);
            stage->order.scope = SCOPE_WHOLE;
        }
        for (size_t i = 0; i < 2; i++) {
            assert_int_equal(riffle_remove_finalizers(stage_node(stage, i)), 0);
        }
        assert_int_equal(riffle_add_finalizer(stage_node(stage, 0), count_up, &after), 0);
        riffle_fill_refs(stage->roots, NULL, 2);
        stage_finish(stage);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 32);
        assert_int_equal(riffle_run_finalizers(0), 1);
        assert_int_equal(before, 0);
        assert_int_equal(after, 1);
        assert_int_equal(riffle_remove_finalizers(&before), EINVAL);
        stage_free(stage);
    }
}

static void removals_from_a_live_object_do_not_pile_up(void **state) {
    struct stage *stage = stage_new(*state, "");
    long sum = 0;
    riffle_store(&stage->roots[0], node_new(1, NULL));
    for (size_t i = 0; i < (size_t)100 * COUNT; i++) {
        assert_int_equal(riffle_remove_finalizers(stage_node(stage, 0)), 0);
        assert_int_equal(riffle_add_finalizer(stage_node(stage, 0), count_up, &sum), 0);
    }
    assert_true(collector_record_bytes(stage->collector) > MB);
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_in_range(collector_record_bytes(stage->collector), 1, 32 * KB);
    riffle_store(&stage->roots[0], NULL);
    stage_finish(stage);
    assert_int_equal(riffle_run_finalizers(0), 1);
    assert_int_equal(sum, 1);
    stage_free(stage);
}

static void an_object_is_kept_while_its_finalizer_is_ready(void **state) {
    struct stage *stage = stage_new(*state, "");
    long sum = 0;
    assert_int_equal(riffle_add_finalizer(node_new(7, list_new(9)), count_up, &sum), 0);
    stage_finish(stage);
    stage_finish(stage);
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 10 * 32);
    stage_scribble(stage);
    assert_int_equal(riffle_run_finalizers(0), 1);
    assert_int_equal(sum, 7);
    stage_free(stage);
}

static void an_object_that_is_born_during_a_cycle_is_finalized_by_the_next(void **state) {
    struct stage *stage = stage_new(*state, "");
    long sum = 0;
    stage_run_to(stage, AFTER(PHASE_INIT_MARK));
    assert_int_equal(riffle_add_finalizer(node_new(7, NULL), count_up, &sum), 0);
    stage_finish(stage);
    assert_int_equal(riffle_run_finalizers(0), 0);
    stage_finish(stage);
    assert_int_equal(riffle_run_finalizers(0), 1);
    assert_int_equal(sum, 7);
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

static void *finalizers_remove(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    REQUIRE(riffle_remove_finalizers(stage_node(stage, 0)) == 0);
    riffle_detach();
    return NULL;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): finalizers_take_dead fixes the type */
static bool handle_is_empty(void *unused, slot_t *handle) {
    (void)unused;
    return !*handle;
}

/* A finalizer and its removal are added during the scan, which meets only the removal. The test
 * takes the collector's two steps itself, and empties the finalizer's handle to hide it. */
static void a_removal_waits_for_a_finalizer_that_the_scan_has_missed(void **state) {
    struct stage *stage = stage_new(*state, "");
    struct finalizers *finalizers = &stage->collector->finalizers;
    long sum = 0;
    riffle_store(&stage->roots[0], node_new(1, NULL));
    thread_join(thread_start(finalizers_remove, stage));
    finalizers_visit_ready(finalizers, true, NULL, NULL);
    slot_t *hidden = collector_new_handle(thread_current(), ROOTS_FINALIZABLE, 0);
    collector_free_handle(thread_current(), ROOTS_FINALIZABLE, hidden); /* it is the next again */
    assert_int_equal(riffle_add_finalizer(stage_node(stage, 0), count_up, &sum), 0);
    thread_join(thread_start(finalizers_remove, stage));
    ref_t object = EXCHANGE(hidden, 0, RELAXED);
    assert_ptr_equal(object, stage_node(stage, 0));
    assert_null(finalizers_take_dead(finalizers, &stage->collector->space, true, handle_is_empty,
                                     NULL, NULL));
    STORE(hidden, object, RELAXED);
    riffle_store(&stage->roots[0], NULL);
    stage_finish(stage);
    assert_int_equal(riffle_run_finalizers(0), 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_object_of_a_type_is_finalized_once),
        cmocka_unit_test(a_removal_takes_back_only_what_came_before),
        cmocka_unit_test(removals_from_a_live_object_do_not_pile_up),
        cmocka_unit_test(an_object_is_kept_while_its_finalizer_is_ready),
        cmocka_unit_test(an_object_that_is_born_during_a_cycle_is_finalized_by_the_next),
        cmocka_unit_test(a_removal_waits_for_a_finalizer_that_the_scan_has_missed),
    };
    return variants_run(tests, COUNT_OF(tests));
}
