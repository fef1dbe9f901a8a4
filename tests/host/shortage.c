/* An allocation that gives NULL can say what stood in its way. */
#include "tests/support/fixture.h"

#define HEAP (16 * MB)

static void assert_explained_by(const char *words) {
    riffle_error error;
    assert_true(riffle_explain_out_of_memory(&error));
    assert_contains(error.message, words);
}

static void a_full_heap_and_an_impossible_size_are_told_apart(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=%zu", HEAP);
    assert_false(riffle_explain_out_of_memory(NULL));
    for (size_t size = MB; size >= 100; size /= 100) {
        for (void *bytes; (bytes = riffle_new_bytes(size)) != NULL;) {
            assert_non_null(riffle_handle_new(bytes));
        }
        assert_explained_by("of max_heap=16m live: the heap is full");
    }
    assert_null(riffle_new_bytes(HEAP));
    assert_explained_by("larger than max_heap=16m");
    riffle_heap_destroy(heap);
}

static void pages_that_hold_pinned_objects_are_named(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=%zu,mode=passive", HEAP);
    for (size_t made = 0; made < HEAP / 4 * 3; made += 2 * KB) {
        riffle_pin(riffle_new_bytes(8));
        assert_non_null(riffle_new_bytes(2 * KB - 64));
    }
    assert_null(riffle_new_bytes(HEAP / 2));
    assert_explained_by("pinned objects");
    riffle_heap_destroy(heap);
}

static void a_fragmented_range_of_large_objects_is_named(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=%zu,mode=passive", HEAP);
    struct free_set *set = &heap->collector.free_set;
    /* As if small survivors stood a megabyte apart, all through the range. */
    lock_acquire(&set->lock);
    for (size_t page = 0; page < set->space->large_page_count; page += MB / LARGE_PAGE_SIZE) {
        holes_set(&set->holes, page, page + 1, true);
    }
    lock_release(&set->lock);
    assert_non_null(riffle_new_bytes(MB / 2));
    assert_null(riffle_new_bytes(2 * MB));
    assert_explained_by("have fragmented their range");
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_heap_and_an_impossible_size_are_told_apart),
        cmocka_unit_test(pages_that_hold_pinned_objects_are_named),
        cmocka_unit_test(a_fragmented_range_of_large_objects_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
