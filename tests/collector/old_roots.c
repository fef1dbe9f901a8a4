/* Young cycles pass over the handles, pins and finalizers of old objects, and miss no young one. */
#include <stdlib.h>

#include "tests/support/stage.h"

#define FEW ((size_t)2000)
#define MANY (10 * FEW)

static const struct variant *const young = &variants[0];

enum holder { HANDLE, WEAK_HANDLE, PIN, FINALIZER, HOLDERS };

static void count_run(void *object, void *count) {
    REQUIRE(list_is_whole(object, 1));
    ++*(size_t *)count;
}

/* Gives what holder_drop needs. */
static void *holder_new(enum holder holder, struct node *object, size_t *finalized) {
    if (holder == HANDLE || holder == WEAK_HANDLE) {
        return holder == HANDLE ? riffle_handle_new(object) : riffle_weak_handle_new(object);
    }
    if (holder == PIN) {
        riffle_pin(object);
    } else {
        assert_int_equal(riffle_add_finalizer(object, count_run, finalized), 0);
    }
    return object;
}

static void holder_drop(enum holder holder, void *held) {
    if (holder == HANDLE || holder == WEAK_HANDLE) {
        assert_true(list_is_whole(riffle_handle_get(held), 1));
        riffle_handle_free(held);
    } else if (holder == PIN) {
        assert_true(list_is_whole(held, 1));
        riffle_unpin(held);
    }
}

static uint64_t slots_read(const struct collector *collector) {
    uint64_t count = 0;
    for (size_t set = 0; set < ROOT_SETS; set++) {
        count += collector->roots[set].scanned_bytes / WORD;
    }
    return count;
}

static uint64_t young_cycle_cost(struct stage *stage) {
    uint64_t before = slots_read(stage->collector);
    riffle_store(&stage->roots[1], list_new(10)); /* so that references are updated too */
    stage_finish(stage);
    return slots_read(stage->collector) - before;
}

static void a_young_cycle_reads_as_much_beside_many_old_holders_as_beside_none(void **state) {
    (void)state;
    void **held = calloc(MANY, sizeof *held);
    for (enum holder holder = 0; holder < HOLDERS; holder++) {
        struct stage *stage = stage_new(young, "verify=off");
        size_t finalized = 0;
        riffle_store(&stage->roots[0], riffle_new_refs(MANY));
        for (size_t i = 0; i < MANY; i++) {
            struct node *object = list_new(1);
            riffle_store((node_slot *)riffle_load(&stage->roots[0]) + i, object);
            held[i] = holder_new(holder, object, &finalized);
        }
        assert_true(young_cycle_cost(stage) >= MANY);
        assert_in_range(young_cycle_cost(stage), STAGE_ROOTS, 2 * STAGE_ROOTS);
        stage_scribble(stage);
        for (size_t i = 0; i < MANY; i++) {
            holder_drop(holder, held[i]);
        }
        riffle_store(&stage->roots[0], NULL);
        stage->order.scope = SCOPE_WHOLE;
        stage_finish(stage);
        assert_int_equal(riffle_run_finalizers(0), holder == FINALIZER ? MANY : 0);
        assert_int_equal(finalized, holder == FINALIZER ? MANY : 0);

        /* Once they are gone, not even a whole-heap cycle pays for them. One block is kept. */
        assert_in_range(young_cycle_cost(stage), STAGE_ROOTS, FEW / 2);
        assert_in_range(collector_record_bytes(stage->collector), 1, 12 * KB);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_YOUNG_CYCLES), 2);
        assert_collections(stage->heap, 4, 0, 0);
        stage_free(stage);
    }
    free(held);
}

static void a_new_handle_among_old_ones_is_marked_updated_and_cleared(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    static riffle_handle *strong[FEW];
    static riffle_handle *weak[FEW];
    for (size_t i = 0; i < FEW; i++) {
        strong[i] = riffle_handle_new(list_new(1));
        weak[i] = riffle_weak_handle_new(riffle_handle_get(strong[i]));
    }
    stage_age(stage);
    garbage_make(128 * KB);
    for (size_t i = 0; i < FEW; i += 100) {
        riffle_handle_free(strong[i]);
        riffle_handle_free(weak[i]);
        strong[i] = riffle_handle_new(list_new(2));
        weak[i] = riffle_weak_handle_new(i % 200 ? riffle_handle_get(strong[i]) : list_new(3));
    }
    stage_finish(stage);
    stage_scribble(stage);
    for (size_t i = 0; i < FEW; i++) {
        assert_true(list_is_whole(riffle_handle_get(strong[i]), i % 100 ? 1 : 2));
        assert_ptr_equal(riffle_handle_get(weak[i]), i % 200 ? riffle_handle_get(strong[i]) : NULL);
    }
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_YOUNG_CYCLES), 1);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void what_is_first_held_during_a_cycle_is_still_young_in_the_next(void **state) {
    (void)state;
    const struct place places[] = {BEFORE(PHASE_MARK), BEFORE(PHASE_SWEEP), BEFORE(PHASE_CLEANUP),
                                   AT(BREAK_BLOCK_READ)};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct stage *stage = stage_new(young, "");
        size_t finalized = 0;
        riffle_handle *early = riffle_handle_new(list_new(1));
        stage_run_to(stage, places[i]);
        riffle_handle *small = riffle_handle_new(list_new(5));
        riffle_handle *weak = riffle_weak_handle_new(list_new(6));
        holder_new(FINALIZER, list_new(1), &finalized);
        stage_finish(stage);
        stage_finish(stage);
        stage_scribble(stage);
        assert_true(list_is_whole(riffle_handle_get(early), 1));
        assert_true(list_is_whole(riffle_handle_get(small), 5));
        assert_null(riffle_handle_get(weak));
        assert_int_equal(riffle_run_finalizers(0), 1);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_YOUNG_CYCLES), 2);
        assert_collections(stage->heap, 2, 0, 0);
        stage_free(stage);
    }
}

static void a_large_object_keeps_its_block_young_too(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    stage_run_to(stage, BEFORE(PHASE_SWEEP));
    riffle_handle *large = riffle_handle_new(memset(riffle_new_bytes(MB), 7, MB));
    stage_finish(stage);
    stage_finish(stage);
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), MB, 2 * MB);
    assert_int_equal(((char *)riffle_handle_get(large))[MB - 1], 7);
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

/* No handshake follows the cleanup, so the lease outlasts the cycle. */
static void a_block_that_is_on_lease_as_a_cycle_ends_stays_young(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "verify=off");
    stage_run_to(stage, BEFORE(PHASE_CLEANUP));
    riffle_handle_free(riffle_handle_new(NULL));
    stage_finish_attached(stage);
    riffle_handle *handle = riffle_handle_new(list_new(100));
    stage_finish(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 100 * 32);
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_handle_get(handle), 100));
    stage_free(stage);
}

static void a_thread_hands_back_the_handles_that_it_frees_with_no_cycle(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    static riffle_handle *handles[MANY];
    for (size_t i = 0; i < MANY; i++) {
        handles[i] = riffle_handle_new(NULL);
    }
    assert_true(collector_record_bytes(stage->collector) > MANY * WORD);
    for (size_t i = 0; i < MANY; i++) {
        riffle_handle_free(handles[i]);
    }
    assert_in_range(collector_record_bytes(stage->collector), 1, 10 * KB);
    assert_collections(stage->heap, 0, 0, 0);
    stage_free(stage);
}

static void a_block_may_lose_its_last_handle_while_it_is_read(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    static riffle_handle *handles[FEW];
    for (size_t i = 0; i < FEW; i++) {
        handles[i] = riffle_handle_new(list_new(1));
    }
    stage_run_to(stage, AT(BREAK_BLOCK_READ));
    for (size_t i = 1; i < FEW; i++) { /* the first keeps its block; the newest is being read */
        holder_drop(HANDLE, handles[i]);
    }
    riffle_detach(); /* which hands them all back */
    size_t two_blocks = collector_record_bytes(stage->collector);
    assert_int_equal(riffle_attach(stage->heap), 0);
    stage_finish(stage);
    assert_int_equal(collector_record_bytes(stage->collector), two_blocks / 2);
    assert_in_range(collector_record_bytes(stage->collector), 1, 4 * KB);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_young_cycle_reads_as_much_beside_many_old_holders_as_beside_none),
        cmocka_unit_test(a_new_handle_among_old_ones_is_marked_updated_and_cleared),
        cmocka_unit_test(what_is_first_held_during_a_cycle_is_still_young_in_the_next),
        cmocka_unit_test(a_large_object_keeps_its_block_young_too),
        cmocka_unit_test(a_block_that_is_on_lease_as_a_cycle_ends_stays_young),
        cmocka_unit_test(a_thread_hands_back_the_handles_that_it_frees_with_no_cycle),
        cmocka_unit_test(a_block_may_lose_its_last_handle_while_it_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
