/* When objects die, and what happens when the heap is full. The thread is precise, so that no stale
 * word on its stack keeps an object. */
#include "common.h"

#define ROOMY "max_heap=64m"

static const riffle_collection kinds[] = {RIFFLE_COLLECT_CONCURRENT, RIFFLE_COLLECT_FULL};

struct holder {
    RIFFLE_WEAK_REF(struct node) weak;
    RIFFLE_SOFT_REF(struct node) soft;
};
static RIFFLE_TYPE(holder_type, struct holder, weak, soft);

static struct holder *holder_in(struct locals *locals) {
    return locals->slot[0];
}

static void weak_fields_and_handles_read_null_once_their_object_is_dead(void **state) {
    (void)state;
    static const size_t weak_refs[] = {offsetof(struct holder, weak)};
    riffle_layout layout = {.name = "holder",
                            .size = sizeof(struct holder),
                            .weak_refs = weak_refs,
                            .weak_ref_count = 1};
    riffle_type *types[] = {&holder_type, riffle_type_create(&layout, NULL)};
    heap_open_precise(ROOMY);
    struct locals locals;
    locals_push(&locals);
    for (size_t i = 0; i < 4; i++) {
        locals.slot[0] = riffle_new(types[i / 2]);
        list_build(&locals.slot[1], 10);
        riffle_store(&holder_in(&locals)->weak, locals.slot[1]);
        riffle_handle *handle = riffle_weak_handle_new(locals.slot[1]);
        collect(kinds[i % 2]);
        assert_ptr_equal(riffle_load(&holder_in(&locals)->weak), locals.slot[1]);
        assert_true(list_is_whole(riffle_handle_get(handle), 10));
        locals.slot[1] = NULL;
        collect(kinds[i % 2]);
        assert_null(riffle_load(&holder_in(&locals)->weak));
        assert_null(riffle_handle_get(handle));
        riffle_handle_free(handle);
    }
    locals_pop(&locals);
    heap_close();
}

static void roots_handles_and_pins_keep_an_object_until_they_let_go(void **state) {
    (void)state;
    heap_open_precise(MOVING);
    node_ref *root = calloc(1, sizeof *root);
    REQUIRE(root && riffle_root_add(heap, root, 1) == 0);
    riffle_store(root, node_new(1));
    riffle_handle *handle = riffle_handle_new(node_new(2));
    struct node *pinned = node_new(3);
    riffle_pin(pinned);
    riffle_pin(pinned);
    riffle_unpin(pinned);
    riffle_pin(NULL);
    riffle_unpin(NULL);
    riffle_handle *watchers[3];
    watchers[0] = riffle_weak_handle_new(riffle_load(root));
    watchers[1] = riffle_weak_handle_new(riffle_handle_get(handle));
    watchers[2] = riffle_weak_handle_new(pinned);
    collect_both_ways();
    assert_ptr_equal(riffle_handle_get(watchers[2]), pinned);
    for (long i = 0; i < 3; i++) {
        struct node *node = riffle_handle_get(watchers[i]);
        REQUIRE(node && node->value == i + 1);
    }
    riffle_root_remove(heap, root);
    free(root);
    riffle_handle_free(handle);
    riffle_unpin(pinned);
    collect_both_ways();
    for (size_t i = 0; i < 3; i++) {
        assert_null(riffle_handle_get(watchers[i]));
        riffle_handle_free(watchers[i]);
    }
    heap_close();
}

static void an_ephemeron_keeps_its_value_only_while_its_key_lives(void **state) {
    (void)state;
    heap_open_precise(ROOMY);
    struct locals locals;
    locals_push(&locals);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        locals.slot[0] = node_new(1);
        struct node *value = node_new(2);
        riffle_store(&value->next, locals.slot[0]); /* this must not keep the key */
        riffle_ephemeron *ephemeron = riffle_ephemeron_new(locals.slot[0], value);
        locals.slot[1] = ephemeron;
        collect(kinds[i]);
        assert_ptr_equal(riffle_ephemeron_key(locals.slot[1]), locals.slot[0]);
        assert_true(list_is_whole(riffle_ephemeron_value(locals.slot[1]), 2));
        locals.slot[0] = NULL;
        collect(kinds[i]);
        assert_null(riffle_ephemeron_key(locals.slot[1]));
        assert_null(riffle_ephemeron_value(locals.slot[1]));
    }
    locals_pop(&locals);
    heap_close();
}

static void list_finalize(void *object, void *runs) {
    REQUIRE(list_is_whole(object, 10));
    ++*(size_t *)runs;
}

static void a_finalizer_runs_once_and_only_when_the_program_asks(void **state) {
    (void)state;
    riffle_finalizer_fn *finalizer = list_finalize;
    size_t runs = 0;
    heap_open_precise(ROOMY);
    assert_int_equal(riffle_add_finalizer(&runs, finalizer, NULL), EINVAL);
    struct locals locals;
    locals_push(&locals);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        list_build(&locals.slot[0], 10);
        assert_int_equal(riffle_add_finalizer(locals.slot[0], finalizer, &runs), 0);
        riffle_handle *watcher = riffle_weak_handle_new(locals.slot[0]);
        collect(kinds[i]);
        assert_int_equal(riffle_run_finalizers(0), 0);
        locals.slot[0] = NULL;
        collect(kinds[i]);
        assert_null(riffle_handle_get(watcher));
        riffle_handle_free(watcher);
        garbage_make(MB);
        assert_int_equal(runs, i);
        assert_int_equal(riffle_run_finalizers(UINT64_C(1000000000)), 1);
        assert_int_equal(runs, i + 1);
    }
    list_build(&locals.slot[0], 10);
    assert_int_equal(riffle_add_finalizer(locals.slot[0], finalizer, &runs), 0);
    locals_pop(&locals);
    collect_both_ways();
    heap_close();
    assert_int_equal(runs, COUNT_OF(kinds));
}

static any_ref ballast;

static void a_full_heap_clears_soft_fields_gives_null_and_stays_usable(void **state) {
    (void)state;
    heap_open_precise("max_heap=8m");
    REQUIRE(riffle_root_add(heap, &ballast, 1) == 0);
    assert_true(!riffle_new_bytes(64 * MB) && errno == ENOMEM);
    assert_true(!riffle_new_refs(SIZE_MAX) && errno == ENOMEM);
    struct locals locals;
    locals_push(&locals);
    locals.slot[0] = RIFFLE_NEW(holder_type);
    list_build(&locals.slot[1], 10);
    riffle_store(&holder_in(&locals)->soft, locals.slot[1]);
    list_build(&locals.slot[1], 20);
    collect(RIFFLE_COLLECT_CONCURRENT);
    assert_true(list_is_whole(riffle_load(&holder_in(&locals)->soft), 10));

    heap_fill(&ballast);
    assert_null(riffle_load(&holder_in(&locals)->soft));
    riffle_store(&ballast, NULL);
    garbage_make(8 * MB);
    assert_true(list_is_whole(locals.slot[1], 20));
    locals_pop(&locals);
    riffle_root_remove(heap, &ballast);
    heap_close();
}

/* Refuses the first time, and makes room the second. */
static bool ballast_drop(riffle_heap *full, size_t bytes, void *calls) {
    REQUIRE(full == heap && bytes >= KB);
    if (++*(int *)calls == 1) {
        return false;
    }
    riffle_store(&ballast, NULL);
    return true;
}

static void the_out_of_memory_callback_can_refuse_or_make_room(void **state) {
    (void)state;
    riffle_out_of_memory_fn *callback = ballast_drop;
    int calls = 0;
    heap_open_precise("max_heap=8m");
    REQUIRE(riffle_root_add(heap, &ballast, 1) == 0);
    riffle_on_out_of_memory(heap, callback, &calls);
    heap_fill(&ballast);
    assert_int_equal(calls, 1);
    assert_non_null(riffle_new_bytes(4 * MB));
    assert_int_equal(calls, 2);
    riffle_on_out_of_memory(heap, NULL, NULL);
    heap_fill(&ballast);
    assert_int_equal(calls, 2);
    riffle_store(&ballast, NULL);
    riffle_root_remove(heap, &ballast);
    heap_close();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weak_fields_and_handles_read_null_once_their_object_is_dead),
        cmocka_unit_test(roots_handles_and_pins_keep_an_object_until_they_let_go),
        cmocka_unit_test(an_ephemeron_keeps_its_value_only_while_its_key_lives),
        cmocka_unit_test(a_finalizer_runs_once_and_only_when_the_program_asks),
        cmocka_unit_test(a_full_heap_clears_soft_fields_gives_null_and_stays_usable),
        cmocka_unit_test(the_out_of_memory_callback_can_refuse_or_make_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
