/* A crowd of threads that have found no room. */
#include "tests/support/fixture.h"

enum { WAITERS = 5, LENGTH = 100 };

static riffle_heap *heap;
static unsigned arrivals, departures; /* atomic */

static void *waiter_run(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    struct node *list = list_new(LENGTH);
    unsigned number = FETCH_ADD(&arrivals, 1, RELAXED);
    seats_take(&heap->control.seats);
    REQUIRE(FETCH_ADD(&departures, 1, RELAXED) == number);
    seats_leave(&heap->control.seats);
    REQUIRE(list_is_whole(list, LENGTH));
    return unused;
}

static const void *queue_end(struct seats *seats) {
    lock_acquire(&seats->lock);
    const void *end = seats->queue.stqh_last;
    lock_release(&seats->lock);
    return end;
}

static void threads_wait_for_a_seat_in_order_and_hold_up_no_cycle(void **state) {
    (void)state;
    heap = heap_new("max_heap=16m,interrupt=off,verify=on");
    struct seats *seats = &heap->control.seats;
    unsigned count = seats->vacant;
    for (unsigned i = 0; i < count; i++) {
        seats_take(seats);
    }
    pthread_t threads[WAITERS];
    for (size_t i = 0; i < WAITERS; i++) {
        const void *end = queue_end(seats);
        threads[i] = thread_start(waiter_run, NULL);
        AWAIT(queue_end(seats) != end);
    }
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_int_equal(LOAD(&departures, RELAXED), 0);
    seats_leave(seats);
    for (size_t i = 0; i < WAITERS; i++) {
        thread_join(threads[i]);
    }
    assert_int_equal(LOAD(&departures, RELAXED), WAITERS);
    assert_int_equal(seats->vacant, 1);
    assert_collections(heap, 1, 0, 0);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_wait_for_a_seat_in_order_and_hold_up_no_cycle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
