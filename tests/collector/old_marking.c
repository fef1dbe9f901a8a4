/* Old marking runs between young cycles, while the program changes what it has traced. */
#include "collect/old_marking.h"
#include "tests/support/stage.h"

#define LENGTH 20000

struct holder {
    RIFFLE_WEAK_REF(struct node) weak;
    RIFFLE_SOFT_REF(struct node) soft;
    RIFFLE_REF(riffle_ephemeron) pairs[2];
};
static RIFFLE_TYPE(holder_type, struct holder, weak, soft, pairs);

static struct stage *stage_with_old(void (*build)(struct stage *)) {
    struct stage *stage = stage_new(&variants[0], "");
    build(stage);
    stage_age(stage);
    return stage;
}

static void cycle(struct stage *stage, bool young, bool uses_old_marking) {
    enum scope with = young ? SCOPE_SEEDING : SCOPE_INHERITING;
    enum scope without = young ? SCOPE_YOUNG : SCOPE_WHOLE;
    stage->order.scope = uses_old_marking ? with : without;
    stage_finish(stage);
}

static bool steps_are_spent(void *steps) {
    return FETCH_SUB((long *)steps, 1, RELAXED) <= 0;
}

static void old_mark(struct stage *stage, long steps) {
    riffle_blocking_begin();
    control_borrow(&stage->heap->control);
    old_marking_advance(stage->collector, steps_are_spent, &steps);
    control_give_back(&stage->heap->control);
    riffle_blocking_end();
}

static bool is_old_marked(struct stage *stage, const void *object) {
    return bitmap_test(&stage->collector->space, BITMAP_OLD_MARK, (ref_t)object);
}

static struct node *list_last(struct node *list) {
    while (riffle_load(&list->next)) {
        list = riffle_load(&list->next);
    }
    return list;
}

static void lists_build(struct stage *stage) {
    riffle_store(&stage->roots[0], list_new(LENGTH));
    riffle_store(&stage->roots[1], list_new(LENGTH));
    riffle_store(&stage->roots[2], riffle_new_refs(LENGTH));
}

static void young_cycles_free_memory_while_old_objects_are_marked(void **state) {
    (void)state;
    struct stage *stage = stage_with_old(lists_build);
    riffle_store(&stage->roots[1], NULL);
    cycle(stage, true, true);
    size_t old = riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES);
    unsigned young = 1;
    for (; stage->collector->old_marking == OLD_MARKING_UNDER_WAY; young++) {
        old_mark(stage, 3);
        garbage_make(8 * MB); /* in all, more than the heap holds */
        cycle(stage, true, false);
        assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_USED_BYTES), old, old + MB);
    }
    assert_true(young > 5 && is_old_marked(stage, list_last(stage_node(stage, 0))));
    cycle(stage, false, true);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), old - LENGTH * 32);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_YOUNG_CYCLES), young);
    assert_collections(stage->heap, young + 1, 0, 0);
    assert_true(list_is_whole(stage_node(stage, 0), LENGTH));
    stage_free(stage);
}

/* Each list ends up behind a traced object alone, and its card is cleaned by a young cycle or not.
 */
static void what_is_hidden_behind_a_traced_object_is_found(void **state) {
    (void)state;
    for (int round = 0; round < 8; round++) {
        struct stage *stage = stage_with_old(lists_build);
        cycle(stage, true, true);
        struct node *list = stage_node(stage, 1);
        struct node *rest = round & 1 ? riffle_exchange(&list->next, NULL) : list_new(LENGTH - 1);
        riffle_store(&stage->roots[3], rest);
        old_mark(stage, LONG_MAX);
        assert_false(is_old_marked(stage, rest));
        any_slot *slot = round & 2 ? (any_slot *)&stage_node(stage, 0)->other
                                   : (any_slot *)riffle_load(&stage->roots[2]) + LENGTH - 1;
        riffle_store(slot, riffle_exchange(&stage->roots[3], NULL));
        if (round & 4) {
            cycle(stage, true, false);
        }
        cycle(stage, false, true);
        stage_scribble(stage);
        rest = round & 2 ? riffle_load(&stage_node(stage, 0)->other)
                         : riffle_load((any_slot *)riffle_load(&stage->roots[2]) + LENGTH - 1);
        assert_true(list_is_whole(rest, LENGTH - 1));
        assert_collections(stage->heap, round & 4 ? 3 : 2, 0, 0);
        stage_free(stage);
    }
}

static void holder_build(struct stage *stage) {
    struct holder *holder = RIFFLE_NEW(holder_type);
    riffle_store(&holder->weak, node_new(1, NULL));
    riffle_store(&holder->soft, node_new(2, NULL));
    riffle_store(&holder->pairs[0], riffle_ephemeron_new(node_new(3, NULL), list_new(10)));
    riffle_store(&holder->pairs[1], riffle_ephemeron_new(node_new(4, NULL), list_new(10)));
    riffle_store(&stage->roots[0], holder);
    riffle_store(&stage->roots[1], riffle_load(&holder->weak));
    for (size_t i = 0; i < 2; i++) {
        riffle_store(&stage->roots[2 + i], riffle_ephemeron_key(riffle_load(&holder->pairs[i])));
    }
}

static void weak_slots_of_traced_objects_are_judged_by_the_last_cycle(void **state) {
    (void)state;
    struct stage *stage = stage_with_old(holder_build);
    riffle_fill_refs(&stage->roots[1], NULL, 3);
    cycle(stage, true, true);
    old_mark(stage, LONG_MAX);
    struct holder *holder = riffle_load(&stage->roots[0]);
    assert_true(is_old_marked(stage, riffle_load(&holder->pairs[0])));
    riffle_store(&stage->roots[1], riffle_ephemeron_key(riffle_load(&holder->pairs[0])));
    cycle(stage, true, false);
    cycle(stage, false, true);
    stage_scribble(stage);
    holder = riffle_load(&stage->roots[0]);
    assert_null(riffle_load(&holder->weak));
    assert_int_equal(riffle_load(&holder->soft)->value, 2);
    assert_true(list_is_whole(riffle_ephemeron_value(riffle_load(&holder->pairs[0])), 10));
    assert_null(riffle_ephemeron_key(riffle_load(&holder->pairs[1])));
    assert_collections(stage->heap, 3, 0, 0);
    stage_free(stage);
}

/* A worker reads the stack of a thread that blocks, and one that polls reads its own. */
static void a_local_and_an_old_handle_seed_it(void **state) {
    (void)state;
    for (int polls = 0; polls < 2; polls++) {
        struct stage *stage = stage_with_old(lists_build);
        riffle_handle *handle = riffle_handle_new(riffle_exchange(&stage->roots[1], NULL));
        cycle(stage, true, false);
        struct node *list = riffle_exchange(&stage->roots[0], NULL);
        stage->order.scope = SCOPE_SEEDING;
        if (polls) {
            stage_poll_to(stage, BEFORE(PHASE_MARK));
        }
        stage_finish_attached(stage);
        old_mark(stage, LONG_MAX);
        assert_true(is_old_marked(stage, list_last(list)));
        assert_true(is_old_marked(stage, list_last(riffle_handle_get(handle))));
        riffle_keep_alive(list);
        stage_free(stage);
    }
}

/* No root leads straight to the large object, so only its mark keeps it. */
static void chain_build(struct stage *stage) {
    node_slot *large = riffle_new_refs(LENGTH);
    riffle_store(&large[LENGTH - 1], list_new(LENGTH));
    riffle_store(&stage->roots[0], node_new(0, NULL));
    riffle_store(&stage_node(stage, 0)->other, large);
}

static struct node *chain_list(struct stage *stage) {
    return riffle_load((node_slot *)riffle_load(&stage_node(stage, 0)->other) + LENGTH - 1);
}

static void the_last_cycle_finishes_it_from_any_point_and_leaves_no_mark_behind(void **state) {
    (void)state;
    struct stage *stage = stage_with_old(chain_build);
    size_t old = riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES);
    const long steps[] = {1, 3, 10, LONG_MAX, LONG_MAX};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        cycle(stage, true, true);
        old_mark(stage, steps[i]);
        assert_int_equal(is_old_marked(stage, list_last(chain_list(stage))), steps[i] == LONG_MAX);
        cycle(stage, false, true);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), old);
        stage_scribble(stage);
        assert_true(list_is_whole(chain_list(stage), LENGTH));
    }
    assert_collections(stage->heap, 2 * COUNT_OF(steps), 0, 0);
    stage_free(stage);
}

/* A full collection may take over at any point, and uses the same bitmap for another purpose. */
static void a_cycle_that_does_not_inherit_the_marks_clears_them_first(void **state) {
    (void)state;
    struct stage *stage = stage_with_old(lists_build);
    cycle(stage, true, true);
    old_mark(stage, LONG_MAX);
    assert_true(is_old_marked(stage, list_last(stage_node(stage, 0))));
    stage->order.scope = SCOPE_WHOLE;
    stage_run_to(stage, BEFORE(PHASE_MARK));
    assert_false(is_old_marked(stage, list_last(stage_node(stage, 0))));
    stage_finish(stage);
    assert_true(list_is_whole(stage_node(stage, 0), LENGTH));
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

static void a_collection_that_is_asked_for_drops_the_marks(void **state) {
    (void)state;
    for (int kind = 0; kind < 4; kind++) {
        struct stage *stage = stage_with_old(lists_build);
        size_t old = riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES);
        cycle(stage, true, true);
        old_mark(stage, kind & 1 ? LONG_MAX : 3);
        riffle_store(&stage->roots[1], NULL);
        collect_detached(stage->heap, kind & 2 ? RIFFLE_COLLECT_FULL : RIFFLE_COLLECT_CONCURRENT);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), old - LENGTH * 32);
        assert_false(work_pool_has_work(&stage->collector->old_marker.pool));
        cycle(stage, true, true);
        cycle(stage, false, true); /* which has all the tracing left to do */
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), old - LENGTH * 32);
        assert_true(list_is_whole(stage_node(stage, 0), LENGTH));
        stage_free(stage);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(young_cycles_free_memory_while_old_objects_are_marked),
        cmocka_unit_test(what_is_hidden_behind_a_traced_object_is_found),
        cmocka_unit_test(weak_slots_of_traced_objects_are_judged_by_the_last_cycle),
        cmocka_unit_test(a_local_and_an_old_handle_seed_it),
        cmocka_unit_test(the_last_cycle_finishes_it_from_any_point_and_leaves_no_mark_behind),
        cmocka_unit_test(a_cycle_that_does_not_inherit_the_marks_clears_them_first),
        cmocka_unit_test(a_collection_that_is_asked_for_drops_the_marks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
