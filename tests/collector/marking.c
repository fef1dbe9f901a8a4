/* What marking must keep, and what it must not. */
#include <stdlib.h>

#include "tests/support/stage.h"

static uint64_t live_bytes(struct stage *stage) {
    return riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES);
}

enum dropping { BY_STORE, BY_CAS, BY_EXCHANGE, BY_COPY, BY_FILL, DROPPINGS };

static void reference_drop(struct node *holder, enum dropping dropping) {
    static const node_slot nothing;
    if (dropping == BY_STORE) {
        riffle_store(&holder->next, NULL);
    } else if (dropping == BY_CAS) {
        REQUIRE(riffle_cas(&holder->next, riffle_load(&holder->next), NULL));
    } else if (dropping == BY_EXCHANGE) {
        REQUIRE(riffle_exchange(&holder->next, NULL));
    } else if (dropping == BY_COPY) {
        riffle_copy_refs(&holder->next, &nothing, 1);
    } else {
        riffle_fill_refs(&holder->next, NULL, 1);
    }
}

/* The list moves into an object that is never traced. The thread then detaches, with the only
 * record of that in its SATB buffer. */
static void an_overwritten_reference_stays_in_the_snapshot(void **state) {
    for (enum dropping dropping = 0; dropping < DROPPINGS; dropping++) {
        struct stage *stage = stage_new(*state, "");
        riffle_store(&stage->roots[0], node_new(0, list_new(1000)));
        stage_run_to(stage, BEFORE(PHASE_MARK));
        struct node *holder = stage_node(stage, 0);
        riffle_store(&stage->roots[1], node_new(0, riffle_load(&holder->next)));
        reference_drop(holder, dropping);
        stage_finish(stage);
        stage_scribble(stage);
        assert_true(list_is_whole(riffle_load(&stage_node(stage, 1)->next), 1000));
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

static void letting_go_keeps_the_object_for_the_cycle(void **state) {
    struct stage *stage = stage_new(*state, "");
    node_slot *root = calloc(1, sizeof *root);
    assert_int_equal(riffle_root_add(stage->heap, root, 1), 0);
    riffle_store(root, list_new(10));
    riffle_handle *handle = riffle_handle_new(list_new(10));
    struct node *pinned = list_new(10);
    riffle_pin(pinned);
    stage_run_to(stage, BEFORE(PHASE_MARK));
    riffle_store(&stage->roots[0], node_new(0, riffle_load(root)));
    riffle_store(&stage->roots[1], node_new(0, riffle_handle_get(handle)));
    riffle_store(&stage->roots[2], node_new(0, pinned));
    riffle_root_remove(stage->heap, root);
    free(root);
    riffle_handle_free(handle);
    riffle_unpin(pinned);
    stage_finish(stage);
    stage_scribble(stage);
    for (size_t i = 0; i < 3; i++) {
        assert_true(list_is_whole(riffle_load(&stage_node(stage, i)->next), 10));
    }
    stage_free(stage);
}

static void a_capture_outlasts_the_thread_that_made_it(void **state) {
    struct stage *stage = stage_new(*state, "");
    struct node *list = list_new(1000);
    stage_run_attached_to(stage, BEFORE(PHASE_MARK));
    riffle_store(&stage->roots[0], node_new(0, list));
    stage_finish(stage);
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_load(&stage_node(stage, 0)->next), 1000));
    stage_free(stage);
}

static void final_mark_traces_what_the_buffers_still_hold(void **state) {
    struct stage *stage = stage_new(*state, "verify=off");
    struct node *list = list_new(400000);
    volatile uintptr_t hidden = ~(uintptr_t)list;
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    /* As if another thread had been holding it in an SATB buffer all along. */
    satb_keep(&stage->collector->marker, thread_current(), ~hidden);
    riffle_store(&stage->roots[0], (void *)~hidden);
    stage_finish(stage);
    stage_scribble(stage);
    assert_true(list_is_whole(stage_node(stage, 0), 400000));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void interior_and_end_pointers_keep_and_pin(void **state) {
    struct stage *stage = stage_new(*state, "");
    static const size_t lengths[] = {0, 8, 64, 3000, 16 * KB - 16, 64 * KB - 16, 300000};
    unsigned char *volatile inner[2 * COUNT_OF(lengths)];
    for (size_t i = 0; i < COUNT_OF(inner); i++) {
        size_t length = lengths[i / 2];
        garbage_make(1000);
        inner[i] = (unsigned char *)memset(riffle_new_bytes(length), (int)i, length) +
                   (i % 2 ? length : length / 2);
    }
    for (int round = 0; round < 3; round++) {
        stage->order.scope = round == 2 ? SCOPE_FULL : stage->scope;
        stage_finish_attached(stage);
        stage_scribble(stage);
        for (size_t i = 0; i < COUNT_OF(inner); i++) {
            size_t length = lengths[i / 2];
            const unsigned char *bytes = inner[i] - (i % 2 ? length : length / 2);
            assert_int_equal(riffle_length(bytes), length);
            assert_true(!length || (bytes[0] == i && bytes[length - 1] == i));
        }
    }
    assert_collections(stage->heap, 2, 0, 1);
    stage_free(stage);
}

/* The dead node lies between pinned ones, too close for its memory to be reused, and its field
 * points into a region that has been. */
static void a_stack_word_revives_nothing(void **state) {
    struct stage *stage = stage_new(*state, "");
    garbage_make(200 * KB);
    struct node *list = list_new(100);
    garbage_make(200 * KB);
    riffle_pin(node_new(1, NULL));
    volatile uintptr_t hidden = ~(uintptr_t)node_new(2, list);
    riffle_pin(node_new(3, NULL));
    stage_finish(stage);
    stage_scribble(stage);
    struct node *volatile dead = (struct node *)~hidden;
    assert_int_equal(dead->value, 2);
    for (int round = 0; round < 3; round++) {
        stage->order.scope = round == 2 ? SCOPE_FULL : stage->scope;
        stage_finish_attached(stage);
        assert_false(bitmap_test(&stage->collector->space, BITMAP_LIVE, (ref_t)dead));
    }
    stage_free(stage);
}

static void a_stale_word_in_a_slot_that_is_no_root_is_not_followed(void **state) {
    struct stage *stage = stage_new(*state, "");
    any_slot *slot = malloc(sizeof *slot);
    *(uintptr_t *)slot = (uintptr_t)memset(riffle_new_bytes(64), 0xF8, 64) + 32;
    stage_run_to(stage, BEFORE(PHASE_MARK));
    riffle_store(slot, NULL);
    stage_finish(stage);
    assert_int_equal(live_bytes(stage), 0);
    free(slot);
    stage_free(stage);
}

static void a_pin_holds_one_object_and_not_its_region(void **state) {
    struct stage *stage = stage_new(*state, "");
    enum { COUNT = 300 };
    struct node **pinned = calloc(COUNT, sizeof(struct node *));
    for (long i = 0; i < COUNT; i++) {
        garbage_make(64 * KB);
        pinned[i] = node_new(i, node_new(-i, NULL));
        riffle_pin(pinned[i]);
    }
    ref_t neighbour = slot_peek(&pinned[7]->next);
    stage_finish(stage);
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_USED_BYTES), 0, 256 * KB);
    assert_int_not_equal(slot_peek(&pinned[7]->next), neighbour);
    stage_scribble(stage);
    stage_finish(stage);
    void *large = riffle_new_bytes(26 * MB);
    assert_non_null(large);
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_COMMITTED_BYTES), 26 * MB, 32 * MB);
    assert_collections(stage->heap, 2, 0, 0);
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    for (long i = 0; i < COUNT; i++) {
        assert_int_equal(pinned[i]->value, i);
        assert_int_equal(riffle_load(&pinned[i]->next)->value, -i);
    }
    free(pinned);
    stage_free(stage);
}

static void pins_refuse_no_object_that_is_larger_than_their_gaps(void **state) {
    struct stage *stage = stage_new(*state, "region_size=512k");
    while (free_set_room(&stage->collector->free_set) > 64 * KB) {
        garbage_make(16 * KB);
        riffle_pin(node_new(1, NULL));
    }
    pacer_drop_reserve(&stage->heap->control.pacer);
    any_slot *kept = riffle_new_refs(500);
    for (size_t i = 0; i < 500; i++) {
        riffle_store(&kept[i], riffle_new_bytes(20000));
        assert_non_null(riffle_load(&kept[i]));
    }
    assert_collections(stage->heap, 0, 1, 0);
    stage_free(stage);
}

static void a_long_list_and_a_huge_array_fit_the_mark_queue(void **state) {
    const long count = SANITIZED ? 500000 : 10000000;
    struct stage *stage = stage_new(*state, "max_heap=1g,region_size=512k,verify=off,"
                                            "concurrent_workers=2");
    node_slot *array = riffle_new_refs((size_t)count);
    riffle_store(&stage->roots[0], array);
    riffle_store(&stage->roots[1], list_new(count));
    for (long i = 0; i < count; i++) {
        riffle_store(&array[i], node_new(i, NULL));
    }
    stage_finish(stage);
    assert_int_equal(stage->ended[PHASE_FINAL_MARK], 1);
    assert_true(list_is_whole(stage_node(stage, 1), count));
    for (long i = 0; i < count; i++) {
        REQUIRE(riffle_load(&array[i])->value == i);
    }
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overwritten_reference_stays_in_the_snapshot),
        cmocka_unit_test(letting_go_keeps_the_object_for_the_cycle),
        cmocka_unit_test(a_capture_outlasts_the_thread_that_made_it),
        cmocka_unit_test(final_mark_traces_what_the_buffers_still_hold),
        cmocka_unit_test(interior_and_end_pointers_keep_and_pin),
        cmocka_unit_test(a_stack_word_revives_nothing),
        cmocka_unit_test(a_stale_word_in_a_slot_that_is_no_root_is_not_followed),
        cmocka_unit_test(a_pin_holds_one_object_and_not_its_region),
        cmocka_unit_test(pins_refuse_no_object_that_is_larger_than_their_gaps),
        cmocka_unit_test(a_long_list_and_a_huge_array_fit_the_mark_queue),
    };
    return variants_run(tests, COUNT_OF(tests));
}
