/* The moments at which threads disagree about the barriers, because some have answered and some
 * have not. Each test has a late thread, which the collector waits for. */
#include "concurrent/barriers.h"
#include "tests/support/stage.h"

#define PATIENT "verify=off,interrupt_delay=1000s"

struct holder {
    RIFFLE_REF(struct node) strong;
    RIFFLE_WEAK_REF(struct node) weak;
};
static RIFFLE_TYPE(holder_type, struct holder, strong, weak);

/* Runs `body` on a thread of its own, with no safepoint for the caller. */
static void *beside(void *(*body)(void *), struct stage *stage) {
    void *result = NULL;
    REQUIRE(pthread_join(thread_start(body, stage), &result) == 0);
    return result;
}

/* Leaves with the request unanswered and its stack unread, and lets the cycle end. */
static void leave_and_finish(struct stage *stage) {
    riffle_detach();
    thread_join(stage->driver);
    stage->driving = false;
}

static uint64_t rounds_begun(struct stage *stage) {
    struct world *world = &stage->collector->world;
    lock_acquire(&world->lock);
    uint64_t rounds = world->rounds;
    lock_release(&world->lock);
    return rounds;
}

static struct laggard { sem_t attached, may_leave; } laggard;

static void *laggard_run(void *stage) {
    REQUIRE(riffle_attach(((struct stage *)stage)->heap) == 0);
    sem_post(&laggard.attached);
    REQUIRE(sem_wait(&laggard.may_leave) == 0);
    riffle_detach();
    return NULL;
}

/* The caller answers the first two rounds by itself. Whoever answers the second one last is halted,
 * so another thread attaches during the first, and answers the second by leaving. */
static pthread_t poll_until_barriers_are_on(struct stage *stage) {
    sem_init(&laggard.attached, 0, 0);
    sem_init(&laggard.may_leave, 0, 0);
    stage_poll_to(stage, BEFORE(PHASE_INIT_MARK));
    halt_arm(&stage->collector_halt, AT(BREAK_BARRIERS_ON));
    stage_await_request(stage);
    uint64_t first = rounds_begun(stage);
    pthread_t thread = thread_start(laggard_run, stage);
    REQUIRE(sem_wait(&laggard.attached) == 0);
    riffle_poll();
    AWAIT(rounds_begun(stage) > first);
    riffle_poll();
    sem_post(&laggard.may_leave);
    REQUIRE(sem_wait(&stage->collector_halt.reached) == 0);
    return thread;
}

static void *holder_publish(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0 && RIFFLE_CONTEXT->marking == MARKING_ON);
    riffle_store(&stage->roots[0], RIFFLE_NEW(holder_type));
    riffle_detach();
    return NULL;
}

enum way { BY_STORE, BY_CAS, BY_EXCHANGE, BY_WEAK_STORE, AFTER_POLLING, WAYS };

struct entering {
    struct stage *stage;
    enum way way;
};

static void *entering_run(void *argument) {
    struct stage *stage = ((struct entering *)argument)->stage;
    enum way way = ((struct entering *)argument)->way;
    REQUIRE(riffle_attach(stage->heap) == 0);
    struct node *list = list_new(1);
    pthread_t last_to_answer = 0;
    if (way == AFTER_POLLING) {
        last_to_answer = poll_until_barriers_are_on(stage);
    } else {
        stage_run_attached_to(stage, AT(BREAK_BARRIERS_ON));
    }
    stage_await_request(stage);
    REQUIRE(way != AFTER_POLLING || pthread_join(last_to_answer, NULL) == 0);
    beside(holder_publish, stage);
    struct holder *holder = riffle_load(&stage->roots[0]);
    if (way == BY_STORE || way == AFTER_POLLING) {
        riffle_store(&holder->strong, list);
    } else if (way == BY_CAS) {
        REQUIRE(riffle_cas(&holder->strong, NULL, list));
    } else if (way == BY_EXCHANGE) {
        REQUIRE(!riffle_exchange(&holder->strong, list));
    } else {
        riffle_store(&holder->weak, list);
    }
    leave_and_finish(stage);
    return NULL;
}

static void what_leaves_an_unmarked_stack_for_a_new_object_is_marked(void **state) {
    for (enum way way = 0; way < WAYS; way++) {
        struct stage *stage = stage_new(*state, PATIENT);
        riffle_detach();
        thread_join(thread_start(entering_run, &(struct entering){stage, way}));
        assert_int_equal(riffle_attach(stage->heap), 0);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 32);
        stage_scribble(stage);
        struct holder *holder = riffle_load(&stage->roots[0]);
        assert_true(list_is_whole(
            way == BY_WEAK_STORE ? riffle_load(&holder->weak) : riffle_load(&holder->strong), 1));
        assert_collections(stage->heap, 1, 0, 0);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_PAUSES), 0);
        stage_free(stage);
    }
}

/* Runs `body` on a thread whose stack holds nothing of the caller's, and which ends the cycle. */
static void apart(void *(*body)(void *), struct stage *stage) {
    riffle_detach();
    thread_join(thread_start(body, stage));
    assert_int_equal(riffle_attach(stage->heap), 0);
}

/* The epoch begins before anybody is asked, so this thread gets a buffer of the new one. */
static void *own_buffer_fill(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    struct node *list = list_new(100);
    stage_run_attached_to(stage, AT(BREAK_BARRIERS_ON));
    stage_run_attached_to(stage, AT(BREAK_EPOCH_BEGUN));
    riffle_store(&stage->roots[0], node_new(100, list));
    halt_release(&stage->collector_halt);
    leave_and_finish(stage);
    return NULL;
}

static void what_leaves_an_unmarked_stack_for_its_own_buffer_is_marked(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    apart(own_buffer_fill, stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 100 * 32);
    stage_scribble(stage);
    assert_true(list_is_whole(stage_node(stage, 0), 101));
    stage_free(stage);
}

/* As if it switched to the fiber, left the list in a local there, and switched back. */
static void *fiber_fill(void *argument) {
    static uintptr_t unused[8];
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    struct stack *fiber = (struct stack *)riffle_fiber_new(unused, sizeof unused);
    struct node *list = list_new(100);
    stage_run_attached_to(stage, AT(BREAK_BARRIERS_ON));
    stage_await_request(stage);
    thread_take_stack(thread_current(), fiber);
    capture_add(&fiber->capture, (uintptr_t)list);
    leave_and_finish(stage);
    return NULL;
}

static void what_leaves_an_unmarked_stack_for_a_fiber_is_marked(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    apart(fiber_fill, stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 100 * 32);
    stage_free(stage);
}

static void *poller_run(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    struct node *early = list_new(10);
    stage_poll_to(stage, BEFORE(PHASE_MARK));
    struct node *late = list_new(20);
    struct node *taken = riffle_exchange(&stage->roots[0], NULL);
    stage_poll_to(stage, AFTER(PHASE_CLEANUP));
    stage_finish_attached(stage);
    REQUIRE(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES) == 1010 * 32);
    stage_scribble(stage);
    REQUIRE(list_is_whole(early, 10) && list_is_whole(late, 20) && list_is_whole(taken, 1000));
    riffle_detach();
    return NULL;
}

static void a_thread_that_never_blocks_changes_barriers_and_buffers_as_it_answers(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    riffle_store(&stage->roots[0], list_new(1000));
    apart(poller_run, stage);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

/* As when the thread publishes a limit just as it is asked: see thread_publish_limit. */
static void a_thread_that_has_overwritten_the_request_in_its_limit_is_reminded(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    stage_await_request(stage);
    (void)rounds_begun(stage); /* the requester zeroes the limit before it drops the lock */
    STORE(&RIFFLE_CONTEXT->limit, 1, RELAXED);
    for (uint64_t deadline = clock_now() + HANG; LOAD(&RIFFLE_CONTEXT->limit, RELAXED);) {
        assert_true(clock_now() < deadline);
    }
    leave_and_finish(stage);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

/* The two places from which a thread may take an object with no barrier. */
struct loan {
    struct stage *stage;
    struct node *list;
    struct stack *fiber; /* NULL if the list is pinned instead */
};

static void *loan_take(void *argument) {
    const struct loan *loan = argument;
    REQUIRE(riffle_attach(loan->stage->heap) == 0 && RIFFLE_CONTEXT->marking);
    riffle_store(&stage_node(loan->stage, 0)->next, loan->list);
    riffle_detach();
    return NULL;
}

static void a_thread_may_store_what_one_with_no_barrier_then_lets_go_of(void **state) {
    for (int pinned = 0; pinned < 2; pinned++) {
        static uintptr_t unused[8];
        static struct loan loan;
        struct stage *stage = stage_new(*state, PATIENT);
        riffle_store(&stage->roots[0], node_new(100, NULL));
        stage_age(stage);
        loan = (struct loan){stage, list_new(100), NULL};
        if (pinned) {
            riffle_pin(loan.list);
        } else {
            loan.fiber = (struct stack *)riffle_fiber_new(unused, sizeof unused);
            capture_add(&loan.fiber->capture, (uintptr_t)loan.list);
        }
        stage_run_to(stage, BEFORE(PHASE_INIT_MARK));
        stage_await_request(stage);
        assert_int_equal(pthread_join(thread_start(loan_take, &loan), NULL), 0);
        if (pinned) {
            riffle_unpin(loan.list);
        } else {
            riffle_fiber_free((riffle_fiber *)loan.fiber);
        }
        leave_and_finish(stage);

        assert_int_equal(riffle_attach(stage->heap), 0);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 101 * 32);
        stage_scribble(stage);
        assert_true(list_is_whole(stage_node(stage, 0), 101));
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

struct slow_store {
    struct stage *stage;
    sem_t logged, may_land;
};

/* A store that loses its CPU between its barrier and its write. */
static void *slow_store_run(void *argument) {
    struct slow_store *store = argument;
    any_slot *slot = &store->stage->roots[0];
    REQUIRE(riffle_attach(store->stage->heap) == 0 && RIFFLE_CONTEXT->marking);
    barrier_before_drop((slot_t *)slot);
    sem_post(&store->logged);
    REQUIRE(sem_wait(&store->may_land) == 0);
    STORE((slot_t *)slot, 0, RELEASE);
    riffle_detach();
    return NULL;
}

static void a_store_may_overwrite_what_a_thread_with_no_barrier_has_just_stored(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    struct slow_store store = {.stage = stage};
    sem_init(&store.logged, 0, 0);
    sem_init(&store.may_land, 0, 0);
    stage_run_to(stage, BEFORE(PHASE_INIT_MARK));
    struct node *list = list_new(100);
    stage_await_request(stage);
    pthread_t storer = thread_start(slow_store_run, &store);
    assert_int_equal(sem_wait(&store.logged), 0);
    riffle_store(&stage->roots[0], list);

    /* Once the next round has begun, this thread comes back with a stack that holds nothing. */
    uint64_t round = rounds_begun(stage);
    riffle_detach();
    AWAIT(rounds_begun(stage) > round);
    assert_int_equal(riffle_attach(stage->heap), 0);
    struct node *holder = node_new(100, stage_node(stage, 0));
    sem_post(&store.may_land);
    assert_int_equal(pthread_join(storer, NULL), 0);
    riffle_store(&stage->roots[1], holder);
    leave_and_finish(stage);

    assert_int_equal(riffle_attach(stage->heap), 0);
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 100 * 32, 101 * 32);
    stage_scribble(stage);
    assert_true(list_is_whole(stage_node(stage, 1), 101));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

#define LARGE_BYTES (16 * KB)

static char *large_new(char fill) {
    return memset(riffle_new_bytes(LARGE_BYTES), fill, LARGE_BYTES);
}

/* A large object belongs to the new epoch at once, while the thread's buffer is still of the old
 * one. So these ephemerons become old in this cycle, and their keys and values do not. */
static void *ephemerons_make(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    stage_run_attached_to(stage, AT(BREAK_BARRIERS_ON));
    riffle_store(&stage->roots[0], node_new(0, NULL));
    stage_run_attached_to(stage, AT(BREAK_EPOCH_BEGUN));
    riffle_store(&stage->roots[1], large_new('k'));
    for (size_t i = 0; i < 3; i++) {
        void *key = i < 2 ? riffle_load(&stage->roots[i]) : large_new('d');
        riffle_store(&stage->roots[2 + i], riffle_ephemeron_new(key, large_new('v')));
    }
    halt_release(&stage->collector_halt);
    leave_and_finish(stage);
    return NULL;
}

static void an_ephemeron_that_is_older_than_its_value_keeps_it_while_the_key_lives(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    apart(ephemerons_make, stage);
    stage_finish(stage);
    for (size_t i = 0; i < 2; i++) {
        const riffle_ephemeron *pair = riffle_load(&stage->roots[2 + i]);
        assert_ptr_equal(riffle_ephemeron_key(pair), riffle_load(&stage->roots[i]));
        const char *value = riffle_ephemeron_value(pair);
        assert_true(value && value[LARGE_BYTES - 1] == 'v');
    }
    collect_detached(stage->heap, RIFFLE_COLLECT_CONCURRENT);
    assert_null(riffle_ephemeron_key(riffle_load(&stage->roots[4])));
    assert_non_null(riffle_ephemeron_value(riffle_load(&stage->roots[3])));
    assert_int_equal(stage->ended[PHASE_CLEANUP], 3);
    stage_free(stage);
}

static void *weak_take(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    struct holder *holder = riffle_load(&stage->roots[0]);
    riffle_store(&stage->roots[1], node_new(0, riffle_load(&holder->weak)));
    riffle_detach();
    return NULL;
}

static void marking_does_not_close_while_a_barrier_hands_over_an_object(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    struct holder *holder = RIFFLE_NEW(holder_type);
    riffle_store(&stage->roots[0], holder);
    riffle_store(&holder->weak, list_new(1000));
    stage_run_to(stage, AT(BREAK_MARK_CLOSING));
    halt_arm(&stage->barrier_halt, AT(BREAK_HANDING_OVER));
    pthread_t loader = thread_start(weak_take, stage);
    halt_await(&stage->barrier_halt);
    halt_arm(&stage->collector_halt, AT(BREAK_MARK_CLOSING));
    halt_release(&stage->collector_halt);
    AWAIT(!LOAD(&stage->collector_halt.armed, RELAXED) ||
          satb_is_closed(&stage->collector->marker));
    assert_false(satb_is_closed(&stage->collector->marker));
    halt_await(&stage->collector_halt);
    halt_release(&stage->barrier_halt);
    thread_join(loader);
    stage_finish(stage);
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_load(&stage_node(stage, 1)->next), 1000));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void *weak_copy(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    struct holder *from = riffle_load(&stage->roots[0]);
    struct holder *to = riffle_load(&stage->roots[1]);
    riffle_copy_weak(&to->weak, &from->weak);
    riffle_detach();
    return NULL;
}

/* The destination is old, and lies far from all else that a young cycle looks at. */
static void a_weak_copy_may_be_inside_the_gate_as_marking_begins_to_close(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    riffle_store(&stage->roots[1], RIFFLE_NEW(holder_type));
    riffle_store(&stage->roots[2], list_new(256 * KB / 32));
    stage_age(stage);
    struct holder *holder = RIFFLE_NEW(holder_type);
    riffle_store(&stage->roots[0], holder);
    riffle_store(&holder->weak, list_new(10));
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    halt_arm(&stage->barrier_halt, AT(BREAK_HANDING_OVER));
    pthread_t copier = thread_start(weak_copy, stage);
    halt_await(&stage->barrier_halt);
    stage_await_request(stage);
    halt_release(&stage->barrier_halt);
    riffle_detach();
    thread_join(copier);
    AWAIT(satb_is_closed(&stage->collector->marker));
    thread_join(stage->driver);
    stage->driving = false;
    assert_int_equal(riffle_attach(stage->heap), 0);
    for (size_t i = 0; i < 2; i++) {
        assert_null(riffle_load(&((struct holder *)riffle_load(&stage->roots[i]))->weak));
    }
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void *root_load(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0 && RIFFLE_CONTEXT->forwarding);
    struct node *node = stage_node(stage, 0);
    node->value++;
    riffle_detach();
    return node;
}

static void nothing_is_copied_until_the_last_load_barrier_is_on(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    riffle_store(&stage->roots[0], node_new(0, NULL));
    riffle_store(&stage->roots[1], list_new(100));
    stage_run_to(stage, BEFORE(PHASE_PIN));
    stage_await_request(stage);
    struct node *unguarded = stage_node(stage, 0);
    assert_ptr_equal(beside(root_load, stage), unguarded);
    unguarded->value++;
    leave_and_finish(stage);
    assert_int_equal(riffle_attach(stage->heap), 0);
    stage_scribble(stage);
    assert_int_equal(stage_node(stage, 0)->value, 2);
    assert_true(list_is_whole(stage_node(stage, 1), 100));
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES), 90 * 32, 100 * 32);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

/* The late thread has no load barrier yet, so it puts a from-space pointer in a new object. */
static void an_object_made_before_the_load_barrier_came_on_is_updated(void **state) {
    struct stage *stage = stage_new(*state, PATIENT);
    riffle_store(&stage->roots[0], list_new(100));
    stage_run_to(stage, BEFORE(PHASE_PIN));
    struct node *late = node_new(0, NULL);
    stage_await_request(stage);
    riffle_store(&late->next, stage_node(stage, 0));
    riffle_store(&stage->roots[0], late);
    ref_t before = slot_peek(&late->next);
    leave_and_finish(stage);
    assert_int_equal(riffle_attach(stage->heap), 0);
    stage_scribble(stage);
    assert_int_not_equal(slot_peek(&stage_node(stage, 0)->next), before);
    assert_true(list_is_whole(riffle_load(&stage_node(stage, 0)->next), 100));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_leaves_an_unmarked_stack_for_a_new_object_is_marked),
        cmocka_unit_test(what_leaves_an_unmarked_stack_for_its_own_buffer_is_marked),
        cmocka_unit_test(what_leaves_an_unmarked_stack_for_a_fiber_is_marked),
        cmocka_unit_test(a_thread_that_never_blocks_changes_barriers_and_buffers_as_it_answers),
        cmocka_unit_test(a_thread_that_has_overwritten_the_request_in_its_limit_is_reminded),
        cmocka_unit_test(a_thread_may_store_what_one_with_no_barrier_then_lets_go_of),
        cmocka_unit_test(a_store_may_overwrite_what_a_thread_with_no_barrier_has_just_stored),
        cmocka_unit_test(an_ephemeron_that_is_older_than_its_value_keeps_it_while_the_key_lives),
        cmocka_unit_test(marking_does_not_close_while_a_barrier_hands_over_an_object),
        cmocka_unit_test(a_weak_copy_may_be_inside_the_gate_as_marking_begins_to_close),
        cmocka_unit_test(nothing_is_copied_until_the_last_load_barrier_is_on),
        cmocka_unit_test(an_object_made_before_the_load_barrier_came_on_is_updated),
    };
    return variants_run(tests, COUNT_OF(tests));
}
