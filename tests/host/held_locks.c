/* Neither a fork nor a cancellation leaves one of the library's locks held. */
#include <sched.h>
#include <unistd.h>

#include "containers/directory.h"
#include "tests/support/fixture.h"

#define KEYS 3000

static riffle_heap *heap;
static RIFFLE_REF(riffle_table) shared;
static bool done; /* atomic */

static void table_begin(const char *options) {
    heap = heap_new("max_heap=32m,%s", options);
    assert_int_equal(riffle_root_add(heap, &shared, 1), 0);
    riffle_store(&shared, riffle_table_new(0));
    STORE(&done, false, RELAXED);
}

static void table_end(void) {
    riffle_store(&shared, NULL);
    riffle_heap_destroy(heap);
}

static void key_put(long key) {
    REQUIRE(riffle_table_put(riffle_load(&shared), &key, sizeof key, node_new(key, NULL)));
}

/* So that segments split and merge, and the directory changes its size. */
static void *writer_run(void *first) {
    REQUIRE(riffle_attach(heap) == 0);
    while (!LOAD(&done, RELAXED)) {
        for (long key = (long)first; key < (long)first + KEYS; key++) {
            key_put(key);
        }
        for (long key = (long)first; key < (long)first + KEYS; key++) {
            REQUIRE(riffle_table_remove(riffle_load(&shared), &key, sizeof key));
        }
    }
    return NULL;
}

static void child_rewrites_the_table(void) {
    alarm(HANG / SECOND);
    size_t count = 0;
    for (riffle_table_entry entry = {0}; riffle_table_next(riffle_load(&shared), &entry); count++) {
        REQUIRE(memcmp(entry.key, &((struct node *)entry.value)->value, sizeof(long)) == 0);
    }
    REQUIRE(riffle_table_count(riffle_load(&shared)) == count);
    for (long key = 0; key < 2L * KEYS; key++) {
        key_put(key);
    }
    REQUIRE(riffle_table_count(riffle_load(&shared)) == (size_t)2 * KEYS);
}

static void the_child_of_a_fork_gets_a_whole_table_from_its_writers(void **state) {
    (void)state;
    if (SANITIZED) {
        skip(); /* their runtimes cannot start threads in the child of a threaded process */
    }
    static const char *const options[] = {"mode=passive", "heuristics=aggressive"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        table_begin(options[i]);
        pthread_t writers[] = {thread_start(writer_run, (void *)0),
                               thread_start(writer_run, (void *)KEYS)};
        AWAIT(riffle_table_resizes(riffle_load(&shared)) > 20);
        for (int forks = 0; forks < 30; forks++) {
            struct outcome outcome = in_child(child_rewrites_the_table);
            assert_string_equal(outcome.errors, "");
            assert_int_equal(outcome.status, 0);
        }
        AWAIT(!i || riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > 0);
        STORE(&done, true, RELAXED);
        thread_join(writers[0]);
        thread_join(writers[1]);
        assert_int_equal(riffle_table_count(riffle_load(&shared)), 0);
        table_end();
    }
}

static struct task doomed; /* set before `started` */
static bool started;       /* atomic */

static void *doomed_run(void *call) {
    REQUIRE(riffle_attach(heap) == 0);
    doomed = task_self();
    pthread_cancel(pthread_self());
    STORE(&started, true, RELEASE);
    ((void (*)(void))call)();
    STORE(&done, true, RELAXED);
    pthread_testcancel();
    return NULL;
}

static pthread_t doomed_start(void (*call)(void)) {
    STORE(&started, false, RELAXED);
    STORE(&done, false, RELAXED);
    pthread_t thread = thread_start(doomed_run, (void *)call);
    AWAIT(LOAD(&started, ACQUIRE));
    return thread;
}

static void doomed_finishes_its_call(pthread_t thread) {
    assert_ptr_equal(thread_join(thread), PTHREAD_CANCELED);
    assert_true(LOAD(&done, RELAXED));
}

static void table_fill(void) {
    for (long key = 0; key < 100; key++) {
        key_put(key);
    }
}

/* It waits for the table's latch to publish a rebuilt segment, with that segment's latch held. */
static void a_writer_that_waits_for_a_latch_is_not_cancelled(void **state) {
    (void)state;
    table_begin("mode=passive");
    riffle_table *table = riffle_load(&shared);
    assert_true(latch_take(&table->latch));
    pthread_t thread = doomed_start(table_fill);
    while (task_status(doomed).state == TASK_RUNNABLE) {
        sched_yield();
    }
    latch_leave(&table->latch, LATCH_OPEN);
    doomed_finishes_its_call(thread);
    table_fill();
    assert_int_equal(riffle_table_count(table), 100);
    table_end();
}

static void object_visit_cancellably(void *object, void *unused) {
    (void)object, (void)unused;
    pthread_testcancel();
}

static void heap_inspect(void) {
    REQUIRE(riffle_inspect_heap(object_visit_cancellably, NULL) == 0);
}

static void an_inspection_s_callback_is_not_cancelled(void **state) {
    (void)state;
    table_begin("");
    table_fill();
    doomed_finishes_its_call(doomed_start(heap_inspect));
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_collections(heap, 1, 0, 0);
    assert_int_equal(riffle_table_count(riffle_load(&shared)), 100);
    table_end();
}

static void warning_cause(void) {
    riffle_root_remove(heap, &done);
}

static void a_warning_is_not_a_cancellation_point(void **state) {
    (void)state;
    table_begin("");
    doomed_finishes_its_call(doomed_start(warning_cause));
    table_end();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_writer_that_waits_for_a_latch_is_not_cancelled),
        cmocka_unit_test(an_inspection_s_callback_is_not_cancelled),
        cmocka_unit_test(a_warning_is_not_a_cancellation_point),
        cmocka_unit_test(the_child_of_a_fork_gets_a_whole_table_from_its_writers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
