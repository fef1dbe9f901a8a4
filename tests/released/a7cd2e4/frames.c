/* Reference maps, narrow references, precise frames, frame-local objects and inspection. */
#include <unistd.h>

#include "common.h"

typedef RIFFLE_REF32(struct node) narrow_ref;

struct twins {
    narrow_ref left, right;
};
static RIFFLE_TYPE(twins_type, struct twins, left, right);

static riffle_map *map_of(size_t offset, unsigned kind, size_t count) {
    riffle_map *map = riffle_map_new();
    REQUIRE(map && riffle_map_set(map, offset, kind, count, NULL));
    return map;
}

static void maps_are_built_merged_compared_and_printed(void **state) {
    (void)state;
    riffle_map *map = map_of(0, RIFFLE_MAP_WIDE, 1);
    riffle_map *narrow = map_of(12, RIFFLE_MAP_NARROW, 1);
    assert_true(riffle_map_merge(map, narrow, NULL));
    assert_int_equal(riffle_map_entry(map, 0), RIFFLE_MAP_WIDE);
    assert_int_equal(riffle_map_entry(map, 8), RIFFLE_MAP_NARROW_HIGH);
    char text[32];
    assert_int_equal(riffle_map_print(map, text, sizeof text), strlen("{0:wide 12:narrow}"));
    assert_string_equal(text, "{0:wide 12:narrow}");
    assert_int_equal(riffle_map_print(map, text, 4), strlen("{0:wide 12:narrow}"));
    assert_string_equal(text, "{0:");
    assert_true(riffle_map_verify(map, 16, NULL));
    assert_false(riffle_map_verify(map, 8, NULL));

    riffle_map *clone = riffle_map_clone(map);
    assert_true(riffle_map_grow(clone, 4 * KB, NULL));
    assert_int_equal(riffle_map_entry(clone, KB), RIFFLE_MAP_NONE);
    assert_true(riffle_map_equal(map, clone));
    assert_int_equal(riffle_map_hash(map), riffle_map_hash(clone));
    assert_true(riffle_map_set_entry(clone, 8, RIFFLE_MAP_NARROW | RIFFLE_MAP_NARROW_HIGH, NULL));
    assert_false(riffle_map_equal(map, clone));
    riffle_map_free(clone);
    riffle_map_free(narrow);
    riffle_map_free(map);
    riffle_map_free(NULL);
}

static void a_refused_change_leaves_a_map_as_it_was(void **state) {
    (void)state;
    riffle_map *map = map_of(0, RIFFLE_MAP_WIDE, 1);
    riffle_map *before = riffle_map_clone(map);
    riffle_map *narrow = map_of(0, RIFFLE_MAP_NARROW, 4);
    riffle_error errors[4] = {{{0}}};
    assert_false(riffle_map_set(map, 12, RIFFLE_MAP_WIDE, 1, &errors[0]));
    assert_false(riffle_map_set_entry(map, 8, RIFFLE_MAP_DERIVED, &errors[1]));
    assert_false(riffle_map_set_entry(map, 8, RIFFLE_MAP_WIDE | RIFFLE_MAP_NARROW, &errors[2]));
    assert_false(riffle_map_merge(map, narrow, &errors[3]));
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        assert_true(strlen(errors[i].message) > 0);
    }
    assert_true(riffle_map_equal(map, before));
    riffle_map_free(narrow);
    riffle_map_free(before);
    riffle_map_free(map);
}

static void narrow_slots_take_four_bytes_and_the_same_barriers(void **state) {
    (void)state;
    assert_int_equal(sizeof(narrow_ref), 4);
    heap_open(MOVING);
    struct twins *twins = RIFFLE_NEW(twins_type);
    riffle_store(&twins->left, list_new(100));
    assert_true(riffle_cas(&twins->right, NULL, list_new(2)));
    narrow_ref *array = riffle_new_refs32(5);
    assert_null(riffle_load(&array[4]));
    riffle_store(&array[0], list_new(3));
    riffle_store(&array[1], list_new(4));
    riffle_copy_refs32(array + 1, array, 2);
    collect_both_ways();
    garbage_make(MB);
    assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_true(list_is_whole(riffle_load(&twins->left), 100));
    assert_false(riffle_cas(&twins->right, NULL, NULL));
    assert_true(list_is_whole(riffle_exchange(&twins->right, NULL), 2));
    assert_null(riffle_load(&twins->right));
    assert_true(list_is_whole(riffle_load(&array[1]), 3));
    assert_true(list_is_whole(riffle_load(&array[2]), 4));
    assert_int_equal(riffle_length(array), 5);
    heap_close();
}

static void maps_describe_an_object_and_its_elements(void **state) {
    (void)state;
    struct mapped {
        node_ref owner;
        struct twins elements[];
    };
    riffle_map *map = map_of(0, RIFFLE_MAP_WIDE, 1);
    riffle_map *element_map = map_of(0, RIFFLE_MAP_NARROW, 2);
    riffle_layout layout = {.name = "mapped",
                            .size = offsetof(struct mapped, elements),
                            .element_size = sizeof(struct twins),
                            .map = map,
                            .element_map = element_map};
    riffle_type *type = riffle_type_create(&layout, NULL);
    REQUIRE(type);
    heap_open(MOVING);
    struct mapped *mapped = riffle_new_flex(type, 3);
    riffle_store(&mapped->owner, list_new(10));
    riffle_store(&mapped->elements[2].right, list_new(20));
    collect_both_ways();
    garbage_make(MB);
    assert_true(list_is_whole(riffle_load(&mapped->owner), 10));
    assert_true(list_is_whole(riffle_load(&mapped->elements[2].right), 20));
    heap_close();
    riffle_map_free(element_map);
    riffle_map_free(map);
}

static void a_frame_keeps_what_its_two_maps_name_and_no_more(void **state) {
    (void)state;
    heap_open_precise(MOVING ",verify=on");
    struct {
        void *wide;
        narrow_ref narrow;
    } slots = {0};
    void *registers[2] = {NULL, NULL};
    riffle_map *map = map_of(0, RIFFLE_MAP_WIDE, 1);
    REQUIRE(riffle_map_set(map, 8, RIFFLE_MAP_NARROW, 1, NULL));
    riffle_map *register_map = map_of(8, RIFFLE_MAP_WIDE, 1);
    riffle_frame frame;
    riffle_frame_push(&frame, &slots, map);
    assert_true(frame.slots == &slots && frame.map == map);
    frame.registers = registers;
    frame.register_map = register_map;
    list_build(&slots.wide, 10);
    riffle_store(&slots.narrow, slots.wide);
    list_build(&slots.wide, 20);
    list_build(&registers[1], 30);
    riffle_handle *watcher = riffle_weak_handle_new(registers[1]);
    collect_both_ways();
    garbage_make(MB);
    assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_true(list_is_whole(riffle_load(&slots.narrow), 10));
    assert_true(list_is_whole(slots.wide, 20));
    assert_true(list_is_whole(registers[1], 30));

    frame.register_map = NULL;
    collect_both_ways();
    assert_null(riffle_handle_get(watcher));
    assert_true(list_is_whole(slots.wide, 20));
    riffle_handle_free(watcher);
    riffle_frame_pop(&frame);
    riffle_map_free(register_map);
    riffle_map_free(map);
    heap_close();
}

static void unwinding_drops_the_frames_that_a_longjmp_left(void **state) {
    (void)state;
    static jmp_buf target;
    static struct locals outer, inner;
    heap_open_precise(MOVING);
    assert_null(riffle_frame_top());
    locals_push(&outer);
    list_build(&outer.slot[0], 10);
    riffle_frame *volatile top = riffle_frame_top();
    assert_ptr_equal(top, &outer.frame);
    if (setjmp(target) == 0) {
        locals_push(&inner);
        list_build(&inner.slot[0], 10);
        longjmp(target, 1);
    }
    riffle_frame_unwind(top);
    riffle_handle *watcher = riffle_weak_handle_new(inner.slot[0]);
    riffle_map_free(inner.map);
    collect_both_ways();
    assert_null(riffle_handle_get(watcher));
    assert_true(list_is_whole(outer.slot[0], 10));
    riffle_handle_free(watcher);
    locals_pop(&outer);
    assert_null(riffle_frame_top());
    heap_close();
}

static void a_local_object_is_traced_and_outlives_its_frame_once_it_escapes(void **state) {
    (void)state;
    heap_open_precise(MOVING);
    RIFFLE_LOCAL(struct node) storage;
    struct locals locals;
    locals_push(&locals);
    assert_true(!riffle_local_new(&locals.frame, &node_type, &storage, 8) && errno == EINVAL);
    list_build(&locals.slot[0], 10);
    struct node *local = riffle_local_new(&locals.frame, &node_type, &storage, sizeof storage);
    REQUIRE(local && local->value == 0 && riffle_type_of(local) == &node_type);
    local->value = 11;
    riffle_store(&local->next, locals.slot[0]);
    locals.slot[0] = local;
    collect_both_ways();
    garbage_make(MB);
    assert_true(list_is_whole(locals.slot[0], 11));

    void *escaped = riffle_escape(locals.slot[0]);
    assert_ptr_equal(escaped, locals.slot[0]);
    escaped = riffle_escape(escaped);
    assert_ptr_equal(escaped, locals.slot[0]);
    riffle_handle *handle = riffle_handle_new(escaped);
    locals_pop(&locals);
    memset(&storage, 0xAB, sizeof storage);
    collect_both_ways();
    assert_true(list_is_whole(riffle_handle_get(handle), 11));
    riffle_handle_free(handle);
    heap_close();
}

static void slot_visit(size_t depth, const riffle_frame *frame, const void *slot, void *object,
                       void *sums) {
    REQUIRE(depth < 2);
    if (object) {
        REQUIRE(slot == (void **)frame->slots + 1);
        ((long *)sums)[depth] += ((struct node *)object)->value;
    }
}

static void object_visit(void *object, void *sum) {
    if (riffle_type_of(object) == &node_type) {
        *(long *)sum += ((struct node *)object)->value;
    }
}

static void *main_thread_inspect(void *unused) {
    riffle_frame_fn *on_slot = slot_visit;
    riffle_object_fn *on_object = object_visit;
    REQUIRE(riffle_attach_precise(heap) == 0);
    int ids[4];
    REQUIRE(riffle_list_threads(heap, ids, COUNT_OF(ids)) == 2);
    REQUIRE((ids[0] == getpid() && ids[1] == gettid()) ||
            (ids[1] == getpid() && ids[0] == gettid()));
    long sums[2] = {0, 0};
    REQUIRE(riffle_inspect_frames(getpid(), on_slot, sums) == 0);
    REQUIRE(sums[0] == 20 && sums[1] == 10);
    REQUIRE(riffle_inspect_frames(INT32_MAX, on_slot, sums) == ESRCH);
    long sum = 0;
    REQUIRE(riffle_inspect_heap(on_object, &sum) == 0);
    REQUIRE(sum == 55 + 210);
    riffle_detach();
    return unused;
}

static void an_inspector_sees_each_thread_slot_and_live_object_once(void **state) {
    (void)state;
    heap_open_precise(MOVING);
    struct locals outer, inner;
    locals_push(&outer);
    locals_push(&inner);
    list_build(&outer.slot[1], 10);
    list_build(&inner.slot[1], 20);
    collect(RIFFLE_COLLECT_CONCURRENT);
    node_new(1000); /* unreachable */
    thread_join(thread_start(main_thread_inspect, NULL));
    assert_true(list_is_whole(inner.slot[1], 20));
    locals_pop(&inner);
    locals_pop(&outer);
    heap_close();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_are_built_merged_compared_and_printed),
        cmocka_unit_test(a_refused_change_leaves_a_map_as_it_was),
        cmocka_unit_test(narrow_slots_take_four_bytes_and_the_same_barriers),
        cmocka_unit_test(maps_describe_an_object_and_its_elements),
        cmocka_unit_test(a_frame_keeps_what_its_two_maps_name_and_no_more),
        cmocka_unit_test(unwinding_drops_the_frames_that_a_longjmp_left),
        cmocka_unit_test(a_local_object_is_traced_and_outlives_its_frame_once_it_escapes),
        cmocka_unit_test(an_inspector_sees_each_thread_slot_and_live_object_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
