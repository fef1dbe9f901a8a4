/* The collector's tables, stacks and records are sized by use, counted, and given back. */
#include <stdlib.h>

#include "base/native.h"
#include "os/host.h"
#include "tests/support/memory.h"

static any_slot root;

static riffle_heap *heap_rooted(const char *options) {
    riffle_heap *heap = heap_new("%s", options);
    riffle_store(&root, NULL);
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    return heap;
}

/* The most that the statistics show at the edge of any phase. */
struct peaks {
    riffle_heap *heap;
    size_t tables;
};

static void peaks_notice(void *argument, const struct notice *notice) {
    struct peaks *peaks = argument;
    if (notice->kind == NOTICE_BEGIN || notice->kind == NOTICE_END) {
        peaks->tables = size_max(peaks->tables, riffle_stat(peaks->heap, RIFFLE_STAT_TABLE_BYTES));
    }
}

static void peaks_watch(struct peaks *peaks, riffle_heap *heap) {
    *peaks = (struct peaks){.heap = heap};
    listeners_add(&heap->collector.listeners,
                  (struct listener){.notice = peaks_notice, .argument = peaks});
}

static void the_ephemeron_table_follows_its_entries_and_not_max_heap(void **state) {
    (void)state;
    enum { ENTRIES = 100000 };
    size_t before = resident_peak_reset();
    riffle_heap *heap = heap_rooted("max_heap=64g,soft_max_heap=32m");
    any_slot *table = riffle_new_refs(ENTRIES);
    riffle_store(&root, table);
    struct node *key = node_new(0, NULL);
    struct node *first_key = key;
    for (long i = 0; i < ENTRIES; i++) { /* every other entry is alive through the one before */
        struct node *value = node_new(i, NULL);
        riffle_store(&table[i], riffle_ephemeron_new(i % 2000 ? node_new(0, NULL) : key, value));
        key = i % 2000 ? key : value;
    }
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    size_t alive = 0;
    for (long i = 0; i < ENTRIES; i++) {
        const struct node *value = riffle_ephemeron_value(riffle_load(&table[i]));
        assert_true(value ? value->value == i : i % 2000);
        alive += value != NULL;
    }
    riffle_keep_alive(first_key);
    assert_in_range(alive, ENTRIES / 2000, 100);
    assert_in_range(resident_peak_above(before), 0, budget_of(32 * MB));
    assert_in_range(area_bytes(&heap->collector.marker.ephemerons.buckets), 0, 64 * KB);
    riffle_heap_destroy(heap);
}

static void a_full_collection_of_hashed_objects_stays_in_the_budget(void **state) {
    (void)state;
    const long count = 80 * MB / 32;
    size_t before = resident_peak_reset();
    riffle_heap *heap = heap_rooted("max_heap=96m,mode=passive,workers=3");
    struct peaks peaks;
    peaks_watch(&peaks, heap);
    uint64_t sum = 0;
    for (long i = 0; i < count; i++) {
        struct node *node = node_new(i, riffle_load(&root));
        sum += bits_mix(riffle_hash(node) + (uint64_t)i);
        riffle_store(&root, node);
        garbage_make(i % 64 == 0);
    }
    size_t tables = riffle_stat(heap, RIFFLE_STAT_TABLE_BYTES);
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    assert_collections(heap, 0, 0, 1);
    assert_in_range(riffle_stat(heap, RIFFLE_STAT_USED_BYTES), 80 * MB, 81 * MB);
    for (struct node *node = riffle_load(&root); node; node = riffle_load(&node->next)) {
        sum -= bits_mix(riffle_hash(node) + (uint64_t)node->value);
    }
    assert_true(sum == 0 && list_is_whole(riffle_load(&root), count));
    assert_in_range(resident_peak_above(before), 0, budget_of(96 * MB));
    assert_in_range(peaks.tables, tables + 5 * MB, tables + 9 * MB); /* 4.5 MB of it is bitmaps */
    assert_in_range(riffle_stat(heap, RIFFLE_STAT_TABLE_BYTES), 0, tables);
    riffle_heap_destroy(heap);
}

/* A link's last slot leads to the next, so a depth-first trace leaves its teeth queued. */
static void a_trace_that_queues_most_objects_stays_in_the_budget(void **state) {
    (void)state;
    enum { TEETH = 80, LINKS = 30000 };
    size_t before = resident_peak_reset();
    riffle_heap *heap = heap_rooted("max_heap=96m,workers=1,concurrent_workers=1");
    for (long i = 0; i < LINKS; i++) {
        any_slot *link = riffle_new_refs(TEETH);
        for (size_t j = 0; j < TEETH; j++) {
            any_slot *tooth = riffle_new_refs(1);
            riffle_store(&tooth[0], link);
            riffle_store(&link[j], j == TEETH - 1 ? riffle_load(&root) : tooth);
        }
        riffle_store(&root, link);
    }
    for (int full = 0; full < 2; full++) {
        collect_detached(heap, full ? RIFFLE_COLLECT_FULL : RIFFLE_COLLECT_CONCURRENT);
        assert_int_equal(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES),
                         LINKS * (16 + TEETH * 8 + (TEETH - 1) * 16));
    }
    long links = 0;
    for (any_slot *link = riffle_load(&root); link; link = riffle_load(&link[TEETH - 1]), links++) {
        for (size_t j = 0; j < TEETH; j++) {
            REQUIRE(j == TEETH - 1 || riffle_load((any_slot *)riffle_load(&link[j])) == link);
        }
    }
    assert_int_equal(links, LINKS);
    assert_true(heap->collector.marker.pool.overflowed > 0);
    assert_in_range(resident_peak_above(before), 0, budget_of(96 * MB));
    assert_in_range(work_pool_bytes(&heap->collector.marker.pool), 0, MB);
    riffle_heap_destroy(heap);
}

static void the_statistics_account_for_the_resident_memory(void **state) {
    (void)state;
    host_trim_malloc();
    size_t before = resident_peak_reset();
    riffle_heap *heap = heap_rooted("max_heap=8g");
    riffle_store(&root, list_new(3000000));
    size_t records = riffle_stat(heap, RIFFLE_STAT_RECORD_BYTES);
    for (int i = 0; i < 1000000; i++) {
        REQUIRE(riffle_handle_new(riffle_load(&root)));
    }
    assert_true(riffle_stat(heap, RIFFLE_STAT_RECORD_BYTES) >= records + 1000000 * WORD);
    riffle_trim(heap);
    size_t counted = riffle_stat(heap, RIFFLE_STAT_COMMITTED_BYTES) +
                     riffle_stat(heap, RIFFLE_STAT_TABLE_BYTES) +
                     riffle_stat(heap, RIFFLE_STAT_RECORD_BYTES);
    assert_in_range(resident_above(before), counted - 6 * MB, counted + 3 * MB);
    assert_true(list_is_whole(riffle_load(&root), 3000000));
    riffle_heap_destroy(heap);
    assert_true(native_bytes() < records);
}

int main(void) {
    if (SANITIZED) {
        return skip_for_shadow_memory();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ephemeron_table_follows_its_entries_and_not_max_heap),
        cmocka_unit_test(a_full_collection_of_hashed_objects_stays_in_the_budget),
        cmocka_unit_test(a_trace_that_queues_most_objects_stays_in_the_budget),
        cmocka_unit_test(the_statistics_account_for_the_resident_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
