/* The races of evacuation and of updating references, each held open at a breakpoint. */
#include "tests/support/stage.h"

/* Root 0 holds the node 1, whose `next` is the node 2. Both are in the collection set. */
static struct stage *pair_run_to(void **state, struct place place) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], node_new(1, node_new(2, NULL)));
    stage_run_to(stage, place);
    assert_true(space_is_collected(&stage->collector->space, slot_peek(&stage->roots[0])));
    return stage;
}

static void stage_conclude(struct stage *stage) {
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void *root_load(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    void *object = riffle_load(&stage->roots[0]);
    riffle_detach();
    return object;
}

static void a_load_copies_the_object_and_heals_the_slot(void **state) {
    struct stage *stage = pair_run_to(state, BEFORE(PHASE_EVACUATE));
    ref_t original = slot_peek(&stage->roots[0]);
    struct node *copy = stage_node(stage, 0);
    assert_int_not_equal((ref_t)copy, original);
    assert_int_equal(slot_peek(&stage->roots[0]), (ref_t)copy);
    copy->value = 10;
    stage_finish(stage);
    stage_scribble(stage);
    assert_ptr_equal(stage_node(stage, 0), copy);
    assert_int_equal(copy->value, 10);
    assert_int_equal(riffle_load(&copy->next)->value, 2);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES), 2 * 32);
    stage_conclude(stage);
}

static void healing_does_not_undo_a_racing_store(void **state) {
    struct stage *stage = pair_run_to(state, BEFORE(PHASE_EVACUATE));
    halt_arm(&stage->barrier_halt, AT(BREAK_BEFORE_HEAL));
    pthread_t loader = thread_start(root_load, stage);
    halt_await(&stage->barrier_halt);
    riffle_store(&stage->roots[0], node_new(3, NULL));
    halt_release(&stage->barrier_halt);
    assert_int_equal(((struct node *)thread_join(loader))->value, 1);
    stage_finish(stage);
    assert_int_equal(stage_node(stage, 0)->value, 3);
    stage_conclude(stage);
}

static void a_cas_succeeds_on_the_old_address_of_the_expected_object(void **state) {
    struct stage *stage = stage_new(*state, "");
    struct node *node = node_new(1, NULL);
    for (size_t i = 0; i < 4; i++) {
        riffle_store(&stage->roots[i], i < 3 ? node : node_new(2, NULL));
    }
    stage_run_to(stage, BEFORE(PHASE_UPDATE_REFS));
    struct node *expected = stage_node(stage, 0);
    assert_int_not_equal(slot_peek(&stage->roots[1]), (ref_t)expected);
    assert_true(riffle_cas(&stage->roots[1], expected, node_new(5, NULL)));
    assert_false(riffle_cas(&stage->roots[3], expected, NULL));
    assert_ptr_equal(riffle_exchange(&stage->roots[2], NULL), expected);
    stage_finish(stage);
    assert_int_equal(stage_node(stage, 1)->value, 5);
    assert_int_equal(stage_node(stage, 3)->value, 2);
    stage_conclude(stage);
}

static void a_barrier_that_loses_the_race_leaves_no_copy(void **state) {
    struct stage *stage = pair_run_to(state, BEFORE(PHASE_EVACUATE));
    halt_arm(&stage->barrier_halt, AT(BREAK_BARRIER_COPIED));
    pthread_t loser = thread_start(root_load, stage);
    halt_await(&stage->barrier_halt);
    struct node *winner = stage_node(stage, 0);
    halt_release(&stage->barrier_halt);
    assert_ptr_equal(thread_join(loser), winner);
    stage_finish(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 2 * 32);
    stage_conclude(stage);
}

static void what_is_written_while_a_worker_copies_is_kept(void **state) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], node_new(1, NULL));
    stage_run_to(stage, AT(BREAK_WORKER_COPIED));
    assert_int_equal(stage->collector_halt.object, slot_peek(&stage->roots[0]));
    struct node *node = stage_node(stage, 0);
    uint32_t hash = riffle_hash(node);
    riffle_set_user_bits(node, RIFFLE_USER_BITS, 9);
    node->value = 7;
    stage_finish(stage);
    node = stage_node(stage, 0);
    assert_int_equal(riffle_hash(node), hash);
    assert_int_equal(riffle_user_bits(node), 9);
    assert_int_equal(node->value, 7);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 32);
    stage_conclude(stage);
}

static void a_copy_that_finds_no_room_stays_in_place(void **state) {
    struct stage *stage = pair_run_to(state, BEFORE(PHASE_EVACUATE));
    ref_t original = slot_peek(&stage->roots[0]);
    STORE(&stage->collector->evacuator->fail_one_in, 1, RELAXED);
    assert_int_equal((ref_t)stage_node(stage, 0), original);
    stage_finish(stage);
    stage_scribble(stage);
    assert_int_equal((ref_t)stage_node(stage, 0), original);
    assert_int_equal(header_tag(header_load(original)), TAG_PLAIN);
    assert_int_equal(riffle_load(&stage_node(stage, 0)->next)->value, 2);
    stage_conclude(stage);
}

static void a_bulk_copy_or_clone_carries_no_stale_reference(void **state) {
    struct stage *stage = stage_new(*state, "");
    node_slot *array = riffle_new_refs(100);
    for (long i = 0; i < 100; i++) {
        riffle_store(&array[i], node_new(i, NULL));
    }
    riffle_store(&stage->roots[0], array);
    riffle_store(&stage->roots[1], riffle_clone(array));
    stage_run_to(stage, BEFORE(PHASE_UPDATE_REFS));
    node_slot *copy = riffle_new_refs(100);
    riffle_copy_refs(copy, riffle_load(&stage->roots[0]), 100);
    riffle_store(&stage->roots[2], copy);
    riffle_store(&stage->roots[3], riffle_clone(riffle_load(&stage->roots[1])));
    stage_finish(stage);
    stage_scribble(stage);
    for (long i = 0; i < 200; i++) {
        node_slot *slots = riffle_load(&stage->roots[2 + i / 100]);
        assert_int_equal(riffle_load(&slots[i % 100])->value, i % 100);
    }
    stage_conclude(stage);
}

static void nothing_is_copied_before_the_stacks_have_pinned(void **state) {
    struct stage *stage = stage_new(*state, "");
    struct node *local = node_new(1, NULL);
    riffle_store(&stage->roots[0], local);
    stage_run_attached_to(stage, BEFORE(PHASE_PIN));
    assert_ptr_equal(thread_join(thread_start(root_load, stage)), local);
    stage_finish_attached(stage);
    assert_ptr_equal(stage_node(stage, 0), local);
    stage_conclude(stage);
}

static void a_barrier_does_not_copy_a_big_object(void **state) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], riffle_new_bytes(10000));
    stage_run_to(stage, BEFORE(PHASE_EVACUATE));
    ref_t original = slot_peek(&stage->roots[0]);
    assert_true(space_is_collected(&stage->collector->space, original));
    assert_int_equal((ref_t)riffle_load(&stage->roots[0]), original);
    stage_finish(stage);
    stage_conclude(stage);
}

static void an_object_unpinned_after_final_mark_stays_for_the_cycle(void **state) {
    struct stage *stage = stage_new(*state, "");
    struct node *pinned = node_new(1, node_new(2, NULL));
    riffle_pin(pinned);
    stage_run_to(stage, BEFORE(PHASE_EVACUATE));
    riffle_unpin(pinned);
    riffle_store(&stage->roots[0], pinned);
    stage_finish(stage);
    assert_ptr_equal(stage_node(stage, 0), pinned);
    assert_int_equal(riffle_load(&pinned->next)->value, 2);
    stage_conclude(stage);
}

static void objects_born_during_marking_are_updated(void **state) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], node_new(1, NULL));
    ref_t original = slot_peek(&stage->roots[0]);
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    node_slot *large = riffle_new_refs(10000);
    for (size_t i = 0; i < 10000; i++) {
        riffle_store(&large[i], node_new(2, stage_node(stage, 0)));
        assert_non_null(riffle_new_bytes(i % 700));
    }
    riffle_store(&large[9999], stage_node(stage, 0));
    riffle_store(&stage->roots[1], large);
    stage_finish(stage);
    ref_t moved = slot_peek(&stage->roots[0]);
    assert_int_not_equal(moved, original);
    assert_int_equal(slot_peek(&large[9999]), moved);
    for (size_t i = 0; i < 9999; i++) {
        assert_int_equal(slot_peek(&riffle_load(&large[i])->next), moved);
    }
    stage_conclude(stage);
}

static void a_thread_that_resumes_in_mid_cycle_has_the_load_barrier(void **state) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], node_new(1, NULL));
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    assert_true(RIFFLE_CONTEXT->marking && !RIFFLE_CONTEXT->forwarding);
    stage_run_attached_to(stage, BEFORE(PHASE_UPDATE_REFS));
    assert_true(!RIFFLE_CONTEXT->marking && RIFFLE_CONTEXT->forwarding);
    assert_int_not_equal(header_tag(header_load((ref_t)stage_node(stage, 0))), TAG_FORWARDED);
    stage_finish_attached(stage);
    assert_true(!RIFFLE_CONTEXT->marking && !RIFFLE_CONTEXT->forwarding);
    stage_conclude(stage);
}

/* The copy wins, and has no bits until its barrier goes on: updating must not start before. */
static void updating_waits_for_a_barrier_that_has_copied(void **state) {
    struct stage *stage = stage_new(*state, "verify=off");
    riffle_store(&stage->roots[0], node_new(1, node_new(2, NULL)));
    stage_run_to(stage, BEFORE(PHASE_EVACUATE));
    halt_arm(&stage->barrier_halt, AT(BREAK_BEFORE_HEAL));
    pthread_t loader = thread_start(root_load, stage);
    halt_await(&stage->barrier_halt);
    riffle_detach();
    halt_arm(&stage->collector_halt, BEFORE(PHASE_UPDATE_REFS));
    halt_release(&stage->collector_halt);
    struct thread *held = LIST_FIRST(&stage->collector->world.threads);
    AWAIT(LOAD(&held->state, RELAXED) == THREAD_ASKED);
    assert_int_equal(LOAD(&stage->ended[PHASE_EVACUATE], RELAXED), 0);
    halt_release(&stage->barrier_halt);
    thread_join(loader);
    halt_await(&stage->collector_halt);
    assert_int_equal(riffle_attach(stage->heap), 0);
    stage_finish(stage);
    stage_scribble(stage);
    assert_int_equal(riffle_load(&stage_node(stage, 0)->next)->value, 2);
    stage_conclude(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_load_copies_the_object_and_heals_the_slot),
        cmocka_unit_test(healing_does_not_undo_a_racing_store),
        cmocka_unit_test(a_cas_succeeds_on_the_old_address_of_the_expected_object),
        cmocka_unit_test(a_barrier_that_loses_the_race_leaves_no_copy),
        cmocka_unit_test(what_is_written_while_a_worker_copies_is_kept),
        cmocka_unit_test(a_copy_that_finds_no_room_stays_in_place),
        cmocka_unit_test(a_bulk_copy_or_clone_carries_no_stale_reference),
        cmocka_unit_test(nothing_is_copied_before_the_stacks_have_pinned),
        cmocka_unit_test(a_barrier_does_not_copy_a_big_object),
        cmocka_unit_test(an_object_unpinned_after_final_mark_stays_for_the_cycle),
        cmocka_unit_test(objects_born_during_marking_are_updated),
        cmocka_unit_test(a_thread_that_resumes_in_mid_cycle_has_the_load_barrier),
        cmocka_unit_test(updating_waits_for_a_barrier_that_has_copied),
    };
    return variants_run(tests, COUNT_OF(tests));
}
