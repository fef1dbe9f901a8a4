/* The log's lines, against their grammar and against the statistics. */
#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/fixture.h"

#define TIME " [0-9]+\\.[0-9]{3}ms"
#define SIZES " [0-9]+M->[0-9]+M\\([0-9]+M\\)"
#define YOUNG "( \\(Young\\))?"

static const char *const grammar =
    "^\\[[0-9]+\\.[0-9]{3}s\\](\\[(info|debug)\\]\\[gc,[a-z]+\\] .*|"
    "\\[info\\]\\[gc\\] (Using Riffle|Trigger: .+|"
    "GC\\([0-9]+\\) ((Pause (Init|Final) Mark|Concurrent (marking|evacuation|update "
    "references))" YOUNG
    "|(Concurrent cleanup|Pause Degenerated GC \\([A-Za-z ]+\\)|Pause Full)" YOUNG SIZES ")" TIME
    "))\n$";

static void the_log_has_one_line_for_each_pause(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m,log=gc-%%p.log,log_level=debug,uncommit_delay=1h");
    for (struct node *list = NULL, *node; (node = RIFFLE_NEW(node_type)) != NULL; list = node) {
        riffle_store(&node->next, list);
        riffle_store(&node->other, riffle_new_bytes(100));
    }
    riffle_detach();
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    uint64_t pauses = riffle_stat(heap, RIFFLE_STAT_PAUSES);
    double pause_ms = (double)riffle_stat(heap, RIFFLE_STAT_PAUSE_NS) / 1e6;
    uint64_t concurrent = riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES);
    uint64_t full = riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES);
    uint64_t triggers = concurrent + full + riffle_stat(heap, RIFFLE_STAT_DEGENERATED_CYCLES);
    uint64_t safepoints = pauses;
    char summary[128];
    (void)snprintf(summary, sizeof summary, "Pauses: %" PRIu64 ", total %sms, p50 ", pauses,
                   decimal_of(riffle_stat(heap, RIFFLE_STAT_PAUSE_NS), MILLISECOND).text);
    int summaries = 0;
    int refusals = 0;
    assert_true(concurrent > 0 && full > 1);
    riffle_heap_destroy(heap);

    char line[512];
    (void)snprintf(line, sizeof line, "gc-%d.log", getpid());
    FILE *file = fopen(line, "re");
    assert_true(file && unlink(line) == 0);
    regex_t pattern;
    assert_int_equal(regcomp(&pattern, grammar, REG_EXTENDED | REG_NOSUB), 0);
    double tolerance = (double)pauses * 0.001;
    while (fgets(line, sizeof line, file)) {
        if (regexec(&pattern, line, 0, NULL, 0) != 0) {
            fail_msg("not in the grammar: %s", line);
        }
        if (strstr(line, "[gc] GC(") && strstr(line, ") Pause ")) {
            pauses--;
            pause_ms -= strtod(strrchr(line, ' '), NULL);
        }
        concurrent -= strstr(line, "Concurrent cleanup") != NULL;
        full -= strstr(line, "Pause Full") != NULL;
        triggers -= strstr(line, "] Trigger: ") != NULL;
        safepoints -= strstr(line, "[debug][gc,safepoint]") != NULL;
        refusals += strstr(line, "[gc,alloc] Out of memory: no room for ") != NULL;
        summaries += strstr(line, summary) != NULL;
    }
    assert_true(triggers == 0 && safepoints == 0 && summaries == 1 && refusals > 0);
    assert_true(pauses == 0 && concurrent == 0 && full == 0);
    assert_true(pause_ms < tolerance && pause_ms > -tolerance);
    regfree(&pattern);
    (void)fclose(file);
}

static void log_to_bad_places(void) {
    riffle_heap *heap = heap_new("max_heap=8m,log=/dev/full,trace=/dev/null/trace.json");
    struct node *list = list_new(100);
    garbage_make(32 * MB);
    REQUIRE(list_is_whole(list, 100));
    riffle_heap_destroy(heap);
}

static void output_that_cannot_be_written_costs_one_warning(void **state) {
    (void)state;
    struct outcome outcome = in_child(log_to_bad_places);
    assert_string_equal(
        outcome.errors,
        "riffle: warning: cannot write the log, which ends here: No space left on device\n"
        "riffle: warning: cannot open the trace \"/dev/null/trace.json\": Not a directory\n");
    assert_int_equal(outcome.status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_log_has_one_line_for_each_pause),
        cmocka_unit_test(output_that_cannot_be_written_costs_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
