/* Types, arrays and the operations on them, each taken through collections that move them. */
#include <errno.h>
#include <stdlib.h>

#include "tests/support/fixture.h"

static riffle_heap *heap;
static any_slot root;

static int set_up(void **state) {
    (void)state;
    heap = heap_new("max_heap=64m,verify=on,heuristics=aggressive");
    riffle_store(&root, NULL);
    return riffle_root_add(heap, &root, 1);
}

static int tear_down(void **state) {
    (void)state;
    riffle_heap_destroy(heap);
    return 0;
}

static void *after_collections(void *object) {
    riffle_store(&root, object);
    collect_detached(heap, RIFFLE_COLLECT_CONCURRENT);
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    garbage_make(MB);
    return riffle_load(&root);
}

struct entry {
    int key;
    RIFFLE_REF(struct node) value;
};
static RIFFLE_TYPE(entry_type, struct entry, value);

struct wide {
    char padding[600];
    struct entry nested;
    node_slot grid[2][3];
    _Alignas(16) char aligned;
};
static RIFFLE_TYPE(wide_type, struct wide, nested.value, grid);

static void nested_fields_and_arrays_of_references_are_traced(void **state) {
    (void)state;
    assert_non_null(riffle_new_bytes(1));
    struct wide *wide = RIFFLE_NEW(wide_type);
    riffle_store(&wide->nested.value, list_new(3));
    riffle_store(&wide->grid[1][2], list_new(4));
    wide = after_collections(wide);
    assert_int_equal((uintptr_t)wide % 16, 0);
    assert_true(list_is_whole(riffle_load(&wide->nested.value), 3));
    assert_true(list_is_whole(riffle_load(&wide->grid[1][2]), 4));
    assert_string_equal(riffle_type_name(riffle_type_of(wide)), "struct wide");
    assert_true(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) >= sizeof *wide);
}

static void slots_may_hold_words_that_the_collector_ignores(void **state) {
    (void)state;
    static struct node sentinel;
    any_slot *slots = riffle_new_refs(3);
    void *const words[] = {&sentinel, (void *)0x2A, (char *)slots + 1};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        riffle_store(&slots[i], words[i]);
        riffle_pin(words[i]);
        riffle_unpin(words[i]);
    }
    slots = after_collections(slots);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        assert_ptr_equal(riffle_load(&slots[i]), words[i]);
    }
}

struct table {
    RIFFLE_REF(char) name;
    struct entry entries[];
};
static RIFFLE_TYPE_WITH_STRUCTS(table_type, entries, entry_type, struct table, name);

struct text {
    int hash;
    char letters[];
};
static RIFFLE_TYPE_WITH_BYTES(text_type, letters, struct text);

static void a_flexible_array_of_structs_is_traced_cloned_and_resized(void **state) {
    (void)state;
    static const size_t lengths[] = {1, 40, 30000};
    for (size_t round = 0; round < COUNT_OF(lengths); round++) {
        size_t n = lengths[round];
        struct table *table = RIFFLE_NEW_FLEX(table_type, n);
        riffle_store(&table->name, riffle_strdup("naïve"));
        for (size_t i = 0; i < n; i++) {
            table->entries[i].key = (int)i;
            riffle_store(&table->entries[i].value, node_new((long)i, NULL));
        }
        riffle_set_user_bits(table, 3, 3);
        table = after_collections(riffle_resize(riffle_clone(table), n + 1));
        assert_int_equal(riffle_length(table), n + 1);
        assert_int_equal(riffle_user_bits(table), 0);
        assert_string_equal(riffle_load(&table->name), "naïve");
        assert_null(riffle_load(&table->entries[n].value));
        for (size_t i = 0; i < n; i++) {
            assert_int_equal(riffle_load(&table->entries[i].value)->value, table->entries[i].key);
        }
    }
}

static void resizing_cuts_or_extends_with_zeroes(void **state) {
    (void)state;
    struct text *text = RIFFLE_NEW_FLEX(text_type, 11);
    text->hash = 5;
    memcpy(text->letters, "hello world", 11);
    text = after_collections(riffle_resize(riffle_resize(text, 5), 100));
    assert_int_equal(text->hash, 5);
    assert_string_equal(text->letters, "hello");
    assert_int_equal(riffle_length(RIFFLE_NEW(text_type)), 0);
    assert_null(riffle_resize(node_new(1, NULL), 2));
    assert_int_equal(errno, EINVAL);
    assert_null(riffle_new_flex(&node_type, 2));
}

static void a_type_may_be_built_at_run_time(void **state) {
    (void)state;
    char name[] = "record";
    riffle_layout layout = {.name = name,
                            .size = 24,
                            .refs = (size_t[]){16},
                            .ref_count = 1,
                            .element_size = 8,
                            .element_refs = (size_t[]){0},
                            .element_ref_count = 1};
    riffle_type *type = riffle_type_create(&layout, NULL);
    name[0] = 'X';
    node_slot *record = riffle_new_flex(type, 2);
    riffle_store(&record[2], list_new(2));
    riffle_store(&record[4], list_new(3));
    record = after_collections(record);
    assert_true(list_is_whole(riffle_load(&record[2]), 2));
    assert_true(list_is_whole(riffle_load(&record[4]), 3));
    assert_string_equal(riffle_type_name(riffle_type_of(record)), "record");

    riffle_error error;
    for (size_t offset = 20; offset <= 24; offset += 4) {
        layout.refs = &offset;
        assert_null(riffle_type_create(&layout, &error));
        assert_contains(error.message, offset == 20 ? "offset 20" : "offset 24");
    }
}

static void a_bad_layout_is_refused_with_its_cause(void **state) {
    (void)state;
    static const size_t first[] = {0};
    static const struct {
        riffle_layout layout;
        const char *cause;
    } cases[] = {
        {{.size = 8}, "a layout with a name"},
        {{.name = "t", .size = 8, .alignment = 32}, "alignment"},
        {{.name = "t", .size = 3 * GB}, "more than 2 GB"},
        {{.name = "t", .size = 8, .ref_count = 1}, "gives no offsets"},
        {{.name = "t", .size = 4, .element_size = 8, .element_refs = first, .element_ref_count = 1},
         "misaligned"},
        {{.name = "t",
          .size = 8,
          .refs = first,
          .ref_count = 1,
          .weak_refs = first,
          .weak_ref_count = 1},
         "overlaps one of another kind"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        riffle_error error;
        assert_null(riffle_type_create(&cases[i].layout, &error));
        assert_int_equal(errno, EINVAL);
        assert_contains(error.message, cases[i].cause);
    }
    assert_true(!riffle_new_flex(&node_type, 1) && errno == EINVAL);
    assert_true(!riffle_resize(node_new(1, NULL), 1) && errno == EINVAL);
    assert_true(!riffle_fiber_new(NULL, KB) && errno == EINVAL);
}

static void copying_references_is_a_memmove(void **state) {
    (void)state;
    enum { COUNT = 9000 };
    static long plain[COUNT];
    uint64_t random = test_seed();
    node_slot *slots = riffle_new_refs(COUNT);
    for (long i = 0; i < COUNT; i++) {
        riffle_store(&slots[i], node_new(plain[i] = i, NULL));
    }
    for (int round = 0; round < 200; round++) {
        size_t n = random_below(&random, COUNT);
        size_t to = random_below(&random, COUNT - n);
        size_t from = random_below(&random, COUNT - n);
        riffle_copy_refs(slots + to, slots + from, n);
        memmove(plain + to, plain + from, n * sizeof *plain);
        for (size_t i = 0; i < COUNT; i++) {
            REQUIRE(riffle_load(&slots[i])->value == plain[i]);
        }
        riffle_store(&slots[to], node_new(plain[to] = -round, NULL));
    }
}

static int nodes_compare(const void *a, const void *b, void *calls) {
    ++*(size_t *)calls;
    garbage_make(1);
    return (int)(((const struct node *)a)->value - ((const struct node *)b)->value);
}

static void sorting_survives_a_comparison_that_allocates(void **state) {
    (void)state;
    enum { COUNT = 10007 };
    node_slot *slots = riffle_new_refs(COUNT);
    for (long i = 0; i < COUNT; i++) {
        riffle_store(&slots[i], node_new(i * 7919 % COUNT, NULL));
    }
    size_t calls = 0;
    riffle_sort_refs(slots, 0, nodes_compare, &calls);
    riffle_sort_refs(slots, COUNT, nodes_compare, &calls);
    assert_in_range(calls, COUNT, 30 * COUNT);
    for (long i = 0; i < COUNT; i++) {
        assert_int_equal(riffle_load(&slots[i])->value, i);
    }
}

static void hashes_are_well_spread(void **state) {
    (void)state;
    unsigned low[16] = {0};
    unsigned high[16] = {0};
    for (int i = 0; i < 64000; i++) {
        uint32_t hash = riffle_hash(node_new(0, NULL));
        low[hash % 16]++;
        high[hash >> 28]++;
    }
    for (size_t i = 0; i < 16; i++) {
        assert_in_range(low[i], 3500, 4500);
        assert_in_range(high[i], 3500, 4500);
    }
}

static void reused_large_pages_are_zeroed(void **state) {
    (void)state;
    for (size_t round = 0; round < 100; round++) {
        size_t length = MB + round * 10007;
        unsigned char *bytes = round % 3 ? riffle_new_bytes(length) : riffle_new_raw_bytes(length);
        assert_true(round % 3 == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0));
        memset(bytes, 0xEE, length);
    }
}

static void pins_are_counted(void **state) {
    (void)state;
    garbage_make(KB);
    struct node *node = node_new(4, NULL);
    riffle_pin(node);
    riffle_pin(node);
    riffle_unpin(node);
    assert_ptr_equal(after_collections(node), node);
    riffle_unpin(node);
    after_collections(NULL);
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES) < KB, true);
    assert_int_equal(pin_table_bytes(&heap->collector.pins), 0);
}

static void a_bad_root_is_refused(void **state) {
    (void)state;
    static any_slot slots[4];
    assert_int_equal(riffle_root_add(heap, slots, 3), 0);
    assert_int_equal(riffle_root_add(heap, slots, 1), EEXIST);
    assert_int_equal(riffle_root_add(heap, slots + 2, 2), EEXIST);
    assert_int_equal(riffle_root_add(heap, slots + 3, 1), 0);
    assert_int_equal(riffle_root_add(heap, NULL, 1), EINVAL);
    assert_int_equal(riffle_root_add(heap, (char *)slots + 1, 1), EINVAL);
    assert_int_equal(riffle_root_add(heap, riffle_new_refs(1), 1), EINVAL);
    assert_int_equal(riffle_root_add(heap, slots, SIZE_MAX), EINVAL);
    riffle_detach();
    assert_int_equal(riffle_root_add(heap, slots, 1), EPERM);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(nested_fields_and_arrays_of_references_are_traced),
        TEST(slots_may_hold_words_that_the_collector_ignores),
        TEST(a_flexible_array_of_structs_is_traced_cloned_and_resized),
        TEST(resizing_cuts_or_extends_with_zeroes),
        TEST(a_type_may_be_built_at_run_time),
        TEST(a_bad_layout_is_refused_with_its_cause),
        TEST(copying_references_is_a_memmove),
        TEST(sorting_survives_a_comparison_that_allocates),
        TEST(hashes_are_well_spread),
        TEST(reused_large_pages_are_zeroed),
        TEST(pins_are_counted),
        TEST(a_bad_root_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
