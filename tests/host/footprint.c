/* How much memory the heap holds, by the kernel's count. */
#include "tests/support/memory.h"

static any_slot root;

static size_t resident(void) {
    return process_status("RssAnon");
}

static size_t committed(riffle_heap *heap) {
    return riffle_stat(heap, RIFFLE_STAT_COMMITTED_BYTES);
}

/* A root array of `count` arrays of 1 KB, header included. */
static riffle_heap *heap_filled(const char *options, size_t count) {
    riffle_heap *heap = heap_new("%s", options);
    any_slot *slots = riffle_new_refs(count);
    riffle_store(&root, slots);
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    for (size_t i = 0; i < count; i++) {
        riffle_store(&slots[i], memset(riffle_new_bytes(KB - 8), (int)(i % 251), KB - 8));
    }
    return heap;
}

static void keep_one_in(size_t stride) {
    any_slot *slots = riffle_load(&root);
    for (size_t i = 0; i < riffle_length(slots); i++) {
        const unsigned char *bytes = riffle_load(&slots[i]);
        REQUIRE(i % stride || bytes[KB - 9] == i % 251);
        riffle_store(&slots[i], i % stride ? NULL : riffle_load(&slots[i]));
    }
}

static void a_small_program_stays_small(void **state) {
    (void)state;
    size_t before = resident_peak_reset(); /* the libraries and tcmalloc take about 8 MB */
    riffle_heap *heap = heap_filled("", 100);
    garbage_make(GB);
    assert_in_range(resident_peak_above(before), 0, 10 * MB);
    riffle_heap_destroy(heap);
}

static void the_heap_follows_its_live_data(void **state) {
    (void)state;
    const size_t count = 100000;
    riffle_heap *heap = heap_filled("", count);
    any_slot *slots = riffle_load(&root);
    uint64_t random = test_seed();
    size_t peak = 0;
    size_t mappings = process_mappings();
    for (size_t i = 0; i < 10 * count; i++) {
        riffle_store(&slots[random_below(&random, count)], riffle_new_bytes(KB - 8));
        garbage_make(2 * KB);
        peak = size_max(peak, committed(heap));
    }
    assert_in_range(peak, count * KB, count * KB / 2 * 5 + 32 * MB);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    /* Its 400 regions get none. But the plan may shrink, and a huge page that is then given back in
     * part takes two. */
    assert_in_range(process_mappings(), 0, mappings + 40);
    riffle_heap_destroy(heap);
}

static void an_idle_process_shrinks_by_itself_and_then_sleeps(void **state) {
    (void)state;
    const size_t live = GB / 50 + GB / KB * WORD;
    size_t before = resident();
    riffle_heap *heap = heap_filled("max_heap=2g", GB / KB);
    assert_in_range(resident() - before, committed(heap) / 10 * 9, committed(heap) / 10 * 11);
    /* On a slow machine a quiet cycle comes while it fills, and that puts off the next. */
    struct control *control = &heap->control;
    RIFFLE_BLOCKING(control_borrow(control));
    keep_one_in(50);
    if (control->footprint.quiet_live) {
        footprint_expect_garbage(&control->footprint, clock_now());
    }
    control_give_back(control);
    AWAIT(resident() < 2 * live && committed(heap) < live / 4 * 5);
    keep_one_in(50);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);

    /* It has no timer left to wake for, but the one that is minutes away. */
    for (bool settled = false; !settled; nap(10 * MILLISECOND)) {
        riffle_blocking_begin();
        lock_acquire(&control->collecting);
        settled = control->footprint.next_look == NEVER;
        REQUIRE(control->footprint.next_quiet > clock_now() + 200 * SECOND);
        lock_release(&control->collecting);
        riffle_blocking_end();
    }
    riffle_heap_destroy(heap);
}

static void trimming_gives_back_every_free_page(void **state) {
    (void)state;
    size_t before = resident();
    riffle_heap *heap = heap_filled("max_heap=1g,min_heap=512m", 400000);
    keep_one_in(16);
    assert_non_null(memset(riffle_new_bytes(100 * MB), 1, 100 * MB));
    riffle_detach();
    riffle_trim(heap);
    size_t live = riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES);
    assert_in_range(live, 27 * MB, 28 * MB);
    assert_in_range(committed(heap), live, live + MB);
    assert_in_range(resident() - before, live, live + 3 * MB);
    assert_int_equal(riffle_attach(heap), 0);
    keep_one_in(16);
    riffle_heap_destroy(heap);
}

static void the_soft_limit_can_be_lowered_while_running(void **state) {
    (void)state;
    riffle_heap *heap = heap_filled("max_heap=1g,uncommit_delay=1h", 300000);
    keep_one_in(30);
    assert_true(committed(heap) > 280 * MB);
    riffle_set_soft_max_heap(heap, 64 * MB);
    AWAIT(committed(heap) <= 80 * MB);
    garbage_make(GB);
    AWAIT(committed(heap) <= 80 * MB);
    keep_one_in(30);
    assert_non_null(riffle_new_bytes(500 * MB));
    riffle_heap_destroy(heap);
}

static void outside_memory_starts_cycles(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=64m,uncommit_delay=1h");
    riffle_add_outside_bytes(heap, 100 * KB);
    assert_collections(heap, 0, 0, 0);
    AWAIT((riffle_add_outside_bytes(heap, 4 * MB),
           riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) >
               riffle_stat(heap, RIFFLE_STAT_YOUNG_CYCLES) + 1));
    riffle_add_outside_bytes(heap, -(ptrdiff_t)riffle_stat(heap, RIFFLE_STAT_OUTSIDE_BYTES) + 7);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_OUTSIDE_BYTES), 7);
    riffle_heap_destroy(heap);
}

int main(void) {
    if (SANITIZED) {
        return skip_for_shadow_memory();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_program_stays_small),
        cmocka_unit_test(the_heap_follows_its_live_data),
        cmocka_unit_test(an_idle_process_shrinks_by_itself_and_then_sleeps),
        cmocka_unit_test(trimming_gives_back_every_free_page),
        cmocka_unit_test(the_soft_limit_can_be_lowered_while_running),
        cmocka_unit_test(outside_memory_starts_cycles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
