/* Values, value stacks, composed types, run-time layouts and thread-local roots, as a program uses
 * them. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "os/pages.h"
#include "tests/support/keepsake.h"

static riffle_heap *heap;

static void a_value_gives_back_what_it_was_made_of(void **state) {
    (void)state;
    static const int64_t integers[] = {0, -1, 42, RIFFLE_VALUE_MIN_INTEGER,
                                       RIFFLE_VALUE_MAX_INTEGER};
    static const double doubles[] = {0.0, -0.0, 5e-324, -1.5, 1.7e308, INFINITY, -INFINITY};
    for (size_t i = 0; i < COUNT_OF(integers); i++) {
        riffle_value value = riffle_value_of_integer(integers[i]);
        assert_int_equal(riffle_value_kind_of(value), RIFFLE_VALUE_INTEGER);
        assert_int_equal(riffle_value_integer(value), integers[i]);
        assert_null(riffle_value_reference(value));
    }
    for (size_t i = 0; i < COUNT_OF(doubles); i++) {
        riffle_value value = riffle_value_of_double(doubles[i]);
        double back = riffle_value_double(value);
        assert_int_equal(riffle_value_kind_of(value), RIFFLE_VALUE_DOUBLE);
        assert_memory_equal(&back, &doubles[i], sizeof back);
        assert_null(riffle_value_reference(value));
    }
    assert_true(isnan(riffle_value_double(riffle_value_of_double(-NAN))));
    assert_true(riffle_value_double(riffle_value_of_integer(INT64_MIN)) == -0x1p63);
    assert_int_equal(riffle_value_kind_of(riffle_value_of_reference(NULL)), RIFFLE_VALUE_NULL);
    assert_int_equal(riffle_value_kind_of(riffle_value_of_boolean(false)), RIFFLE_VALUE_BOOLEAN);
    assert_true(riffle_value_boolean(riffle_value_of_boolean(true)));
    assert_false(riffle_value_boolean(riffle_value_of_boolean(false)));
}

struct schemes {
    RIFFLE_TAGGED(0xfff8000000000000, 0xfff8000000000000) typed;
    RIFFLE_TAGGED(0, 0) low[2];
    RIFFLE_TAGGED(1, 1) odd[2][2];
    boxed_slot tail[];
};
static RIFFLE_TYPE_WITH_REFS(schemes_type, tail, struct schemes, typed, low, odd);

static uintptr_t node_among_garbage(long value) {
    garbage_make(KB);
    return (uintptr_t)node_new(value, NULL);
}

static void word_check(uint64_t word, uint64_t tag, long value) {
    assert_int_equal(word & ~RIFFLE_ADDRESS_BITS_, tag);
    assert_int_equal(((struct node *)(word & RIFFLE_ADDRESS_BITS_))->value, value);
}

static void every_scheme_keeps_its_tags_across_a_move(void **state) {
    (void)state;
    heap = heap_new("max_heap=16m,verify=on");
    struct schemes *words = RIFFLE_NEW_FLEX(schemes_type, 3);
    riffle_handle *handle = riffle_handle_new(words);
    uint64_t even = node_among_garbage(0);
    riffle_store_word(&words->typed, 0xfffd800000000000 | node_among_garbage(1));
    riffle_store_word(&words->low[1], node_among_garbage(2) | 5);
    riffle_store_word(&words->odd[1][1], even | 1);
    riffle_store_word(&words->odd[1][0], even);
    riffle_store_word(&words->tail[0], boxed_new(4));
    riffle_copy_words(&words->tail[1], words->tail, 2);
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    garbage_make(64 * KB);
    words = riffle_handle_get(handle);
    word_check(riffle_load_word(&words->typed), 0xfffd800000000000, 1);
    word_check(riffle_load_word(&words->low[1]), 5, 2);
    word_check(riffle_load_word(&words->odd[1][1]), 1, 0);
    assert_int_not_equal(riffle_load_word(&words->odd[1][1]), even | 1);
    assert_int_equal(riffle_load_word(&words->odd[1][0]), even);
    assert_int_equal(boxed_node(riffle_load_word(&words->tail[1]))->value, 4);
    assert_int_equal(riffle_load_word(&words->tail[2]), 0);
    assert_collections(heap, 0, 0, 1);
    riffle_heap_destroy(heap);
}

static void only_what_is_below_the_top_is_kept(void **state) {
    (void)state;
    heap = riffle_heap_create("max_heap=16m,verify=on", NULL);
    assert_int_equal(riffle_attach_precise(heap), 0);
    static struct node *values[100];
    struct node **top = values;
    riffle_value_stack stack;
    assert_false(riffle_frame_push_tagged_stack(&stack, values, &top, 8, 8));
    assert_int_equal(errno, EINVAL);
    riffle_frame_push_stack(&stack, values, &top);
    for (long i = 0; i < 100; i++) {
        struct node *node = (struct node *)node_among_garbage(i);
        *top++ = node;
    }
    top = values + 10;
    const struct node *last = values[9];
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES), 10 * 32);
    assert_ptr_not_equal(values[9], last);
    for (long i = 0; i < 10; i++) {
        assert_int_equal(values[i]->value, i);
    }
    riffle_frame_pop(&stack.frame);
    assert_collections(heap, 0, 0, 1);
    riffle_heap_destroy(heap);
}

struct album {
    long year;
    struct keepsake cover, pages[2][2];
};
static RIFFLE_TYPE(album_type, struct album, RIFFLE_EMBED(cover, keepsake_type),
                   RIFFLE_EMBED(pages, keepsake_type));

static void structs_nest_and_move_like_memmove(void **state) {
    (void)state;
    heap = heap_new("max_heap=16m,verify=on");
    struct album *albums = RIFFLE_NEW_STRUCTS(album_type, 300);
    riffle_handle *handle = riffle_handle_new(albums);
    assert_int_equal(riffle_length(albums), 300);
    assert_string_equal(riffle_type_name(riffle_type_of(albums)), "struct album[]");
    for (size_t i = 0; i < 299; i++) {
        albums[i].year = (long)i;
        keepsake_fill(&albums[i].cover, i);
        keepsake_fill(&albums[i].pages[1][1], i + 1000);
    }
    assert_true(riffle_copy_structs(&album_type, albums + 1, albums, 299));
    assert_true(riffle_copy_structs(&album_type, albums, albums + 2, 298));
    assert_true(riffle_clear_structs(&album_type, albums + 298, 2));
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    garbage_make(MB);
    albums = riffle_handle_get(handle);
    for (size_t i = 0; i < 300; i++) {
        assert_int_equal(albums[i].year, i < 298 ? i + 1 : 0);
        assert_true(keepsake_is_whole(&albums[i].cover, i < 298 ? i + 1 : 0));
        assert_true(keepsake_is_whole(&albums[i].pages[1][1], i < 298 ? i + 1001 : 0));
    }
    assert_null(riffle_new_structs(&schemes_type, 1));
    assert_int_equal(errno, EINVAL);
    riffle_heap_destroy(heap);
}

struct entry {
    boxed_slot word;
    RIFFLE_WEAK_REF(struct node) weak;
    RIFFLE_INNER_REF(long) inner;
};

static riffle_type *entries_type_create(void) {
    riffle_map *map = riffle_map_new();
    riffle_error error;
    char text[64];
    assert_true(riffle_map_set_tagged(map, 0, 1, BOXED, BOXED, NULL));
    assert_true(riffle_map_set_weak(map, 8, 1, NULL) && riffle_map_set_inner(map, 16, 1, NULL));
    assert_false(riffle_map_set_tagged(map, 24, 1, 1, 1, &error));
    assert_contains(error.message, "one mask and match");
    assert_false(riffle_map_set(map, 8, RIFFLE_MAP_WIDE, 1, &error));
    assert_contains(error.message, "two kinds");
    riffle_map *clone = riffle_map_clone(map);
    assert_true(riffle_map_equal(map, clone) && riffle_map_verify(clone, 24, NULL));
    riffle_map_print(clone, text, sizeof text);
    assert_string_equal(text, "{0:tagged 8:weak 16:inner}");
    riffle_type *type = riffle_type_create(&(riffle_layout){.name = "entries",
                                                            .element_size = sizeof(struct entry),
                                                            .element_map = clone},
                                           NULL);
    riffle_map_free(map);
    riffle_map_free(clone);
    return type;
}

static void a_run_time_layout_has_every_kind_of_element(void **state) {
    (void)state;
    heap = heap_new("max_heap=16m,verify=on");
    struct entry *entries = riffle_new_flex(entries_type_create(), 100);
    riffle_handle *handle = riffle_handle_new(entries);
    for (long i = 0; i < 100; i++) {
        uint64_t word = boxed_new((uint64_t)i);
        riffle_store_word(&entries[i].word, word);
        riffle_store(&entries[i].weak, i % 2 ? boxed_node(word) : list_new(1));
        riffle_store(&entries[i].inner, &riffle_fix(node_new(-i, NULL))->value);
    }
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    garbage_make(MB);
    entries = riffle_handle_get(handle);
    for (long i = 0; i < 100; i++) {
        struct node *node = boxed_node(riffle_load_word(&entries[i].word));
        assert_int_equal(node->value, i);
        assert_ptr_equal(riffle_load(&entries[i].weak), i % 2 ? node : NULL);
        assert_int_equal(*riffle_load(&entries[i].inner), -i);
    }
    riffle_heap_destroy(heap);
}

static void the_base_of_a_pointer_is_its_object(void **state) {
    (void)state;
    heap = heap_new("max_heap=16m,heuristics=aggressive");
    static const size_t lengths[] = {0, 1, 8, 1000, 100000};
    while (riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) < 50) {
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            char *bytes = riffle_new_bytes(lengths[i]);
            garbage_make(16 * KB);
            assert_ptr_equal(riffle_base(bytes), bytes);
            assert_ptr_equal(riffle_base(bytes + lengths[i] / 2), bytes);
            assert_ptr_equal(riffle_base(bytes + lengths[i]), bytes);
        }
    }
    assert_null(riffle_base(NULL));
    assert_null(riffle_base(&heap));
    assert_null(
        riffle_base((void *)(heap->collector.space.base + heap->collector.space.size - KB)));
    assert_ptr_equal(riffle_fix(&heap), &heap);
    riffle_heap_destroy(heap);
}

static __thread node_slot thread_root;

static void *thread_root_leave(void *detaches) {
    REQUIRE(riffle_attach(heap) == 0 && riffle_root_add(heap, &thread_root, 1) == 0);
    riffle_store(&thread_root, list_new(1000));
    if (detaches) {
        riffle_detach();
    }
    return NULL;
}

static void a_thread_local_root_ends_with_its_thread(void **state) {
    (void)state;
    heap = heap_new("max_heap=16m,verify=on");
    assert_int_equal(riffle_root_add(heap, &thread_root, 1), 0);
    riffle_store(&thread_root, list_new(3));
    for (uintptr_t i = 0; i < 8; i++) {
        thread_join(thread_start(thread_root_leave, (void *)(i % 2)));
    }
    collect_detached(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES), 3 * 32);
    assert_true(list_is_whole(riffle_load(&thread_root), 3));
    riffle_heap_destroy(heap);
}

/* Where the kernel hands out 48 bits, a tagged word would have no room for the address. */
static void a_heap_can_be_placed_below_the_kernel_s_choice(void **state) {
    (void)state;
    if (SANITIZED) {
        skip(); /* a sanitizer decides where mappings go */
    }
    void *usual = pages_reserve_closed(GB, CLOSED_FAULTS);
    uintptr_t limit = (uintptr_t)usual / 2;
    void *first = pages_reserve_below(GB, limit);
    void *second = pages_reserve_below(GB, limit);
    assert_in_range((uintptr_t)first, 1, limit - GB);
    assert_in_range((uintptr_t)second, 1, limit - GB);
    pages_unreserve(usual, GB);
    pages_unreserve(first, GB);
    pages_unreserve(second, GB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_gives_back_what_it_was_made_of),
        cmocka_unit_test(every_scheme_keeps_its_tags_across_a_move),
        cmocka_unit_test(only_what_is_below_the_top_is_kept),
        cmocka_unit_test(structs_nest_and_move_like_memmove),
        cmocka_unit_test(a_run_time_layout_has_every_kind_of_element),
        cmocka_unit_test(the_base_of_a_pointer_is_its_object),
        cmocka_unit_test(a_thread_local_root_ends_with_its_thread),
        cmocka_unit_test(a_heap_can_be_placed_below_the_kernel_s_choice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
