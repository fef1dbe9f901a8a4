/* Threads that compute or sleep with no blocking scope and no safepoint. */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/fixture.h"

#define EAGER "heuristics=compact,region_size=64k,interrupt_delay=1ms"
#define LISTS 200

static riffle_heap *heap;
static any_slot root;
static sem_t ready;
static int pipe_ends[2];
static bool released; /* atomic */

static uint64_t stat_of(riffle_stat_id id) {
    return riffle_stat(heap, id);
}

/* With lists scattered thinly over 20 MB, which any collection would like to move. */
static void heap_begin(const char *options) {
    heap = heap_new("%s", options);
    STORE(&released, false, RELAXED);
    REQUIRE(sem_init(&ready, 0, 0) == 0 && pipe(pipe_ends) == 0);
    memset(&root, 0, sizeof root);
    REQUIRE(riffle_root_add(heap, &root, 1) == 0);
    node_slot *lists = riffle_new_refs(LISTS);
    riffle_store(&root, lists);
    node_slot *ballast = riffle_new_refs(LISTS); /* in parts, so that a stale word keeps little */
    for (size_t i = 0; i < LISTS; i++) {
        riffle_store(&lists[i], list_new(10));
        riffle_store(&ballast[i], list_new(100 * KB / 32));
    }
    riffle_handle *handle = riffle_handle_new(ballast);
    riffle_detach();
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    REQUIRE(riffle_attach(heap) == 0);
    riffle_handle_free(handle);
    riffle_detach();
}

static void heap_end(void) {
    REQUIRE(riffle_attach(heap) == 0);
    garbage_make(30 * MB);
    node_slot *lists = riffle_load(&root);
    for (size_t i = 0; i < LISTS; i++) {
        REQUIRE(list_is_whole(riffle_load(&lists[i]), 10));
    }
    riffle_heap_destroy(heap);
    close(pipe_ends[0]);
    close(pipe_ends[1]);
}

static pthread_t straggler_start(void *(*run)(void *), void *argument) {
    pthread_t thread = thread_start(run, argument);
    REQUIRE(RIFFLE_BLOCKING(sem_wait(&ready)) == 0);
    return thread;
}

static void straggler_release(pthread_t thread) {
    STORE(&released, true, RELAXED);
    REQUIRE(write(pipe_ends[1], "delivered", 10) == 10);
    thread_join(thread);
}

static void compute_until_released(void) {
    sem_post(&ready);
    while (!LOAD(&released, RELAXED)) {
    }
}

static NEVER_INLINE void addresses_mangle(uintptr_t *mangled) {
    node_slot *lists = riffle_load(&root);
    for (size_t i = 0; i < LISTS; i++) {
        mangled[i] = ~(uintptr_t)riffle_load(&lists[i]);
    }
}

/* As foreign code may, it keeps addresses where no scan can find them. */
static void *computer_run(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    struct node *own = list_new(100);
    uintptr_t *mangled = calloc(LISTS, sizeof *mangled);
    addresses_mangle(mangled);
    errno = EXDEV;
    compute_until_released();
    REQUIRE(errno == EXDEV);
    node_slot *lists = riffle_load(&root);
    for (size_t i = 0; i < LISTS; i++) {
        REQUIRE((uintptr_t)riffle_load(&lists[i]) == ~mangled[i]);
    }
    REQUIRE(list_is_whole(own, 100));
    free(mangled);
    riffle_detach();
    return unused;
}

static void every_kind_of_collection_goes_on_beside_a_computation_and_moves_nothing(void **state) {
    (void)state;
    heap_begin(EAGER ",max_heap=64m,verify=on");
    pthread_t thread = straggler_start(computer_run, NULL);
    uint64_t moved = stat_of(RIFFLE_STAT_EVACUATED_BYTES);
    uint64_t cycles = stat_of(RIFFLE_STAT_CONCURRENT_CYCLES);
    uint64_t degenerated = stat_of(RIFFLE_STAT_DEGENERATED_CYCLES);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_in_range(stat_of(RIFFLE_STAT_USED_BYTES), 0, 8 * MB);
    assert_int_equal(riffle_attach(heap), 0);
    garbage_make(100 * MB);
    while (demand_room(heap) != DEMAND_MET) {
    }
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    garbage_make(10 * MB);
    riffle_detach();
    assert_true(stat_of(RIFFLE_STAT_CONCURRENT_CYCLES) > cycles + 1);
    assert_true(stat_of(RIFFLE_STAT_DEGENERATED_CYCLES) > degenerated);
    assert_int_equal(stat_of(RIFFLE_STAT_FULL_CYCLES), 1);
    assert_int_equal(stat_of(RIFFLE_STAT_EVACUATED_BYTES), moved);
    assert_true(stat_of(RIFFLE_STAT_STRAGGLERS) >= 1);
    straggler_release(thread);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > moved);
    heap_end();
}

static void *sleeper_run(void *computes_first) {
    REQUIRE(riffle_attach(heap) == 0);
    struct node *own = list_new(100);
    char *bytes = riffle_new_bytes(10);
    if (computes_first) {
        compute_until_released();
    }
    sem_post(&ready);
    while (UNDER_THREAD_SANITIZER && /* it holds a signal back for as long as `read` waits */
           poll(&(struct pollfd){.fd = pipe_ends[0], .events = POLLIN}, 1, -1) != 1) {
    }
    REQUIRE(read(pipe_ends[0], bytes, 10) == 10 && strcmp(bytes, "delivered") == 0);
    REQUIRE(list_is_whole(own, 100));
    riffle_detach();
    return NULL;
}

static void a_heap_is_compacted_and_trimmed_beside_a_thread_that_sleeps_for_good(void **state) {
    (void)state;
    for (int computes_first = 0; computes_first < 2; computes_first++) {
        heap_begin(EAGER ",max_heap=64m");
        pthread_t thread = straggler_start(sleeper_run, computes_first ? &thread : NULL);
        uint64_t moved = stat_of(RIFFLE_STAT_EVACUATED_BYTES);
        riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
        assert_int_equal(stat_of(RIFFLE_STAT_EVACUATED_BYTES) == moved, computes_first);
        STORE(&released, true, RELAXED);
        assert_true(!computes_first || sem_wait(&ready) == 0);
        const struct thread *record = LIST_FIRST(&heap->collector.world.threads);
        AWAIT(task_status(record->task).state == TASK_ASLEEP);
        riffle_trim(heap);
        assert_in_range(stat_of(RIFFLE_STAT_COMMITTED_BYTES), 0, 512 * KB);
        uint64_t stragglers = stat_of(RIFFLE_STAT_STRAGGLERS);
        for (int i = 0; i < 5; i++) { /* one signal serves for the whole sleep */
            riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
        }
        assert_true(stragglers >= 1 && stat_of(RIFFLE_STAT_STRAGGLERS) == stragglers);
        assert_int_equal(stat_of(RIFFLE_STAT_FULL_CYCLES), 1);
        straggler_release(thread);
        heap_end();
    }
}

static void *hog_run(void *unused) {
    compute_until_released();
    return unused;
}

/* The signal makes the sleeper runnable, and the collector looks many times before it runs. */
static void a_sleeper_that_waits_for_a_cpu_to_take_its_signal_is_still_a_sleeper(void **state) {
    (void)state;
    heap_begin(EAGER ",max_heap=64m");
    pthread_t sleeper = straggler_start(sleeper_run, NULL);
    const struct thread *record = LIST_FIRST(&heap->collector.world.threads);
    AWAIT(task_status(record->task).state == TASK_ASLEEP);
    pthread_t hog = straggler_start(hog_run, NULL);
    cpu_set_t one, others;
    CPU_ZERO(&one);
    CPU_SET((unsigned)sched_getcpu(), &one);
    REQUIRE(sched_getaffinity(0, sizeof others, &others) == 0);
    CPU_XOR(&others, &others, &one);
    (void)pthread_setaffinity_np(heap->control.id, sizeof others, &others); /* if there are any */
    REQUIRE(pthread_setaffinity_np(hog, sizeof one, &one) == 0 &&
            pthread_setaffinity_np(sleeper, sizeof one, &one) == 0 &&
            pthread_setschedparam(sleeper, SCHED_BATCH, &(struct sched_param){0}) == 0);
    uint64_t moved = stat_of(RIFFLE_STAT_EVACUATED_BYTES);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    moved = stat_of(RIFFLE_STAT_EVACUATED_BYTES) - moved;
    straggler_release(sleeper);
    thread_join(hog);
    assert_true(moved > 0 && stat_of(RIFFLE_STAT_STRAGGLERS) >= 1);
    assert_int_equal(stat_of(RIFFLE_STAT_FULL_CYCLES), 0);
    heap_end();
}

static void table_build(void) {
    garbage_make(100 * MB);
}

static void *once_run(void *unused) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(riffle_attach(heap) == 0);
    struct node *own = list_new(100);
    REQUIRE(pthread_once(&once, table_build) == 0 && list_is_whole(own, 100));
    return unused;
}

static void a_lock_inside_libc_may_be_held_while_its_holder_allocates(void **state) {
    (void)state;
    if (UNDER_THREAD_SANITIZER) {
        skip(); /* it has a pthread_once of its own, which holds signals back */
    }
    heap_begin("max_heap=48m");
    pthread_t threads[] = {thread_start(once_run, NULL), thread_start(once_run, NULL)};
    thread_join(threads[0]);
    thread_join(threads[1]);
    assert_true(stat_of(RIFFLE_STAT_STRAGGLERS) >= 1);
    assert_int_equal(stat_of(RIFFLE_STAT_FULL_CYCLES), 0);
    heap_end();
}

static void signals_block(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void *deaf_run(void *unused) {
    signals_block();
    return sleeper_run(unused);
}

static void a_thread_that_blocks_every_signal_holds_up_nobody(void **state) {
    (void)state;
    heap_begin("late_warning=0");
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    pthread_t thread = straggler_start(deaf_run, NULL);
    uint64_t cycles = stat_of(RIFFLE_STAT_CONCURRENT_CYCLES);
    assert_int_equal(riffle_attach(heap), 0);
    while (!stat_of(RIFFLE_STAT_STRAGGLERS)) {
        garbage_make(MB);
    }
    uint64_t stalls = stat_of(RIFFLE_STAT_STALLS);
    garbage_make(100 * MB);
    riffle_detach();
    assert_in_range(stat_of(RIFFLE_STAT_STALLS), stalls, stalls + 1);
    assert_true(stat_of(RIFFLE_STAT_USED_BYTES) > 100 * MB);
    assert_collections(heap, cycles, 0, 0);
    straggler_release(thread);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_in_range(stat_of(RIFFLE_STAT_USED_BYTES), 0, 8 * MB);
    assert_int_equal(stat_of(RIFFLE_STAT_PAUSES), 0);
    heap_end();
}

static unsigned handlers_count(void) {
    unsigned count = 0;
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        struct sigaction action = {0};
        count += sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
    }
    return count;
}

static void *keeper_run(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    while (stat_of(RIFFLE_STAT_CONCURRENT_CYCLES) < 20) {
        REQUIRE(list_is_whole(list_new(1000), 1000));
    }
    return unused;
}

static void crowd_keep_the_rules(void) {
    (void)signal(SIGURG, SIG_DFL); /* an earlier test's */
    unsigned before = handlers_count();
    heap = heap_new("max_heap=64m");
    pthread_t threads[32];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i] = thread_start(keeper_run, NULL);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_join(threads[i]);
    }
    REQUIRE(handlers_count() == before && stat_of(RIFFLE_STAT_STRAGGLERS) == 0);
    REQUIRE(stat_of(RIFFLE_STAT_HANDSHAKES) > 0 && stat_of(RIFFLE_STAT_MAX_HANDSHAKE_NS) > 0);
    REQUIRE(stat_of(RIFFLE_STAT_HANDSHAKE_NS) >= stat_of(RIFFLE_STAT_MAX_HANDSHAKE_NS));
}

static void child_check(void (*body)(void)) {
    struct outcome outcome = in_child(body);
    assert_string_equal(outcome.errors, "");
    assert_int_equal(outcome.status, 0);
}

static void threads_that_only_lack_a_cpu_bring_no_handler(void **state) {
    (void)state;
    if (SANITIZED || EMULATED) {
        skip(); /* their allocators and locks sleep outside the library */
    }
    child_check(crowd_keep_the_rules);
}

static void host_handle(int signal) {
    (void)signal;
    abort();
}

static bool signal_is_handled(int signal) {
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
}

static void signals_choose(void) {
    static const char *const options[] = {EAGER, EAGER ",interrupt_signal=usr2"};
    (void)signal(SIGURG, host_handle);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        heap_begin(options[i]);
        pthread_t thread = straggler_start(sleeper_run, NULL);
        riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
        straggler_release(thread);
        REQUIRE(signal_is_handled(SIGUSR2) == (i == 1));
        heap_end();
    }
    REQUIRE(signal(SIGURG, SIG_DFL) == host_handle);
}

static void the_signal_is_one_that_the_host_does_not_handle(void **state) {
    (void)state;
    child_check(signals_choose);
}

enum obstacle { BLOCKS_SIGNALS, IS_PRECISE, IS_EXPOSED, OBSTACLES };

static void *unreachable_run(void *argument) {
    static const char *const names[] = {"deaf) R (", "precise", "exposed"};
    enum obstacle obstacle = (enum obstacle)(uintptr_t)argument;
    pthread_setname_np(pthread_self(), names[obstacle]);
    if (obstacle == BLOCKS_SIGNALS) {
        return deaf_run(NULL);
    }
    REQUIRE((obstacle == IS_PRECISE ? riffle_attach_precise(heap) : riffle_attach(heap)) == 0);
    REQUIRE(obstacle != IS_EXPOSED || riffle_current_context());
    compute_until_released();
    return NULL;
}

static void *collect_fully(void *unused) {
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    return unused;
}

static size_t warnings_count(void) {
    char text[8192] = "";
    size_t count = 0;
    REQUIRE(pread(STDERR_FILENO, text, sizeof text - 1, 0) >= 0);
    for (const char *at = text; (at = strstr(at, "kept the collector waiting")) != NULL; at++) {
        count++;
    }
    return count;
}

static void collector_keep_waiting(const char *options, uintptr_t count) {
    heap_begin(options);
    pthread_t threads[OBSTACLES];
    for (uintptr_t i = 0; i < count; i++) {
        threads[i] = straggler_start(count == 1 ? sleeper_run : unreachable_run, (void *)i);
    }
    size_t before = warnings_count();
    pthread_t collector = thread_start(collect_fully, NULL);
    AWAIT(warnings_count() >= before + count);
    REQUIRE(stat_of(RIFFLE_STAT_FULL_CYCLES) == 0);
    for (size_t i = 0; i < count; i++) {
        straggler_release(threads[i]);
    }
    thread_join(collector);
    REQUIRE(stat_of(RIFFLE_STAT_MAX_SAFEPOINT_NS) >= 50 * MILLISECOND);
    heap_end();
}

static void warnings_provoke(void) {
    collector_keep_waiting("late_warning=50ms", OBSTACLES);
    collector_keep_waiting("late_warning=50ms,interrupt=off", 1);
}

static void a_warning_names_the_thread_the_rule_the_obstacle_and_the_place(void **state) {
    (void)state;
    struct outcome outcome = in_child(warnings_provoke);
    assert_contains(outcome.errors, "\"deaf) R (\" has kept the collector waiting for over 50ms. "
                                    "It is waiting, and so breaks rule 3");
    assert_contains(outcome.errors, "\"precise\" has kept the collector waiting for over 50ms. It "
                                    "is running, and so breaks rule 4");
    assert_contains(outcome.errors, "because it blocks the signal. It sleeps in ");
    assert_contains(outcome.errors, "because it is precise");
    assert_contains(outcome.errors, "because it has called riffle_current_context");
    assert_contains(outcome.errors, "because the option interrupt is off");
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
    heap = heap_new("max_heap=8m,mode=passive");
    riffle_on_event(heap, event_note, stalls);
    garbage_make(20 * MB);
    assert_true(stalls[0] >= 2 && stalls[1] == 0);
    riffle_heap_destroy(heap);
}

static void a_blocking_expression_keeps_its_value_and_errno(void **state) {
    (void)state;
    heap = heap_new("max_heap=8m");
    assert_int_equal(
        RIFFLE_BLOCKING(RIFFLE_BLOCKING(riffle_blocking_depth()) * 10 + riffle_blocking_depth()),
        21);
    assert_true(RIFFLE_BLOCKING(close(-1)) == -1 && errno == EBADF);
    RIFFLE_BLOCKING(riffle_collect(heap, RIFFLE_COLLECT_FULL));
    assert_int_equal(riffle_blocking_depth(), 0);
    assert_collections(heap, 0, 0, 1);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_collection_goes_on_beside_a_computation_and_moves_nothing),
        cmocka_unit_test(a_heap_is_compacted_and_trimmed_beside_a_thread_that_sleeps_for_good),
        cmocka_unit_test(a_sleeper_that_waits_for_a_cpu_to_take_its_signal_is_still_a_sleeper),
        cmocka_unit_test(a_lock_inside_libc_may_be_held_while_its_holder_allocates),
        cmocka_unit_test(a_thread_that_blocks_every_signal_holds_up_nobody),
        cmocka_unit_test(threads_that_only_lack_a_cpu_bring_no_handler),
        cmocka_unit_test(the_signal_is_one_that_the_host_does_not_handle),
        cmocka_unit_test(a_warning_names_the_thread_the_rule_the_obstacle_and_the_place),
        cmocka_unit_test(the_event_callback_runs_in_a_blocking_scope),
        cmocka_unit_test(a_blocking_expression_keeps_its_value_and_errno),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
