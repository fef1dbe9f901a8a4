/* Absent threads that cost too much: when allocations wait for one, and when it gets a signal. The
 * limits are lowered, so that no test needs seconds or hundreds of megabytes. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/absentee.h"
#include "threads/interruption.h"

static void scene_begin_hastily(const char *options) {
    scene_begin(options);
    control_borrow(&scene.heap->control);
    scene.heap->control.absentees.limits = (struct absentee_limits){.starving_ns = 50 * MILLISECOND,
                                                                    .costly_ns = 50 * MILLISECOND,
                                                                    .least_growth = 8 * MB,
                                                                    .least_costly = 64 * MB};
    control_give_back(&scene.heap->control);
}

/* Leaves it absent, with the 20 MB of ballast kept for it alone. */
static void absentee_burden(struct absentee *absentee) {
    absentee->unwatched = true;
    absentee_start(absentee);
    scene_drop_ballast();
    riffle_collect(scene.heap, RIFFLE_COLLECT_CONCURRENT);
}

static unsigned interruptions; /* atomic */

static void wait_and_count_signals(void) {
    while (poll(&(struct pollfd){.fd = scene.pipe_ends[0], .events = POLLIN}, 1, -1) != 1) {
        FETCH_ADD(&interruptions, 1, RELAXED);
    }
    errno = EXDEV;
}

static void *room_need(void *done) {
    REQUIRE(riffle_attach(scene.heap) == 0);
    node_slot *parts = riffle_new_refs(160); /* so that a stale word keeps little */
    for (size_t i = 0; i < 160; i++) {
        riffle_store(&parts[i], ballast_new());
    }
    for (size_t i = 0; i < 160; i++) {
        REQUIRE(((struct node *)riffle_exchange(&parts[i], NULL))->value == BALLAST_NODES - 1);
    }
    riffle_detach();
    STORE((bool *)done, true, RELAXED);
    return NULL;
}

static void a_full_heap_takes_a_signal_which_frees_the_garbage_and_moves_nothing(void **state) {
    (void)state;
    unsigned handlers = handlers_count();
    scene_begin_hastily("max_heap=32m,verify=on");
    struct absentee absentee = {.wait = wait_and_count_signals};
    absentee_burden(&absentee);
    assert_int_equal(LOAD(&interruptions, RELAXED), 0);
    room_need(&(bool){false});
    AWAIT(LOAD(&interruptions, RELAXED) == 1);
    assert_int_equal(handlers_count(), handlers);
    assert_true(scene_stat(RIFFLE_STAT_FULL_CYCLES) >= 1);
    riffle_trim(scene.heap);
    assert_in_range(scene_stat(RIFFLE_STAT_LIVE_BYTES), 0, MB);

    /* Now nothing is kept for it, so a heap that is really full gives NULL. */
    assert_int_equal(riffle_attach(scene.heap), 0);
    void *volatile first = riffle_new_bytes(20 * MB);
    assert_true(first && !riffle_new_bytes(20 * MB) && errno == ENOMEM);
    riffle_detach();
    absentee_release(&absentee);
    assert_int_equal(LOAD(&interruptions, RELAXED), 1);
    scene_end();
}

static void wait_for_signals(void) {
    sigset_t all;
    sigfillset(&all);
    int signal = 0;
    REQUIRE(sigwait(&all, &signal) == 0 && signal == SIGUSR1);
}

static void allocations_wait(const char *options, struct absentee absentee) {
    scene_begin_hastily(options);
    absentee_burden(&absentee);
    size_t warnings = warnings_count();
    bool done = false;
    pthread_t needy = thread_start(room_need, &done);
    AWAIT(warnings_count() > warnings);
    REQUIRE(!LOAD(&done, RELAXED));
    REQUIRE(absentee.wait != wait_for_signals || pthread_kill(absentee.thread, SIGUSR1) == 0);
    absentee_release(&absentee);
    thread_join(needy);
    REQUIRE(warnings_count() == warnings + 1);
    scene_end();
}

static void host_handle(int signal) {
    (void)signal;
    abort();
}

static void each_obstacle_meet(void) {
    const char *options = "max_heap=32m,late_warning=50ms";
    allocations_wait(options, (struct absentee){.wait = wait_sleeping, .blocks_signals = true});
    allocations_wait(options, (struct absentee){.wait = wait_computing, .precise = true});
    allocations_wait("max_heap=32m,late_warning=50ms,interrupt=off",
                     (struct absentee){.wait = wait_sleeping});
    if (!EMULATED) { /* /proc gives the emulator's calls */
        allocations_wait(options,
                         (struct absentee){.wait = wait_for_signals, .blocks_signals = true});
    }
    (void)signal(SIGURG, host_handle); /* as a program in Go does */
    (void)signal(SIGWINCH, host_handle);
    allocations_wait(options, (struct absentee){.wait = wait_sleeping, .name = "gopher"});
}

static void with_no_signal_allocations_wait_and_a_warning_says_what_that_costs(void **state) {
    (void)state;
    struct outcome outcome = in_child(each_obstacle_meet);
    assert_contains(outcome.errors,
                    "\"gopher\" has kept the collector waiting for over 50ms. It is "
                    "waiting, and so breaks rule 3");
    assert_contains(outcome.errors, "What it could hold stays in place, with 20m");
    assert_contains(outcome.errors, "of garbage, and allocations are waiting for that room.");
    assert_contains(outcome.errors, "because it blocks the signal, or the host handles");
    assert_contains(outcome.errors, "because it is precise");
    assert_contains(outcome.errors, "because the option interrupt is off. It sleeps in ");
    assert_true(EMULATED || strstr(outcome.errors, "because it waits for signals itself"));
    assert_int_equal(outcome.status, 0);
}

static void signals_choose(void) {
    static const char *const options[] = {"max_heap=32m", "max_heap=32m,interrupt_signal=usr2"};
    (void)signal(SIGURG, host_handle);
    STORE(&interruptions, 0, RELAXED);
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        scene_begin_hastily(options[i]);
        struct absentee absentee = {.wait = wait_and_count_signals};
        absentee_burden(&absentee);
        room_need(&(bool){false});
        absentee_release(&absentee);
        REQUIRE(LOAD(&interruptions, RELAXED) <= i + 1);
        scene_end();
        (void)signal(SIGWINCH, host_handle);
    }
    REQUIRE(signal(SIGURG, SIG_DFL) == host_handle && signal(SIGUSR2, SIG_DFL) == SIG_DFL);
}

static void the_signal_is_one_that_the_host_does_not_handle(void **state) {
    (void)state;
    child_check(signals_choose);
}

static void wait_on_a_semaphore(void) {
    REQUIRE(sem_wait(&scene.go) == 0);
}

static void costly_ones_look_at(void) {
    static void (*const waits[])(void) = {wait_on_a_semaphore, wait_reading, wait_sleeping};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        scene_begin_hastily("max_heap=64m,late_warning=50ms");
        scene.heap->control.absentees.limits.least_costly = 8 * MB;
        struct absentee absentee = {.wait = waits[i]};
        absentee_burden(&absentee);
        if (waits[i] == wait_sleeping) {
            AWAIT(warnings_count() == 1);
            REQUIRE(scene_stat(RIFFLE_STAT_LIVE_BYTES) > 16 * MB);
        } else {
            AWAIT(scene_stat(RIFFLE_STAT_LIVE_BYTES) < MB);
        }
        REQUIRE(scene_stat(RIFFLE_STAT_PAUSES) == 0);
        absentee_release(&absentee);
        scene_end();
    }
}

static void lasting_garbage_takes_a_signal_only_in_a_wait_that_restarts(void **state) {
    (void)state;
    if (UNDER_THREAD_SANITIZER || EMULATED) {
        skip(); /* the one holds signals back in such waits, and /proc gives the other's calls */
    }
    struct outcome outcome = in_child(costly_ones_look_at);
    assert_contains(outcome.errors,
                    "of garbage. It cannot be interrupted, because it would notice");
    assert_int_equal(outcome.status, 0);
}

static void *large_need(void *result) {
    REQUIRE(riffle_attach(scene.heap) == 0);
    STORE((int *)result, riffle_new_bytes(24 * MB) ? 1 : -1, RELAXED);
    riffle_detach();
    return NULL;
}

/* It keeps no garbage, and has seen live nodes on each page of the ballast. */
static void wait_after_a_tour(void) {
    node_slot *ballast = riffle_load(&scene.ballast);
    for (size_t i = 0; i < ABSENTEE_LISTS; i++) {
        for (struct node *node = riffle_load(&ballast[i]); node; node = riffle_load(&node->next)) {
            riffle_store(&node->other, NULL);
        }
    }
    stack_scrub();
    sem_post(&scene.ready);
    wait_and_count_signals();
}

static void scattered_objects_take_no_signal_and_are_waited_for_only_so_long(void **state) {
    (void)state;
    for (int patient = 0; patient < 2; patient++) {
        scene_begin_hastily("max_heap=32m,late_warning=0,mode=passive");
        scene.heap->control.absentees.limits.costly_ns = patient ? 1000 * SECOND : MILLISECOND;
        STORE(&interruptions, 0, RELAXED);
        struct absentee absentee = {.wait = wait_after_a_tour};
        absentee_start(&absentee);
        assert_int_equal(sem_wait(&scene.ready), 0);
        int result = 0;
        pthread_t needy = thread_start(large_need, &result);
        AWAIT(patient ? scene_stat(RIFFLE_STAT_FULL_CYCLES) : LOAD(&result, RELAXED) != 0);
        absentee_release(&absentee);
        thread_join(needy);
        assert_int_equal(result, patient ? 1 : -1);
        assert_int_equal(LOAD(&interruptions, RELAXED), 0);
        scene_end();
    }
}

/* 20 MB of garbage are kept for a thread that takes no signal, and 20 MB more are live at first. */
static void a_waiting_allocation_takes_room_that_others_give_up(void **state) {
    (void)state;
    static any_slot other;
    scene_begin_hastily("max_heap=56m,interrupt=off,late_warning=0");
    struct absentee absentee = {.wait = wait_sleeping};
    absentee_burden(&absentee);
    assert_true(riffle_attach(scene.heap) == 0 && riffle_root_add(scene.heap, &other, 1) == 0);
    riffle_store(&other, riffle_new_bytes(20 * MB));
    riffle_detach();
    int result = 0;
    pthread_t needy = thread_start(large_need, &result);
    AWAIT(scene_stat(RIFFLE_STAT_FULL_CYCLES));
    assert_int_equal(LOAD(&result, RELAXED), 0);
    assert_int_equal(riffle_attach(scene.heap), 0);
    riffle_store(&other, NULL);
    riffle_detach();
    thread_join(needy);
    assert_int_equal(result, 1);
    absentee_release(&absentee);
    scene_end();
}

static node_slot tail;

static NEVER_INLINE void tail_peek(void) {
    REQUIRE(riffle_load(&tail));
}

static NEVER_INLINE void tail_begin(void) {
    riffle_store(&tail, node_new(0, NULL));
}

static void wait_after_a_peek(void) {
    tail_peek();
    stack_scrub();
    sem_post(&scene.ready);
    wait_and_count_signals();
}

/* The node that the thread has seen leads to every later one. */
static void a_heap_with_no_budget_grows_only_so_far_for_a_dead_queue(void **state) {
    (void)state;
    scene_begin_hastily("");
    scene_drop_ballast();
    riffle_trim(scene.heap);
    assert_true(riffle_attach(scene.heap) == 0 && riffle_root_add(scene.heap, &tail, 1) == 0);
    tail_begin();
    stack_scrub();
    STORE(&interruptions, 0, RELAXED);
    struct absentee absentee = {.wait = wait_after_a_peek};
    absentee_start(&absentee);
    assert_int_equal(RIFFLE_BLOCKING(sem_wait(&scene.ready)), 0);
    riffle_collect(scene.heap, RIFFLE_COLLECT_CONCURRENT); /* it goes absent in a small heap */
    size_t peak = 0;
    for (long i = 1; i < 20000; i++) {
        struct node *node = node_new(i, NULL);
        riffle_store(&node->other, riffle_new_bytes(20000));
        riffle_store(&riffle_load(&tail)->next, node);
        riffle_store(&tail, node);
        peak = size_max(peak, scene_stat(RIFFLE_STAT_USED_BYTES));
    }
    riffle_detach();
    assert_in_range(peak, 7 * MB, 200 * MB);
    absentee_release(&absentee);
    assert_int_equal(LOAD(&interruptions, RELAXED), 1);
    assert_int_equal(scene_stat(RIFFLE_STAT_FULL_CYCLES), 1);
    scene_end();
}

static void wait_with_words_for_free_memory(void) {
    volatile uintptr_t words[16];
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = scene.heap->collector.space.base + (8 + i) * MB + KB;
    }
    sem_post(&scene.ready);
    wait_and_count_signals();
}

static void *long_list_make(void *unused) {
    REQUIRE(riffle_attach(scene.heap) == 0 && list_is_whole(list_new(1000000), 1000000));
    riffle_detach();
    return unused;
}

static void a_word_that_a_signal_has_seen_keeps_no_later_object(void **state) {
    (void)state;
    scene_begin_hastily("mode=passive,max_heap=64m");
    scene_drop_ballast();
    riffle_trim(scene.heap);
    struct absentee absentee = {.wait = wait_with_words_for_free_memory};
    absentee_start(&absentee);
    assert_int_equal(sem_wait(&scene.ready), 0);
    riffle_collect(scene.heap, RIFFLE_COLLECT_FULL);
    struct world *world = &scene.heap->collector.world;
    control_borrow(&scene.heap->control);
    assert_null(interruption_make(world, world->absences.serials, false));
    control_give_back(&scene.heap->control);
    riffle_collect(scene.heap, RIFFLE_COLLECT_FULL);
    thread_join(thread_start(long_list_make, NULL));
    riffle_collect(scene.heap, RIFFLE_COLLECT_FULL);
    assert_in_range(scene_stat(RIFFLE_STAT_LIVE_BYTES), 1, MB);
    absentee_release(&absentee);
    scene_end();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_heap_takes_a_signal_which_frees_the_garbage_and_moves_nothing),
        cmocka_unit_test(with_no_signal_allocations_wait_and_a_warning_says_what_that_costs),
        cmocka_unit_test(the_signal_is_one_that_the_host_does_not_handle),
        cmocka_unit_test(lasting_garbage_takes_a_signal_only_in_a_wait_that_restarts),
        cmocka_unit_test(scattered_objects_take_no_signal_and_are_waited_for_only_so_long),
        cmocka_unit_test(a_waiting_allocation_takes_room_that_others_give_up),
        cmocka_unit_test(a_heap_with_no_budget_grows_only_so_far_for_a_dead_queue),
        cmocka_unit_test(a_word_that_a_signal_has_seen_keeps_no_later_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
