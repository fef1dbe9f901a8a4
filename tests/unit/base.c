/* Bit sets, events, and the gang with its work queues. */
#include "base/bits.h"
#include "tests/support/fixture.h"

static void bit_sets_agree_with_an_array(void **state) {
    (void)state;
    enum { COUNT = 300 };
    uint64_t random = test_seed();
    uint64_t bits[COUNT / 64 + 1] = {0};
    bool plain[COUNT] = {false};
    for (int round = 0; round < 5000; round++) {
        size_t from = random_below(&random, COUNT);
        size_t to = from + random_below(&random, COUNT - from + 1);
        bool value = random_below(&random, 2);
        size_t count = 0;
        size_t first = to;
        size_t end = 0;
        size_t length = 1 + random_below(&random, 1 + random_below(&random, 100));
        size_t run = 0;
        size_t first_run = to;
        for (size_t i = 0; i < to; i++) {
            run = i >= from && plain[i] ? run + 1 : 0;
            first_run = run == length && first_run == to ? i + 1 - length : first_run;
            count += i >= from && plain[i];
            first = i >= from && first == to && plain[i] == value ? i : first;
            end = plain[i] ? i + 1 : end;
        }
        assert_int_equal(bits_count(bits, from, to), count);
        assert_int_equal(bits_find(bits, from, to, value), first);
        assert_int_equal(bits_end(bits, to), end);
        assert_int_equal(bits_find_run(bits, from, to, length), first_run);
        to = from + random_below(&random, to - from + 1) / (round % 8 ? 16 : 1);
        bits_fill(bits, from, to, value);
        memset(plain + from, value, to - from);
    }
}

static void an_event_times_out_or_sees_an_earlier_signal(void **state) {
    (void)state;
    struct event event = {0};
    uint32_t seen = event_value(&event);
    uint64_t deadline = clock_now() + 5 * MILLISECOND;
    assert_false(event_wait(&event, seen, deadline));
    assert_true(clock_now() >= deadline);
    event_signal(&event);
    assert_true(event_wait(&event, seen, NEVER));
}

/* The numbers of a binary tree: n stands for 2n and 2n + 1. */
enum { TREE = 1 << 19 };

static struct overflow overflow_new(void) {
    static uint64_t bits[TREE / 64];
    static uint64_t summary[2];
    REQUIRE(overflow_summary_size(TREE) == sizeof summary);
    return overflow_over(bits, summary, TREE);
}

static void a_queue_with_no_packets_left_loses_no_word(void **state) {
    (void)state;
    static uint8_t queued[TREE];
    struct work_pool pool;
    assert_true(work_pool_init(&pool, 1, 0, overflow_new(), MB));
    struct work_queue *queue = &pool.queues[0];
    uint64_t random = test_seed();
    for (size_t i = 0; i < TREE; i++) {
        size_t n = random_below(&random, TREE);
        uintptr_t word = MB + n * WORD;
        if (!queued[n]++) {
            i % 2 ? work_queue_push(queue, word) : work_pool_post(&pool, &word, 1);
        }
    }
    assert_true(overflow_count(&pool.overflow) > TREE / 4);
    assert_in_range(work_pool_bytes(&pool), 0, MB);
    while (queue->current->count || work_queue_refill(queue)) {
        size_t n = (queue->current->words[--queue->current->count] - MB) / WORD;
        assert_true(queued[n]);
        queued[n] = 0;
    }
    assert_false(work_pool_has_work(&pool));
    assert_true(!queued[0] && memcmp(queued, queued + 1, TREE - 1) == 0);
    work_pool_reset(&pool);
    work_pool_destroy(&pool);
}

struct tree_job {
    struct gang gang;
    struct work_pool pool;
    unsigned interrupt;
    bool done;
    uint8_t visits[TREE];
};

static bool tree_step(void *argument, unsigned worker) {
    struct tree_job *job = argument;
    struct work_queue *queue = &job->pool.queues[worker];
    if (!queue->current->count && !work_queue_refill(queue)) {
        return false;
    }
    uintptr_t n = queue->current->words[--queue->current->count] / WORD;
    job->visits[n]++;
    for (uintptr_t child = 2 * n; child < TREE && child < 2 * n + 2; child++) {
        work_queue_push(queue, child * WORD);
    }
    if (n % 5000 == 0) {
        STORE(&job->interrupt, 1, RELAXED);
    }
    if (gang_hungry(&job->gang) && work_queue_share(queue)) {
        gang_offer(&job->gang);
    }
    return true;
}

static void tree_leave(void *job, unsigned worker) {
    work_queue_leave(&((struct tree_job *)job)->pool.queues[worker]);
}

static void *guest_run(void *argument) {
    struct tree_job *job = argument;
    while (!LOAD(&job->done, RELAXED)) {
        gang_assist(&job->gang, clock_now() + 20 * MICROSECOND);
        sched_yield();
    }
    return NULL;
}

static void each_piece_of_work_is_done_once_despite_guests_and_interruptions(void **state) {
    (void)state;
    static struct tree_job job;
    static uintptr_t starts[2048];
    gang_init(&job.gang, 5, 2);
    assert_int_equal(gang_start(&job.gang), 0);
    assert_true(work_pool_init(&job.pool, gang_size(&job.gang), MB, overflow_new(), 0));
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        starts[i] = (COUNT_OF(starts) + i) * WORD;
    }
    work_pool_post(&job.pool, starts, COUNT_OF(starts));
    pthread_t guest = thread_start(guest_run, &job);
    unsigned interruptions = 0;
    while (!gang_run(&job.gang, (struct job){tree_step, tree_leave, &job}, 5, &job.interrupt)) {
        STORE(&job.interrupt, 0, RELAXED);
        interruptions++;
    }
    STORE(&job.done, true, RELAXED);
    thread_join(guest);
    assert_true(interruptions > 10);
    assert_false(work_pool_has_work(&job.pool));
    for (size_t n = 0; n < TREE; n++) {
        assert_int_equal(job.visits[n], n >= COUNT_OF(starts));
    }
    gang_stop(&job.gang);
    work_pool_destroy(&job.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bit_sets_agree_with_an_array),
        cmocka_unit_test(an_event_times_out_or_sees_an_earlier_signal),
        cmocka_unit_test(a_queue_with_no_packets_left_loses_no_word),
        cmocka_unit_test(each_piece_of_work_is_done_once_despite_guests_and_interruptions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
