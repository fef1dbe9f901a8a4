/* Vectors, tables and strings, against plain arrays, while everything moves. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <riffle/containers.h>

#include "tests/support/fixture.h"

static riffle_heap *heap;

#define MOVING "max_heap=64m,heuristics=aggressive"

static long value_of(const struct node *node) {
    return node ? node->value : 0;
}

/* The steps take a few milliseconds, in which the collector may get no CPU. */
static bool vector_goes_on(long step, uint64_t deadline) {
    return step < 50000 ||
           (!riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) && clock_now() < deadline);
}

static void heap_end_moving(void) {
    assert_true(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    riffle_heap_destroy(heap);
}

static void a_vector_agrees_with_an_array(void **state) {
    (void)state;
    enum { MOST = 3000 };
    static long model[MOST];
    uint64_t random = test_seed();
    heap = heap_new(MOVING);
    riffle_vector *vector = riffle_vector_new();
    size_t length = 0;
    uint64_t deadline = clock_now() + HANG;
    for (long step = 1; vector_goes_on(step, deadline); step++) {
        size_t at = random_below(&random, length + 1);
        uint64_t kind = length == MOST ? 0 : random_below(&random, 8);
        if (kind == 0) {
            size_t count = random_below(&random, size_min(length - at, 8) + 1);
            assert_true(riffle_vector_remove(vector, at, count));
            memmove(model + at, model + at + count, (length - at - count) * sizeof *model);
            length -= count;
        } else if (kind == 1) {
            assert_int_equal(value_of(riffle_vector_pop(vector)), length ? model[--length] : 0);
        } else if (kind == 2) {
            assert_int_equal(riffle_vector_set(vector, at, node_new(step, NULL)), at < length);
            model[at] = step;
        } else if (kind == 3) {
            assert_true(riffle_vector_insert(vector, at, node_new(step, NULL)));
            memmove(model + at + 1, model + at, (length++ - at) * sizeof *model);
            model[at] = step;
        } else {
            assert_true(riffle_vector_push(vector, node_new(step, NULL)));
            model[length++] = step;
        }
        assert_int_equal(riffle_vector_length(vector), length);
        assert_int_equal(value_of(riffle_vector_get(vector, at)), at < length ? model[at] : 0);
    }
    for (size_t i = 0; i < length; i++) {
        assert_int_equal(value_of(riffle_vector_get(vector, i)), model[i]);
    }
    assert_true(riffle_vector_resize(vector, 1) && riffle_vector_resize(vector, 2));
    assert_null(riffle_vector_get(vector, 1));
    assert_null(riffle_vector_get(vector, 2));
    assert_int_equal(errno, ERANGE);
    heap_end_moving();
}

enum { THREADS = 3, KEYS = 20000, STEADY = 500 };
static RIFFLE_REF(riffle_table) shared;

/* Keys of many lengths, each of which begins with its number. */
struct key {
    long number;
    char padding[40];
};

static size_t key_size(long number) {
    return sizeof(long) + (size_t)number % 41;
}

static long table_get(long number) {
    return value_of(
        riffle_table_get(riffle_load(&shared), &(struct key){.number = number}, key_size(number)));
}

static void table_put(long number, long value) {
    REQUIRE(riffle_table_put(riffle_load(&shared), &(struct key){.number = number},
                             key_size(number), node_new(value, NULL)));
}

static void steady_keys_come_once(void) {
    char seen[STEADY] = {0};
    for (riffle_table_entry entry = {0}; riffle_table_next(riffle_load(&shared), &entry);) {
        long number = 0;
        memcpy(&number, entry.key, sizeof number);
        REQUIRE(entry.key_size == key_size(number));
        REQUIRE(number >= STEADY || (!seen[number]++ && value_of(entry.value) > 0));
    }
    REQUIRE(!memchr(seen, 0, STEADY));
}

/* Each thread fills and empties keys of its own, so that the table grows and shrinks, and all count
 * up the steady ones. */
static void *table_churn(void *argument) {
    long first = STEADY + (long)(uintptr_t)argument * KEYS;
    REQUIRE(riffle_attach(heap) == 0);
    for (long i = 0; i < 4L * KEYS; i++) {
        long number = first + i % KEYS;
        bool filling = i / KEYS % 2 == 0;
        REQUIRE(table_get(number) == (filling ? 0 : number));
        if (filling) {
            table_put(number, number);
        } else {
            REQUIRE(riffle_table_remove(riffle_load(&shared), &(struct key){.number = number},
                                        key_size(number)));
        }
        struct key key = {.number = i % STEADY};
        const struct node *seen = NULL;
        do {
            seen = riffle_table_get(riffle_load(&shared), &key, key_size(key.number));
        } while (riffle_table_replace(riffle_load(&shared), &key, key_size(key.number), seen,
                                      node_new(seen->value + 1, NULL)) != 0);
        if (i % (KEYS / 2) == 0) {
            steady_keys_come_once();
        }
    }
    riffle_detach();
    return NULL;
}

static void threads_lose_no_write_while_a_table_grows_and_shrinks(void **state) {
    (void)state;
    heap = heap_new(MOVING);
    assert_int_equal(riffle_root_add(heap, &shared, 1), 0);
    riffle_store(&shared, riffle_table_new(0));
    for (long i = 0; i < STEADY; i++) {
        table_put(i, 1);
    }
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        threads[i] = thread_start(table_churn, (void *)i);
    }
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    for (long i = 0; i < STEADY; i++) {
        assert_int_equal(table_get(i), 1 + THREADS * 4 * KEYS / STEADY);
    }
    assert_int_equal(riffle_table_count(riffle_load(&shared)), STEADY);
    assert_true(riffle_table_resizes(riffle_load(&shared)) > 100);
    AWAIT(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    riffle_store(&shared, NULL);
    heap_end_moving();
}

static void weak_tables_stay_bounded_and_keep_what_lives(void **state) {
    (void)state;
    heap = heap_new("max_heap=16m");
    riffle_table *values = riffle_table_new(RIFFLE_TABLE_WEAK_VALUES);
    riffle_identity_table *keys = riffle_identity_table_new(RIFFLE_TABLE_WEAK_KEYS);
    riffle_vector *kept = riffle_vector_new();
    for (long i = 0; i < 500000; i++) { /* several times what the heap holds */
        struct node *node = node_new(i, NULL);
        assert_true(riffle_table_put(values, &i, sizeof i, node));
        assert_true(riffle_identity_table_put(keys, node, node_new(-i, node)));
        assert_true(i % 1000 || riffle_vector_push(kept, node));
    }
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    for (long i = 0; i < 500000; i += 1000) {
        const struct node *node = riffle_vector_get(kept, (size_t)i / 1000);
        assert_ptr_equal(riffle_table_get(values, &i, sizeof i), node);
        assert_int_equal(value_of(riffle_identity_table_get(keys, node)), -i);
    }
    assert_in_range(riffle_table_count(values), 500, 550); /* the stack may hold a few */
    assert_in_range(riffle_identity_table_count(keys), 500, 550);
    assert_null(riffle_table_new(RIFFLE_TABLE_WEAK_KEYS));
    assert_int_equal(errno, EINVAL);
    riffle_heap_destroy(heap);
}

/* It drops the dead entries between the collection and the end of the put, as the control thread
 * may. */
static bool table_shed(riffle_heap *unused, size_t bytes, void *table) {
    (void)unused;
    (void)bytes;
    (void)riffle_table_count(riffle_handle_get(table));
    return false;
}

static void a_put_gets_the_room_of_dead_entries_whoever_drops_them(void **state) {
    (void)state;
    enum { MOST = 1000, SHORT = 8 * KB };
    static long key[32 * KB];
    heap = heap_new("max_heap=4m");
    riffle_table *table = riffle_table_new(RIFFLE_TABLE_WEAK_VALUES);
    riffle_handle *handle = riffle_handle_new(table);
    any_slot *values = riffle_new_refs(MOST);
    for (size_t i = 0; i < MOST; i++) {
        riffle_store(&values[i], node_new(0, NULL));
    }
    for (key[0] = 0; riffle_table_put(table, key, SHORT, riffle_load(&values[key[0]]));) {
        assert_true(++key[0] < MOST);
    }
    for (size_t i = 0; i < MOST; i++) {
        riffle_store(&values[i], NULL);
    }
    riffle_on_out_of_memory(heap, table_shed, handle);
    assert_true(riffle_table_put(table, key, sizeof key, values));
    assert_ptr_equal(riffle_table_get(table, key, sizeof key), values);
    assert_true(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) > 0);
    riffle_heap_destroy(heap);
}

static void a_full_heap_changes_nothing(void **state) {
    (void)state;
    heap = heap_new("max_heap=4m");
    riffle_table *table = riffle_table_new(0);
    riffle_vector *vector = riffle_vector_new();
    const struct node *node = list_new(1);
    size_t count = 0;
    while (riffle_table_put(table, &count, sizeof count, node)) {
        count++;
    }
    assert_int_equal(errno, ENOMEM);
    size_t length = 0;
    while (riffle_vector_push(vector, node)) {
        length++;
    }
    assert_int_equal(errno, ENOMEM);
    assert_int_equal(riffle_vector_length(vector), length);
    assert_int_equal(riffle_table_count(table), count);
    assert_null(riffle_table_get(table, &count, sizeof count));
    for (size_t i = 0; i < count; i++) {
        assert_true(riffle_table_remove(table, &i, sizeof i));
    }
    assert_true(riffle_table_put(table, NULL, 0, node));
    assert_ptr_equal(riffle_table_get(table, "", 0), node);
    assert_true(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) > 0);
    riffle_heap_destroy(heap);
}

static void strings_are_byte_arrays_with_a_terminator(void **state) {
    (void)state;
    heap = heap_new("max_heap=16m");
    static const char unterminated[] = {'a', 'b', 'c'};
    assert_string_equal(riffle_strndup(unterminated, 3), "abc");
    assert_int_equal(riffle_length(riffle_strndup("ab", 100)), 3);
    assert_string_equal(riffle_asprintf("%s-%d", riffle_strdup("x"), 7), "x-7");
    const char *wide = riffle_asprintf("%100000d", 1);
    assert_int_equal(riffle_length(wide), 100001);
    assert_string_equal(wide + 99998, " 1");
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_agrees_with_an_array),
        cmocka_unit_test(threads_lose_no_write_while_a_table_grows_and_shrinks),
        cmocka_unit_test(weak_tables_stay_bounded_and_keep_what_lives),
        cmocka_unit_test(a_put_gets_the_room_of_dead_entries_whoever_drops_them),
        cmocka_unit_test(a_full_heap_changes_nothing),
        cmocka_unit_test(strings_are_byte_arrays_with_a_terminator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
