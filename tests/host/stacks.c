/* Hosts whose stacks are not as a library might assume: full of thread-local data, growing beyond
 * their first limit, or not described by /proc. */
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/fixture.h"

enum { CANNOT_TELL = 77 };

/* glibc takes this out of the stack of every thread, the collector's too. */
static __thread volatile char scratch[UNDER_THREAD_SANITIZER ? KB : 4 * MB];

static riffle_heap *heap;

static void the_collector_runs_beside_megabytes_of_thread_local_data(void **state) {
    (void)state;
    scratch[0] = 1;
    heap = heap_new("max_heap=16m,workers=3,uncommit_delay=1h");
    struct node *list = list_new(1000);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    assert_true(list_is_whole(list, 1000));
    assert_collections(heap, 1, 0, 1);
    assert_int_equal(heap->collector.gang.started, 3);
    riffle_heap_destroy(heap);
}

/* Every frame holds the only pointer to a list while `deepest` runs. */
static NEVER_INLINE void descend(size_t bytes, void (*deepest)(void)) {
    volatile char *frame = __builtin_alloca(64 * KB);
    frame[0] = 1;
    struct node *list = list_new(3);
    if (bytes > 64 * KB) {
        descend(bytes - 64 * KB, deepest);
    } else {
        deepest();
    }
    REQUIRE(list_is_whole(list, 3) && frame[0] == 1);
}

static void collect_and_reuse(void) {
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    garbage_make(20 * MB);
}

static void *collect_run(void *done) {
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    STORE((bool *)done, true, RELEASE);
    return NULL;
}

/* Further down than any safepoint has been. */
static void compute_through_a_cycle(void) {
    volatile char *frame = __builtin_alloca(900 * KB);
    frame[0] = 1;
    bool done = false;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, collect_run, &done) == 0);
    while (!LOAD(&done, ACQUIRE)) {
    }
    REQUIRE(thread_current()->absence);
    thread_join(thread);
}

static void stack_limit_set(size_t size) {
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = size;
    if (setrlimit(RLIMIT_STACK, &limit) != 0) {
        _exit(CANNOT_TELL);
    }
}

static void outgrow_the_first_limit(void) {
    stack_limit_set(2 * MB);
    heap = heap_new("max_heap=16m");
    REQUIRE(range_size(thread_current()->home->range) <= 2 * MB);
    stack_limit_set(8 * MB);
    descend(3 * MB, collect_and_reuse);
    descend(4 * MB, compute_through_a_cycle);
}

static void sleep_through_a_cycle(void) {
    bool done = false;
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, collect_run, &done) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0); /* with no blocking scope */
    REQUIRE(thread_current()->absence);
}

/* A folder that has been removed is as empty as can be, and leaves nothing to clean up. */
static void live_in_an_empty_root(void) {
    char folder[] = "/tmp/riffle-root-XXXXXX";
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && rmdir(folder) == 0);
    if (chroot(".") != 0 && (unshare(CLONE_NEWUSER) != 0 || chroot(".") != 0)) {
        _exit(CANNOT_TELL);
    }
    REQUIRE(access("/proc/self", F_OK) != 0);
    heap = heap_new("late_warning=0");
    descend(2 * MB, collect_and_reuse);
    descend(KB, sleep_through_a_cycle);
    descend(3 * MB, compute_through_a_cycle);
    REQUIRE(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) == 1);
}

static void assert_child_succeeds(void (*body)(void)) {
    struct outcome outcome = SANITIZED ? (struct outcome){CANNOT_TELL, ""} : in_child(body);
    if (outcome.status == CANNOT_TELL) {
        skip();
    }
    assert_string_equal(outcome.errors, "");
    assert_int_equal(outcome.status, 0);
}

static void the_main_stack_is_scanned_beyond_the_limit_that_it_had_at_first(void **state) {
    (void)state;
    assert_child_succeeds(outgrow_the_first_limit);
}

static void without_proc_the_main_thread_attaches_and_goes_absent_when_late(void **state) {
    (void)state;
    assert_child_succeeds(live_in_an_empty_root);
}

/* The children come first: a thread's bounds are looked up once, and they would inherit them. */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_main_stack_is_scanned_beyond_the_limit_that_it_had_at_first),
        cmocka_unit_test(without_proc_the_main_thread_attaches_and_goes_absent_when_late),
        cmocka_unit_test(the_collector_runs_beside_megabytes_of_thread_local_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
