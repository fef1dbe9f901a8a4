/* Statistics, metrics, events and reports, and the calls that steer a heap. */
#include "common.h"

/* Bindings for other languages copy these numbers. */
#define PINNED(name, value) _Static_assert((name) == (value), #name " must keep its value")
PINNED(RIFFLE_COLLECT_CONCURRENT, 0);
PINNED(RIFFLE_COLLECT_FULL, 1);
PINNED(RIFFLE_STAT_CONCURRENT_CYCLES, 0);
PINNED(RIFFLE_STAT_DEGENERATED_CYCLES, 1);
PINNED(RIFFLE_STAT_FULL_CYCLES, 2);
PINNED(RIFFLE_STAT_EVACUATED_BYTES, 3);
PINNED(RIFFLE_STAT_USED_BYTES, 4);
PINNED(RIFFLE_STAT_COMMITTED_BYTES, 5);
PINNED(RIFFLE_STAT_PAUSES, 6);
PINNED(RIFFLE_STAT_PAUSE_NS, 7);
PINNED(RIFFLE_STAT_MAX_PAUSE_NS, 8);
PINNED(RIFFLE_STAT_STALL_NS, 9);
PINNED(RIFFLE_STAT_MAX_STALL_NS, 10);
PINNED(RIFFLE_STAT_STALLS, 11);
PINNED(RIFFLE_STAT_YOUNG_CYCLES, 12);
PINNED(RIFFLE_STAT_SAFEPOINT_NS, 13);
PINNED(RIFFLE_STAT_MAX_SAFEPOINT_NS, 14);
PINNED(RIFFLE_STAT_ALLOCATED_BYTES, 15);
PINNED(RIFFLE_STAT_LIVE_BYTES, 16);
PINNED(RIFFLE_STAT_OUTSIDE_BYTES, 17);
PINNED(RIFFLE_STAT_MAX_HEAP_BYTES, 18);
PINNED(RIFFLE_REPORT_METRICS, 0);
PINNED(RIFFLE_REPORT_SNAPSHOT, 1);
PINNED(RIFFLE_REPORT_PROFILE, 2);
PINNED(RIFFLE_REPORT_REGION_MAP, 3);
PINNED(RIFFLE_EVENT_COLLECTION, 0);
PINNED(RIFFLE_EVENT_PAUSE, 1);
PINNED(RIFFLE_EVENT_STALL, 2);
PINNED(RIFFLE_MAP_NONE, 0);
PINNED(RIFFLE_MAP_WIDE, 1);
PINNED(RIFFLE_MAP_NARROW, 2);
PINNED(RIFFLE_MAP_NARROW_HIGH, 4);
PINNED(RIFFLE_MAP_DERIVED, 8);
PINNED(RIFFLE_JIT_WIDE, 1);
PINNED(RIFFLE_JIT_NARROW, 2);
PINNED(RIFFLE_USER_BITS, 15);

/* A heap that collects only when it is asked to, so that its figures hold still. */
#define STILL "max_heap=64m,mode=passive,uncommit_delay=1h"

static void the_statistics_count_collections_and_pauses(void **state) {
    (void)state;
    heap_open("max_heap=64m");
    struct node *list = list_new(1000);
    collect(RIFFLE_COLLECT_CONCURRENT);
    assert_true(stat_of(RIFFLE_STAT_YOUNG_CYCLES) < stat_of(RIFFLE_STAT_CONCURRENT_CYCLES));
    assert_int_equal(stat_of(RIFFLE_STAT_FULL_CYCLES), 0);
    collect(RIFFLE_COLLECT_FULL);
    assert_int_equal(stat_of(RIFFLE_STAT_FULL_CYCLES), 1);
    assert_int_equal(stat_of(RIFFLE_STAT_DEGENERATED_CYCLES), 0);
    assert_true(stat_of(RIFFLE_STAT_PAUSES) > 0);
    assert_true(list_is_whole(list, 1000));
    assert_int_equal(stat_of((riffle_stat_id)10000), 0);
    heap_close();
}

static void no_part_of_a_time_exceeds_the_whole(void **state) {
    (void)state;
    heap_open(STILL);
    garbage_make(MB);
    collect(RIFFLE_COLLECT_FULL);
    collect(RIFFLE_COLLECT_FULL);
    assert_true(stat_of(RIFFLE_STAT_PAUSES) >= 2 && stat_of(RIFFLE_STAT_MAX_PAUSE_NS) > 0);
    assert_true(stat_of(RIFFLE_STAT_MAX_PAUSE_NS) <= stat_of(RIFFLE_STAT_PAUSE_NS));
    assert_true(stat_of(RIFFLE_STAT_SAFEPOINT_NS) <= stat_of(RIFFLE_STAT_PAUSE_NS));
    assert_true(stat_of(RIFFLE_STAT_MAX_SAFEPOINT_NS) <= stat_of(RIFFLE_STAT_SAFEPOINT_NS));
    assert_true(stat_of(RIFFLE_STAT_MAX_STALL_NS) <= stat_of(RIFFLE_STAT_STALL_NS));
    assert_true(stat_of(RIFFLE_STAT_STALLS) > 0 || stat_of(RIFFLE_STAT_STALL_NS) == 0);
    heap_close();
}

static void the_sizes_follow_the_data_and_a_trim_gives_memory_back(void **state) {
    (void)state;
    heap_open_precise(STILL);
    assert_int_equal(stat_of(RIFFLE_STAT_MAX_HEAP_BYTES), 64 * MB);
    riffle_handle *data = riffle_handle_new(riffle_new_bytes(16 * MB));
    memset(riffle_handle_get(data), 1, 16 * MB);
    collect(RIFFLE_COLLECT_FULL);
    assert_true(stat_of(RIFFLE_STAT_ALLOCATED_BYTES) >= 16 * MB);
    assert_true(stat_of(RIFFLE_STAT_LIVE_BYTES) >= 16 * MB);
    assert_true(stat_of(RIFFLE_STAT_USED_BYTES) >= 16 * MB);
    assert_true(stat_of(RIFFLE_STAT_COMMITTED_BYTES) >= 16 * MB);
    riffle_handle_free(data);
    riffle_trim(heap);
    assert_true(stat_of(RIFFLE_STAT_ALLOCATED_BYTES) >= 16 * MB);
    assert_true(stat_of(RIFFLE_STAT_LIVE_BYTES) < 8 * MB);
    assert_true(stat_of(RIFFLE_STAT_USED_BYTES) < 8 * MB);
    assert_true(stat_of(RIFFLE_STAT_COMMITTED_BYTES) < 8 * MB);
    assert_int_equal(stat_of(RIFFLE_STAT_EVACUATED_BYTES), 0);
    heap_close();
}

static void neither_the_soft_limit_nor_outside_memory_makes_an_allocation_fail(void **state) {
    (void)state;
    heap_open("max_heap=64m");
    riffle_set_soft_max_heap(heap, 2 * MB);
    riffle_add_outside_bytes(heap, (ptrdiff_t)(300 * MB));
    riffle_add_outside_bytes(heap, -(ptrdiff_t)(100 * MB));
    char *data = riffle_new_bytes(8 * MB);
    REQUIRE(data);
    data[8 * MB - 1] = 'x';
    collect(RIFFLE_COLLECT_FULL);
    assert_int_equal(data[8 * MB - 1], 'x');
    assert_int_equal(stat_of(RIFFLE_STAT_OUTSIDE_BYTES), 200 * MB);
    assert_int_equal(stat_of(RIFFLE_STAT_MAX_HEAP_BYTES), 64 * MB);
    heap_close();
}

static char metrics[MB];

/* Gives what follows the start of a line of the metrics. The line must exist. */
static __attribute__((format(printf, 1, 2))) const char *line_after(const char *format, ...) {
    char start[256] = "\n";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(start + 1, sizeof start - 1, format, arguments);
    va_end(arguments);
    const char *line = strstr(metrics, start);
    if (!line) {
        require_fail(start + 1, __FILE__, __LINE__);
    }
    return line + strlen(start);
}

static uint64_t metric(const char *name) {
    return (uint64_t)strtod(line_after("riffle_%s ", name), NULL);
}

static void the_metrics_keep_their_names_types_and_labels(void **state) {
    (void)state;
    static const char *const counters[] = {"collections", "allocated_bytes", "evacuated_bytes"};
    static const char *const gauges[] = {"used_bytes",
                                         "live_bytes",
                                         "committed_bytes",
                                         "pinned_bytes",
                                         "outside_bytes",
                                         "max_heap_bytes",
                                         "allocation_rate_bytes_per_second"};
    static const char *const histograms[] = {"pause", "stall", "time_to_safepoint"};
    static const char *const kinds[] = {"young", "whole", "degenerated", "full"};
    static const char *const causes[] = {"nursery_full", "old_full", "heap_full",
                                         "periodic",     "quiet",    "allocation_failure",
                                         "collect",      "trim",     "aggressive"};
    heap_open(STILL);
    void *pinned = riffle_new_bytes(KB);
    riffle_pin(pinned);
    riffle_add_outside_bytes(heap, 1234);
    collect(RIFFLE_COLLECT_FULL);
    metrics[0] = '\n';
    size_t length = riffle_format_metrics(heap, metrics + 1, sizeof metrics - 1);
    assert_int_equal(length, strlen(metrics + 1));
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        line_after("# TYPE riffle_%s_total counter\n", counters[i]);
    }
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        line_after("# TYPE riffle_%s gauge\n", gauges[i]);
        metric(gauges[i]);
    }
    for (size_t i = 0; i < COUNT_OF(histograms); i++) {
        line_after("# TYPE riffle_%s_seconds histogram\n", histograms[i]);
        line_after("riffle_%s_seconds_bucket{le=\"0.00001\"} ", histograms[i]);
        line_after("riffle_%s_seconds_bucket{le=\"5\"} ", histograms[i]);
        line_after("riffle_%s_seconds_bucket{le=\"+Inf\"} ", histograms[i]);
        line_after("riffle_%s_seconds_sum ", histograms[i]);
        line_after("riffle_%s_seconds_count ", histograms[i]);
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        for (size_t j = 0; j < COUNT_OF(causes); j++) {
            line_after("riffle_collections_total{kind=\"%s\",cause=\"%s\"} ", kinds[i], causes[j]);
        }
    }
    assert_int_equal(metric("collections_total{kind=\"full\",cause=\"collect\"}"), 1);
    assert_int_equal(metric("pause_seconds_count"), stat_of(RIFFLE_STAT_PAUSES));
    assert_int_equal(metric("allocated_bytes_total"), stat_of(RIFFLE_STAT_ALLOCATED_BYTES));
    assert_int_equal(metric("evacuated_bytes_total"), stat_of(RIFFLE_STAT_EVACUATED_BYTES));
    assert_int_equal(metric("live_bytes"), stat_of(RIFFLE_STAT_LIVE_BYTES));
    assert_int_equal(metric("outside_bytes"), 1234);
    assert_int_equal(metric("max_heap_bytes"), 64 * MB);
    assert_true(metric("pinned_bytes") >= KB);

    char cut[8];
    assert_true(riffle_format_metrics(heap, cut, sizeof cut) > sizeof cut);
    assert_int_equal(strlen(cut), sizeof cut - 1);
    riffle_unpin(pinned);
    heap_close();
}

struct seen {
    riffle_event whole, full, pause;
    int trims;
};

static void event_note(const riffle_event *event, void *argument) {
    struct seen *seen = argument;
    riffle_event_kind kind = event->kind;
    if (kind == RIFFLE_EVENT_STALL) {
        REQUIRE(strcmp(event->name, "Stall") == 0 && !*event->cause && event->collection == 0);
    } else if (kind == RIFFLE_EVENT_PAUSE && strcmp(event->cause, "collect") == 0) {
        seen->pause = *event;
    } else if (kind == RIFFLE_EVENT_COLLECTION && strcmp(event->cause, "collect") == 0) {
        *(strcmp(event->name, "full") == 0 ? &seen->full : &seen->whole) = *event;
    } else if (kind == RIFFLE_EVENT_COLLECTION && strcmp(event->cause, "trim") == 0) {
        seen->trims++;
    }
    REQUIRE(stat_of(RIFFLE_STAT_MAX_HEAP_BYTES) == 64 * MB);
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void events_describe_each_collection_and_pause(void **state) {
    (void)state;
    riffle_event_fn *callback = event_note;
    struct seen seen = {0};
    uint64_t start = now_ns();
    heap_open("max_heap=64m");
    riffle_pin(riffle_new_bytes(KB));
    riffle_on_event(heap, callback, &seen);
    collect_both_ways();
    riffle_trim(heap);
    collect(RIFFLE_COLLECT_CONCURRENT); /* so that the trim's event has been delivered */
    riffle_on_event(heap, NULL, NULL);
    riffle_trim(heap);
    heap_close();

    assert_int_equal(seen.trims, 1);
    REQUIRE(seen.whole.name && seen.full.name && seen.pause.name);
    assert_string_equal(seen.whole.name, "whole");
    assert_int_not_equal(seen.whole.collection, seen.full.collection);
    assert_true(strlen(seen.pause.name) > 0 && seen.pause.safepoint_ns <= seen.pause.duration_ns);
    const riffle_event *full = &seen.full;
    assert_true(full->start_ns >= start && full->start_ns + full->duration_ns <= now_ns());
    assert_true(full->allocated_bytes >= KB && full->used_bytes >= KB && full->live_bytes >= KB);
    assert_true(full->committed_bytes >= KB && full->pinned_bytes >= KB);
}

static void report_expect(riffle_report report, const char *word) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    REQUIRE(stream);
    assert_int_equal(riffle_write_report(heap, report, stream), 0);
    assert_true(size > 0); /* the call has flushed the stream */
    assert_non_null(memmem(text, size, word, strlen(word)));
    (void)fclose(stream);
    free(text);
}

static void each_report_is_written_if_its_option_is_on(void **state) {
    (void)state;
    heap_open("max_heap=64m,profile_interval=4k,region_map=/dev/null");
    struct node *list = list_new(2000);
    collect_both_ways();
    report_expect(RIFFLE_REPORT_METRICS, "riffle_live_bytes");
    report_expect(RIFFLE_REPORT_SNAPSHOT, "\"node_fields\"");
    report_expect(RIFFLE_REPORT_SNAPSHOT, "struct node");
    report_expect(RIFFLE_REPORT_PROFILE, "");
    report_expect(RIFFLE_REPORT_REGION_MAP, "<svg");
    assert_true(list_is_whole(list, 2000));
    heap_close();

    heap_open(STILL);
    assert_int_equal(riffle_write_report(heap, RIFFLE_REPORT_PROFILE, stdout), ENOTSUP);
    assert_int_equal(riffle_write_report(heap, RIFFLE_REPORT_REGION_MAP, stdout), ENOTSUP);
    assert_int_equal(riffle_write_report(heap, (riffle_report)10000, stdout), EINVAL);
    assert_int_equal(riffle_write_report(heap, RIFFLE_REPORT_METRICS, NULL), EINVAL);
    heap_close();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_statistics_count_collections_and_pauses),
        cmocka_unit_test(no_part_of_a_time_exceeds_the_whole),
        cmocka_unit_test(the_sizes_follow_the_data_and_a_trim_gives_memory_back),
        cmocka_unit_test(neither_the_soft_limit_nor_outside_memory_makes_an_allocation_fail),
        cmocka_unit_test(the_metrics_keep_their_names_types_and_labels),
        cmocka_unit_test(events_describe_each_collection_and_pause),
        cmocka_unit_test(each_report_is_written_if_its_option_is_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
