/* Attaching, waiting, and the ways in which threads share objects. */
#include <unistd.h>

#include "common.h"

enum { THREADS = 3, PUSHES = 3000 };

static void attachments_nest_across_heaps(void **state) {
    (void)state;
    assert_null(riffle_current_heap());
    heap_open(MOVING);
    struct node *outer = list_new(100);
    riffle_heap *other = heap_new("max_heap=16m");
    assert_int_equal(riffle_attach(other), 0);
    assert_ptr_equal(riffle_current_heap(), other);
    struct node *inner = list_new(200);
    collect_both_ways();
    assert_int_equal(riffle_stat(other, RIFFLE_STAT_FULL_CYCLES), 0);
    riffle_collect(other, RIFFLE_COLLECT_FULL);
    assert_int_equal(riffle_stat(other, RIFFLE_STAT_FULL_CYCLES), 1);
    assert_true(list_is_whole(inner, 200));
    riffle_detach();
    riffle_heap_destroy(other);
    assert_ptr_equal(riffle_current_heap(), heap);
    assert_true(list_is_whole(outer, 100));
    riffle_heap_destroy(heap); /* detaches the caller */
    assert_null(riffle_current_heap());
    riffle_heap_destroy(NULL);
}

static void blocking_scopes_nest_keep_errno_and_close_after_a_longjmp(void **state) {
    (void)state;
    static jmp_buf target;
    riffle_blocking_begin(); /* nothing happens on an unattached thread */
    riffle_blocking_end();
    heap_open(MOVING);
    errno = EDOM;
    riffle_blocking_begin();
    riffle_blocking_begin();
    assert_int_equal(riffle_blocking_depth(), 2);
    riffle_blocking_end();
    riffle_blocking_end();
    assert_int_equal(errno, EDOM);

    volatile unsigned depth = riffle_blocking_depth();
    if (setjmp(target) == 0) {
        riffle_blocking_begin();
        REQUIRE(riffle_attach(heap) == 0); /* suspends the scope */
        assert_true(list_is_whole(list_new(10), 10));
        riffle_detach();
        riffle_blocking_begin();
        longjmp(target, 1);
    }
    riffle_blocking_restore(depth);
    assert_int_equal(riffle_blocking_depth(), 0);
    struct node *list = list_new(10);
    collect_both_ways();
    assert_true(list_is_whole(list, 10));
    heap_close();
}

static void *collect_then_write(void *descriptor) {
    collect_both_ways();
    REQUIRE(write(*(int *)descriptor, "news", 5) == 5);
    return NULL;
}

static void a_blocked_thread_reads_into_an_object_while_the_heap_is_collected(void **state) {
    (void)state;
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    heap_open(MOVING);
    char *buffer = riffle_new_bytes(5);
    struct node *list = list_new(100);
    pthread_t writer = thread_start(collect_then_write, &ends[1]);
    riffle_blocking_begin();
    ssize_t length = read(ends[0], buffer, 5);
    riffle_blocking_end();
    thread_join(writer);
    assert_int_equal(length, 5);
    assert_string_equal(buffer, "news");
    assert_true(list_is_whole(list, 100));
    heap_close();
    close(ends[0]);
    close(ends[1]);
}

static void *collect_then_flag(void *flag) {
    collect_both_ways();
    __atomic_store_n((bool *)flag, true, __ATOMIC_RELEASE);
    return NULL;
}

static void a_loop_that_polls_lets_collections_run(void **state) {
    (void)state;
    heap_open(MOVING);
    struct node *list = list_new(100);
    bool collected = false;
    pthread_t collector = thread_start(collect_then_flag, &collected);
    do {
        riffle_poll();
        REQUIRE(list_is_whole(list, 100));
    } while (!__atomic_load_n(&collected, __ATOMIC_ACQUIRE));
    thread_join(collector);
    heap_close();
}

static node_ref top;

static void *push_many(void *handle) {
    REQUIRE(riffle_attach(heap) == 0);
    long value = ((struct node *)riffle_handle_get(handle))->value;
    riffle_handle_free(handle);
    for (int i = 0; i < PUSHES; i++) {
        struct node *node = node_new(value);
        struct node *below = NULL;
        do {
            riffle_poll();
            below = riffle_load(&top);
            riffle_store(&node->next, below);
        } while (!riffle_cas(&top, below, node));
        if (i == PUSHES / 2) {
            collect(RIFFLE_COLLECT_CONCURRENT);
        }
    }
    return NULL; /* Riffle detaches the thread */
}

static void threads_share_objects_through_a_root_and_handles(void **state) {
    (void)state;
    heap_open(MOVING);
    assert_int_equal(riffle_root_add(heap, &top, 1), 0);
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++) {
        threads[i] = thread_start(push_many, riffle_handle_new(node_new(i)));
    }
    for (size_t i = 0; i < THREADS; i++) {
        thread_join(threads[i]);
    }
    collect_both_ways();
    long counts[THREADS] = {0};
    for (struct node *node = riffle_load(&top); node; node = riffle_load(&node->next)) {
        REQUIRE(node->value >= 0 && node->value < THREADS);
        counts[node->value]++;
        riffle_poll();
    }
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(counts[i], PUSHES);
    }
    assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > 0);
    riffle_root_remove(heap, &top);
    riffle_handle_free(NULL);
    heap_close();
}

static void a_root_is_refused_with_the_documented_errors(void **state) {
    (void)state;
    node_ref *slots = calloc(2, sizeof *slots);
    REQUIRE(slots);
    heap = heap_new(MOVING);
    assert_int_equal(riffle_root_add(heap, slots, 2), EPERM);
    REQUIRE(riffle_attach(heap) == 0);
    assert_int_equal(riffle_root_add(heap, NULL, 1), EINVAL);
    assert_int_equal(riffle_root_add(heap, (char *)slots + 1, 1), EINVAL);
    assert_int_equal(riffle_root_add(heap, riffle_new_refs(1), 1), EINVAL);
    assert_int_equal(riffle_root_add(heap, slots, 2), 0);
    assert_int_equal(riffle_root_add(heap, slots, 2), EEXIST);
    riffle_store(&slots[1], list_new(50));
    collect_both_ways();
    assert_true(list_is_whole(riffle_load(&slots[1]), 50));
    riffle_root_remove(heap, slots);
    free(slots);
    collect_both_ways();
    heap_close();
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct node *parcel; /* pinned; under the mutex */

static void *parcel_send(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    REQUIRE(riffle_mutex_lock(&mutex) == 0);
    parcel = list_new(30);
    riffle_pin(parcel);
    collect_both_ways();
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
    riffle_detach();
    return unused;
}

static void waits_on_mutexes_and_conditions_let_collections_run(void **state) {
    (void)state;
    heap_open(MOVING);
    assert_int_equal(riffle_mutex_lock(&mutex), 0);
    const struct timespec long_ago = {.tv_sec = 1};
    assert_int_equal(riffle_cond_timedwait(&changed, &mutex, &long_ago), ETIMEDOUT);
    pthread_t sender = thread_start(parcel_send, NULL);
    collect_both_ways();
    while (!parcel) {
        assert_int_equal(riffle_cond_wait(&changed, &mutex), 0);
    }
    pthread_mutex_unlock(&mutex);
    thread_join(sender);
    collect_both_ways();
    assert_true(list_is_whole(parcel, 30));
    riffle_unpin(parcel);
    heap_close();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attachments_nest_across_heaps),
        cmocka_unit_test(blocking_scopes_nest_keep_errno_and_close_after_a_longjmp),
        cmocka_unit_test(a_blocked_thread_reads_into_an_object_while_the_heap_is_collected),
        cmocka_unit_test(a_loop_that_polls_lets_collections_run),
        cmocka_unit_test(threads_share_objects_through_a_root_and_handles),
        cmocka_unit_test(a_root_is_refused_with_the_documented_errors),
        cmocka_unit_test(waits_on_mutexes_and_conditions_let_collections_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
