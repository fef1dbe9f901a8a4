/* What a program's own tests use to provoke the collector, and calls that are given the wrong
 * thing.
 */
#include <errno.h>
#include <riffle/containers.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/fixture.h"

static bool callback_forbidden(riffle_heap *heap, size_t bytes, void *argument) {
    (void)heap, (void)bytes, (void)argument;
    REQUIRE(false);
    return false;
}

enum { WAYS = 7 };

static void *allocate_by(unsigned way, void *array) {
    switch (way) {
    case 0:
        return RIFFLE_NEW(node_type);
    case 1:
        return riffle_new_bytes(10);
    case 2:
        return riffle_new_raw_bytes(MB);
    case 3:
        return riffle_strdup("text");
    case 4:
        return riffle_clone(array);
    case 5:
        return riffle_grow(array, 500);
    default:
        return RIFFLE_NEW_STRUCTS(node_type, 3);
    }
}

static void the_chosen_allocation_fails_once_however_it_is_made(void **state) {
    (void)state;
    for (unsigned chosen = 0; chosen < 2 * WAYS; chosen++) {
        riffle_heap *heap = heap_new("max_heap=64m,fail_allocation=%u", chosen + 2);
        riffle_on_out_of_memory(heap, callback_forbidden, NULL);
        void *array = riffle_new_refs(3);
        for (unsigned n = 0; n < 3 * WAYS; n++) {
            errno = 0;
            assert_int_equal(allocate_by(n % WAYS, array) == NULL, n == chosen);
            assert_int_equal(errno, n == chosen ? ENOMEM : 0);
        }
        riffle_error error;
        assert_true(riffle_explain_out_of_memory(&error));
        assert_contains(error.message, "fail_allocation");
        assert_collections(heap, 0, 0, 0);
        riffle_heap_destroy(heap);
    }
}

static NEVER_INLINE void watched_make(node_slot *root) {
    riffle_store(root, node_new(7, NULL));
}

/* How often, in `count` allocations, the slot's word changes. The heap has room for the whole
 * quarantine, so two moves never end at the old address. Other cycles may come in between. */
static unsigned moves_count(const char *options, unsigned count) {
    static node_slot root;
    riffle_heap *heap = heap_new("max_heap=256m,%s", options);
    riffle_store(&root, NULL);
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    watched_make(&root);
    riffle_detach();
    assert_int_equal(riffle_attach_precise(heap), 0);
    unsigned moves = 0;
    for (uintptr_t before = (uintptr_t)riffle_load(&root); count--;) {
        assert_non_null(riffle_new_bytes(8));
        moves += (uintptr_t)riffle_load(&root) != before;
        before = (uintptr_t)riffle_load(&root);
    }
    assert_int_equal(riffle_load(&root)->value, 7);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    riffle_heap_destroy(heap);
    return moves;
}

static void objects_move_from_the_first_allocations_on(void **state) {
    (void)state;
    assert_int_equal(moves_count("poison=on", 10), 10);
    assert_in_range(moves_count("check=on", 10), 5, 10);
    assert_in_range(moves_count("poison=on", 300), 40, 200);
    assert_int_equal(moves_count("move_every=1", 300), 300);
    assert_in_range(moves_count("move_every=50", 300), 6, 30);
}

static void under_check_growing_always_copies(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m,check=on");
    char *text = riffle_grow(riffle_strdup("abc"), 100);
    char *grown = riffle_grow(text, 101);
    assert_ptr_not_equal(grown, text);
    assert_string_equal(grown, "abc");
    assert_string_equal(text, "");
    riffle_heap_destroy(heap);
}

/* Each allocation collects, and moves the old array if nothing but its holder leads to it. */
static any_slot *outgrown_new(void) {
    heap_new("max_heap=16m,check=on,move_every=1");
    struct node *holder = node_new(0, NULL);
    riffle_store(&holder->other, riffle_new_refs(2));
    any_slot *grown = riffle_grow(riffle_load(&holder->other), 3);
    riffle_store(&grown[1], node_new(1, NULL));
    (void)fputs("the new array takes stores\n", stderr);
    return riffle_load(&holder->other);
}

static void store_through_the_old_pointer(void) {
    any_slot *row = outgrown_new();
    riffle_store(&row[1], node_new(2, NULL));
}

static void load_through_it_in_a_checking_build(void) {
    riffle_check_(&outgrown_new()[1], RIFFLE_WIDE_, NULL, "rows.c", 7);
}

static void check_stops_a_store_to_an_array_that_has_been_outgrown(void **state) {
    (void)state;
    struct outcome outcome = in_child(store_through_the_old_pointer);
    assert_contains(outcome.errors, "the new array takes stores");
    assert_contains(outcome.errors, "an array that riffle_grow has replaced");
    assert_int_equal(outcome.status, 128 + SIGABRT);
    outcome = in_child(load_through_it_in_a_checking_build);
    assert_contains(outcome.errors, "rows.c:7");
    assert_contains(outcome.errors, "an array that riffle_grow has replaced");
}

static void grow_from_the_middle(void) {
    heap_new("max_heap=16m,check=on");
    REQUIRE(riffle_grow(riffle_strdup("a text of over sixteen bytes") + 16, 100));
}

static void resize_a_literal(void) {
    heap_new("max_heap=16m,check=on");
    REQUIRE(riffle_resize("not in the heap", 100));
}

static void clone_a_field(void) {
    heap_new("max_heap=16m,check=on");
    REQUIRE(riffle_clone((char *)node_new(0, NULL) + 8));
}

static void check_stops_a_copy_of_what_is_no_object(void **state) {
    (void)state;
    void (*const slips[])(void) = {grow_from_the_middle, resize_a_literal, clone_a_field};
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        struct outcome outcome = in_child(slips[i]);
        assert_contains(outcome.errors, "no object of the heap starts there");
        assert_int_equal(outcome.status, 128 + SIGABRT);
    }
}

static void tagged_root_add_untyped(void) {
    static RIFFLE_TAGGED(1, 0) root;
    REQUIRE(riffle_root_add(heap_new("max_heap=16m,check=on"), (void *)&root, 1) == 0);
    riffle_store_word(&root, (uintptr_t)node_new(0, NULL) | 2);
}

static void check_stops_a_tagged_root_that_has_lost_its_mask(void **state) {
    (void)state;
    struct outcome outcome = in_child(tagged_root_add_untyped);
    assert_contains(outcome.errors, "is a root of another kind");
    assert_int_equal(outcome.status, 128 + SIGABRT);
}

static void slots_map_twice(void) {
    void *values[2] = {0};
    void **top = values + 2;
    riffle_value_stack stacks[2];
    heap_new("max_heap=16m,check=on");
    riffle_frame_push_stack(&stacks[0], values, &top);
    riffle_frame_push_stack(&stacks[1], values + 1, &top);
    garbage_make(KB);
}

static void check_stops_a_slot_that_is_in_two_frames(void **state) {
    (void)state;
    struct outcome outcome = in_child(slots_map_twice);
    assert_contains(outcome.errors, "is in two frames or maps at once");
    assert_int_equal(outcome.status, 128 + SIGABRT);
}

#define assert_invalid(call)                                                                       \
    do {                                                                                           \
        errno = 0;                                                                                 \
        assert_true(!(call) && errno == EINVAL);                                                   \
    } while (0)

static void null_for_a_vector_is_invalid(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m");
    assert_invalid(riffle_vector_length(NULL));
    assert_invalid(riffle_vector_get(NULL, 0));
    assert_invalid(riffle_vector_set(NULL, 0, NULL));
    assert_invalid(riffle_vector_push(NULL, NULL));
    assert_invalid(riffle_vector_pop(NULL));
    assert_invalid(riffle_vector_remove(NULL, 0, 0));
    assert_invalid(riffle_vector_resize(NULL, 1));
    assert_invalid(riffle_vector_slots(NULL));
    assert_invalid(riffle_clone(riffle_vector_new()));
    assert_invalid(riffle_clone(NULL));
    assert_invalid(riffle_strdup(NULL));
    assert_invalid(riffle_strndup(NULL, 1));
    riffle_heap_destroy(heap);
}

static void null_for_a_table_or_a_key_is_invalid(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m");
    riffle_table *table = riffle_table_new(0);
    for (int i = 0; i < 2; i++) {
        riffle_table *given = i ? table : NULL;
        const char *key = i ? NULL : "k";
        assert_invalid(riffle_table_get(given, key, 1));
        assert_invalid(riffle_table_put(given, key, 1, table));
        assert_invalid(riffle_table_put_if_absent(given, key, 1, table));
        assert_invalid(riffle_table_remove(given, key, 1));
        assert_int_equal(riffle_table_replace(given, key, 1, NULL, table), EINVAL);
        assert_invalid(riffle_table_next(given, i ? NULL : &(riffle_table_entry){0}));
    }
    assert_invalid(riffle_table_count(NULL));
    assert_invalid(riffle_identity_table_get(NULL, table));
    assert_invalid(riffle_identity_table_put(NULL, table, table));
    assert_invalid(riffle_clone(table));
    assert_int_equal(riffle_table_count(table), 0);
    assert_true(riffle_table_put(table, NULL, 0, table));
    riffle_heap_destroy(heap);
}

struct dynamic {
    RIFFLE_CONSERVATIVE_WORD word;
};
static RIFFLE_TYPE(dynamic_type, struct dynamic, word);

static void a_local_object_cannot_have_a_conservative_word(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m");
    riffle_frame frame;
    RIFFLE_LOCAL(struct dynamic) storage;
    riffle_frame_push(&frame, NULL, NULL);
    assert_invalid(riffle_local_new(&frame, &dynamic_type, &storage, sizeof storage));
    riffle_frame_pop(&frame);
    riffle_heap_destroy(heap);
}

static void finalizer_count(void *object, void *count) {
    REQUIRE(((struct node *)object)->value == 7);
    ++*(size_t *)count;
}

static void finalizer_renew(void *object, void *count) {
    finalizer_count(object, count);
    REQUIRE(riffle_add_finalizer(object, finalizer_renew, count) == 0);
}

static void all_finalizers_run_once_and_one_that_renews_itself_ends(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m");
    size_t count = 0;
    struct node *list = NULL;
    for (int i = 0; i < 1000; i++) {
        struct node *node = node_new(7, list);
        assert_int_equal(riffle_add_finalizer(node, finalizer_count, &count), 0);
        list = i % 2 ? node : list;
    }
    assert_int_equal(riffle_remove_finalizers(list), 0);
    riffle_handle *live = riffle_handle_new(list);
    riffle_detach();
    assert_int_equal(riffle_run_all_finalizers(heap), 999);
    assert_int_equal(riffle_run_all_finalizers(heap), 0);
    assert_true(count == 999 && !riffle_current_heap());
    assert_int_equal(riffle_attach(heap), 0);
    assert_int_equal(riffle_add_finalizer(riffle_handle_get(live), finalizer_renew, &count), 0);
    assert_int_equal(riffle_run_all_finalizers(heap), 16);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_chosen_allocation_fails_once_however_it_is_made),
        cmocka_unit_test(objects_move_from_the_first_allocations_on),
        cmocka_unit_test(under_check_growing_always_copies),
        cmocka_unit_test(check_stops_a_store_to_an_array_that_has_been_outgrown),
        cmocka_unit_test(check_stops_a_copy_of_what_is_no_object),
        cmocka_unit_test(check_stops_a_tagged_root_that_has_lost_its_mask),
        cmocka_unit_test(check_stops_a_slot_that_is_in_two_frames),
        cmocka_unit_test(null_for_a_vector_is_invalid),
        cmocka_unit_test(null_for_a_table_or_a_key_is_invalid),
        cmocka_unit_test(a_local_object_cannot_have_a_conservative_word),
        cmocka_unit_test(all_finalizers_run_once_and_one_that_renews_itself_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
