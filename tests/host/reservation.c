/* The addresses that a heap reserves cost nothing until they are used, whoever does the counting,
 * and pages that it gives back stay given back. */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/pages.h"
#include "tests/support/memory.h"

static any_slot root;

static any_slot *root_new(riffle_heap *heap, size_t count) {
    riffle_store(&root, riffle_new_refs(count));
    REQUIRE(riffle_root_add(heap, &root, 1) == 0);
    return riffle_load(&root);
}

/* Gives how many of the slots it could fill. */
static NEVER_INLINE size_t slots_fill(any_slot *slots, size_t size) {
    size_t count = 0;
    for (void *bytes; count < riffle_length(slots) && (bytes = riffle_new_bytes(size)); count++) {
        riffle_store(&slots[count], memset(bytes, (int)(count % 251), size));
    }
    return count;
}

static NEVER_INLINE void slots_keep_one_in(any_slot *slots, size_t count, size_t stride) {
    for (size_t i = 0; i < count; i++) {
        const unsigned char *bytes = riffle_load(&slots[i]);
        REQUIRE(!bytes || (bytes[0] == i % 251 && bytes[riffle_length(bytes) - 1] == i % 251));
        if (i % stride) {
            riffle_store(&slots[i], NULL);
        }
    }
}

static void assert_child_succeeds(void (*body)(void)) {
    struct outcome outcome = in_child(body);
    assert_string_equal(outcome.errors, "");
    if (outcome.status == 77) {
        skip();
    }
    assert_int_equal(outcome.status, 0);
}

static size_t mapping_size(struct range mapping) {
    return range_size(mapping);
}

/* VmData is what `ulimit -d` and strict overcommit count. "dd" keeps a mapping out of a core. */
static void only_the_part_in_use_is_writable_or_goes_into_a_core(void **state) {
    (void)state;
    size_t writable = process_status("VmData");
    size_t dumped = mappings_sum(" dd", false, mapping_size);
    riffle_heap *heap = heap_new("max_heap=16g,workers=2");
    any_slot *slots = root_new(heap, 2000);
    assert_int_equal(slots_fill(slots, 140 * KB), 2000);
    assert_true(mappings_sum(" dd", false, mapping_size) > dumped + 2000 * (140 * KB));
    assert_int_equal(slots_fill(slots, 8 * KB), 2000);
    slots_keep_one_in(slots, 2000, 2000);
    riffle_detach();
    riffle_trim(heap);
    assert_int_equal(riffle_attach(heap), 0);
    slots_keep_one_in(riffle_load(&root), 2000, 1);
    assert_in_range(process_status("VmData"), 0, writable + 64 * MB);
    assert_in_range(mappings_sum(" dd", false, mapping_size), 0, dumped + 64 * MB);
    riffle_heap_destroy(heap);
}

static void run_under_a_data_limit(void) {
    rlim_t limit = process_status("VmData") + 64 * MB;
    REQUIRE(setrlimit(RLIMIT_DATA, &(struct rlimit){limit, limit}) == 0);
    REQUIRE(machine_measure().memory == limit);
    riffle_heap *heap = heap_new("max_heap=1g,workers=2");
    any_slot *slots = root_new(heap, 4000);
    for (size_t size = 30 * KB; size <= 300 * KB; size *= 10) {
        size_t count = slots_fill(slots, size);
        REQUIRE(errno == ENOMEM && count * size > 32 * MB && count * size < 64 * MB);
        riffle_error error;
        REQUIRE(riffle_explain_out_of_memory(&error) && strstr(error.message, "system refuses"));
        slots_keep_one_in(slots, count, count);
        stack_scrub(); /* a stale word would pin the last region, and keep all below it open */
    }
    garbage_make(128 * MB);
    slots_keep_one_in(slots, 1, 1);
}

static void a_limit_on_data_ends_in_null_and_the_heap_recovers(void **state) {
    (void)state;
    assert_child_succeeds(run_under_a_data_limit);
}

static void memory_lock(void) {
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
        _exit(77);
    }
}

static bool stock_is_complete(struct control *control) {
    riffle_blocking_begin();
    lock_acquire(&control->collecting);
    bool complete = !control->footprint.stocking;
    lock_release(&control->collecting);
    riffle_blocking_end();
    return complete;
}

static void run_locked(bool early) {
    memory_lock();
    size_t before = process_status("VmRSS");
    REQUIRE(early || munlockall() == 0);
    riffle_heap *heap = heap_new("max_heap=512m,workers=2");
    if (!early) {
        memory_lock();
    }
    REQUIRE(resident_above(before) < 16 * MB);
    any_slot *slots = root_new(heap, 4000);
    REQUIRE(slots_fill(slots, 16 * KB) == 4000);
    AWAIT(stock_is_complete(&heap->control)); /* the resident size is highest then */
    REQUIRE(resident_above(before) < 4000 * (16 * KB) / 10 * 12 + 16 * MB);
    slots_keep_one_in(slots, 4000, 4000);
    riffle_trim(heap);
    REQUIRE(resident_above(before) < 16 * MB);
    const unsigned char *again = riffle_new_bytes(16 * KB);
    REQUIRE(again[0] == 0 && memcmp(again, again + 1, 16 * KB - 1) == 0);
}

static void run_locked_early(void) {
    run_locked(true);
}

static void run_locked_late(void) {
    run_locked(false);
}

static void mlockall_locks_only_what_the_heap_uses(void **state) {
    (void)state;
    assert_child_succeeds(run_locked_early);
    assert_child_succeeds(run_locked_late);
}

/* khugepaged fills every huge page of such a mapping that has one resident page. */
static size_t mapping_refill(struct range mapping) {
    size_t bytes = 0;
    for (uintptr_t start = align_up(mapping.start, HUGE_PAGE); start + HUGE_PAGE <= mapping.end;
         start += HUGE_PAGE) {
        unsigned char states[HUGE_PAGE / (4 * KB)];
        REQUIRE(mincore((void *)start, HUGE_PAGE, states) == 0);
        size_t present = 0;
        for (size_t i = 0; i < HUGE_PAGE / pages_size(); i++) {
            present += (states[i] & 1) * pages_size();
        }
        bytes += present ? HUGE_PAGE - present : 0;
    }
    return bytes;
}

static void khugepaged_finds_nothing_to_refill_around_large_or_pinned_objects(void **state) {
    (void)state;
    for (size_t size = 8 * KB; size <= 64 * KB; size *= 8) {
        riffle_heap *heap = heap_new("max_heap=128m");
        size_t count = 100 * MB / size;
        any_slot *slots = root_new(heap, count);
        assert_int_equal(slots_fill(slots, size), count);
        size_t huge = mappings_sum(" hg", true, mapping_size);
        slots_keep_one_in(slots, count, MB / size);
        for (size_t i = 0; i < count; i += MB / size) {
            riffle_pin(riffle_load(&slots[i]));
        }
        riffle_trim(heap);
        assert_in_range(riffle_stat(heap, RIFFLE_STAT_COMMITTED_BYTES), 0, 10 * MB);
        assert_in_range(mappings_sum(" hg", true, mapping_refill), 0, 2 * HUGE_PAGE);

        /* Once they are full again, they may be huge again. */
        assert_int_equal(slots_fill(slots, size), count);
        assert_true(mappings_sum(" hg", true, mapping_size) >= huge / 4 * 3);
        slots_keep_one_in(slots, count, 1);
        riffle_heap_destroy(heap);
    }
}

static void many_part_filled_huge_pages_take_few_mappings(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=2g");
    size_t mappings = process_mappings();
    any_slot *slots = root_new(heap, 600);
    for (size_t i = 0; i < 600; i++) {
        riffle_store(&slots[i], riffle_new_bytes(i % 2 ? 200 * KB : 6 * MB - 200 * KB));
    }
    for (size_t i = 0; i < 600; i += 2) {
        riffle_store(&slots[i], NULL);
    }
    riffle_trim(heap);
    assert_in_range(process_mappings(), 0, mappings + 180);
    assert_in_range(mappings_sum(" hg", true, mapping_refill), 0, 2 * HUGE_PAGE);
    riffle_heap_destroy(heap);
}

static void a_huge_array_is_zero_without_being_touched(void **state) {
    (void)state;
    const size_t size = 128 * MB;
    size_t before = resident_peak_reset();
    riffle_heap *heap = heap_new("max_heap=512m");
    for (size_t round = 0; round < 20; round++) {
        volatile char *bytes = riffle_new_bytes(size);
        for (size_t i = 0; i < size; i += size / 2 - 1) {
            assert_int_equal(bytes[i], 0);
            bytes[i] = 1;
        }
    }
    assert_true(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > 0);
    assert_in_range(resident_peak_above(before), 0, size / 2);
    riffle_heap_destroy(heap);
}

static void zeroing_clears_its_range_and_no_more(void **state) {
    (void)state;
    const size_t size = 4 * MB;
    uint64_t random = test_seed();
    unsigned char *bytes = pages_reserve(size);
    for (int round = 0; round < 40; round++) {
        size_t start = 1 + random_below(&random, MB);
        size_t length = 1 + random_below(&random, round % 4 ? 2 * MB : 8 * KB);
        pages_release(bytes, size);
        memset(bytes + start - 1, 1, round % 2 ? length : size_min(length, 9 * KB));
        memset(bytes + start + length - 1, 1, 2);
        (round % 3 ? pages_zero : pages_discard)(bytes + start, length);
        assert_true(bytes[start - 1] && bytes[start + length] && !memchr(bytes + start, 1, length));
    }
    pages_unreserve(bytes, size);
}

int main(void) {
    if (SANITIZED) {
        return skip_for_shadow_memory();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_on_data_ends_in_null_and_the_heap_recovers),
        cmocka_unit_test(mlockall_locks_only_what_the_heap_uses),
        cmocka_unit_test(only_the_part_in_use_is_writable_or_goes_into_a_core),
        cmocka_unit_test(khugepaged_finds_nothing_to_refill_around_large_or_pinned_objects),
        cmocka_unit_test(many_part_filled_huge_pages_take_few_mappings),
        cmocka_unit_test(a_huge_array_is_zero_without_being_touched),
        cmocka_unit_test(zeroing_clears_its_range_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
