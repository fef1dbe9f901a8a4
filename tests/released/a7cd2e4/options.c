/* Every option of docs/flags.md, in the program's string and as an environment flag. */
#include <fcntl.h>
#include <unistd.h>

#include "common.h"

struct option {
    const char *name, *flag;
    const char *values[9]; /* up to a NULL */
};

static const struct option settings[] = {
    {"max_heap", "RIFFLE_MAX_HEAP", {"1m", "1.5g", "10%"}},
    {"min_heap", "RIFFLE_MIN_HEAP", {"0", "8m", "0%"}},
    {"soft_max_heap", "RIFFLE_SOFT_MAX_HEAP", {"1m", "16m", "1%"}},
    {"region_size", "RIFFLE_REGION_SIZE", {"64k", "2m", "32m"}},
    {"mode", "RIFFLE_MODE", {"generational", "satb", "passive"}},
    {"heuristics", "RIFFLE_HEURISTICS", {"adaptive", "static", "compact", "aggressive"}},
    {"workers", "RIFFLE_WORKERS", {"1", "3"}},
    {"concurrent_workers", "RIFFLE_CONCURRENT_WORKERS", {"1", "2"}},
    {"uncommit_delay", "RIFFLE_UNCOMMIT_DELAY", {"250ms", "2s", "8760h"}},
    {"poison", "RIFFLE_POISON", {"on", "off"}},
    {"verify", "RIFFLE_VERIFY", {"on", "off", "1", "0", "true", "false", "yes", "no"}},
    {"log_level", "RIFFLE_LOG_LEVEL", {"info", "debug", "trace"}},
    {"profile_interval", "RIFFLE_PROFILE_INTERVAL", {"0", "4k", "1g"}},
    {"help", "RIFFLE_HELP", {"off"}},
};

/* Each has one value here: a word that its output must hold. */
static const struct option outputs[] = {
    {"log", "RIFFLE_LOG", {"[gc]"}},
    {"trace", "RIFFLE_TRACE", {"\"ph\""}},
    {"profile", "RIFFLE_PROFILE", {""}},
    {"region_map", "RIFFLE_REGION_MAP", {"<svg"}},
    {"oom_snapshot", "RIFFLE_OOM_SNAPSHOT", {"\"node_fields\""}},
};

enum way { IN_STRING, IN_ENVIRONMENT, WAYS };

/* Creates a heap from `others` and one more option. */
static riffle_heap *heap_with(const char *others, const struct option *option, const char *value,
                              int way, riffle_error *error) {
    if (way == IN_ENVIRONMENT) {
        setenv(option->flag, value, 1);
        riffle_heap *created = riffle_heap_create(others, error);
        unsetenv(option->flag);
        return created;
    }
    char text[256];
    (void)snprintf(text, sizeof text, "%s%s%s=%s", others, *others ? "," : "", option->name, value);
    return riffle_heap_create(text, error);
}

static void every_documented_value_gives_a_heap_that_works(void **state) {
    (void)state;
    for (const struct option *option = settings; option < settings + COUNT_OF(settings); option++) {
        /* The heap must hold eight of the largest regions. */
        const char *others = strcmp(option->name, "region_size") == 0 ? "max_heap=256m"
                             : strcmp(option->name, "max_heap") == 0  ? ""
                                                                      : "max_heap=32m";
        for (const char *const *value = option->values; *value; value++) {
            for (int way = 0; way < WAYS; way++) {
                riffle_error error;
                heap = heap_with(others, option, *value, way, &error);
                if (!heap) {
                    require_fail(error.message, __FILE__, __LINE__);
                }
                REQUIRE(riffle_attach(heap) == 0);
                struct node *list = list_new(100);
                collect(RIFFLE_COLLECT_FULL);
                assert_true(list_is_whole(list, 100));
                heap_close();
            }
        }
    }
}

static void a_bad_value_or_an_unknown_name_fails_with_a_message(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        for (int way = 0; way < WAYS; way++) {
            riffle_error error = {{0}};
            assert_null(heap_with("", &settings[i], "nonsense", way, &error));
            assert_true(strlen(error.message) > 0);
        }
    }
    assert_null(riffle_heap_create("no_such_option=1", NULL));
}

static uint64_t max_heap_under(const char *options) {
    riffle_heap *created = riffle_heap_create(options, NULL);
    REQUIRE(created);
    uint64_t bytes = riffle_stat(created, RIFFLE_STAT_MAX_HEAP_BYTES);
    riffle_heap_destroy(created);
    return bytes;
}

static void a_size_can_be_written_in_several_ways(void **state) {
    (void)state;
    static const char *const spellings[] = {"max_heap=512m",      "max_heap=512MB",
                                            "max_heap=512MiB",    "max_heap=0.5g",
                                            "max_heap=536870912", " MAX_HEAP = 512M , mode= "};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_int_equal(max_heap_under(spellings[i]), 512 * MB);
    }
    assert_true(max_heap_under(NULL) >= MB);
}

static void the_environment_wins_under_the_prefix_that_the_program_chose(void **state) {
    (void)state;
    setenv("RIFFLE_MAX_HEAP", "32m", 1);
    setenv("HOST_GC_MAX_HEAP", "48m", 1);
    assert_int_equal(max_heap_under("max_heap=16m"), 32 * MB);
    assert_int_equal(max_heap_under("max_heap=16m,env_prefix=HOST_GC"), 48 * MB);
    assert_int_equal(max_heap_under("max_heap=16m,env_prefix=none"), 16 * MB);
    setenv("RIFFLE_MAX_HEAP", "", 1);
    setenv("RIFFLE_NO_SUCH_FLAG", "1", 1); /* only a warning */
    assert_int_equal(max_heap_under("max_heap=16m"), 16 * MB);
    clearenv();
}

static void each_mode_runs_its_own_kinds_of_collection(void **state) {
    (void)state;
    heap_open("max_heap=32m"); /* generational is the default */
    struct node *list = list_new(1000);
    while (stat_of(RIFFLE_STAT_YOUNG_CYCLES) == 0) {
        garbage_make(MB);
    }
    assert_true(list_is_whole(list, 1000));
    heap_close();

    heap_open("max_heap=32m,mode=satb");
    list = list_new(1000);
    while (stat_of(RIFFLE_STAT_CONCURRENT_CYCLES) == 0) {
        garbage_make(MB);
    }
    assert_int_equal(stat_of(RIFFLE_STAT_YOUNG_CYCLES), 0);
    assert_true(list_is_whole(list, 1000));
    heap_close();

    heap_open("max_heap=8m,mode=passive");
    list = list_new(1000);
    garbage_make(16 * MB);
    uint64_t pauses = stat_of(RIFFLE_STAT_PAUSES);
    assert_true(pauses > 0);
    assert_true(stat_of(RIFFLE_STAT_DEGENERATED_CYCLES) + stat_of(RIFFLE_STAT_FULL_CYCLES) > 0);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_true(stat_of(RIFFLE_STAT_PAUSES) > pauses);
    assert_int_equal(stat_of(RIFFLE_STAT_CONCURRENT_CYCLES), 0);
    assert_true(list_is_whole(list, 1000));
    heap_close();
}

static void poison_moves_objects_without_being_asked(void **state) {
    (void)state;
    heap_open("max_heap=16m,poison=on,verify=on");
    struct node *list = list_new(200);
    while (stat_of(RIFFLE_STAT_CONCURRENT_CYCLES) < 2 || !stat_of(RIFFLE_STAT_EVACUATED_BYTES)) {
        garbage_make(KB);
    }
    assert_true(list_is_whole(list, 200));
    heap_close();
}

/* Sends a standard stream to a file, and gives the descriptor that restores it. */
static int stream_divert(int stream, const char *path) {
    int saved = dup(stream);
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    REQUIRE(saved >= 0 && file >= 0 && fflush(NULL) == 0 && dup2(file, stream) == stream);
    close(file);
    return saved;
}

static void stream_restore(int stream, int saved) {
    REQUIRE(fflush(NULL) == 0 && dup2(saved, stream) == stream);
    close(saved);
}

static char contents[MB];
static size_t contents_size;

/* Reads the start of a file into `contents`, and removes the file. */
static void file_take(const char *path) {
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    contents_size = fread(contents, 1, sizeof contents, file);
    REQUIRE(fclose(file) == 0 && unlink(path) == 0);
}

static bool contents_hold(const char *word) {
    return contents_size > 0 && memmem(contents, contents_size, word, strlen(word));
}

/* Runs a heap out of memory, which gives every kind of output something to say. */
static void output_provoke(const struct option *option, const char *target, int way) {
    static any_ref ballast;
    heap = heap_with("max_heap=4m", option, target, way, NULL);
    REQUIRE(heap && riffle_attach(heap) == 0 && riffle_root_add(heap, &ballast, 1) == 0);
    heap_fill(&ballast);
    riffle_store(&ballast, NULL);
    riffle_root_remove(heap, &ballast);
    heap_close();
}

static void each_output_goes_to_a_path_or_a_standard_stream(void **state) {
    (void)state;
    char path[64];
    (void)snprintf(path, sizeof path, "output-%d", (int)getpid());
    for (const struct option *option = outputs; option < outputs + COUNT_OF(outputs); option++) {
        for (int way = 0; way < WAYS; way++) {
            output_provoke(option, "output-%p", way);
            file_take(path);
            assert_true(contents_hold(option->values[0]));

            int stream = way == IN_STRING ? STDOUT_FILENO : STDERR_FILENO;
            int saved = stream_divert(stream, path);
            output_provoke(option, stream == STDOUT_FILENO ? "stdout" : "stderr", way);
            stream_restore(stream, saved);
            file_take(path);
            assert_true(contents_hold(option->values[0]));
        }
        output_provoke(option, "off", IN_STRING);
        assert_int_not_equal(access("off", F_OK), 0);
    }
}

static void help_lists_every_flag(void **state) {
    (void)state;
    static const struct option help = {"help", "RIFFLE_HELP", {NULL}};
    for (int way = 0; way < WAYS; way++) {
        int saved_out = stream_divert(STDOUT_FILENO, "help");
        int saved_error = stream_divert(STDERR_FILENO, "help");
        riffle_heap_destroy(heap_with("max_heap=16m", &help, "1", way, NULL));
        stream_restore(STDERR_FILENO, saved_error);
        stream_restore(STDOUT_FILENO, saved_out);
        file_take("help");
        for (size_t i = 0; i < COUNT_OF(settings); i++) {
            assert_true(contents_hold(settings[i].flag));
        }
        for (size_t i = 0; i < COUNT_OF(outputs); i++) {
            assert_true(contents_hold(outputs[i].flag));
        }
    }
}

int main(void) {
    char folder[] = "released-options-XXXXXX";
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && clearenv() == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_documented_value_gives_a_heap_that_works),
        cmocka_unit_test(a_bad_value_or_an_unknown_name_fails_with_a_message),
        cmocka_unit_test(a_size_can_be_written_in_several_ways),
        cmocka_unit_test(the_environment_wins_under_the_prefix_that_the_program_chose),
        cmocka_unit_test(each_mode_runs_its_own_kinds_of_collection),
        cmocka_unit_test(poison_moves_objects_without_being_asked),
        cmocka_unit_test(each_output_goes_to_a_path_or_a_standard_stream),
        cmocka_unit_test(help_lists_every_flag),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    REQUIRE(chdir("..") == 0);
    rmdir(folder);
    return failures;
}
