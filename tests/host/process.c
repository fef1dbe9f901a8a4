/* Riffle as a guest in a process: fork, exit and signals. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/support/company.h"
#include "tests/support/model.h"
#include "tests/support/population.h"

static riffle_heap *heap;
static struct model *model;
static struct population *population;
static any_slot root;
static bool done;

static void *mutator_run(void *seed) {
    for (uint64_t round = 0; !LOAD(&done, RELAXED); round++) {
        model_mutate(model, (uintptr_t)seed + round, 200);
    }
    return NULL;
}

static void busy_begin(pthread_t threads[3], const char *options) {
    heap = heap_new("max_heap=48m,heuristics=aggressive,%s", options);
    model = model_new(heap, test_seed());
    STORE(&done, false, RELAXED);
    for (size_t i = 0; i < 3; i++) {
        threads[i] = thread_start(mutator_run, (void *)bits_mix(test_seed() + i));
    }
}

static void busy_end(const pthread_t threads[3]) {
    STORE(&done, true, RELAXED);
    for (size_t i = 0; i < 3; i++) {
        thread_join(threads[i]);
    }
    assert_true(model_check(model) > 200);
    assert_true(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    model_free(model);
    riffle_heap_destroy(heap);
}

static void object_count(void *object, void *count) {
    *(size_t *)count += object != NULL;
}

static void child_goes_on(void) {
    uint64_t cycles = riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES);
    REQUIRE(process_status("Threads") == 1);
    population_renew(population, 3);
    garbage_make(SANITIZED ? 4 * MB : 60 * MB);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    population_check(population);
    size_t objects = 0;
    REQUIRE(riffle_inspect_heap(object_count, &objects) == 0 && objects > POPULATION / 2);
    REQUIRE(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > cycles);
    riffle_heap_destroy(heap);
}

static void a_forked_child_goes_on_and_the_parent_is_unharmed(void **state) {
    (void)state;
    if (SANITIZED) {
        skip(); /* their runtimes cannot start threads in the child of a threaded process */
    }
    pthread_t threads[3];
    uint64_t random = test_seed();
    busy_begin(threads, "verify=on");
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    population = population_new(&root);
    struct company company;
    company_start(&company, heap, 3 * MILLISECOND);
    for (int i = 0; i < 12; i++) {
        nap(random_below(&random, 5 * MILLISECOND));
        population_renew(population, 5);
        struct outcome outcome = in_child(child_goes_on);
        assert_string_equal(outcome.errors, "");
        assert_int_equal(outcome.status, 0);
    }
    company_stop(&company);
    population_check(population);
    free(population);
    busy_end(threads);
}

static void exit_in_mid_cycle(void) {
    pthread_t threads[3];
    busy_begin(threads, "");
    AWAIT(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > 2);
    for (uint64_t end = clock_now() + HANG; !RIFFLE_CONTEXT->forwarding; riffle_poll()) {
        REQUIRE(clock_now() < end);
    }
    exit(42);
}

static void exit_in_mid_cycle_is_clean(void **state) {
    (void)state;
    for (int i = 0; i < (SANITIZED ? 1 : 10); i++) {
        struct outcome outcome = in_child(exit_in_mid_cycle);
        assert_string_equal(outcome.errors, "");
        assert_int_equal(outcome.status, 42);
    }
}

static size_t forks_seen;

static void fork_count(void) {
    forks_seen++;
}

static void system_runs_no_fork_handler(void **state) {
    (void)state;
    pthread_t threads[3];
    busy_begin(threads, "");
    assert_int_equal(pthread_atfork(fork_count, NULL, NULL), 0);
    AWAIT(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    riffle_blocking_begin();
    int status = system("exit 3"); /* NOLINT(cert-env33-c) */
    riffle_blocking_end();
    assert_int_equal(WEXITSTATUS(status), 3);
    assert_int_equal(forks_seen, 0);
    busy_end(threads);
}

static void the_collector_s_threads_are_named_and_block_all_signals(void **state) {
    (void)state;
    heap = heap_new("max_heap=8m,workers=3");
    size_t named = 0;
    DIR *tasks = opendir("/proc/self/task");
    assert_non_null(tasks);
    for (const struct dirent *task; (task = readdir(tasks)) != NULL;) {
        char text[4096] = "";
        (void)snprintf(text, sizeof text, "/proc/self/task/%s/status", task->d_name);
        FILE *file = fopen(text, "re");
        if (file && fread(text, 1, sizeof text - 1, file) && strstr(text, "Name:\triffle-")) {
            uint64_t blocked = strtoull(strstr(text, "SigBlk:") + 7, NULL, 16);
            uint64_t unblockable = 1U << (SIGKILL - 1) | 1U << (SIGSTOP - 1);
            assert_int_equal((blocked | unblockable) & 0x7FFFFFFF, 0x7FFFFFFF);
            named++;
        }
        assert_true(!file || fclose(file) == 0);
    }
    closedir(tasks);
    assert_int_equal(named, 3);
    riffle_heap_destroy(heap);
}

static unsigned ticks, faults;

static void on_tick(int signal) {
    (void)signal;
    FETCH_ADD(&ticks, 1, RELAXED);
}

static void on_fault(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)context;
    FETCH_ADD(&faults, 1, RELAXED);
    mprotect(info->si_addr, 1, PROT_READ);
}

static void run_under_the_host_s_handlers(void) {
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    pthread_t threads[3];
    busy_begin(threads, "");
    AWAIT(LOAD(&ticks, RELAXED) > 50 && riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > 5);
    const volatile char *guard = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(*guard == 0);
    busy_end(threads);
    REQUIRE(LOAD(&faults, RELAXED) == 1);
}

static void the_host_s_timer_and_fault_handler_are_undisturbed(void **state) {
    (void)state;
    struct outcome outcome = in_child(run_under_the_host_s_handlers);
    assert_string_equal(outcome.errors, "");
    assert_int_equal(outcome.status, 0);
}

static unsigned samples, samples_on_main;

static void on_sample(int signal) {
    (void)signal;
    FETCH_ADD(task_self().id == getpid() ? &samples_on_main : &samples, 1, RELAXED);
}

static void *collect_until_sampled(void *unused) {
    for (uint64_t end = clock_now() + HANG; LOAD(&samples, RELAXED) < 60;) {
        REQUIRE(clock_now() < end && LOAD(&samples_on_main, RELAXED) < 10);
        riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    }
    return unused;
}

/* The handler comes after the heap, and nearly all of the CPU time is the collector's. */
static void run_under_profilers(void) {
    heap = heap_new("max_heap=32m,workers=2,concurrent_workers=2");
    REQUIRE(riffle_root_add(heap, &root, 1) == 0);
    riffle_store(&root, list_new(200000));
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    static const int timers[][2] = {{ITIMER_PROF, SIGPROF}, {ITIMER_VIRTUAL, SIGVTALRM}};
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        STORE(&samples, 0, RELAXED);
        STORE(&samples_on_main, 0, RELAXED);
        sigaction(timers[i][1], &(struct sigaction){.sa_handler = on_sample}, NULL);
        setitimer(timers[i][0], &(struct itimerval){{0, 4000}, {0, 4000}}, NULL);
        thread_join(thread_start(collect_until_sampled, NULL));
        setitimer(timers[i][0], &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    }
    REQUIRE(list_is_whole(riffle_load(&root), 200000));
}

static void the_collector_s_cpu_time_signals_no_sleeping_thread(void **state) {
    (void)state;
    if (SANITIZED || EMULATED) {
        skip(); /* they deliver signals in their own way */
    }
    struct outcome outcome = in_child(run_under_profilers);
    assert_string_equal(outcome.errors, "");
    assert_int_equal(outcome.status, 0);
}

static __thread node_slot thread_root;
static pthread_barrier_t forking;

static void thread_root_fill(long length) {
    REQUIRE(riffle_attach(heap) == 0 && riffle_root_add(heap, &thread_root, 1) == 0);
    riffle_store(&thread_root, list_new(length));
}

static void *thread_root_hold(void *unused) {
    thread_root_fill(1000);
    riffle_detach();
    pthread_barrier_wait(&forking);
    pthread_barrier_wait(&forking);
    return unused;
}

static void child_count_live(void) {
    collect_detached(heap, RIFFLE_COLLECT_CONCURRENT);
    REQUIRE(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES) == (uint64_t)(2 + 3) * 32);
}

static void *thread_root_fork(void *unused) {
    thread_root_fill(3);
    struct outcome outcome = in_child(child_count_live);
    CHECK(outcome.status == 0, "the child failed: %s", outcome.errors);
    return unused;
}

/* In the child, libc reuses or unmaps the other threads' stacks, and their storage with them. */
static void a_forked_child_loses_the_thread_local_roots_of_others(void **state) {
    (void)state;
    if (SANITIZED) {
        skip(); /* their runtimes cannot start threads in the child of a threaded process */
    }
    heap = heap_new("max_heap=16m,verify=on");
    node_slot on_main_stack = {0};
    assert_int_equal(riffle_root_add(heap, &on_main_stack, 1), 0);
    riffle_store(&on_main_stack, list_new(2));
    pthread_barrier_init(&forking, NULL, 2);
    pthread_t holder = thread_start(thread_root_hold, NULL);
    RIFFLE_BLOCKING(pthread_barrier_wait(&forking));
    thread_join(thread_start(thread_root_fork, NULL));
    RIFFLE_BLOCKING(pthread_barrier_wait(&forking));
    thread_join(holder);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_forked_child_goes_on_and_the_parent_is_unharmed),
        cmocka_unit_test(a_forked_child_loses_the_thread_local_roots_of_others),
        cmocka_unit_test(exit_in_mid_cycle_is_clean),
        cmocka_unit_test(the_collector_s_threads_are_named_and_block_all_signals),
        cmocka_unit_test(the_host_s_timer_and_fault_handler_are_undisturbed),
        cmocka_unit_test(the_collector_s_cpu_time_signals_no_sleeping_thread),
        cmocka_unit_test(system_runs_no_fork_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
