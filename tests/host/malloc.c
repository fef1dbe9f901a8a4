/* The library on the process's malloc, across fork. This is built twice: on tcmalloc, and with
 * ON_LIBC_MALLOC on libc's. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/native.h"
#include "object/types.h"
#include "tests/support/fixture.h"

#ifdef ON_LIBC_MALLOC
#define MALLOC_LIBRARY "libc.so"
#else
#define MALLOC_LIBRARY "libtcmalloc"
#endif

#define THREADS 3
#define FORKS 60

static void *(*next_aligned_alloc)(size_t, size_t); /* set before there is a second thread */
static __thread size_t own_calls, padding;
static bool riffle_prepared_first;

#if !SANITIZED
static void malloc_prepare(void) {
    riffle_prepared_first = pthread_mutex_trylock(&types_lock.mutex) == EBUSY;
    if (!riffle_prepared_first) {
        pthread_mutex_unlock(&types_lock.mutex);
    }
}

/* Passes the call on. Like tcmalloc, it registers a fork handler when it is first called. */
void *aligned_alloc(size_t alignment, size_t size) {
    if (!next_aligned_alloc) {
        next_aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
        REQUIRE(next_aligned_alloc && pthread_atfork(malloc_prepare, NULL, NULL) == 0);
    }
    own_calls++;
    return next_aligned_alloc(alignment, size + padding);
}
#endif

static void the_library_takes_its_records_from_the_process_s_malloc(void **state) {
    (void)state;
    size_t before = own_calls;
    riffle_heap_destroy(heap_new("max_heap=8m"));
    assert_true(own_calls > before);
    Dl_info found;
    assert_true(dladdr(next_aligned_alloc, &found));
    assert_contains(found.dli_fname, MALLOC_LIBRARY);
}

static void do_nothing(void) {
}

/* Otherwise fork would lock malloc, and then wait for a collection that needs it. */
static void fork_quiets_the_library_before_it_locks_malloc(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=8m");
    assert_int_equal(in_child(do_nothing).status, 0);
    assert_true(riffle_prepared_first);
    riffle_heap_destroy(heap);
}

static riffle_heap *heap;
static node_slot root;
static size_t rounds; /* atomic */
static bool done;     /* atomic */

/* More of each size than a thread's cache holds, so that malloc takes its shared locks. */
static void records_churn(void) {
    void *records[128];
    for (size_t size = 64; size <= 512 * KB; size *= 2) {
        size_t count = size_min(COUNT_OF(records), MB / size);
        for (size_t i = 0; i < count; i++) {
            records[i] = native_alloc(size);
            REQUIRE(records[i]);
        }
        for (size_t i = 0; i < count; i++) {
            native_free(records[i]);
        }
    }
}

/* None of these calls holds a lock of the library's, so only malloc can make fork wait. The padding
 * takes each past the thread's cache, so that most of their time is spent under malloc's locks. */
static void *churner_run(void *unused) {
    padding = 512 * KB;
    while (!LOAD(&done, RELAXED)) {
        riffle_map *maps[16];
        for (size_t i = 0; i < COUNT_OF(maps); i++) {
            maps[i] = riffle_map_new();
            REQUIRE(maps[i]);
        }
        for (size_t i = 0; i < COUNT_OF(maps); i++) {
            riffle_map_free(maps[i]);
        }
        FETCH_ADD(&rounds, 1, RELAXED);
    }
    return unused;
}

static void child_allocates_and_collects(void) {
    records_churn();
    uint64_t cycles = riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    REQUIRE(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) == cycles + 1);
    REQUIRE(list_is_whole(riffle_load(&root), 1000));
    riffle_heap_destroy(heap);
}

static void a_child_goes_on_though_other_threads_were_inside_malloc(void **state) {
    (void)state;
    heap = heap_new("max_heap=8m,heuristics=aggressive");
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    riffle_store(&root, list_new(1000));
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        threads[i] = thread_start(churner_run, NULL);
    }
    for (int i = 0; i < FORKS; i++) {
        size_t before = LOAD(&rounds, RELAXED);
        AWAIT(LOAD(&rounds, RELAXED) > before);
        garbage_make(MB / 4);
        struct outcome outcome = in_child(child_allocates_and_collects);
        assert_string_equal(outcome.errors, "");
        assert_int_equal(outcome.status, 0);
    }
    STORE(&done, true, RELAXED);
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    assert_true(list_is_whole(riffle_load(&root), 1000));
    assert_true(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > 0);
    riffle_heap_destroy(heap);
}

int main(void) {
    if (SANITIZED) {
        puts("Skipped: a sanitizer replaces malloc.");
        return 77;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_takes_its_records_from_the_process_s_malloc),
        cmocka_unit_test(fork_quiets_the_library_before_it_locks_malloc),
        cmocka_unit_test(a_child_goes_on_though_other_threads_were_inside_malloc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
