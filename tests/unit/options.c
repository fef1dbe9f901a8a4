/* Options as people type them, in the program's string and in the environment. */
#include <stdlib.h>

#include "base/option_reader.h"
#include "base/option_table.h"
#include "tests/support/fixture.h"

static const struct machine machine = {.memory = 10 * GB, .cpus = 8};
static struct options options;
static riffle_error error;

static bool parse(const char *text) {
    return options_read(&options, text, machine, &error);
}

static void a_size_may_be_written_in_many_ways(void **state) {
    (void)state;
    static const char *const texts[] = {
        "max_heap=512m",      "max_heap=512M",         "max_heap=512MB",
        "max_heap=512MiB",    "max_heap=512Mi",        "max_heap=0.5g",
        "max_heap=536870912", "MAX_HEAP = 512 mb\r\n", " max-heap=524288k,",
        "max_heap=\"512m\"",  "max_heap=5%",           "max_heap=1g,max_heap=512m"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_true(parse(texts[i]));
        assert_int_equal(options.max_heap, 512 * MB);
    }
}

static void times_switches_and_choices_take_any_case(void **state) {
    (void)state;
    assert_true(parse("uncommit_delay=250MS,verify=Yes,mode=SATB,heuristics= Compact ,log=STDERR"));
    assert_int_equal(options.uncommit_delay, 250 * MILLISECOND);
    assert_true(options.verify);
    assert_int_equal(options.mode, MODE_SATB);
    assert_int_equal(options.heuristics, HEURISTICS_COMPACT);
    assert_string_equal(options.log, "stderr");
    assert_true(parse("uncommit_delay=1.5s,verify=off"));
    assert_int_equal(options.uncommit_delay, 1500 * MILLISECOND);
    assert_false(options.verify);
}

static void defaults_come_from_the_machine(void **state) {
    (void)state;
    assert_true(parse("max_heap=,workers= "));
    assert_false(options.max_heap_given);
    assert_int_equal(options.max_heap, 7680 * MB);
    assert_int_equal(options.mode, MODE_GENERATIONAL);
    assert_int_equal(options.workers, 8);
    assert_int_equal(options.concurrent_workers, 2);
}

static void a_bad_value_names_the_flag_the_value_and_what_is_allowed(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"max_heap=lots", "such as 512m"},
        {"max_heap=-1", "from 1m"},
        {"max_heap=99999999999999999999999g", "to 2t"},
        {"max_heap=12", "from 1m"},
        {"region_size=100k", "power of two"},
        {"mode=fast", "generational, satb or passive"},
        {"workers=0", "from 1 to 256"},
        {"workers=1.5", "whole number"},
        {"uncommit_delay=5", "with its unit"},
        {"verify=maybe", "on or off"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(parse(cases[i][0]));
        assert_contains(error.message, cases[i][0]);
        assert_contains(error.message, cases[i][1]);
    }
    assert_false(parse("max_heap=8m,min_heap=9m"));
    assert_contains(error.message, "min_heap=9m");
    assert_false(parse("max_haep=8m"));
    assert_contains(error.message, "\"max_haep\"; the nearest is max_heap");
    assert_null(riffle_heap_create("mode=fast", NULL));
}

static void the_environment_has_the_last_word(void **state) {
    (void)state;
    setenv("RIFFLE_MAX_HEAP", " 64M\r", 1);
    setenv("MYLIB_MAX_HEAP", "32m", 1);
    assert_true(parse("max_heap=1g"));
    assert_int_equal(options.max_heap, 64 * MB);
    assert_true(parse("max_heap=1g,env_prefix=mylib"));
    assert_int_equal(options.max_heap, 32 * MB);
    assert_true(parse("max_heap=1g,env_prefix=none"));
    assert_int_equal(options.max_heap, GB);
    setenv("RIFFLE_MAX_HEAP", "big", 1);
    assert_false(parse(NULL));
    assert_contains(error.message, "RIFFLE_MAX_HEAP=big");
    unsetenv("RIFFLE_MAX_HEAP");
}

static void create_with_help_and_a_typo(void) {
    setenv("RIFFLE_HELP", "1", 1);
    setenv("RIFFLE_WORKER", "3", 1);
    riffle_heap *heap = riffle_heap_create("max_heap=48m", NULL);
    REQUIRE(heap);
    riffle_heap_destroy(heap);
}

static void help_lists_every_flag_and_a_typo_only_warns(void **state) {
    (void)state;
    struct outcome outcome = in_child(create_with_help_and_a_typo);
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.errors, "RIFFLE_WORKER is ignored; the nearest is RIFFLE_WORKERS");
    assert_contains(outcome.errors, "RIFFLE_MAX_HEAP=48m\n");
    for (const struct option *option = option_table; option->name; option++) {
        assert_contains(outcome.errors, option->meaning);
    }
}

static const char *variable, *variable_value, *program_text;

static void parse_with_variable(void) {
    setenv(variable, variable_value, 1);
    REQUIRE(parse(program_text));
}

static void a_flag_that_does_not_do_what_it_seems_to_warns(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"riffle_max_heap", "64m", "",
         "riffle_max_heap is ignored; the nearest is RIFFLE_MAX_HEAP"},
        {"RIFFLE_max_heap", "64m", "", "the nearest is RIFFLE_MAX_HEAP"},
        {"RIFFLE_MAX_HEAP ", "64m", "", "\"RIFFLE_MAX_HEAP \" is ignored"},
        {" RIFFLE_MAX_HEAP", "64m", "", "\" RIFFLE_MAX_HEAP\" is ignored"},
        {"RIFFLE-MAX-HEAP", "64m", "", "the nearest is RIFFLE_MAX_HEAP"},
        {"RIFLE_MAX_HEAP", "64m", "", "the nearest is RIFFLE_MAX_HEAP"},
        {"mylib_max_heap", "64m", "env_prefix=mylib", "the nearest is MYLIB_MAX_HEAP"},
        {"RIFFLE_NAME", "cache", "", "only the program sets name"},
        {"RIFFLE_LOG", "debug", "", "RIFFLE_LOG=debug writes to a file of that name"},
        {"RIFFLE_TRACE", "-", "", "RIFFLE_TRACE=- writes to a file of that name"},
        {"RIFFLE_LOG_LEVEL", "debug", "", "log_level has no effect"},
        {"RIFFLE_LOG", "./debug", "log_level=debug", NULL},
        {"RIFFLE_LOG", "On", "", NULL},
        {"MYLIB_SERVER", "/", "env_prefix=mylib", NULL},
        {"MYLIB_NAME", "x", "env_prefix=mylib", NULL},
        {"MAX_HEAP", "64m", "", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        variable = cases[i][0];
        variable_value = cases[i][1];
        program_text = cases[i][2];
        struct outcome outcome = in_child(parse_with_variable);
        assert_int_equal(outcome.status, 0);
        if (cases[i][3]) {
            assert_contains(outcome.errors, cases[i][3]);
        } else {
            assert_string_equal(outcome.errors, "");
        }
    }
}

int main(void) {
    clearenv();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_size_may_be_written_in_many_ways),
        cmocka_unit_test(times_switches_and_choices_take_any_case),
        cmocka_unit_test(defaults_come_from_the_machine),
        cmocka_unit_test(a_bad_value_names_the_flag_the_value_and_what_is_allowed),
        cmocka_unit_test(the_environment_has_the_last_word),
        cmocka_unit_test(help_lists_every_flag_and_a_typo_only_warns),
        cmocka_unit_test(a_flag_that_does_not_do_what_it_seems_to_warns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
