/* The index of holes in the large range, against a plain search of the same bits. */
#include <stdlib.h>

#include "base/bits.h"
#include "tests/support/fixture.h"

static struct holes holes_new(size_t pages) {
    struct holes holes;
    holes_init(&holes, pages, calloc(1, holes_table_size(pages)));
    return holes;
}

static size_t first_fit(const struct holes *holes, size_t count) {
    for (size_t page = 0, run = 0; page < holes->pages; page++) {
        run = bits_get(holes->taken, page) ? 0 : run + 1;
        if (run == count) {
            return page + 1 - count;
        }
    }
    return SIZE_MAX;
}

static void the_whole_range_can_be_taken_and_no_more(void **state) {
    (void)state;
    static const size_t sizes[] = {1, 255, 256, 257, 512, 513, 1024, 1025, 5000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct holes holes = holes_new(sizes[i]);
        assert_int_equal(holes_find(&holes, sizes[i] + 1), SIZE_MAX);
        assert_int_equal(holes_find(&holes, sizes[i]), 0);
        holes_set(&holes, 0, sizes[i], true);
        assert_int_equal(holes_find(&holes, 1), SIZE_MAX);
        holes_set(&holes, sizes[i] - 1, sizes[i], false);
        assert_int_equal(holes_find(&holes, 1), sizes[i] - 1);
        assert_int_equal(holes_find(&holes, 2), SIZE_MAX);
        free(holes.taken);
    }
}

static void a_search_gives_the_first_hole_that_fits(void **state) {
    (void)state;
    uint64_t random = test_seed();
    size_t found = 0;
    for (int round = 0; round < 8; round++) {
        struct holes holes = holes_new(3000 + random_below(&random, 3000));
        for (int step = 0; step < 1000; step++) {
            size_t first = random_below(&random, holes.pages);
            size_t length = 1 + random_below(&random, (size_t)1 << random_below(&random, 11));
            holes_set(&holes, first, size_min(first + length, holes.pages), step % 2);
            size_t count = 1 + random_below(&random, (size_t)1 << random_below(&random, 12));
            assert_int_equal(holes_find(&holes, count), first_fit(&holes, count));
            found += holes_find(&holes, count) != SIZE_MAX;
        }
        free(holes.taken);
    }
    assert_in_range(found, 1000, 7999);
}

/* The bits of the small holes are overwritten behind the index's back, with one long hole. A search
 * that read them would stop there. */
static void a_search_does_not_read_the_holes_that_are_too_small(void **state) {
    (void)state;
    enum { COUNT = 20000, LENGTH = 12, END = 2 * COUNT * LENGTH };
    struct holes holes = holes_new(END + 1000);
    for (size_t page = LENGTH; page < END; page += (size_t)2 * LENGTH) {
        holes_set(&holes, page, page + LENGTH, true);
    }
    bits_fill(holes.taken, 0, END - 1000, false);
    assert_int_equal(holes_find(&holes, LENGTH + 1), END);
    free(holes.taken);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_whole_range_can_be_taken_and_no_more),
        cmocka_unit_test(a_search_gives_the_first_hole_that_fits),
        cmocka_unit_test(a_search_does_not_read_the_holes_that_are_too_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
