/* The pin table: what it holds, and how much work one call can be. */
#include <stdlib.h>

#include "tests/support/fixture.h"

/* The most entries that one call may have to place again. */
static size_t largest_table(const struct pin_table *table) {
    size_t largest = 0;
    for (size_t i = 0; i < PIN_LANES * table->space->size / PIN_STRETCH; i++) {
        largest = size_max(largest, table->stretches[i] ? table->stretches[i]->capacity : 0);
    }
    return largest;
}

static void ten_times_the_pins_make_no_table_larger(void **state) {
    (void)state;
    enum { FEW = 40000, MANY = 10 * FEW };
    riffle_heap *heap = heap_new("max_heap=64m,mode=passive");
    const struct pin_table *table = &heap->collector.pins;
    void **objects = calloc(MANY, sizeof *objects);
    size_t with_few = 0;
    for (size_t i = 0; i < MANY; i++) {
        riffle_pin(objects[i] = riffle_new_bytes(0));
        with_few = i == FEW ? largest_table(table) : with_few;
    }
    assert_in_range(with_few, 1, PIN_STRETCH / WORD);
    assert_int_equal(largest_table(table), with_few);
    for (size_t i = 0; i < MANY; i++) {
        riffle_unpin(i % 1000 ? objects[i] : NULL);
    }
    assert_in_range(largest_table(table), 1, 64);
    for (size_t i = 0; i < MANY; i += 1000) {
        riffle_unpin(objects[i]);
    }
    assert_int_equal(largest_table(table) + pin_table_bytes(table), 0);
    assert_collections(heap, 0, 0, 0);
    free(objects);
    riffle_heap_destroy(heap);
}

static void random_pins_and_unpins_are_counted_exactly(void **state) {
    (void)state;
    enum { COUNT = 3000, ROUNDS = 20 };
    static void *objects[COUNT];
    static size_t counts[COUNT];
    uint64_t random = test_seed();
    riffle_heap *heap = heap_new("max_heap=64m,mode=passive");
    for (size_t i = 0; i < COUNT; i++) {
        objects[i] = riffle_new_bytes(i % 500 ? random_below(&random, 100) : 200 * KB);
    }
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t step = 0; step < (round % 2 ? 6 : 2) * (size_t)COUNT; step++) {
            size_t i = random_below(&random, COUNT);
            if (random_below(&random, 20) < (round % 2 ? 1 : 15)) {
                riffle_pin(objects[i]);
                counts[i]++;
            } else if (counts[i]) {
                riffle_unpin(objects[i]);
                counts[i]--;
            }
        }
        for (size_t i = 0; i < COUNT; i++) {
            const struct pin *pin = pin_table_find(&heap->collector.pins, (ref_t)objects[i]);
            assert_int_equal(pin ? pin->count : 0, counts[i]);
            assert_true(!pin || *pin->root == (ref_t)objects[i]);
        }
    }
    assert_collections(heap, 0, 0, 0);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_times_the_pins_make_no_table_larger),
        cmocka_unit_test(random_pins_and_unpins_are_counted_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
