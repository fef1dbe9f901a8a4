/* Narrow references, through each kind of collection. */
#include <errno.h>
#include <signal.h>

#include "tests/support/stage.h"

typedef RIFFLE_REF32(struct node) narrow_slot;

struct mixed {
    narrow_slot low, high;
    RIFFLE_REF(struct node) wide;
    int plain;
    narrow_slot odd;
};
static RIFFLE_TYPE(mixed_type, struct mixed, low, high, wide, odd);

struct pair {
    RIFFLE_REF32(struct pair) left, right;
};
static RIFFLE_TYPE(pair_type, struct pair, left, right);

static void a_node_of_two_narrow_references_takes_sixteen_bytes(void **state) {
    struct stage *stage = stage_new(*state, "");
    for (int i = 0; i < 1000; i++) {
        struct pair *pair = RIFFLE_NEW(pair_type);
        riffle_store(&pair->right, riffle_load(&stage->roots[0]));
        riffle_store(&stage->roots[0], pair);
    }
    stage_finish(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 1000 * 16);
    stage_free(stage);
}

static void narrow_and_wide_fields_mix_in_one_object(void **state) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], RIFFLE_NEW(mixed_type));
    riffle_store(&stage->roots[1], riffle_new_refs32(9001));
    stage_age(stage);
    for (int round = 0; round < 3; round++) {
        garbage_make(128 * KB);
        struct mixed *mixed = riffle_load(&stage->roots[0]);
        narrow_slot *array = riffle_load(&stage->roots[1]);
        mixed->plain = -8;
        riffle_store(&mixed->low, list_new(1));
        riffle_store(&mixed->high, list_new(2));
        riffle_store(&mixed->wide, list_new(3));
        riffle_store(&mixed->odd, list_new(4));
        riffle_store(&array[1], list_new(5));
        riffle_copy_refs32(&array[9000], &array[1], 1);
        riffle_store(&stage->roots[2], riffle_clone(mixed));
        uintptr_t before = (uintptr_t)riffle_load(&mixed->odd);
        stage->order.stopped = round == 1;
        stage->order.scope = round == 2 ? SCOPE_FULL : stage->scope;
        stage_finish(stage);
        stage_scribble(stage);
        for (size_t root = 0; root <= 2; root += 2) {
            mixed = riffle_load(&stage->roots[root]);
            assert_int_equal(mixed->plain, -8);
            assert_true(list_is_whole(riffle_load(&mixed->low), 1));
            assert_true(list_is_whole(riffle_load(&mixed->high), 2));
            assert_true(list_is_whole(riffle_load(&mixed->wide), 3));
            assert_true(list_is_whole(riffle_load(&mixed->odd), 4));
        }
        assert_true(round == 1 || (uintptr_t)riffle_load(&mixed->odd) != before);
        assert_true(list_is_whole(riffle_load(&array[9000]), 5));
    }
    assert_collections(stage->heap, 1, 1, 1);
    stage_free(stage);
}

static void the_barriers_work_on_narrow_slots(void **state) {
    struct stage *stage = stage_new(*state, "");
    narrow_slot *slots = riffle_new_refs32(4);
    struct node *shared = list_new(1);
    for (size_t i = 0; i < 4; i++) {
        riffle_store(&slots[i], i < 3 ? shared : list_new(50));
    }
    riffle_store(&stage->roots[0], slots);
    stage_run_to(stage, BEFORE(PHASE_MARK));
    riffle_store(&stage->roots[1], node_new(0, riffle_load(&slots[3])));
    riffle_store(&slots[3], NULL);
    stage_run_to(stage, BEFORE(PHASE_UPDATE_REFS));
    slots = riffle_load(&stage->roots[0]);
    struct node *expected = riffle_load(&slots[0]);
    assert_ptr_not_equal(expected, shared);
    assert_true(riffle_cas(&slots[1], expected, NULL));
    assert_false(riffle_cas(&slots[3], expected, expected));
    assert_ptr_equal(riffle_exchange(&slots[2], NULL), expected);
    stage_finish(stage);
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_load(&riffle_load(&slots[0])->next), 0));
    assert_true(list_is_whole(riffle_load(&stage_node(stage, 1)->next), 50));
    stage_free(stage);
}

static void a_heap_of_thirty_two_gigabytes_can_name_its_large_objects(void **state) {
    if (UNDER_THREAD_SANITIZER) {
        skip(); /* it leaves too few addresses */
    }
    struct stage *stage = stage_new(*state, "max_heap=32g,region_size=512k");
    RIFFLE_REF32(void) *slots = riffle_new_refs32(3);
    riffle_store(&stage->roots[0], slots);
    for (size_t i = 0; i < 3; i++) {
        riffle_store(&slots[i], riffle_new_raw_bytes(i == 1 ? 5 * GB : 100 * KB + i));
    }
    stage_finish(stage);
    slots = riffle_load(&stage->roots[0]);
    assert_int_equal(riffle_length(riffle_load(&slots[1])), 5 * GB);
    assert_int_equal(riffle_length(riffle_load(&slots[2])), 100 * KB + 2);
    const struct space *space = &stage->collector->space;
    ref_t farthest = space->base + space->size - NARROW_PAGE + LARGE_LEAD;
    assert_int_equal(narrow_decode(space->base, narrow_encode(space->base, farthest)), farthest);
    stage_free(stage);
}

static void use_narrow_in_a_larger_heap(void) {
    static RIFFLE_TYPE(late_type, struct pair, left);
    riffle_map *map = riffle_map_new();
    REQUIRE(map && riffle_map_set(map, 0, RIFFLE_MAP_NARROW, 2, NULL));
    riffle_type *early_type =
        riffle_type_create(&(riffle_layout){.name = "early", .size = 8, .map = map}, NULL);
    riffle_map_free(map);
    REQUIRE(early_type);
    heap_new("max_heap=33g");
    for (int i = 0; i < 3; i++) {
        REQUIRE(node_new(1, NULL) && !RIFFLE_NEW(late_type) && errno == EOVERFLOW);
        errno = 0;
        REQUIRE(node_new(1, NULL) && !riffle_new(early_type) && errno == EOVERFLOW);
        REQUIRE(!riffle_new_refs32(1) && errno == EOVERFLOW);
    }
}

/* It stands for a heap with no max_heap on a machine of 64 GB. */
static void a_heap_that_was_given_no_size_lowers_its_limit(void **state) {
    if (UNDER_THREAD_SANITIZER) {
        skip(); /* it leaves too few addresses */
    }
    struct stage *stage = stage_new(*state, "max_heap=48g,region_size=512k");
    stage->heap->may_narrow = true;
    riffle_store(&stage->roots[1], riffle_new_bytes(MB));
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_MAX_HEAP_BYTES), 48 * GB);
    RIFFLE_REF32(void) *slots = riffle_new_refs32(2);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_MAX_HEAP_BYTES), 32 * GB);
    riffle_store(&stage->roots[0], slots);
    riffle_store(&slots[0], riffle_load(&stage->roots[1]));
    riffle_store(&slots[1], list_new(3));
    riffle_store(&stage->roots[1], NULL);
    stage_finish(stage);
    stage_scribble(stage);
    slots = riffle_load(&stage->roots[0]);
    assert_int_equal(riffle_length(riffle_load(&slots[0])), MB);
    assert_true(list_is_whole(riffle_load(&slots[1]), 3));
    assert_true(!riffle_new_raw_bytes(33 * GB) && errno == ENOMEM);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void store_a_literal_in_a_narrow_slot(void) {
    heap_new("max_heap=8m");
    RIFFLE_REF32(const char) *slot = riffle_new_refs32(1);
    riffle_store(slot, (const char *)"literal");
}

static void what_a_narrow_slot_cannot_hold_is_refused_clearly(void **state) {
    (void)state;
    struct outcome outcome = in_child(store_a_literal_in_a_narrow_slot);
    assert_contains(outcome.errors, "a RIFFLE_REF32 holds NULL or an object of its heap");
    assert_int_equal(outcome.status, 128 + SIGABRT);
    if (!UNDER_THREAD_SANITIZER) {
        outcome = in_child(use_narrow_in_a_larger_heap);
        assert_string_equal(outcome.errors, "riffle: warning: type \"struct pair\" has narrow "
                                            "references, which need a max_heap of at most 32g\n");
        assert_int_equal(outcome.status, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_of_two_narrow_references_takes_sixteen_bytes),
        cmocka_unit_test(narrow_and_wide_fields_mix_in_one_object),
        cmocka_unit_test(the_barriers_work_on_narrow_slots),
        cmocka_unit_test(a_heap_of_thirty_two_gigabytes_can_name_its_large_objects),
        cmocka_unit_test(a_heap_that_was_given_no_size_lowers_its_limit),
        cmocka_unit_test(what_a_narrow_slot_cannot_hold_is_refused_clearly),
    };
    return variants_run(tests, COUNT_OF(tests));
}
