/* A program cannot outrun the thread that serves its finalizers, and nor does it wait for ever. */
#include <errno.h>

#include "tests/support/fixture.h"

struct mortal {
    long one;
    RIFFLE_REF(void) payload;
};
static RIFFLE_TYPE(mortal_type, struct mortal, payload);
static RIFFLE_TYPE(doomed_type, struct mortal, payload);

static riffle_heap *heap;
static pthread_t server;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static uint64_t wait_ns, delay;

/* Atomic. */
static long finalized;
static bool serving, done;

static void mortal_finalize(void *object, void *unused) {
    (void)unused;
    riffle_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
    if (!LOAD(&done, RELAXED)) {
        nap(delay);
    }
    riffle_store(&((struct mortal *)object)->payload, NULL); /* a stale word may keep the object */
    FETCH_ADD(&finalized, ((struct mortal *)object)->one, RELAXED);
}

static void *server_run(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    while (!LOAD(&done, RELAXED)) {
        riffle_run_finalizers(wait_ns);
        STORE(&serving, true, RELAXED);
        nap(wait_ns ? 0 : MILLISECOND);
    }
    return unused;
}

static void service_begin(const char *options, uint64_t wait, uint64_t each_takes) {
    heap = heap_new("%s", options);
    wait_ns = wait;
    delay = each_takes;
    finalized = 0;
    serving = done = false;
    server = thread_start(server_run, NULL);
    AWAIT(LOAD(&serving, RELAXED));
}

static void *leftovers_run(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    riffle_run_finalizers(0);
    return unused;
}

/* Each that was made is finalized once, and is whole until then. The caller never runs one. */
static void service_end(long made) {
    STORE(&done, true, RELAXED);
    thread_join(server);
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    thread_join(thread_start(leftovers_run, NULL));
    assert_int_equal(LOAD(&finalized, RELAXED), made);
    riffle_heap_destroy(heap);
}

static NEVER_INLINE bool mortal_make(bool by_type, size_t bytes) {
    void *payload = riffle_new_raw_bytes(bytes);
    struct mortal *mortal = payload ? riffle_new(by_type ? &doomed_type : &mortal_type) : NULL;
    if (mortal) {
        mortal->one = 1;
        riffle_store(&mortal->payload, payload);
        REQUIRE(by_type || riffle_add_finalizer(mortal, mortal_finalize, NULL) == 0);
    }
    return mortal != NULL;
}

/* With no limit it would be 300 MB. The payloads are large objects, and are never touched. */
static void garbage_that_awaits_finalizers_stays_bounded(void **state) {
    (void)state;
    assert_int_equal(riffle_set_type_finalizer(&doomed_type, mortal_finalize, NULL), 0);
    for (int by_type = 0; by_type < 2; by_type++) {
        service_begin("", 10 * MILLISECOND, MILLISECOND);
        const long count = 1200;
        long most = 0;
        for (long made = 1; made <= count; made++) {
            assert_true(mortal_make(by_type, 256 * KB));
            most = (long)size_max((size_t)most, (size_t)(made - LOAD(&finalized, RELAXED)));
        }
        assert_in_range(most, 1, count / 2);
        assert_true(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > 3);
        assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
        service_end(count);
    }
}

/* This fits only once most of the backlog has gone. A thread that has ended leaves no stale word.
 */
static void *big_array_make(void *unused) {
    REQUIRE(riffle_attach(heap) == 0 && riffle_new_raw_bytes(5 * MB));
    return unused;
}

static void no_allocation_fails_while_finalizers_make_progress(void **state) {
    (void)state;
    static const char *const options[] = {"max_heap=8m", "max_heap=8m,mode=passive"};
    for (size_t i = 0; i < 2 * COUNT_OF(options); i++) {
        service_begin(options[i / 2], i % 2 ? 10 * MILLISECOND : 0, 20 * MICROSECOND);
        for (long made = 0; made < 3000; made++) {
            assert_true(mortal_make(false, 8 * KB));
            if (made % 700 == 699) {
                thread_join(thread_start(big_array_make, NULL));
            }
        }
        assert_true(LOAD(&finalized, RELAXED) > 1000);
        service_end(3000);
    }
}

static void *big_mortal_make(void *unused) {
    REQUIRE(riffle_attach(heap) == 0 && mortal_make(false, 5 * MB));
    return unused;
}

/* The queue is empty while that finalizer runs. */
static void an_allocation_waits_for_the_finalizer_that_is_running(void **state) {
    (void)state;
    service_begin("max_heap=8m", 10 * MILLISECOND, 200 * MILLISECOND);
    for (int i = 0; i < 2; i++) {
        thread_join(thread_start(big_mortal_make, NULL));
    }
    assert_int_equal(LOAD(&finalized, RELAXED), 1);
    service_end(2);
}

static void an_allocation_fails_when_the_finalizers_need_its_thread_s_lock(void **state) {
    (void)state;
    service_begin("max_heap=8m", 10 * MILLISECOND, MICROSECOND);
    pthread_mutex_lock(&gate);
    long made = 0;
    while (mortal_make(false, 8 * KB)) {
        made++;
    }
    assert_int_equal(errno, ENOMEM);
    assert_in_range(made, 700, 1024);
    assert_int_equal(LOAD(&finalized, RELAXED), 0);
    assert_true(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) > 0);
    pthread_mutex_unlock(&gate);
    AWAIT(LOAD(&finalized, RELAXED) > 0);
    assert_true(mortal_make(false, MB));
    service_end(made + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(garbage_that_awaits_finalizers_stays_bounded),
        cmocka_unit_test(no_allocation_fails_while_finalizers_make_progress),
        cmocka_unit_test(an_allocation_waits_for_the_finalizer_that_is_running),
        cmocka_unit_test(an_allocation_fails_when_the_finalizers_need_its_thread_s_lock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
