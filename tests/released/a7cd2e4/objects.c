/* Types, allocation, the barriers and identity, on a thread whose stack is scanned. */
#include "common.h"

struct leaf {
    _Alignas(16) long value;
};
RIFFLE_DECLARE_TYPE(leaf_type, struct leaf);
RIFFLE_TYPE(leaf_type, struct leaf);

struct entry {
    long key;
    node_ref value;
};
static RIFFLE_TYPE(entry_type, struct entry, value);

struct record {
    struct entry nested;
    node_ref several[3];
    RIFFLE_REF(struct leaf) leaf;
};
static RIFFLE_TYPE(record_type, struct record, nested.value, several, leaf);

struct text {
    node_ref owner;
    char letters[];
};
static RIFFLE_TYPE_WITH_BYTES(text_type, letters, struct text, owner);

struct row {
    long id;
    node_ref cells[];
};
static RIFFLE_TYPE_WITH_REFS(row_type, cells, struct row);

struct table {
    node_ref owner;
    struct entry entries[];
};
static RIFFLE_TYPE_WITH_STRUCTS(table_type, entries, entry_type, struct table, owner);

static void every_listed_field_keeps_its_object(void **state) {
    (void)state;
    heap_open(MOVING ",verify=on");
    struct record *record = RIFFLE_NEW(record_type);
    assert_null(riffle_load(&record->leaf));
    assert_int_equal(record->nested.key, 0);
    riffle_store(&record->nested.value, list_new(500));
    riffle_store(&record->several[2], list_new(2));
    riffle_store(&record->leaf, riffle_new(&leaf_type));
    riffle_load(&record->leaf)->value = 7;
    struct text *text = RIFFLE_NEW_FLEX(text_type, 6);
    riffle_store(&text->owner, list_new(3));
    memcpy(text->letters, "hello", 6);
    struct row *row = RIFFLE_NEW_FLEX(row_type, 4);
    riffle_store(&row->cells[3], list_new(4));
    struct table *table = riffle_new_flex(&table_type, 5);
    table->entries[4].key = 9;
    riffle_store(&table->entries[4].value, list_new(5));

    collect_both_ways();
    garbage_make(MB);
    assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_true(list_is_whole(riffle_load(&record->nested.value), 500));
    assert_true(list_is_whole(riffle_load(&record->several[2]), 2));
    assert_int_equal(riffle_load(&record->leaf)->value, 7);
    assert_int_equal((uintptr_t)riffle_load(&record->leaf) % 16, 0);
    assert_true(list_is_whole(riffle_load(&text->owner), 3));
    assert_string_equal(text->letters, "hello");
    assert_true(list_is_whole(riffle_load(&row->cells[3]), 4));
    assert_true(list_is_whole(riffle_load(&table->entries[4].value), 5));
    assert_int_equal(table->entries[4].key, 9);
    assert_int_equal(riffle_length(text), 6);
    assert_int_equal(riffle_length(row), 4);
    assert_int_equal(riffle_length(table), 5);
    assert_int_equal(riffle_length(RIFFLE_NEW(row_type)), 0);
    assert_ptr_equal(riffle_type_of(record), &record_type);
    assert_string_equal(riffle_type_name(&record_type), "struct record");
    heap_close();
}

static void a_layout_made_at_run_time_is_traced(void **state) {
    (void)state;
    size_t refs[] = {offsetof(struct table, owner)};
    size_t element_refs[] = {offsetof(struct entry, value)};
    riffle_layout layout = {.name = "table",
                            .size = offsetof(struct table, entries),
                            .alignment = 16,
                            .refs = refs,
                            .ref_count = 1,
                            .element_size = sizeof(struct entry),
                            .element_refs = element_refs,
                            .element_ref_count = 1};
    riffle_type *type = riffle_type_create(&layout, NULL);
    REQUIRE(type);
    refs[0] = 3; /* the type has its own copy */
    riffle_error error = {{0}};
    assert_null(riffle_type_create(&layout, &error));
    assert_true(strlen(error.message) > 0);

    heap_open(MOVING);
    struct table *table = riffle_new_flex(type, 3);
    riffle_store(&table->owner, list_new(10));
    riffle_store(&table->entries[2].value, list_new(20));
    collect_both_ways();
    garbage_make(MB);
    assert_true(list_is_whole(riffle_load(&table->owner), 10));
    assert_true(list_is_whole(riffle_load(&table->entries[2].value), 20));
    assert_int_equal((uintptr_t)table % 16, 0);
    assert_string_equal(riffle_type_name(riffle_type_of(table)), "table");
    heap_close();
}

static void arrays_small_and_large_start_zeroed_and_keep_their_contents(void **state) {
    (void)state;
    static const size_t lengths[] = {1, 100, 10000, 200000};
    static const char zeros[200000];
    heap_open(MOVING);
    assert_int_equal(riffle_length(riffle_new_bytes(0)), 0);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        size_t n = lengths[i];
        char *bytes = riffle_new_bytes(n);
        char *raw = riffle_new_raw_bytes(n);
        node_ref *refs = riffle_new_refs(n);
        assert_memory_equal(bytes, zeros, n);
        assert_null(riffle_load(&refs[n - 1]));
        memset(bytes, 'x', n);
        memset(raw, 'x', n);
        riffle_store(&refs[n - 1], list_new(8));
        collect_both_ways();
        assert_memory_equal(bytes, raw, n);
        assert_int_equal(raw[n - 1], 'x');
        assert_true(list_is_whole(riffle_load(&refs[n - 1]), 8));
        assert_true(riffle_length(bytes) == n && riffle_length(raw) == n);
        assert_int_equal(riffle_length(refs), n);
        assert_int_equal((uintptr_t)bytes % 8, 0);
        assert_ptr_equal(riffle_type_of(bytes), riffle_bytes_type());
        assert_ptr_equal(riffle_type_of(refs), riffle_refs_type());
    }
    heap_close();
}

static void copies_are_shallow_and_leave_the_original_alone(void **state) {
    (void)state;
    heap_open(MOVING);
    char *word = riffle_strdup("riffle");
    struct row *row = RIFFLE_NEW_FLEX(row_type, 2);
    row->id = 11;
    riffle_store(&row->cells[0], list_new(1));
    riffle_store(&row->cells[1], list_new(2));
    riffle_set_user_bits(row, RIFFLE_USER_BITS, 5);
    struct row *clone = riffle_clone(row);
    struct row *longer = riffle_resize(row, 3);
    struct row *shorter = riffle_resize(row, 1);
    collect_both_ways();
    assert_string_equal(word, "riffle");
    assert_int_equal(riffle_length(word), 7);
    assert_true(clone != row && clone->id == 11 && longer->id == 11 && shorter->id == 11);
    assert_int_equal(riffle_user_bits(clone), 0);
    assert_ptr_equal(riffle_load(&clone->cells[1]), riffle_load(&row->cells[1]));
    assert_true(list_is_whole(riffle_load(&longer->cells[1]), 2));
    assert_null(riffle_load(&longer->cells[2]));
    assert_true(list_is_whole(riffle_load(&shorter->cells[0]), 1));
    assert_int_equal(riffle_length(row), 2);
    assert_int_equal(riffle_length(longer), 3);
    assert_int_equal(riffle_length(shorter), 1);
    assert_true(!riffle_resize(node_new(1), 2) && errno == EINVAL);
    assert_true(!riffle_new_flex(&node_type, 2) && errno == EINVAL);
    heap_close();
}

static void a_slot_holds_objects_immediates_and_outside_addresses(void **state) {
    (void)state;
    static long outside;
    void *immediate = (void *)(uintptr_t)0x2B;
    heap_open(MOVING);
    any_ref *slots = riffle_new_refs(3);
    any_ref *cursor = slots;
    riffle_store(cursor++, immediate);
    riffle_store(cursor++, &outside);
    assert_ptr_equal(cursor, slots + 2);
    struct node *first = list_new(1);
    assert_true(riffle_cas(&slots[2], NULL, first));
    collect_both_ways();
    assert_ptr_equal(riffle_load(&slots[0]), immediate);
    assert_ptr_equal(riffle_load(&slots[1]), &outside);
    assert_false(riffle_cas(&slots[2], NULL, immediate));
    assert_true(riffle_cas(&slots[2], first, list_new(2)));
    assert_true(list_is_whole(riffle_exchange(&slots[2], first), 2));
    assert_true(list_is_whole(riffle_load(&slots[2]), 1));
    heap_close();
}

static int node_compare(const void *a, const void *b, void *calls) {
    ++*(size_t *)calls;
    node_new(0); /* a comparison may allocate */
    long left = ((const struct node *)a)->value;
    long right = ((const struct node *)b)->value;
    return (left > right) - (left < right);
}

static void slots_are_sorted_copied_and_filled(void **state) {
    (void)state;
    enum { N = 500 };
    heap_open(MOVING);
    node_ref *slots = riffle_new_refs(N);
    for (long i = 0; i < N; i++) {
        riffle_store(&slots[i], node_new(i * 7 % N));
    }
    size_t calls = 0;
    riffle_sort_refs(slots, N, node_compare, &calls);
    assert_true(calls >= N - 1);
    riffle_copy_refs(slots + 10, slots, N - 10);
    riffle_fill_refs(slots, node_new(-1), 10);
    collect_both_ways();
    for (long i = 0; i < N; i++) {
        assert_int_equal(riffle_load(&slots[i])->value, i < 10 ? -1 : i - 10);
    }
    heap_close();
}

static void hashes_and_user_bits_follow_objects_that_move(void **state) {
    (void)state;
    enum { N = 500 };
    heap_open(MOVING);
    node_ref *slots = riffle_new_refs(N);
    for (unsigned i = 0; i < N; i++) {
        struct node *node = node_new(0);
        node->value = riffle_hash(node);
        assert_int_equal(riffle_set_user_bits(node, RIFFLE_USER_BITS, i % 16), 0);
        riffle_store(&slots[i], node);
    }
    collect_both_ways();
    assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > 0);
    size_t repeats = 0;
    for (unsigned i = 0; i < N; i++) {
        struct node *node = riffle_load(&slots[i]);
        assert_int_equal(riffle_hash(node), node->value);
        assert_int_equal(riffle_set_user_bits(node, 3, 1), i % 16);
        assert_int_equal(riffle_user_bits(node), (i & 12) | 1);
        repeats += node->value == riffle_load(&slots[0])->value;
    }
    assert_true(repeats < N / 10);
    heap_close();
}

static void a_local_keeps_in_place_what_it_points_into(void **state) {
    (void)state;
    heap_open(MOVING);
    char *inside = riffle_strdup("an interior pointer") + 3;
    char *kept = riffle_strdup("kept alive");
    volatile uintptr_t disguised = ~(uintptr_t)kept;
    collect_both_ways();
    garbage_make(MB);
    assert_string_equal(inside, "interior pointer");
    assert_string_equal((char *)~disguised, "kept alive");
    riffle_keep_alive(kept);
    heap_close();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_listed_field_keeps_its_object),
        cmocka_unit_test(a_layout_made_at_run_time_is_traced),
        cmocka_unit_test(arrays_small_and_large_start_zeroed_and_keep_their_contents),
        cmocka_unit_test(copies_are_shallow_and_leave_the_original_alone),
        cmocka_unit_test(a_slot_holds_objects_immediates_and_outside_addresses),
        cmocka_unit_test(slots_are_sorted_copied_and_filled),
        cmocka_unit_test(hashes_and_user_bits_follow_objects_that_move),
        cmocka_unit_test(a_local_keeps_in_place_what_it_points_into),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
