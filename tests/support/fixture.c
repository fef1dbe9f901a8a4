#include "tests/support/fixture.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

RIFFLE_TYPE(node_type, struct node, next, other);

struct node *node_new(long value, struct node *next) {
    struct node *node = RIFFLE_NEW(node_type);
    REQUIRE(node);
    node->value = value;
    riffle_store(&node->next, next);
    return node;
}

struct node *list_new(long count) {
    struct node *list = NULL;
    for (long i = 0; i < count; i++) {
        list = node_new(i, list);
    }
    return list;
}

bool list_is_whole(struct node *list, long count) {
    for (; list && list->value == count - 1; count--) {
        list = riffle_load(&list->next);
        if (!thread_current()->precise) {
            riffle_poll();
        }
    }
    return !list && count == 0;
}

void garbage_make(size_t bytes) {
    for (size_t made = 0; made < bytes; made += 128) {
        void *garbage = riffle_new_bytes(112);
        REQUIRE(garbage);
        memset(garbage, 0xA8, 112);
    }
}

riffle_heap *heap_new(const char *format, ...) {
    char options[512] = "env_prefix=none,";
    size_t length = strlen(options);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(options + length, sizeof options - length, format, arguments);
    va_end(arguments);
    riffle_error error;
    riffle_heap *heap = riffle_heap_create(options, &error);
    CHECK(heap, "%s", error.message);
    REQUIRE(riffle_attach(heap) == 0);
    return heap;
}

void collect_detached(riffle_heap *heap, riffle_collection kind) {
    riffle_detach();
    riffle_collect(heap, kind);
    REQUIRE(riffle_attach(heap) == 0);
}

/* A span is cut short, since absences may have made it very long. */
void watch_outlast(void) {
    static any_slot empty;
    struct watch *watch = &thread_current()->watch;
    riffle_poll();
    while (watch->on) {
        watch->review_at = size_min(watch->review_at, watch->spent + 8);
        REQUIRE(!riffle_load(&empty));
        riffle_poll();
    }
}

enum demand_state demand_room(riffle_heap *heap) {
    struct allocation allocation = {
        .thread = thread_current(), .header = RIFFLE_BYTES_HEADER_, .length = 48, .size = 64};
    struct demand demand = {.kind = DEMAND_ROOM,
                            .allocation = &allocation,
                            .collections = LOAD(&heap->control.demands.collections, ACQUIRE)};
    riffle_blocking_begin();
    control_demand(&heap->control, &demand);
    riffle_blocking_end();
    REQUIRE(demand.state != DEMAND_MET || riffle_length((void *)allocation.object) == 48);
    return demand.state;
}

pthread_t thread_start(void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SANITIZED ? 2 * MB : 256 * KB);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, run, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

void *thread_join(pthread_t thread) {
    void *result = NULL;
    riffle_blocking_begin();
    REQUIRE(pthread_join(thread, &result) == 0);
    riffle_blocking_end();
    return result;
}

void nap(uint64_t duration) {
    struct timespec time = {(time_t)(duration / SECOND), (long)(duration % SECOND)};
    riffle_blocking_begin();
    nanosleep(&time, NULL);
    riffle_blocking_end();
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void __gcov_dump(void);

/* In a coverage build, what a child ran counts although it never calls exit. */
static void coverage_save(int signal) {
    (void)signal;
    struct rlimit file_size;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c) */
    if (__gcov_dump && getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
        file_size.rlim_cur == RLIM_INFINITY) {
        __gcov_dump(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
    }
}

struct outcome in_child(void (*body)(void)) {
    struct outcome outcome = {0, ""};
    FILE *errors = tmpfile();
    REQUIRE(errors && fflush(NULL) == 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        (void)signal(SIGSEGV, SIG_DFL); /* cmocka's handler would run the remaining tests here */
        alarm(2 * HANG / SECOND);
        dup2(fileno(errors), STDERR_FILENO);
        (void)signal(SIGABRT, coverage_save);
        body();
        coverage_save(0);
        _exit(0);
    }
    int status = 0;
    riffle_blocking_begin();
    REQUIRE(waitpid(child, &status, 0) == child);
    riffle_blocking_end();
    outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    REQUIRE(pread(fileno(errors), outcome.errors, sizeof outcome.errors - 1, 0) >= 0);
    (void)fclose(errors);
    return outcome;
}

uint64_t test_seed(void) {
    static uint64_t seed;
    if (!seed) {
        const char *given = getenv("TEST_SEED");
        seed = given ? strtoull(given, NULL, 10) : bits_mix(clock_now()) >> 32;
        (void)dprintf(STDOUT_FILENO, "To draw the same numbers, set TEST_SEED=%" PRIu64 "\n", seed);
    }
    return seed;
}

size_t process_status(const char *name) {
    FILE *file = fopen("/proc/self/status", "re");
    REQUIRE(file);
    char line[256];
    size_t value = 0;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, name, strlen(name)) == 0) {
            value = strtoul(line + strlen(name) + 1, NULL, 10) * (strstr(line, "kB") ? KB : 1);
        }
    }
    (void)fclose(file);
    return value;
}

size_t process_mappings(void) {
    FILE *file = fopen("/proc/self/maps", "re");
    REQUIRE(file);
    size_t lines = 0;
    for (int c; (c = getc(file)) != EOF;) {
        lines += c == '\n';
    }
    (void)fclose(file);
    return lines;
}

NEVER_INLINE UNSANITIZED void stack_scrub(void) {
    char dead[16 * KB];
    explicit_bzero(dead, sizeof dead);
}
