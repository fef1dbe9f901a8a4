/* Output that shares its destination: with the host, or with another heap. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/fixture.h"

static char text[64 * KB];

static size_t occurrences(const char *whole, const char *part) {
    size_t count = 0;
    for (; (whole = strstr(whole, part)) != NULL; whole++) {
        count++;
    }
    return count;
}

/* Reads a file into `text`, and removes it. */
static const char *file_take(const char *path) {
    FILE *file = fopen(path, "re");
    CHECK(file, "%s should exist", path);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    REQUIRE(fclose(file) == 0 && unlink(path) == 0);
    return text;
}

static const char *target;

static void log_between_the_host_s_lines(void) {
    int fd = open("host.log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    int shared = strstr(target, "/9") ? 9 : STDOUT_FILENO;
    REQUIRE(dup2(fd, shared) == shared && dprintf(shared, "before\n") > 0);
    riffle_heap_destroy(heap_new("max_heap=8m,log=%s", target));
    REQUIRE(dprintf(shared, "after\n") > 0);
}

static void a_file_that_the_host_writes_is_neither_erased_nor_overwritten(void **state) {
    (void)state;
    static const char *const targets[] = {"/dev/stdout", "/dev/fd/1",       "./host.log",
                                          "/dev/fd/9",   "/proc/self/fd/9", "stdout"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        target = targets[i];
        struct outcome outcome = in_child(log_between_the_host_s_lines);
        assert_string_equal(outcome.errors, "");
        assert_memory_equal(file_take("host.log"), "before\n[", 8);
        assert_contains(text, "Using Riffle");
        assert_string_equal(text + strlen(text) - 8, "M\nafter\n");
    }
}

static void log_to_a_socket(void) {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && dup2(ends[0], STDOUT_FILENO) >= 0);
    riffle_heap_destroy(heap_new("max_heap=8m,log=/dev/stdout"));
    REQUIRE(recv(ends[1], text, sizeof text - 1, MSG_DONTWAIT) > 0 && strstr(text, "Using Riffle"));
}

static void dev_stdout_may_be_a_socket(void **state) {
    (void)state;
    struct outcome outcome = in_child(log_to_a_socket);
    assert_string_equal(outcome.errors, "");
    assert_int_equal(outcome.status, 0);
}

static void heaps_that_are_given_one_path_write_a_file_each(void **state) {
    (void)state;
    static const char *const names[] = {"none", "none", "cache", "cache"};
    static const char *const labels[] = {"", ".2", ".cache", ".cache-2"};
    riffle_heap *heaps[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        heaps[i] = heap_new("max_heap=8m,name=%s,trace=t.json,log=./gc,region_map=m.svg", names[i]);
        riffle_collect(heaps[i], RIFFLE_COLLECT_CONCURRENT);
        riffle_detach();
    }
    riffle_heap_destroy(heap_new("max_heap=8m,trace=own.json"));
    assert_contains(file_take("own.json"), "\n]\n");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        riffle_heap_destroy(heaps[i]);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[64];
        (void)snprintf(path, sizeof path, "t%s.json", labels[i]);
        assert_int_equal(occurrences(file_take(path), "[\n"), 1);
        assert_string_equal(strstr(text, "\n]"), "\n]\n");
        (void)snprintf(path, sizeof path, "gc%s", labels[i]);
        assert_int_equal(occurrences(file_take(path), "[gc] Using Riffle"), 1);
        (void)snprintf(path, sizeof path, "m%s.svg", labels[i]);
        assert_contains(file_take(path), "</svg>");
    }
}

static void two_heaps_write_to_stderr(void) {
    riffle_heap *first = heap_new("max_heap=8m,log=stderr,trace=stderr");
    riffle_heap_destroy(heap_new("max_heap=8m,log=stderr,trace=stderr,name=cache"));
    riffle_heap_destroy(first);
}

static void heaps_share_a_stream_for_their_logs_but_not_for_traces(void **state) {
    (void)state;
    struct outcome outcome = in_child(two_heaps_write_to_stderr);
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.errors, "[gc] Using Riffle");
    assert_contains(outcome.errors, "[gc][cache] Using Riffle");
    assert_contains(outcome.errors, "warning: this heap is not traced");
    assert_int_equal(occurrences(outcome.errors, "process_name"), 1);
}

static void the_metrics_of_several_heaps_differ_in_a_label(void **state) {
    (void)state;
    riffle_heap *heaps[3];
    heaps[0] = heap_new("max_heap=1m");
    heaps[1] = heap_new("max_heap=2m");
    heaps[2] = heap_new("max_heap=3m,name=cache");
    assert_in_range(riffle_format_metrics_of(heaps, 3, text, sizeof text), 1, sizeof text - 1);
    assert_contains(text, "# TYPE riffle_max_heap_bytes gauge\n"
                          "riffle_max_heap_bytes 1048576\n"
                          "riffle_max_heap_bytes{heap=\"2\"} 2097152\n"
                          "riffle_max_heap_bytes{heap=\"cache\"} 3145728\n");
    assert_contains(text, "riffle_pause_seconds_bucket{heap=\"2\",le=\"+Inf\"} 0\n");
    assert_int_equal(occurrences(text, "# TYPE riffle_pause_seconds "), 1);
    assert_int_equal(occurrences(text, "\nriffle_record_bytes"), 1);
    riffle_format_metrics(heaps[2], text, sizeof text);
    assert_int_equal(occurrences(text, "\nriffle_"), occurrences(text, "{heap=\"cache\""));
    for (size_t i = COUNT_OF(heaps); i-- > 0;) {
        riffle_heap_destroy(heaps[i]);
    }
}

int main(void) {
    char folder[] = "/tmp/riffle-outlets-XXXXXX";
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_the_host_writes_is_neither_erased_nor_overwritten),
        cmocka_unit_test(dev_stdout_may_be_a_socket),
        cmocka_unit_test(heaps_that_are_given_one_path_write_a_file_each),
        cmocka_unit_test(heaps_share_a_stream_for_their_logs_but_not_for_traces),
        cmocka_unit_test(the_metrics_of_several_heaps_differ_in_a_label),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || rmdir(folder) != 0; /* it is empty unless a file was written unasked */
}
