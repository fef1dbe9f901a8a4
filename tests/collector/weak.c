/* Weak and soft references, ephemerons and finalizers. */
#include <errno.h>

#include "tests/support/stage.h"

struct holder {
    RIFFLE_WEAK_REF(struct node) weak[3];
    RIFFLE_SOFT_REF(void) soft;
};
static RIFFLE_TYPE(holder_type, struct holder, weak, soft);

typedef RIFFLE_REF(riffle_ephemeron) pair_slot;

static struct holder *holder_of(struct stage *stage) {
    return riffle_load(&stage->roots[0]);
}

/* The first weak slot holds a list that root 1 keeps, and the second one that nothing does. */
static struct stage *stage_with_holder(void **state, const char *options) {
    struct stage *stage = stage_new(*state, options);
    riffle_store(&stage->roots[0], RIFFLE_NEW(holder_type));
    riffle_store(&stage->roots[1], list_new(10));
    riffle_store(&holder_of(stage)->weak[0], stage_node(stage, 1));
    riffle_store(&holder_of(stage)->weak[1], list_new(20));
    return stage;
}

static void assert_only_the_kept_list_is_left(struct stage *stage) {
    stage_scribble(stage);
    assert_ptr_equal(riffle_load(&holder_of(stage)->weak[0]), stage_node(stage, 1));
    assert_true(list_is_whole(stage_node(stage, 1), 10));
    assert_null(riffle_load(&holder_of(stage)->weak[1]));
}

static void each_kind_of_collection_clears_the_dead_and_follows_the_living(void **state) {
    for (int kind = 0; kind < 4; kind++) {
        struct stage *stage = stage_with_holder(state, "");
        if (kind == 3) { /* an old holder, which a young cycle finds by its card */
            stage_age(stage);
            riffle_store(&holder_of(stage)->weak[1], list_new(20));
        }
        riffle_handle *living = riffle_weak_handle_new(stage_node(stage, 1));
        riffle_handle *dying = riffle_weak_handle_new(list_new(5));
        stage->order.stopped = kind == 1;
        stage->order.scope = kind == 2 ? SCOPE_FULL : stage->scope;
        stage_finish(stage);
        assert_only_the_kept_list_is_left(stage);
        assert_ptr_equal(riffle_handle_get(living), stage_node(stage, 1));
        assert_null(riffle_handle_get(dying));
        riffle_handle_free(dying);
        assert_collections(stage->heap, kind % 3 == 0, kind == 1, kind == 2);
        stage_free(stage);
    }
}

static void a_weak_load_during_marking_keeps_its_object(void **state) {
    struct stage *stage = stage_with_holder(state, "");
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    riffle_store(&stage->roots[2], node_new(0, riffle_load(&holder_of(stage)->weak[1])));
    stage_finish(stage);
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_load(&stage_node(stage, 2)->next), 20));
    assert_ptr_equal(riffle_load(&holder_of(stage)->weak[1]),
                     riffle_load(&stage_node(stage, 2)->next));
    stage_free(stage);
}

static void after_final_mark_a_dead_object_is_null_before_it_is_cleared(void **state) {
    for (int moves = 0; moves < 2; moves++) {
        struct stage *stage = stage_with_holder(state, "");
        stage->order.selection.budget_percent = moves ? 100 : 0;
        riffle_store(&holder_of(stage)->weak[2], list_new(1));
        stage_run_to(stage, BEFORE(PHASE_WEAK));
        struct holder *holder = holder_of(stage);
        assert_int_not_equal(slot_peek(&holder->weak[1]), 0);
        assert_null(riffle_load(&holder->weak[1]));
        assert_null(riffle_load(&((struct holder *)riffle_clone(holder))->weak[1]));
        assert_true(riffle_cas(&holder->weak[2], NULL, list_new(7)));
        riffle_store(&stage->roots[2], riffle_load(&holder->weak[2]));
        stage_finish(stage);
        assert_int_equal(stage->ended[PHASE_EVACUATE], moves);
        assert_only_the_kept_list_is_left(stage);
        assert_true(list_is_whole(riffle_load(&holder_of(stage)->weak[2]), 7));
        stage_free(stage);
    }
}

static void *weak_load(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    void *object = riffle_load(&holder_of(stage)->weak[1]);
    riffle_detach();
    return object;
}

static void count_call(void *object, void *calls) {
    REQUIRE(list_is_whole(object, 20));
    ++*(int *)calls;
}

/* The finalizer is about to mark the object, which would make the held load think it alive. */
static void the_weak_phase_waits_for_a_load_that_has_read_a_dead_object(void **state) {
    struct stage *stage = stage_with_holder(state, "verify=off");
    int calls = 0;
    assert_int_equal(
        riffle_add_finalizer(riffle_load(&holder_of(stage)->weak[1]), count_call, &calls), 0);
    stage_run_to(stage, BEFORE(PHASE_WEAK));
    halt_arm(&stage->barrier_halt, AT(BREAK_WEAK_LOADED));
    pthread_t loader = thread_start(weak_load, stage);
    halt_await(&stage->barrier_halt);
    struct thread *held = LIST_FIRST(&stage->collector->world.threads);
    riffle_detach();
    halt_arm(&stage->collector_halt, AFTER(PHASE_WEAK));
    halt_release(&stage->collector_halt);
    AWAIT(LOAD(&held->state, RELAXED) == THREAD_ASKED);
    assert_int_equal(LOAD(&stage->ended[PHASE_WEAK], RELAXED), 0);
    halt_release(&stage->barrier_halt);
    assert_null(thread_join(loader));
    halt_await(&stage->collector_halt);
    assert_int_equal(riffle_attach(stage->heap), 0);
    stage_finish(stage);
    assert_int_equal(riffle_run_finalizers(0), 1);
    assert_int_equal(calls, 1);
    stage_free(stage);
}

static void stacks_still_pin_in_a_cycle_with_weak_references(void **state) {
    struct stage *stage = stage_with_holder(state, "");
    struct node *local = stage_node(stage, 1);
    assert_non_null(riffle_weak_handle_new(local));
    stage_finish_attached(stage);
    assert_int_equal(stage->ended[PHASE_WEAK] + stage->ended[PHASE_EVACUATE], 2);
    assert_ptr_equal(stage_node(stage, 1), local);
    stage_free(stage);
}

static void *full_demand(void *heap) {
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    return NULL;
}

static void a_full_collection_starts_discovery_afresh(void **state) {
    const struct place places[] = {AT(BREAK_MARK_STEP), AFTER(PHASE_MARK),
                                   AT(BREAK_REGION_EMPTIED)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct stage *stage = stage_with_holder(state, "");
        riffle_store(&stage->roots[2], riffle_ephemeron_new(list_new(1), list_new(2)));
        riffle_store(&stage->roots[3], riffle_ephemeron_new(stage_node(stage, 1), list_new(3)));
        stage_run_to(stage, places[i]);
        pthread_t demander = thread_start(full_demand, stage->heap);
        AWAIT(LOAD(&stage->heap->control.demands.interrupt, RELAXED) == INTERRUPT_ABANDON);
        riffle_detach();
        stage_finish_attached(stage);
        thread_join(demander);
        assert_int_equal(riffle_attach(stage->heap), 0);
        assert_collections(stage->heap, 0, 0, 1);
        assert_only_the_kept_list_is_left(stage);
        assert_null(riffle_ephemeron_value(riffle_load(&stage->roots[2])));
        assert_true(list_is_whole(riffle_ephemeron_value(riffle_load(&stage->roots[3])), 3));
        stage_free(stage);
    }
}

static void soft_references_go_only_when_memory_is_short(void **state) {
    struct stage *stage = stage_with_holder(state, "");
    riffle_store(&holder_of(stage)->soft, riffle_new_bytes(16 * MB));
    stage_finish(stage);
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES) / MB, 16);
    riffle_detach();
    assert_int_equal(riffle_attach_precise(stage->heap), 0); /* no stale word keeps the array */
    assert_non_null(riffle_new_bytes(20 * MB));
    assert_null(riffle_load(&holder_of(stage)->soft));
    stage_free(stage);
}

static void a_table_whose_values_point_at_their_keys_stays_flat(void **state) {
    struct stage *stage = stage_new(*state, "");
    pair_slot *table = riffle_new_refs(5000);
    riffle_store(&stage->roots[0], table);
    for (long i = 0; i < 5000; i++) {
        struct node *key = node_new(i, i % 10 ? NULL : stage_node(stage, 1));
        riffle_store(&table[i], riffle_ephemeron_new(key, node_new(-i, key)));
        riffle_store(&stage->roots[1], i % 10 ? stage_node(stage, 1) : key);
    }
    stage_finish(stage);
    stage_scribble(stage);
    for (long i = 0; i < 5000; i++) {
        struct node *key = riffle_ephemeron_key(riffle_load(&table[i]));
        struct node *value = riffle_ephemeron_value(riffle_load(&table[i]));
        assert_true(i % 10 ? !key && !value
                           : value->value == -i && riffle_load(&value->next) == key);
    }
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES),
                     40 * KB + 5000 * 40 + 500 * 2 * 32);
    stage_free(stage);
}

static void step_count(void *steps, enum breakpoint point, uintptr_t object) {
    (void)object;
    FETCH_ADD((size_t *)steps, point == BREAK_MARK_STEP, RELAXED);
}

static void notice_ignore(void *argument, const struct notice *notice) {
    (void)argument, (void)notice;
}

/* Each value is the next key, in an order in which every pass over the table would resolve few. */
static void a_long_chain_of_ephemerons_takes_linear_work(void **state) {
    enum { COUNT = 100003 };
    struct stage *stage = stage_new(*state, "");
    pair_slot *table = riffle_new_refs(COUNT);
    riffle_store(&stage->roots[0], table);
    void *key = riffle_new_bytes(20000); /* large keys are traced apart */
    riffle_store(&stage->roots[1], key);
    for (size_t i = 0; i < COUNT; i++) {
        void *next = i % 20000 == 7 ? riffle_new_bytes(20000) : node_new((long)i, NULL);
        riffle_store(&table[i * 7919 % COUNT], riffle_ephemeron_new(key, next));
        key = next;
    }
    size_t steps = 0;
    listeners_add(&stage->collector->listeners,
                  (struct listener){notice_ignore, step_count, &steps});
    stage_finish(stage);
    assert_in_range(steps, 1, 2000);
    const struct node *last =
        riffle_ephemeron_value(riffle_load(&table[(COUNT - 1) * 7919L % COUNT]));
    assert_int_equal(last->value, COUNT - 1);
    stage_free(stage);
}

static void ring_finalize(void *object, void *argument) {
    struct stage *stage = argument;
    struct node *node = object;
    REQUIRE(riffle_load(&riffle_load(&node->next)->next) == node);
    REQUIRE(list_is_whole(riffle_load(&node->other), 30));
    riffle_store(&stage->roots[node->value], node);
}

static void finalizers_run_once_also_for_cycles_and_may_revive(void **state) {
    for (int full = 0; full < 2; full++) {
        struct stage *stage = stage_new(*state, "");
        struct node *ring[2] = {node_new(0, NULL), node_new(1, NULL)};
        for (size_t i = 0; i < 2; i++) {
            riffle_store(&ring[i]->next, ring[1 - i]);
            riffle_store(&ring[i]->other, list_new(30));
            assert_int_equal(riffle_add_finalizer(ring[i], ring_finalize, stage), 0);
        }
        riffle_store(&stage->roots[2], list_new(20));
        int calls = 0;
        assert_int_equal(riffle_add_finalizer(stage_node(stage, 2), count_call, &calls), 0);
        assert_int_equal(riffle_add_finalizer(&calls, count_call, &calls), EINVAL);
        riffle_handle *weak = riffle_weak_handle_new(ring[0]);
        stage->order.scope = full ? SCOPE_FULL : stage->scope;
        for (int round = 0; round < 3; round++) { /* they wait in the queue through these */
            stage_finish(stage);
            stage_scribble(stage);
            stage->order.scope = full ? SCOPE_FULL : SCOPE_WHOLE;
        }
        assert_true(!riffle_handle_get(weak) && !stage_node(stage, 0) && !stage_node(stage, 1));
        assert_int_equal(riffle_run_finalizers(HANG), 2);
        stage_finish(stage);
        assert_ptr_equal(riffle_load(&stage_node(stage, 0)->next), stage_node(stage, 1));
        riffle_fill_refs(stage->roots, NULL, STAGE_ROOTS);
        stage_finish(stage);
        assert_int_equal(riffle_run_finalizers(0), 1);
        assert_int_equal(riffle_run_finalizers(MILLISECOND), 0);
        assert_int_equal(calls, 1);
        stage_free(stage);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_collection_clears_the_dead_and_follows_the_living),
        cmocka_unit_test(a_weak_load_during_marking_keeps_its_object),
        cmocka_unit_test(after_final_mark_a_dead_object_is_null_before_it_is_cleared),
        cmocka_unit_test(the_weak_phase_waits_for_a_load_that_has_read_a_dead_object),
        cmocka_unit_test(stacks_still_pin_in_a_cycle_with_weak_references),
        cmocka_unit_test(a_full_collection_starts_discovery_afresh),
        cmocka_unit_test(soft_references_go_only_when_memory_is_short),
        cmocka_unit_test(a_table_whose_values_point_at_their_keys_stays_flat),
        cmocka_unit_test(a_long_chain_of_ephemerons_takes_linear_work),
        cmocka_unit_test(finalizers_run_once_also_for_cycles_and_may_revive),
    };
    return variants_run(tests, COUNT_OF(tests));
}
