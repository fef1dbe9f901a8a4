/* What is kept for an absent thread. The test's own thread goes absent at a chosen handshake, with
 * its only pointers scrambled, and another thread then collects. tests/stepping covers the inline
 * sequences, and host/stragglers.c the choice of whom to go on without. */
#include <riffle/glue.h>
#include <sched.h>

#include "regions/ageing.h"
#include "regions/cards.h"
#include "tests/support/framed.h"
#include "tests/support/stage.h"

#define LENGTH 100
#define LIST_BYTES ((size_t)LENGTH * 32)

static struct stage *stage;

static void stage_begin(void **state, bool watched) {
    stage = stage_new(*state, "interrupt_delay=0,late_warning=0");
    STORE(&stage->collector->world.waiters, 1, RELAXED);
    if (!watched) {
        watch_outlast();
    }
}

/* The stage's own calls attach anew, and so make the caller watched again. */
static void stage_stop_at(struct place place, bool watched) {
    stage_run_to(stage, place);
    if (!watched) {
        watch_outlast();
    }
}

/* Lets the cycle end, with no call that would be a safepoint. */
static void cycle_await(void) {
    halt_release(&stage->collector_halt);
    REQUIRE(pthread_join(stage->driver, NULL) == 0);
    stage->driving = false;
}

/* The same, as far as `place`. */
static void cycle_await_at(struct place place) {
    halt_arm(&stage->collector_halt, place);
    halt_release(&stage->collector_halt);
    REQUIRE(sem_wait(&stage->collector_halt.reached) == 0);
}

static void absence_await(void) {
    stack_scrub();
    cycle_await();
    REQUIRE(LOAD(&thread_current()->absence, ACQUIRE));
}

static void *beside_run(void *action) {
    REQUIRE(riffle_attach(stage->heap) == 0);
    ((void (*)(void))action)();
    riffle_detach();
    return NULL;
}

/* On another thread, while the caller waits outside a blocking scope. */
static void beside(void (*action)(void)) {
    stack_scrub();
    REQUIRE(pthread_join(thread_start(beside_run, (void *)action), NULL) == 0);
}

static void collect_in_every_way(void) {
    for (int i = 0; i < CYCLES_UNTIL_OLD + 2; i++) {
        stage_finish(stage);
        stage_scribble(stage);
    }
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    stage_scribble(stage);
}

static size_t live_bytes(void) {
    return riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES);
}

static void stage_end(void) {
    stack_scrub();
    riffle_poll();
    assert_null(thread_current()->absence);
    for (size_t i = 0; i < STAGE_ROOTS; i++) {
        riffle_store(&stage->roots[i], NULL);
    }
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    assert_int_equal(live_bytes(), 0);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_DEGENERATED_CYCLES), 0);
    stage_free(stage);
}

/* In a form that no scan knows. */
static volatile uintptr_t hidden[8];

static NEVER_INLINE bool hidden_is_whole(size_t index) {
    return list_is_whole((struct node *)~hidden[index], LENGTH);
}

/* With garbage below it, so that a full collection would move it. */
static void list_publish(void) {
    garbage_make(200 * KB);
    riffle_store(&stage->roots[0], list_new(LENGTH));
}

static NEVER_INLINE void list_hide(size_t index) {
    hidden[index] = ~(uintptr_t)riffle_load(&stage->roots[0]);
    riffle_store(&stage->roots[0], NULL);
}

static void what_it_has_loaded_stays_whichever_handshake_it_misses(void **state) {
    static const enum phase phases[] = {PHASE_INIT_MARK, PHASE_FINAL_MARK, PHASE_PIN,
                                        PHASE_EVACUATE, PHASE_FINAL_UPDATE_REFS};
    for (size_t i = 0; i < 2 * COUNT_OF(phases); i++) {
        bool watched = i % 2;
        stage_begin(state, true);
        list_publish();
        stage_stop_at(BEFORE(phases[i / 2]), watched);
        list_hide(0);
        absence_await();
        assert_int_equal(thread_current()->absence->keeps_everything, !watched);
        beside(collect_in_every_way);
        assert_true(hidden_is_whole(0));
        assert_in_range(live_bytes(), LIST_BYTES, watched ? 2 * LIST_BYTES : 300 * KB);
        stage_end();
    }
}

static NEVER_INLINE void new_ones_hide(void) {
    hidden[0] = ~(uintptr_t)memset(riffle_new_bytes(MB), 7, MB);
    hidden[1] = ~(uintptr_t)memset(riffle_new_bytes(48), 7, 48);
}

static void what_it_has_just_allocated_stays(void **state) {
    for (size_t i = 0; i < 4; i++) {
        stage_begin(state, true);
        stage_stop_at(BEFORE(PHASE_INIT_MARK), i % 2);
        garbage_make(KB);
        new_ones_hide();
        if (i / 2) { /* the large one last */
            hidden[0] = ~(uintptr_t)memset(riffle_new_bytes(MB), 7, MB);
        }
        absence_await();
        beside(collect_in_every_way);
        size_t last = i / 2 ? 0 : 1;
        assert_true(((char *)~hidden[last])[last ? 47 : MB - 1] == 7);
        assert_true(live_bytes() >= (last ? 48 : MB));
        assert_int_equal(riffle_length((void *)~hidden[last]), last ? 48 : MB);
        stage_end();
    }
}

static void what_is_born_later_is_collected_and_moved_as_usual(void **state) {
    stage_begin(state, true);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), false);
    absence_await();
    beside(list_publish);
    ref_t before = slot_peek(&stage->roots[0]);
    beside(collect_in_every_way);
    assert_int_not_equal(slot_peek(&stage->roots[0]), before);
    assert_true(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES) >= LIST_BYTES);
    assert_int_equal(live_bytes(), LIST_BYTES);
    stage_end();
}

struct box {
    RIFFLE_WEAK_REF(struct node) weak;
};
static RIFFLE_TYPE(box_type, struct box, weak);

static riffle_handle *handle;

static void lists_offer(void) {
    list_publish();
    riffle_store(&stage->roots[1], list_new(LENGTH));
    struct box *box = RIFFLE_NEW(box_type);
    riffle_store(&stage->roots[2], box);
    riffle_store(&box->weak, list_new(LENGTH));
    handle = riffle_handle_new(list_new(LENGTH));
}

static NEVER_INLINE void lists_take(void) {
    list_hide(0);
    hidden[1] = ~(uintptr_t)riffle_exchange(&stage->roots[1], NULL);
    hidden[2] = ~(uintptr_t)riffle_load(&((struct box *)riffle_load(&stage->roots[2]))->weak);
    hidden[3] = ~(uintptr_t)riffle_handle_get(handle);
    riffle_handle_free(handle);
}

static void what_it_obtains_while_absent_stays_and_no_barrier_ends_the_absence(void **state) {
    stage_begin(state, true);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), false);
    absence_await();
    beside(collect_in_every_way); /* so that its sets have become dormant */
    beside(lists_offer);
    for (int i = 0; i < 10; i++) { /* each load ends a span */
        thread_current()->watch.review_at = 0;
        assert_non_null(riffle_load(&stage->roots[2]));
    }
    lists_take();
    beside(collect_in_every_way);
    assert_non_null(thread_current()->absence);
    for (size_t i = 0; i < 4; i++) {
        assert_true(hidden_is_whole(i));
    }
    assert_true(riffle_load(&((struct box *)riffle_load(&stage->roots[2]))->weak) ==
                (struct node *)~hidden[2]);
    stage_end();
}

static void what_it_loaded_many_loads_ago_stays(void **state) {
    stage_begin(state, true);
    beside(lists_offer);
    riffle_handle_free(handle);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    list_hide(0);
    for (int i = 0; i < 5000; i++) { /* more than a log holds, and less than a span lasts */
        assert_non_null(riffle_load(&stage->roots[2]));
    }
    absence_await();
    assert_false(thread_current()->absence->keeps_everything);
    beside(collect_in_every_way);
    assert_true(hidden_is_whole(0));
    stage_end();
}

/* The places from which a thread may take a list with no load. */
static enum lender { A_PIN, A_FIBER, A_COROUTINE, LENDERS } lender;
static void *lent;

static void list_lend(void) {
    static uintptr_t unused[8];
    garbage_make(200 * KB);
    struct node *list = list_new(LENGTH);
    hidden[0] = ~(uintptr_t)list;
    if (lender == A_PIN) {
        riffle_pin(list);
    } else if (lender == A_FIBER) {
        lent = riffle_fiber_new(unused, sizeof unused);
        capture_add(&((struct stack *)lent)->capture, (uintptr_t)list);
        ((struct stack *)lent)->left_in = stacks_cycle(&stage->collector->world.stacks);
    } else {
        lent = riffle_coroutine_new_(64);
        *(struct node **)lent = list;
    }
}

static void list_let_go(void) {
    if (lender == A_PIN) {
        riffle_unpin((void *)~hidden[0]);
    } else if (lender == A_FIBER) {
        riffle_fiber_free(lent);
    } else {
        riffle_coroutine_free_(lent);
    }
}

/* A chunk of coroutines' frames outlives the last of them. */
static void stage_end_after_loan(void) {
    if (lender == A_COROUTINE) {
        stage_free(stage);
    } else {
        stage_end();
    }
}

static void what_is_let_go_stays_if_it_could_have_been_taken(void **state) {
    for (size_t i = 0; i < 2 * (size_t)LENDERS; i++) {
        bool absent_first = i % 2;
        lender = (enum lender)(i / 2);
        stage_begin(state, true);
        stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
        if (absent_first) {
            absence_await();
        }
        beside(list_lend);
        beside(list_let_go);
        if (!absent_first) {
            absence_await();
        }
        beside(collect_in_every_way);
        assert_true(hidden_is_whole(0));
        stage_end_after_loan();
    }
}

/* It is handed in before the pass for marking, and the thread misses only a later handshake. */
static void what_is_let_go_just_after_it_has_answered_stays(void **state) {
    lender = A_PIN;
    stage_begin(state, true);
    beside(list_lend);
    stage_stop_at(AT(BREAK_FRAMES_UNREAD), true);
    beside(list_let_go);
    cycle_await_at(BEFORE(PHASE_FINAL_MARK));
    absence_await();
    beside(collect_in_every_way);
    assert_true(hidden_is_whole(0));
    stage_end();
}

static void sleeper_await(void) {
    while (task_status(LIST_NEXT(thread_current(), link)->task).state != TASK_ASLEEP) {
        sched_yield();
    }
}

/* A stack that points into a frame makes it count as run, although what it holds is older. */
static void frame_outlast(void) {
    void *volatile frame = lent;
    sleeper_await();
    for (int i = 0; i < 4; i++) {
        list_lend(); /* so that the collector looks at the sleeper's clock in each cycle */
        list_let_go();
        stage_finish_attached(stage);
    }
    const riffle_coroutine_ *place = (riffle_coroutine_ *)frame - 1;
    REQUIRE(place->ran_in > place->entered_in + 2);
    riffle_coroutine_free_(frame);
    collect_in_every_way();
}

static void what_a_frame_lets_go_long_after_it_was_taken_stays(void **state) {
    lender = A_COROUTINE;
    stage_begin(state, true);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    absence_await();
    beside(list_lend);
    hidden[1] = hidden[0];
    lender = A_PIN;
    beside(frame_outlast);
    assert_true(hidden_is_whole(1));
    stage_free(stage);
}

static void fixed_list_lend(void) {
    struct node *list = riffle_fix(list_new(LENGTH));
    hidden[0] = ~(uintptr_t)list;
    handle = riffle_handle_new(list);
}

static void a_fixed_object_whose_handle_it_frees_stays(void **state) {
    stage_begin(state, true);
    beside(fixed_list_lend);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    riffle_handle_free(handle);
    absence_await();
    beside(collect_in_every_way);
    assert_true(hidden_is_whole(0));
    stage_end();
}

static void pins_come_and_go(void) {
    sleeper_await();
    for (int i = 0; i < 20; i++) {
        list_lend();
        list_let_go();
        stage_finish(stage);
    }
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
}

static void a_thread_that_has_not_run_since_a_pin_keeps_nothing_of_it(void **state) {
    lender = A_PIN;
    stage_begin(state, true);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    absence_await();
    beside(pins_come_and_go);
    assert_in_range(live_bytes(), 0, 4 * LIST_BYTES);
    stage_end();
}

static void a_root_that_it_has_removed_may_be_added_again(void **state) {
    static any_slot slot;
    stage_begin(state, true);
    garbage_make(200 * KB);
    assert_int_equal(riffle_root_add(stage->heap, &slot, 1), 0);
    riffle_store(&slot, list_new(LENGTH));
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    riffle_root_remove(stage->heap, &slot);
    absence_await();
    beside(collect_in_every_way);
    assert_int_equal(riffle_root_add(stage->heap, &slot, 1), 0);
    assert_true(list_is_whole(riffle_exchange(&slot, NULL), LENGTH));
    stage_end();
}

/* The fiber is registered over the caller's own stack, so that no stack has to be switched. */
static NEVER_INLINE riffle_fiber *fiber_holding_list(void) {
    struct range own = thread_current()->stack->range;
    riffle_fiber *fiber = riffle_fiber_new((void *)own.start, range_size(own));
    hidden[1] = ~(uintptr_t)list_new(LENGTH);
    capture_add(&((struct stack *)fiber)->capture, ~hidden[1]);
    return fiber;
}

static void a_switch_of_fibers_is_no_safepoint(void **state) {
    stage_begin(state, true);
    list_publish();
    riffle_fiber *fiber = fiber_holding_list();
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    list_hide(0);
    stack_scrub();
    riffle_fiber_switch(fiber);
    absence_await();
    riffle_fiber_switch(NULL);
    beside(collect_in_every_way);
    assert_non_null(thread_current()->absence);
    assert_true(hidden_is_whole(0) && hidden_is_whole(1));
    riffle_fiber_free(fiber);
    stage_end();
}

static NEVER_INLINE void frame_take_list(void *frame) {
    *(struct node **)frame = riffle_exchange(&stage->roots[0], NULL);
}

static void a_coroutine_that_it_has_run_for_many_cycles_may_take_a_young_object(void **state) {
    static void *volatile frame;
    stage_begin(state, true);
    frame = riffle_coroutine_new_(64);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    assert_true(riffle_coroutine_enter_(frame));
    absence_await();
    beside(collect_in_every_way);
    beside(list_publish);
    frame_take_list(frame);
    stack_scrub();
    stage_finish(stage);
    stage_scribble(stage);
    assert_true(list_is_whole(*(struct node **)frame, LENGTH));
    riffle_coroutine_free_(frame);
    stage_free(stage);
}

static void its_precise_frames_are_neither_read_nor_rewritten(void **state) {
    for (int watched = 0; watched < 2; watched++) {
        static struct framed framed;
        stage_begin(state, true);
        list_publish();
        stage_run_to(stage, BEFORE(PHASE_INIT_MARK));
        riffle_detach();
        assert_int_equal(riffle_attach_precise(stage->heap), 0);
        framed_push(&framed);
        framed.nodes[0] = riffle_exchange(&stage->roots[0], NULL);
        RIFFLE_BLOCKING(sched_yield());
        if (!watched) {
            watch_outlast();
        }
        hidden[0] = ~(uintptr_t)framed.nodes[0];
        framed.nodes[0] = (struct node *)(stage->collector->space.base + 8); /* no object */
        absence_await();
        beside(collect_in_every_way);
        assert_true(hidden_is_whole(0));
        riffle_frame_pop(&framed.frame);
        stage_end();
    }
}

static void queue_grow(void) {
    for (long i = 0; i < 10000; i++) {
        struct node *node = node_new(i, NULL);
        riffle_store(&stage_node(stage, 0)->next, node);
        riffle_store(&stage->roots[0], node);
    }
    riffle_store(&stage->roots[1], list_new(20000));
    collect_detached(stage->heap, RIFFLE_COLLECT_CONCURRENT);
}

static void what_only_it_reaches_is_counted_as_its_garbage(void **state) {
    stage_begin(state, true);
    riffle_store(&stage->roots[0], node_new(0, NULL));
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    struct node *volatile head = stage_node(stage, 0);
    RIFFLE_BLOCKING(sched_yield()); /* so that it is in the last capture */
    absence_await();
    lock_acquire(&stage->heap->control.collecting);
    stage->heap->control.pacer.passive = false;
    lock_release(&stage->heap->control.collecting);
    beside(queue_grow);
    assert_int_equal(thread_current()->absence->garbage, 10000 * 32);
    assert_int_equal(riffle_load(&head->next)->value, 0);
    head = NULL;
    stage_free(stage);
}

static void seed_and_inherit(void) {
    stage->order.scope = SCOPE_SEEDING;
    stage_finish(stage);
    REQUIRE(stage->collector->old_marking == OLD_MARKING_UNDER_WAY);
    REQUIRE(!bitmap_test(&stage->collector->space, BITMAP_OLD_MARK, ~hidden[0]));
    stack_scrub();
    stage->order.scope = SCOPE_INHERITING;
    stage_finish(stage);
    stage_scribble(stage);
}

static void what_is_kept_for_it_does_not_seed_old_marking(void **state) {
    if (!((const struct variant *)*state)->young) {
        return;
    }
    stage_begin(state, true);
    list_publish();
    stage_age(stage);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), false);
    list_hide(0);
    absence_await();
    beside(seed_and_inherit);
    assert_true(hidden_is_whole(0));
    stage_end();
}

static bool collected; /* atomic, and relaxed: nothing orders a late store after the collector */

static void *cycles_run_unseen(void *unused) {
    cycle_await();
    beside_run((void *)collect_in_every_way);
    STORE(&collected, true, RELAXED);
    return unused;
}

/* The store has got as far as the summary of a table that is then read and cleaned. */
static void a_store_may_dirty_its_card_many_collections_late(void **state) {
    stage_begin(state, true);
    riffle_store(&stage->roots[0], node_new(0, NULL));
    stage_age(stage);
    stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
    struct node *holder = stage_node(stage, 0);
    riffle_store(&holder->next, holder);
    hidden[0] = ~(uintptr_t)list_new(LENGTH);
    uint8_t *cards = RIFFLE_CONTEXT->cards;
    STORE(&RIFFLE_CONTEXT->storing, &holder->next, RELAXED);
    STORE(&collected, false, RELAXED);
    pthread_t other = thread_start(cycles_run_unseen, NULL);
    while (!LOAD(&collected, RELAXED)) {
        sched_yield();
    }
    if (cards) {
        STORE(&cards[card_index(&stage->collector->space, (uintptr_t)&holder->next)], 1, RELAXED);
    }
    STORE((slot_t *)&holder->next, ~hidden[0], RELEASE);
    STORE(&RIFFLE_CONTEXT->storing, NULL, RELAXED);
    REQUIRE(pthread_join(other, NULL) == 0);
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    stage_finish(stage);
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_load(&stage_node(stage, 0)->next), LENGTH));
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_FULL_CYCLES), 2);
    stage_free(stage);
}

static void a_full_collection_keeps_nothing_for_an_absence_in_the_cycle_it_abandons(void **state) {
    stage_begin(state, true);
    list_publish();
    stage_stop_at(BEFORE(PHASE_INIT_MARK), false);
    list_hide(0);
    cycle_await_at(BEFORE(PHASE_MARK));
    assert_non_null(LOAD(&thread_current()->absence, ACQUIRE));
    pthread_t requester = thread_start(stage_request_full, stage->heap);
    AWAIT(LOAD(&stage->heap->control.demands.interrupt, RELAXED) == INTERRUPT_ABANDON);
    stage_finish(stage);
    thread_join(requester);
    assert_collections(stage->heap, 0, 0, 1);
    assert_int_equal(live_bytes(), 0);
    stage_end();
}

static void watching_lapses_and_lasts_longer_after_each_absence_that_it_missed(void **state) {
    stage_begin(state, true);
    size_t span = LEAST_WATCH_SPAN;
    for (int i = 0; i < 3; i++, span *= 4) {
        stage_stop_at(BEFORE(PHASE_INIT_MARK), true);
        stage->collector->world.absences.delay = NEVER; /* no sleep may prolong it */
        size_t loads = 0;
        for (; RIFFLE_CONTEXT->slow_loads; loads++) {
            assert_null(riffle_load(&stage->roots[0]));
        }
        assert_in_range(loads, span / 2, span);
        stage->collector->world.absences.delay = 0;
        absence_await();
    }
    stage_end();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_it_has_loaded_stays_whichever_handshake_it_misses),
        cmocka_unit_test(what_it_has_just_allocated_stays),
        cmocka_unit_test(what_is_born_later_is_collected_and_moved_as_usual),
        cmocka_unit_test(what_it_obtains_while_absent_stays_and_no_barrier_ends_the_absence),
        cmocka_unit_test(what_it_loaded_many_loads_ago_stays),
        cmocka_unit_test(what_is_let_go_stays_if_it_could_have_been_taken),
        cmocka_unit_test(what_is_let_go_just_after_it_has_answered_stays),
        cmocka_unit_test(what_a_frame_lets_go_long_after_it_was_taken_stays),
        cmocka_unit_test(a_fixed_object_whose_handle_it_frees_stays),
        cmocka_unit_test(a_thread_that_has_not_run_since_a_pin_keeps_nothing_of_it),
        cmocka_unit_test(a_root_that_it_has_removed_may_be_added_again),
        cmocka_unit_test(a_switch_of_fibers_is_no_safepoint),
        cmocka_unit_test(a_coroutine_that_it_has_run_for_many_cycles_may_take_a_young_object),
        cmocka_unit_test(its_precise_frames_are_neither_read_nor_rewritten),
        cmocka_unit_test(what_only_it_reaches_is_counted_as_its_garbage),
        cmocka_unit_test(what_is_kept_for_it_does_not_seed_old_marking),
        cmocka_unit_test(a_store_may_dirty_its_card_many_collections_late),
        cmocka_unit_test(a_full_collection_keeps_nothing_for_an_absence_in_the_cycle_it_abandons),
        cmocka_unit_test(watching_lapses_and_lasts_longer_after_each_absence_that_it_missed),
    };
    return variants_run(tests, COUNT_OF(tests));
}
