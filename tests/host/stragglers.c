/* Threads that compute or sleep with no blocking scope and no safepoint. The collector goes on
 * without them, and they notice nothing. host/last_resort.c has the cases that need a signal. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/absentee.h"

static void every_kind_of_collection_goes_on_beside_a_computation(void **state) {
    (void)state;
    for (int unwatched = 0; unwatched < 2; unwatched++) {
        scene_begin("heuristics=compact,max_heap=64m,verify=on");
        struct absentee absentee = {.wait = wait_computing, .unwatched = unwatched};
        absentee_start(&absentee);
        scene_drop_ballast();
        uint64_t cycles = scene_stat(RIFFLE_STAT_CONCURRENT_CYCLES);
        uint64_t degenerated = scene_stat(RIFFLE_STAT_DEGENERATED_CYCLES);
        riffle_collect(scene.heap, RIFFLE_COLLECT_CONCURRENT);
        assert_int_equal(scene_stat(RIFFLE_STAT_LIVE_BYTES) > 16 * MB, unwatched);
        uint64_t moved = scene_stat(RIFFLE_STAT_EVACUATED_BYTES);
        assert_int_equal(riffle_attach(scene.heap), 0);
        riffle_handle *later = riffle_handle_new(list_new(100));
        garbage_make(100 * MB);
        while (demand_room(scene.heap) != DEMAND_MET) {
        }
        riffle_collect(scene.heap, RIFFLE_COLLECT_FULL);
        garbage_make(10 * MB);
        assert_true(list_is_whole(riffle_handle_get(later), 100));
        riffle_detach();
        assert_true(scene_stat(RIFFLE_STAT_CONCURRENT_CYCLES) > cycles + 1);
        assert_true(scene_stat(RIFFLE_STAT_DEGENERATED_CYCLES) > degenerated);
        assert_int_equal(scene_stat(RIFFLE_STAT_FULL_CYCLES), 1);
        assert_true(scene_stat(RIFFLE_STAT_EVACUATED_BYTES) >= moved);
        assert_true(scene_stat(RIFFLE_STAT_STRAGGLERS) >= 1);
        absentee_release(&absentee);
        riffle_collect(scene.heap, RIFFLE_COLLECT_CONCURRENT);
        assert_in_range(scene_stat(RIFFLE_STAT_LIVE_BYTES), 0, MB);
        scene_end();
    }
}

static void a_heap_is_trimmed_beside_a_sleeper_that_blocks_every_signal(void **state) {
    (void)state;
    unsigned handlers = handlers_count();
    scene_begin("heuristics=compact");
    struct absentee absentee = {.wait = wait_sleeping, .blocks_signals = true};
    absentee_start(&absentee);
    scene_drop_ballast();
    assert_int_equal(riffle_attach(scene.heap), 0);
    garbage_make(300 * MB);
    riffle_detach();
    assert_int_equal(scene_stat(RIFFLE_STAT_PAUSES), 0);
    assert_in_range(scene_stat(RIFFLE_STAT_COMMITTED_BYTES), 0, 150 * MB);
    riffle_trim(scene.heap);
    assert_in_range(scene_stat(RIFFLE_STAT_COMMITTED_BYTES), 0, 3 * MB);
    uint64_t stragglers = scene_stat(RIFFLE_STAT_STRAGGLERS);
    for (int i = 0; i < 5; i++) { /* one absence serves for the whole sleep */
        riffle_collect(scene.heap, RIFFLE_COLLECT_CONCURRENT);
    }
    assert_true(stragglers >= 1 && scene_stat(RIFFLE_STAT_STRAGGLERS) == stragglers);
    assert_int_equal(handlers_count(), handlers);
    absentee_release(&absentee);
    scene_end();
}

static void wait_storing(void) {
    node_slot *lists = riffle_load(&scene.lists);
    for (size_t i = 0; !LOAD(&scene.released, RELAXED); i++) {
        riffle_store(&lists[i % ABSENTEE_LISTS], riffle_load(&lists[i % ABSENTEE_LISTS]));
    }
}

static sigjmp_buf catcher;

static void fault_catch(int signal) {
    siglongjmp(catcher, signal);
}

/* As a runtime does that turns the fault of a null object into an error. */
static void wait_after_faults(void) {
    static struct node *volatile nothing;
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = fault_catch}, &before);
    if (!sigsetjmp(catcher, 1)) {
        (void)riffle_exchange(&nothing->next, NULL);
    }
    if (!sigsetjmp(catcher, 1)) {
        riffle_store(&nothing->next, NULL);
    }
    sigaction(SIGSEGV, &before, NULL);
    wait_sleeping();
}

static int child_wait(void *unused) {
    (void)unused;
    wait_sleeping();
    return 0;
}

/* The parent of a vfork is in state D, as is a thread that waits for a disk. */
static void wait_uninterruptibly(void) {
    static char stack[256 * KB];
    pid_t child = clone(child_wait, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    REQUIRE(child > 0 && waitpid(child, NULL, 0) == child);
}

static void others_go_on_however_it_spends_its_time(void **state) {
    (void)state;
    static void (*const waits[])(void) = {wait_storing, wait_reading, wait_after_faults,
                                          wait_uninterruptibly};
    for (size_t i = 0; i < 2 * (SANITIZED || EMULATED ? 2 : COUNT_OF(waits)); i++) {
        scene_begin("max_heap=48m,interrupt=off");
        struct absentee absentee = {.wait = waits[i / 2], .unwatched = i % 2, .precise = i == 2};
        absentee_start(&absentee);
        assert_int_equal(riffle_attach(scene.heap), 0);
        riffle_collect(scene.heap, RIFFLE_COLLECT_CONCURRENT);
        garbage_make(100 * MB);
        riffle_detach();
        assert_true(scene_stat(RIFFLE_STAT_STRAGGLERS) >= 1);
        assert_int_equal(scene_stat(RIFFLE_STAT_FULL_CYCLES), 0);
        absentee_release(&absentee);
        scene_end();
    }
}

static void table_build(void) {
    garbage_make(100 * MB);
}

static void *once_run(void *unused) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(riffle_attach(scene.heap) == 0);
    struct node *own = list_new(100);
    REQUIRE(pthread_once(&once, table_build) == 0 && list_is_whole(own, 100));
    return unused;
}

static void a_lock_inside_libc_may_be_held_while_its_holder_allocates(void **state) {
    (void)state;
    scene_begin("max_heap=48m");
    pthread_t threads[] = {thread_start(once_run, NULL), thread_start(once_run, NULL)};
    thread_join(threads[0]);
    thread_join(threads[1]);
    assert_true(scene_stat(RIFFLE_STAT_STRAGGLERS) >= 1);
    assert_int_equal(scene_stat(RIFFLE_STAT_FULL_CYCLES), 0);
    scene_end();
}

/* Busy for longer than a new heap watches a thread, and then asleep. */
static void *worker_run(void *go) {
    REQUIRE(riffle_attach(scene.heap) == 0);
    scene.heap->collector.world.absences.delay = NEVER; /* no sleep may prolong it */
    for (size_t i = 0; i < 20 * LEAST_WATCH_SPAN; i++) {
        REQUIRE(riffle_load(&scene.lists));
    }
    scene.heap->collector.world.absences.delay = MILLISECOND;
    sem_post(&scene.ready);
    REQUIRE(sem_wait(go) == 0);
    return NULL;
}

/* Each thread is absent while the next one starts, and each has 4 MB of garbage made beside it. */
static void garbage_does_not_pile_up_over_a_row_of_absences(void **state) {
    (void)state;
    scene_begin("mode=passive,interrupt=off");
    scene_drop_ballast();
    sem_t go[2];
    pthread_t workers[2];
    for (size_t i = 0; i < 12; i++) {
        REQUIRE(sem_init(&go[i % 2], 0, 0) == 0);
        workers[i % 2] = thread_start(worker_run, &go[i % 2]);
        REQUIRE(sem_wait(&scene.ready) == 0 && riffle_attach(scene.heap) == 0);
        garbage_make(4 * MB);
        riffle_detach();
        riffle_collect(scene.heap, RIFFLE_COLLECT_CONCURRENT);
        if (i) {
            sem_post(&go[(i - 1) % 2]);
            thread_join(workers[(i - 1) % 2]);
        }
    }
    assert_in_range(scene_stat(RIFFLE_STAT_LIVE_BYTES), 0, MB);
    assert_int_equal(scene_stat(RIFFLE_STAT_FULL_CYCLES), 0);
    sem_post(&go[1]);
    thread_join(workers[1]);
    scene_end();
}

static void a_thread_that_sleeps_between_requests_stays_watched(void **state) {
    (void)state;
    scene_begin("max_heap=48m");
    for (int announced = 0; announced < 2; announced++) {
        assert_int_equal(riffle_attach(scene.heap), 0);
        thread_current()->watch.sleeps = task_own_sleeps();
        for (size_t i = 0; i < 8 * scene.heap->collector.world.absences.watch_span; i++) {
            assert_non_null(riffle_load(&scene.lists));
            if (i % (LEAST_WATCH_SPAN / 4) == 0) {
                announced ? nap(MILLISECOND) : (void)usleep(1000);
            }
        }
        assert_int_equal(RIFFLE_CONTEXT->slow_loads != 0, !announced);
        riffle_detach();
    }
    scene_end();
}

static void *keeper_run(void *unused) {
    REQUIRE(riffle_attach(scene.heap) == 0);
    while (scene_stat(RIFFLE_STAT_CONCURRENT_CYCLES) < 20) {
        REQUIRE(list_is_whole(list_new(1000), 1000));
    }
    return unused;
}

static void crowd_keep_the_rules(void) {
    scene.heap = heap_new("max_heap=64m");
    pthread_t threads[32];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i] = thread_start(keeper_run, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_join(threads[i]);
    }
    REQUIRE(scene_stat(RIFFLE_STAT_STRAGGLERS) == 0);
    REQUIRE(scene_stat(RIFFLE_STAT_HANDSHAKES) > 0 && scene_stat(RIFFLE_STAT_MAX_HANDSHAKE_NS) > 0);
    REQUIRE(scene_stat(RIFFLE_STAT_HANDSHAKE_NS) >= scene_stat(RIFFLE_STAT_MAX_HANDSHAKE_NS));
}

static void threads_that_only_lack_a_cpu_are_no_stragglers(void **state) {
    (void)state;
    if (SANITIZED || EMULATED) {
        skip(); /* their allocators and locks sleep outside the library */
    }
    child_check(crowd_keep_the_rules);
}

static void *collect_fully(void *unused) {
    riffle_collect(scene.heap, RIFFLE_COLLECT_FULL);
    return unused;
}

static void wait_without_a_fence(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps})) {
        _exit(77);
    }
    scene_begin("late_warning=50ms");
    struct absentee absentee = {.wait = wait_computing, .name = "busy) R ("};
    absentee_start(&absentee);
    pthread_t collector = thread_start(collect_fully, NULL);
    AWAIT(warnings_count() == 1);
    REQUIRE(scene_stat(RIFFLE_STAT_FULL_CYCLES) == 0);
    absentee_release(&absentee);
    thread_join(collector);
    REQUIRE(scene_stat(RIFFLE_STAT_MAX_SAFEPOINT_NS) >= 50 * MILLISECOND);
    scene_end();
}

static void where_the_system_has_no_fence_the_collector_waits_and_says_so(void **state) {
    (void)state;
    struct outcome outcome = in_child(wait_without_a_fence);
    if (outcome.status == 77) {
        skip();
    }
    assert_contains(outcome.errors,
                    "\"busy) R (\" has kept the collector waiting for over 50ms. It "
                    "is running, and so breaks rule 4");
    assert_contains(outcome.errors, "Nothing is freed until it answers.");
    assert_contains(outcome.errors, "because the system refuses the call membarrier");
    assert_contains(outcome.errors, "It last called Riffle from ");
    assert_int_equal(outcome.status, 0);
}

static void event_note(const riffle_event *event, void *outside_scope) {
    if (event->kind == RIFFLE_EVENT_STALL) {
        ((unsigned *)outside_scope)[riffle_blocking_depth() == 0]++;
    }
}

static void the_event_callback_runs_in_a_blocking_scope(void **state) {
    (void)state;
    unsigned stalls[2] = {0};
    scene.heap = heap_new("max_heap=8m,mode=passive");
    riffle_on_event(scene.heap, event_note, stalls);
    garbage_make(20 * MB);
    assert_true(stalls[0] >= 2 && stalls[1] == 0);
    riffle_heap_destroy(scene.heap);
}

static void a_blocking_expression_keeps_its_value_and_errno(void **state) {
    (void)state;
    scene.heap = heap_new("max_heap=8m");
    assert_int_equal(
        RIFFLE_BLOCKING(RIFFLE_BLOCKING(riffle_blocking_depth()) * 10 + riffle_blocking_depth()),
        21);
    assert_true(RIFFLE_BLOCKING(close(-1)) == -1 && errno == EBADF);
    RIFFLE_BLOCKING(riffle_collect(scene.heap, RIFFLE_COLLECT_FULL));
    assert_int_equal(riffle_blocking_depth(), 0);
    assert_collections(scene.heap, 0, 0, 1);
    riffle_heap_destroy(scene.heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_collection_goes_on_beside_a_computation),
        cmocka_unit_test(a_heap_is_trimmed_beside_a_sleeper_that_blocks_every_signal),
        cmocka_unit_test(others_go_on_however_it_spends_its_time),
        cmocka_unit_test(a_lock_inside_libc_may_be_held_while_its_holder_allocates),
        cmocka_unit_test(garbage_does_not_pile_up_over_a_row_of_absences),
        cmocka_unit_test(a_thread_that_sleeps_between_requests_stays_watched),
        cmocka_unit_test(threads_that_only_lack_a_cpu_are_no_stragglers),
        cmocka_unit_test(where_the_system_has_no_fence_the_collector_waits_and_says_so),
        cmocka_unit_test(the_event_callback_runs_in_a_blocking_scope),
        cmocka_unit_test(a_blocking_expression_keeps_its_value_and_errno),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
