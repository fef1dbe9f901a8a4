/* Attaching, blocking, and threads that are careless about either. */
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/process.h"
#include "os/task.h"
#include "tests/support/fixture.h"
#include "threads/handshake.h"

static void heap_churn(riffle_heap *heap) {
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    garbage_make(2 * MB);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    garbage_make(2 * MB);
}

static void *churn_from_outside(void *heap) {
    REQUIRE(riffle_attach(heap) == 0);
    heap_churn(heap);
    riffle_detach();
    return NULL;
}

static void attaching_nests_across_two_heaps(void **state) {
    (void)state;
    riffle_heap *first = heap_new("max_heap=16m,verify=on");
    struct node *outer = list_new(100);
    riffle_heap *second = heap_new("max_heap=16m,verify=on");
    struct node *middle = list_new(200);
    assert_ptr_equal(riffle_current_heap(), second);
    assert_int_equal(pthread_join(thread_start(churn_from_outside, first), NULL), 0);
    assert_int_equal(riffle_attach(first), 0);
    struct node *inner = list_new(300);
    assert_int_equal(pthread_join(thread_start(churn_from_outside, second), NULL), 0);
    riffle_detach();
    heap_churn(second);
    assert_true(list_is_whole(middle, 200));
    riffle_detach();
    assert_ptr_equal(riffle_current_heap(), first);
    heap_churn(first);
    assert_true(list_is_whole(outer, 100) && list_is_whole(inner, 300));
    riffle_detach();
    assert_null(riffle_current_heap());
    assert_int_equal(riffle_stat(second, RIFFLE_STAT_FULL_CYCLES), 2);
    riffle_heap_destroy(first);
    riffle_heap_destroy(second);
}

static struct {
    riffle_heap *from, *to;
    struct task task;
    bool begun; /* atomic */
} crossing;

static void *crossing_run(void *unused) {
    REQUIRE(riffle_attach(crossing.from) == 0);
    struct node *list = list_new(100);
    crossing.task = task_self();
    STORE(&crossing.begun, true, RELEASE);
    REQUIRE(riffle_attach(crossing.to) == 0);
    riffle_detach();
    REQUIRE(list_is_whole(list, 100));
    return unused;
}

/* Otherwise two threads that cross in opposite directions could wait for each other's pause. */
static void waiting_for_one_heaps_pause_does_not_hold_up_another(void **state) {
    (void)state;
    crossing.from = heap_new("max_heap=16m,verify=on");
    riffle_detach();
    crossing.to = heap_new("max_heap=16m");
    riffle_detach();
    control_borrow(&crossing.to->control);
    world_stop(&crossing.to->collector.world);
    pthread_t thread = thread_start(crossing_run, NULL);
    AWAIT(LOAD(&crossing.begun, ACQUIRE) && task_status(crossing.task).state == TASK_ASLEEP);
    pthread_t churner = thread_start(churn_from_outside, crossing.from);
    AWAIT(riffle_stat(crossing.from, RIFFLE_STAT_FULL_CYCLES) == 1);
    world_release(&crossing.to->collector.world);
    control_give_back(&crossing.to->control);
    thread_join(churner);
    thread_join(thread);
    riffle_heap_destroy(crossing.from);
    riffle_heap_destroy(crossing.to);
}

static void attaching_suspends_a_blocking_scope(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m");
    riffle_blocking_begin();
    riffle_blocking_begin();
    assert_int_equal(riffle_attach(heap), 0);
    assert_int_equal(riffle_blocking_depth(), 0);
    struct node *list = list_new(100);
    riffle_detach();
    assert_int_equal(riffle_blocking_depth(), 2);
    assert_int_equal(pthread_join(thread_start(churn_from_outside, heap), NULL), 0);
    errno = EXDEV;
    riffle_blocking_restore(0);
    assert_int_equal(errno, EXDEV);
    assert_true(list_is_whole(list, 100));
    riffle_heap_destroy(heap);
    riffle_blocking_begin();
    riffle_poll();
    assert_int_equal(riffle_blocking_depth(), 0);
}

static int pipe_ends[2];

static void *churn_then_write(void *heap) {
    churn_from_outside(heap);
    REQUIRE(write(pipe_ends[1], "delivered", 10) == 10);
    return NULL;
}

static void the_kernel_may_fill_an_object_while_the_heap_is_compacted(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m,heuristics=aggressive");
    assert_int_equal(pipe(pipe_ends), 0);
    garbage_make(MB);
    struct node *holder = node_new(0, NULL);
    char *bytes = riffle_new_bytes(100);
    riffle_store(&holder->other, bytes);
    pthread_t writer = thread_start(churn_then_write, heap);
    riffle_blocking_begin();
    assert_int_equal(read(pipe_ends[0], bytes + 50, 10), 10);
    riffle_blocking_end();
    thread_join(writer);
    assert_string_equal((char *)riffle_load(&holder->other) + 50, "delivered");
    riffle_heap_destroy(heap);
}

struct crowd {
    riffle_heap *heap;
    pthread_mutex_t mutex;
    pthread_cond_t go;
    bool going;
    unsigned waiting; /* atomic */
};

static void *idler_run(void *argument) {
    struct crowd *crowd = argument;
    REQUIRE(riffle_attach(crowd->heap) == 0);
    struct node *list = list_new(10);
    REQUIRE(riffle_mutex_lock(&crowd->mutex) == 0);
    FETCH_ADD(&crowd->waiting, 1, RELAXED);
    while (!crowd->going) {
        riffle_cond_wait(&crowd->go, &crowd->mutex);
    }
    pthread_mutex_unlock(&crowd->mutex);
    REQUIRE(list_is_whole(list, 10));
    riffle_detach();
    return NULL;
}

static void two_thousand_idle_threads_fit_a_small_heap(void **state) {
    (void)state;
    static pthread_t threads[SANITIZED ? 200 : 2000];
    struct crowd crowd = {.heap = heap_new("max_heap=64m")};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i] = thread_start(idler_run, &crowd);
        garbage_make(20 * KB);
    }
    AWAIT(LOAD(&crowd.waiting, RELAXED) == COUNT_OF(threads));
    garbage_make(200 * MB);
    riffle_collect(crowd.heap, RIFFLE_COLLECT_CONCURRENT);
    assert_in_range(riffle_stat(crowd.heap, RIFFLE_STAT_USED_BYTES), 0, 4 * MB);
    assert_int_equal(riffle_stat(crowd.heap, RIFFLE_STAT_FULL_CYCLES), 0);
    /* A handshake visits the threads on this list only. */
    assert_null(LIST_NEXT(LIST_FIRST(&crowd.heap->collector.world.awake), peers));
    riffle_mutex_lock(&crowd.mutex);
    crowd.going = true;
    pthread_cond_broadcast(&crowd.go);
    pthread_mutex_unlock(&crowd.mutex);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_join(threads[i]);
    }
    riffle_heap_destroy(crowd.heap);
}

static sem_t attached;

static void *careless_run(void *heap) {
    static unsigned turn;
    REQUIRE(riffle_attach(heap) == 0 && riffle_attach(heap) == 0);
    REQUIRE(list_new(1000));
    unsigned way = FETCH_ADD(&turn, 1, RELAXED) % 3;
    sem_post(&attached);
    if (way == 1) {
        pthread_exit(NULL);
    }
    if (way == 2) {
        riffle_blocking_begin();
        for (;;) {
            pthread_testcancel();
            sched_yield();
        }
    }
    return NULL;
}

static void a_thread_that_returns_exits_or_is_cancelled_is_detached(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m,heuristics=aggressive");
    sem_init(&attached, 0, 0);
    for (int i = 0; i < 60; i++) {
        pthread_t thread = thread_start(careless_run, heap);
        riffle_blocking_begin();
        sem_wait(&attached);
        riffle_blocking_end();
        pthread_cancel(thread);
        thread_join(thread);
    }
    assert_int_equal(heap->collector.world.owned, 1);
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES), 0);
    riffle_heap_destroy(heap);
}

static void allocate_unattached(void) {
    riffle_new_bytes(1);
}

static void allocate_while_blocking(void) {
    heap_new("max_heap=8m");
    node_new(1, NULL);
    riffle_blocking_begin();
    node_new(2, NULL);
}

static void misuse_ends_with_a_message_that_says_what_to_do(void **state) {
    (void)state;
    struct outcome outcome = in_child(allocate_unattached);
    assert_int_equal(outcome.status, 128 + SIGABRT);
    assert_contains(outcome.errors, "call riffle_attach");
    outcome = in_child(allocate_while_blocking);
    assert_int_equal(outcome.status, 128 + SIGABRT);
    assert_contains(outcome.errors, "call riffle_blocking_end");
}

#define COPIED ((SANITIZED ? 16 : 256) * MB / WORD)

struct copying {
    riffle_heap *heap;
    node_slot *slots;
    bool paused_midway;
    bool done; /* atomic */
};

/* The first slot is set and the last is not only in the middle of the copy. */
static void copy_inspect(void *argument) {
    struct copying *copying = argument;
    copying->paused_midway |=
        *(slot_t *)&copying->slots[0] && !*(slot_t *)&copying->slots[COPIED - 1];
}

static void *pause_repeatedly(void *argument) {
    struct copying *copying = argument;
    lock_acquire(&copying->heap->control.collecting);
    for (uint64_t end = clock_now() + HANG; !copying->paused_midway && clock_now() < end;) {
        world_stop(&copying->heap->collector.world);
        copy_inspect(copying);
        world_release(&copying->heap->collector.world);
        nap(MILLISECOND);
    }
    STORE(&copying->done, true, RELAXED);
    lock_release(&copying->heap->control.collecting);
    return NULL;
}

static void a_pause_does_not_wait_for_a_huge_copy(void **state) {
    (void)state;
    struct copying copying = {.heap = heap_new("max_heap=1g,mode=passive")};
    node_slot *full = riffle_new_refs(COPIED);
    copying.slots = riffle_new_refs(COPIED);
    riffle_fill_refs(full, node_new(1, NULL), COPIED);
    pthread_t pauser = thread_start(pause_repeatedly, &copying);
    while (!LOAD(&copying.done, RELAXED)) {
        riffle_fill_refs(copying.slots, NULL, COPIED);
        riffle_copy_refs(copying.slots, full, COPIED);
    }
    thread_join(pauser);
    assert_true(copying.paused_midway);
    assert_int_equal(riffle_load(&copying.slots[COPIED - 1])->value, 1);
    riffle_heap_destroy(copying.heap);
}

static struct {
    struct task destroyer;
    bool attached, destroying; /* atomic */
} errand;

/* What freeing a riffle::root does on a thread that is not attached, but slowly. */
static void errand_linger(riffle_heap *visited, void *unused) {
    (void)unused;
    REQUIRE(riffle_attach(visited) == 0);
    STORE(&errand.attached, true, RELEASE);
    AWAIT(LOAD(&errand.destroying, ACQUIRE) &&
          task_status(errand.destroyer).state != TASK_RUNNABLE);
    riffle_detach();
}

static void *errand_run(void *unused) {
    process_each_heap(errand_linger, NULL);
    return unused;
}

static void destroying_a_heap_waits_for_a_thread_that_the_library_attached(void **state) {
    (void)state;
    riffle_heap *doomed = heap_new("max_heap=16m");
    riffle_detach();
    errand.destroyer = task_self();
    pthread_t thread = thread_start(errand_run, NULL);
    AWAIT(LOAD(&errand.attached, ACQUIRE));
    STORE(&errand.destroying, true, RELEASE);
    riffle_heap_destroy(doomed);
    thread_join(thread);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attaching_nests_across_two_heaps),
        cmocka_unit_test(waiting_for_one_heaps_pause_does_not_hold_up_another),
        cmocka_unit_test(attaching_suspends_a_blocking_scope),
        cmocka_unit_test(the_kernel_may_fill_an_object_while_the_heap_is_compacted),
        cmocka_unit_test(two_thousand_idle_threads_fit_a_small_heap),
        cmocka_unit_test(a_thread_that_returns_exits_or_is_cancelled_is_detached),
        cmocka_unit_test(misuse_ends_with_a_message_that_says_what_to_do),
        cmocka_unit_test(a_pause_does_not_wait_for_a_huge_copy),
        cmocka_unit_test(destroying_a_heap_waits_for_a_thread_that_the_library_attached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
