/* The calls that watch a heap, and what is written as a process ends. */
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "inspect/output.h"
#include "tests/support/fixture.h"

static void heap_overflow(void) {
    for (struct node *list = NULL, *node; (node = RIFFLE_NEW(node_type)) != NULL; list = node) {
        riffle_store(&node->next, list);
        riffle_store(&node->other, riffle_new_bytes(100));
    }
}

static size_t occurrences(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)) != NULL; text++) {
        count++;
    }
    return count;
}

static void a_percentile_is_rounded_up_to_two_digits(void **state) {
    (void)state;
    static struct durations durations;
    assert_int_equal(durations_percentile(&durations, 500), 0);
    for (uint64_t i = 1; i <= 1000; i++) {
        durations_add(&durations, i * 1001);
    }
    assert_int_equal(durations_percentile(&durations, 500), 510000);
    assert_int_equal(durations_percentile(&durations, 999), 1000000);
    assert_int_equal(durations_percentile(&durations, 1000), 1001000);
    durations_add(&durations, 0);
    durations_add(&durations, 2500);
    durations_add(&durations, 2501);
    durations_add(&durations, 1000 * SECOND);
    assert_int_equal(durations_between(&durations, 0, 2500), 4);
    assert_int_equal(durations_between(&durations, 2500, NEVER), 1000);
    assert_int_equal(durations_percentile(&durations, 1000), 1000 * SECOND);
}

static void any_bytes_are_quoted_as_text(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"a\"\\\n\x7f", "\"a\\\"\\\\\\u000a\\u007f\"", NULL},
        {"\xc3\xa9", "\"\\u00e9\"", "\"\xc3\xa9\""},
        {"\xf0\x9f\x99\x82", "\"\\ud83d\\ude42\"", "\"\xf0\x9f\x99\x82\""},
        {"\xe2\x80\xa8", "\"\\u2028\"", NULL},
        {"\xe2\x82", "\"\\ufffd\\ufffd\"", NULL},            /* cut short */
        {"\xc0\xa2", "\"\\ufffd\\ufffd\"", NULL},            /* a quote in too many bytes */
        {"\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\"", NULL}, /* a surrogate */
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const char *const *row = cases[i / 2];
        char text[64] = "";
        struct output output = OUTPUT_INTO(text);
        output_quoted(&output, row[0], i % 2 == 0);
        assert_string_equal(text, i % 2 && row[2] ? row[2] : row[1]);
    }
}

static void metrics_are_cut_as_snprintf_cuts(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=8m,uncommit_delay=1h");
    void *pinned = riffle_new_bytes(104);
    riffle_pin(pinned);
    riffle_pin(pinned);
    static char text[16 * KB];
    size_t length = riffle_format_metrics(heap, text, sizeof text);
    assert_int_equal(length, strlen(text));
    assert_contains(text, "\nriffle_pinned_bytes 112\n");
    assert_int_equal(riffle_format_metrics(heap, NULL, 0), length);
    memset(text, 'x', 16);
    assert_int_equal(riffle_format_metrics(heap, text, 7), length);
    assert_memory_equal(text, "# HELP\0x", 8);
    riffle_unpin(pinned);
    riffle_unpin(pinned);
    riffle_format_metrics(heap, text, sizeof text);
    assert_contains(text, "\nriffle_pinned_bytes 0\n");
    riffle_heap_destroy(heap);
}

struct event_tally {
    riffle_heap *heap;
    uint64_t count[3], ns[3], safepoint_ns, full, next_collection;
    riffle_event last;
};

static void tally_add(const riffle_event *event, void *argument) {
    struct event_tally *tally = argument;
    tally->count[event->kind]++;
    tally->ns[event->kind] += event->duration_ns;
    tally->safepoint_ns += event->safepoint_ns;
    REQUIRE(event->kind == RIFFLE_EVENT_STALL || !tally->heap->collector.stopped);
    REQUIRE((event->kind == RIFFLE_EVENT_STALL) == !*event->cause);
    REQUIRE(riffle_format_metrics(tally->heap, NULL, 0) > 0);
    if (event->kind == RIFFLE_EVENT_COLLECTION) {
        REQUIRE(event->collection == tally->next_collection++);
        tally->full += strcmp(event->name, "full") == 0;
        tally->last = *event;
    }
}

static void events_add_up_to_the_statistics(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=8m,uncommit_delay=1h");
    struct event_tally tally = {.heap = heap};
    riffle_on_event(heap, tally_add, &tally);
    garbage_make(16 * MB);
    heap_overflow();
    riffle_detach();
    riffle_trim(heap);
    riffle_on_event(heap, NULL, NULL);
    assert_int_equal(tally.count[RIFFLE_EVENT_PAUSE], riffle_stat(heap, RIFFLE_STAT_PAUSES));
    assert_int_equal(tally.ns[RIFFLE_EVENT_PAUSE], riffle_stat(heap, RIFFLE_STAT_PAUSE_NS));
    assert_int_equal(tally.safepoint_ns, riffle_stat(heap, RIFFLE_STAT_SAFEPOINT_NS));
    assert_int_equal(tally.count[RIFFLE_EVENT_STALL], riffle_stat(heap, RIFFLE_STAT_STALLS));
    assert_int_equal(tally.ns[RIFFLE_EVENT_STALL], riffle_stat(heap, RIFFLE_STAT_STALL_NS));
    assert_int_equal(tally.full, riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES));
    assert_string_equal(tally.last.cause, "trim");
    assert_int_equal(tally.last.allocated_bytes, riffle_stat(heap, RIFFLE_STAT_ALLOCATED_BYTES));
    uint64_t collections = tally.count[RIFFLE_EVENT_COLLECTION];
    assert_int_equal(collections, riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) +
                                      riffle_stat(heap, RIFFLE_STAT_DEGENERATED_CYCLES) +
                                      tally.full);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    assert_int_equal(tally.count[RIFFLE_EVENT_COLLECTION], collections);
    riffle_heap_destroy(heap);
}

static void a_report_that_fails_says_why(void **state) {
    (void)state;
    FILE *full = fopen("/dev/full", "we");
    assert_non_null(full);
    riffle_heap *heap = heap_new("max_heap=8m");
    assert_int_equal(riffle_write_report(heap, RIFFLE_REPORT_PROFILE, full), ENOTSUP);
    assert_int_equal(riffle_write_report(heap, RIFFLE_REPORT_REGION_MAP, full), ENOTSUP);
    assert_int_equal(riffle_write_report(heap, (riffle_report)99, full), EINVAL);
    assert_int_equal(riffle_write_report(heap, RIFFLE_REPORT_METRICS, NULL), EINVAL);
    riffle_heap_destroy(heap);

    heap = heap_new("max_heap=8m,profile_interval=4k,region_map=/dev/null");
    struct node *list = list_new(10000);
    for (riffle_report report = 0; report <= RIFFLE_REPORT_REGION_MAP; report++) {
        assert_int_equal(riffle_write_report(heap, report, full), ENOSPC);
    }
    garbage_make(16 * MB);
    assert_true(list_is_whole(list, 10000));
    riffle_heap_destroy(heap);
    (void)fclose(full);
}

static void *lists_make(void *heap) {
    REQUIRE(riffle_attach(heap) == 0);
    for (int i = 0; i < 200; i++) {
        struct node *list = list_new(1000);
        garbage_make(64 * KB);
        REQUIRE(list_is_whole(list, 1000));
    }
    riffle_detach();
    return NULL;
}

static void reports_are_written_while_threads_allocate_and_objects_move(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m,heuristics=aggressive,verify,profile_interval=4k,"
                                 "region_map=/dev/null,trace=/dev/null,concurrent_workers=2");
    FILE *nowhere = fopen("/dev/null", "we");
    assert_non_null(nowhere);
    pthread_t threads[] = {thread_start(lists_make, heap), thread_start(lists_make, heap)};
    for (unsigned i = 0; i < 80; i++) {
        assert_int_equal(riffle_write_report(heap, (riffle_report)(i % 4), nowhere), 0);
        riffle_collect(heap, i % 5 ? RIFFLE_COLLECT_CONCURRENT : RIFFLE_COLLECT_FULL);
    }
    thread_join(threads[0]);
    thread_join(threads[1]);
    riffle_heap_destroy(heap);
    (void)fclose(nowhere);
}

/* Gives whether the object has moved to the heap. */
static bool snapshot_with_a_local(riffle_heap *heap, bool full) {
    static node_slot filler;
    riffle_map *map = riffle_map_new();
    assert_true(map && riffle_map_set(map, 0, RIFFLE_MAP_WIDE, 1, NULL));
    struct node *slots[1] = {NULL};
    riffle_frame frame;
    riffle_frame_push(&frame, slots, map);
    RIFFLE_LOCAL(struct node) storage;
    slots[0] = riffle_local_new(&frame, &node_type, &storage, sizeof storage);
    riffle_store(&slots[0]->other, riffle_new_refs32(1));
    assert_int_equal(riffle_root_add(heap, &filler, 1), 0);
    for (struct node *node; full && (node = RIFFLE_NEW(node_type)) != NULL;) {
        riffle_store(&node->next, riffle_load(&filler));
        riffle_store(&filler, node);
    }
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    assert_int_equal(riffle_write_report(heap, RIFFLE_REPORT_SNAPSHOT, stream), 0);
    assert_int_equal(fclose(stream), 0);
    assert_contains(strstr(text, "\"strings\""), "\"refs32\"");
    assert_int_equal(occurrences(text, "\"struct node\""), 1);
    free(text);
    riffle_store(&filler, NULL);
    riffle_root_remove(heap, &filler);
    riffle_frame_pop(&frame);
    riffle_map_free(map);
    return slots[0] != &storage.riffle_object_;
}

static void a_snapshot_makes_locals_escape_and_works_in_a_full_heap(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=2m");
    assert_true(snapshot_with_a_local(heap, false));
    (void)snapshot_with_a_local(heap, true); /* one more collection may or may not find it a gap */
    riffle_heap_destroy(heap);
}

static void report_to_bad_places(void) {
    riffle_heap *heap = heap_new("max_heap=4m,oom_snapshot=/dev/full,profile=/dev/null/heap.prof,"
                                 "region_map=/dev/full");
    heap_overflow();
    heap_overflow();
    riffle_heap_destroy(heap);
}

static void a_report_that_cannot_be_saved_costs_one_warning(void **state) {
    (void)state;
    struct outcome outcome = in_child(report_to_bad_places);
    assert_string_equal(
        outcome.errors,
        "riffle: warning: cannot write the snapshot, which ends here: No space left on device\n"
        "riffle: warning: cannot open the profile \"/dev/null/heap.prof\": Not a directory\n"
        "riffle: warning: cannot write the region map, which ends here: No space left on device\n");
    assert_int_equal(outcome.status, 0);
}

static void write_to_a_closed_pipe_and_a_limited_file(void) {
    int ends[2];
    REQUIRE(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000}) == 0);
    char path[32];
    (void)snprintf(path, sizeof path, "cut-%d.json", getpid());
    riffle_heap *heap = heap_new("max_heap=8m,log=stdout,trace=%s", path);
    for (int i = 0; i < 100; i++) {
        riffle_detach();
        REQUIRE(riffle_attach(heap) == 0);
    }
    riffle_heap_destroy(heap);
    FILE *file = fopen(path, "re");
    REQUIRE(file && unlink(path) == 0 && fseek(file, -1, SEEK_END) == 0 && getc(file) == '}');
    (void)fclose(file);
}

static void a_failed_write_raises_no_signal_and_leaves_whole_records(void **state) {
    (void)state;
    struct outcome outcome = in_child(write_to_a_closed_pipe_and_a_limited_file);
    assert_string_equal(
        outcome.errors,
        "riffle: warning: cannot write the log, which ends here: Broken pipe\n"
        "riffle: warning: cannot write the trace, which ends here: File too large\n");
    assert_int_equal(outcome.status, 0);
}

static void exit_at_once(void) {
    exit(0);
}

static void exit_after_a_child_has(void) {
    riffle_heap *heap = heap_new("max_heap=8m,log=stderr,uncommit_delay=1h");
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    riffle_heap_destroy(heap_new("max_heap=8m"));
    REQUIRE(in_child(exit_at_once).errors[0] == '\0' || SANITIZED); /* which miss its threads */
    exit(0);
}

static void exit_writes_the_summary_once(void **state) {
    (void)state;
    struct outcome outcome = in_child(exit_after_a_child_has);
    assert_contains(outcome.errors,
                    "[gc,stats] Collections: 0 young, 0 whole, 0 degenerated, 1 full");
    assert_int_equal(occurrences(outcome.errors, "[gc,stats] Pauses: 1, total "), 1);
    assert_contains(outcome.errors,
                    "[gc,stats] Stalls: 0, total 0.000ms, p50 0.000ms, p90 0.000ms, "
                    "p99 0.000ms, p99.9 0.000ms, max 0.000ms\n");
    assert_int_equal(occurrences(outcome.errors, "[debug]"), 0);
    assert_int_equal(outcome.status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_percentile_is_rounded_up_to_two_digits),
        cmocka_unit_test(any_bytes_are_quoted_as_text),
        cmocka_unit_test(metrics_are_cut_as_snprintf_cuts),
        cmocka_unit_test(events_add_up_to_the_statistics),
        cmocka_unit_test(a_report_that_fails_says_why),
        cmocka_unit_test(reports_are_written_while_threads_allocate_and_objects_move),
        cmocka_unit_test(a_snapshot_makes_locals_escape_and_works_in_a_full_heap),
        cmocka_unit_test(a_report_that_cannot_be_saved_costs_one_warning),
        cmocka_unit_test(a_failed_write_raises_no_signal_and_leaves_whole_records),
        cmocka_unit_test(exit_writes_the_summary_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
