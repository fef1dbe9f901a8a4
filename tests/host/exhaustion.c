/* A heap that is full, or is asked for the impossible. */
#include <errno.h>

#include "tests/support/fixture.h"

#define HEAP ((SANITIZED ? 8 : 16) * MB)

static const char *const modes[] = {"generational", "satb", "passive"};
static node_slot root;

static riffle_heap *heap_with_root(const char *mode) {
    riffle_heap *heap = heap_new("max_heap=%zu,mode=%s", HEAP, mode);
    riffle_store(&root, NULL);
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    return heap;
}

/* Keeps a node and an array, until there is no room. Gives how many. */
static NEVER_INLINE long heap_fill(size_t length, size_t garbage) {
    for (long count = 0;; count++) {
        for (size_t made = 0; made < garbage; made += 256) {
            if (!riffle_new_bytes(248)) {
                return count;
            }
        }
        void *bytes = riffle_new_bytes(length);
        struct node *node = bytes ? RIFFLE_NEW(node_type) : NULL;
        if (!node) {
            return count;
        }
        node->value = count;
        riffle_store(&node->other, bytes);
        riffle_store(&node->next, riffle_load(&root));
        riffle_store(&root, node);
    }
}

/* Cuts every link, so that a stale word on the stack keeps one node at most. */
static void root_drop(void) {
    for (struct node *node = riffle_exchange(&root, NULL); node;) {
        node = riffle_exchange(&node->next, NULL);
    }
}

static void an_impossible_size_gives_null_at_once(void **state) {
    (void)state;
    riffle_heap *heap = heap_with_root("generational");
    const size_t sizes[] = {HEAP,          2 * HEAP,         SIZE_MAX,
                            SIZE_MAX - 15, SIZE_MAX / 8 + 2, SIZE_MAX / 2};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        errno = 0;
        assert_null(riffle_new_bytes(sizes[i]));
        assert_int_equal(errno, ENOMEM);
        assert_null(riffle_new_raw_bytes(sizes[i]));
        assert_null(riffle_new_refs(sizes[i]));
        assert_null(riffle_resize(riffle_new_refs(1), sizes[i]));
    }
    assert_collections(heap, 0, 0, 0);
    riffle_heap_destroy(heap);
}

static void a_full_heap_is_nine_tenths_live_and_recovers(void **state) {
    (void)state;
    static const size_t lengths[] = {
        SANITIZED ? 200 : 8, 1000, 9000, 17000, 40000, 44000, HEAP / 56};
    for (size_t i = 0; i < COUNT_OF(lengths) * COUNT_OF(modes); i += SANITIZED ? 4 : 1) {
        size_t length = lengths[i / COUNT_OF(modes)];
        riffle_heap *heap = heap_with_root(modes[i % COUNT_OF(modes)]);
        for (int round = 0; round < 2; round++) {
            uint64_t full = riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES);
            long count = heap_fill(length, round ? length : 0);
            assert_int_equal(errno, ENOMEM);
            assert_in_range((size_t)count * (length + (length < KB ? 40 : 48)), HEAP / 10 * 9,
                            HEAP);
            assert_true(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) > full);
            assert_true(list_is_whole(riffle_load(&root), count));
            root_drop();
        }
        riffle_heap_destroy(heap);
    }
}

static void after_an_overload_cycles_are_concurrent_again(void **state) {
    (void)state;
    riffle_heap *heap = heap_with_root("generational");
    heap_fill(100, 0);
    root_drop();
    garbage_make(HEAP);
    uint64_t full = riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES);
    uint64_t concurrent = riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES);
    garbage_make(10 * HEAP);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), full);
    assert_true(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > concurrent + 5);
    riffle_heap_destroy(heap);
}

static void a_slow_leak_ends_after_few_full_collections(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        riffle_heap *heap = heap_with_root(modes[i]);
        long count = heap_fill(208, SANITIZED ? 2 * KB : 25 * KB);
        assert_in_range((size_t)count * 256, HEAP / 10 * 9, HEAP);
        assert_in_range(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 1, 40);
        riffle_heap_destroy(heap);
    }
}

static void a_leak_that_has_been_dropped_is_no_reason_to_refuse(void **state) {
    (void)state;
    riffle_heap *heap = heap_with_root("passive");
    STORE(&heap->control.pacer.given_up, true, RELAXED);
    while (!riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES)) {
        assert_non_null(riffle_new_bytes(KB));
    }
    garbage_make(2 * HEAP);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 1);
    riffle_heap_destroy(heap);
}

static void a_steady_program_at_the_brim_is_never_refused(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        riffle_heap *heap = heap_with_root(modes[i]);
        const long count = HEAP / 100 * 93 / sizeof(long[4]);
        riffle_store(&root, list_new(count));
        garbage_make(SANITIZED ? HEAP / 8 : HEAP);
        assert_true(list_is_whole(riffle_load(&root), count));
        riffle_heap_destroy(heap);
    }
}

static bool drop_once(riffle_heap *heap, size_t bytes, void *calls) {
    REQUIRE(heap == riffle_current_heap() && bytes > 0);
    REQUIRE(!riffle_new_bytes(HEAP / 2)); /* and does not come here again */
    bool first = ++*(int *)calls == 1;
    if (first) {
        root_drop();
    }
    return first;
}

static void the_callback_may_free_memory_and_ask_for_another_try(void **state) {
    (void)state;
    riffle_heap *heap = heap_with_root("generational");
    int calls = 0;
    riffle_on_out_of_memory(heap, drop_once, &calls);
    long count = heap_fill(984, 0);
    assert_int_equal(calls, 2);
    assert_in_range((size_t)count * KB, HEAP / 10 * 18, 2 * HEAP);
    riffle_heap_destroy(heap);
}

static bool jump_out(riffle_heap *heap, size_t bytes, void *place) {
    REQUIRE(heap && bytes > 0);
    longjmp(place, 1);
}

static NEVER_INLINE void heap_fill_deeper(void) {
    volatile char frame[KB] = {0};
    heap_fill(984, frame[0]);
    frame[1] = 0;
}

static void a_callback_that_never_returned_is_called_again_from_a_deeper_frame(void **state) {
    (void)state;
    riffle_heap *heap = heap_with_root("generational");
    static jmp_buf place;
    riffle_on_out_of_memory(heap, jump_out, place);
    if (!setjmp(place)) {
        heap_fill(984, 0);
        fail();
    }
    if (!setjmp(place)) {
        heap_fill_deeper();
        fail();
    }
    riffle_heap_destroy(heap);
}

static void *churn_at_the_brim(void *heap) {
    REQUIRE(riffle_attach(heap) == 0);
    for (int i = 0; i < 100; i++) {
        struct node *list = list_new(500);
        REQUIRE(riffle_new_bytes(i % 10 ? 20000 : 200000) && list_is_whole(list, 500));
    }
    riffle_detach();
    return NULL;
}

static void threads_that_run_out_together_are_all_served(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        riffle_heap *heap = heap_with_root(modes[i]);
        void *ballast = riffle_new_bytes(HEAP - 5 * MB);
        pthread_t threads[8];
        for (size_t t = 0; t < COUNT_OF(threads); t++) {
            threads[t] = thread_start(churn_at_the_brim, heap);
        }
        for (size_t t = 0; t < COUNT_OF(threads); t++) {
            thread_join(threads[t]);
        }
        assert_int_equal(riffle_length(ballast), HEAP - 5 * MB);
        assert_true(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) +
                        riffle_stat(heap, RIFFLE_STAT_PAUSES) >=
                    6); /* they allocated 30 MB in 5 MB of room */
        riffle_heap_destroy(heap);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_impossible_size_gives_null_at_once),
        cmocka_unit_test(a_full_heap_is_nine_tenths_live_and_recovers),
        cmocka_unit_test(after_an_overload_cycles_are_concurrent_again),
        cmocka_unit_test(a_slow_leak_ends_after_few_full_collections),
        cmocka_unit_test(a_leak_that_has_been_dropped_is_no_reason_to_refuse),
        cmocka_unit_test(a_steady_program_at_the_brim_is_never_refused),
        cmocka_unit_test(the_callback_may_free_memory_and_ask_for_another_try),
        cmocka_unit_test(a_callback_that_never_returned_is_called_again_from_a_deeper_frame),
        cmocka_unit_test(threads_that_run_out_together_are_all_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
