/* Cards, promotion, and the verifier's reports of what a missing barrier does. */
#include <signal.h>

#include "tests/support/stage.h"

static const struct variant *const young = &variants[0];

static bool is_old(struct stage *stage, const void *object) {
    return bitmap_test(&stage->collector->space, BITMAP_LIVE, (ref_t)object);
}

static struct stage *stage_with_old_node(void) {
    struct stage *stage = stage_new(young, "");
    riffle_store(&stage->roots[0], node_new(0, NULL));
    stage_age(stage);
    return stage;
}

static void a_young_cycle_leaves_old_objects_alone(void **state) {
    (void)state;
    struct stage *stage = stage_with_old_node();
    riffle_store(&stage->roots[1], list_new(1000));
    stage_age(stage);
    ref_t address = slot_peek(&stage->roots[0]);
    riffle_store(&stage->roots[1], NULL);
    garbage_make(MB);
    stage_finish(stage);
    assert_int_equal(slot_peek(&stage->roots[0]), address);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 1001 * 32);
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_int_not_equal(slot_peek(&stage->roots[0]), address);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 32);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_YOUNG_CYCLES), 1);
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

static void a_young_cycle_empties_a_region_around_a_few_old_objects(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    riffle_store(&stage->roots[0], node_new(1, node_new(0, NULL)));
    stage_age(stage);
    struct node *old = riffle_load(&stage_node(stage, 0)->next);
    riffle_store(&old->other, list_new(10));
    ref_t original = slot_peek(&old->other);
    const struct space *space = &stage->collector->space;
    assert_ptr_equal(region_of(space, original), region_of(space, (ref_t)old));
    stage_finish(stage);
    stage_scribble(stage);
    assert_int_equal(slot_peek(&stage_node(stage, 0)->next), (ref_t)old);
    assert_true(list_is_whole(stage_node(stage, 0), 2));
    assert_int_not_equal(slot_peek(&old->other), original);
    assert_true(list_is_whole(riffle_load(&old->other), 10));
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 12 * 32);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void every_kind_of_store_dirties_its_card(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    riffle_store(&stage->roots[0], riffle_new_refs(1500));
    riffle_store(&stage->roots[1], riffle_new_refs(50000));
    stage_age(stage);
    for (size_t root = 0; root < 2; root++) {
        node_slot *slots = riffle_load(&stage->roots[root]);
        node_slot local[130];
        riffle_store(&slots[0], list_new(1));
        assert_true(riffle_cas(&slots[200], NULL, list_new(2)));
        assert_null(riffle_exchange(&slots[400], list_new(3)));
        riffle_fill_refs(&slots[600], list_new(4), 130);
        memset(local, 0, sizeof local);
        riffle_fill_refs(local, list_new(5), 130);
        riffle_copy_refs(&slots[1370], local, 130);
    }
    stage_finish(stage);
    stage_scribble(stage);
    static const size_t places[] = {0, 200, 400, 729, 1499};
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        node_slot *slots = riffle_load(&stage->roots[i % 2]);
        assert_true(list_is_whole(riffle_load(&slots[places[i / 2]]), (long)i / 2 + 1));
    }
    stage_free(stage);
}

static void an_old_object_written_during_marking_is_updated(void **state) {
    (void)state;
    struct stage *stage = stage_with_old_node();
    garbage_make(128 * KB); /* fills the old node's region, which then has no survivor to move */
    riffle_store(&stage->roots[1], list_new(3));
    ref_t original = slot_peek(&stage->roots[1]);
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    riffle_store(&stage_node(stage, 0)->next, stage_node(stage, 1));
    stage_finish(stage);
    assert_int_not_equal(slot_peek(&stage->roots[1]), original);
    assert_int_equal(slot_peek(&stage_node(stage, 0)->next), slot_peek(&stage->roots[1]));
    stage_free(stage);
}

static void a_copy_remembers_what_was_born_during_marking(void **state) {
    (void)state;
    for (int whole = 0; whole < 2; whole++) {
        struct stage *stage = stage_new(young, "");
        stage->order.scope = !whole ? SCOPE_YOUNG : SCOPE_WHOLE;
        riffle_store(&stage->roots[0], node_new(0, NULL));
        stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
        riffle_store(&stage_node(stage, 0)->next, list_new(10));
        stage_finish(stage);
        assert_true(is_old(stage, stage_node(stage, 0)));
        assert_false(is_old(stage, riffle_load(&stage_node(stage, 0)->next)));
        stage->order.scope = SCOPE_YOUNG;
        stage_finish(stage);
        stage_scribble(stage);
        assert_true(list_is_whole(riffle_load(&stage_node(stage, 0)->next), 10));
        stage_free(stage);
    }
}

static void an_object_promoted_before_its_first_store_has_a_card(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    struct node *node = node_new(0, NULL);
    stage_finish_attached(stage);
    assert_true(is_old(stage, node));
    riffle_store(&node->next, list_new(10));
    riffle_store(&stage->roots[0], node);
    stage_finish(stage);
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_load(&stage_node(stage, 0)->next), 10));
    stage_free(stage);
}

static void dense_survivors_are_promoted_where_they_lie(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    stage->order.selection.min_garbage_percent = 50;
    riffle_store(&stage->roots[0], node_new(0, NULL));
    ref_t dense = slot_peek(&stage->roots[0]);
    riffle_store(&stage->roots[1], list_new(20000));
    garbage_make(256 * KB);
    riffle_store(&stage->roots[2], node_new(0, NULL));
    ref_t sparse = slot_peek(&stage->roots[2]);
    stage_finish(stage);
    assert_int_equal(slot_peek(&stage->roots[0]), dense);
    assert_int_not_equal(slot_peek(&stage->roots[2]), sparse);
    assert_true(is_old(stage, stage_node(stage, 0)) && is_old(stage, stage_node(stage, 2)));
    stage_free(stage);
}

static void store_without_barrier(void) {
    struct stage *stage = stage_with_old_node();
    stage_node(stage, 0)->next = node_new(1, list_new(1))->next;
    stage_finish(stage);
}

static void store_interior_pointer(void) {
    struct stage *stage = stage_with_old_node();
    riffle_store(&stage_node(stage, 0)->other, (char *)riffle_new_bytes(64) + 16);
    stage_finish(stage);
}

static void store_past_the_end(void) {
    struct stage *stage = stage_with_old_node();
    void *bytes = riffle_new_bytes(8);
    riffle_store(&stage->roots[1], node_new(1, NULL));
    memset(bytes, 0x7C, 16);
    stage_finish(stage);
}

static void drop_without_barrier(void) {
    struct stage *stage = stage_new(&variants[2], "");
    riffle_store(&stage->roots[0], node_new(0, list_new(1)));
    stage_run_to(stage, BEFORE(PHASE_MARK));
    riffle_store(&stage->roots[1], node_new(0, riffle_load(&stage_node(stage, 0)->next)));
    memset(&stage_node(stage, 0)->next, 0, sizeof(node_slot));
    stage_finish(stage);
}

static void the_verifier_names_the_damage(void **state) {
    (void)state;
    static const struct {
        void (*mistake)(void);
        const char *holder, *problem;
    } cases[] = {
        {store_without_barrier, "field next at offset 0 of the \"struct node\"",
         "which is regular), which is young, and no dirty card"},
        {store_interior_pointer, "offset 8 of the \"struct node\"", "not the start of a live"},
        {store_past_the_end, "verifier", "damaged header"},
        {drop_without_barrier, "after Concurrent final mark", "reachable and was not marked"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = in_child(cases[i].mistake);
        assert_contains(outcome.errors, cases[i].holder);
        assert_contains(outcome.errors, cases[i].problem);
        assert_int_equal(outcome.status, 128 + SIGABRT);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_young_cycle_leaves_old_objects_alone),
        cmocka_unit_test(a_young_cycle_empties_a_region_around_a_few_old_objects),
        cmocka_unit_test(every_kind_of_store_dirties_its_card),
        cmocka_unit_test(an_old_object_written_during_marking_is_updated),
        cmocka_unit_test(a_copy_remembers_what_was_born_during_marking),
        cmocka_unit_test(an_object_promoted_before_its_first_store_has_a_card),
        cmocka_unit_test(dense_survivors_are_promoted_where_they_lie),
        cmocka_unit_test(the_verifier_names_the_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
