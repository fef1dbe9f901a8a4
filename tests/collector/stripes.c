/* Which stripes a cycle visits: those that may hold work for it, whatever the heap once held. */
#include "tests/support/stage.h"

#define BUFFERS 200
#define BUFFER (100 * KB)

static const struct variant *const young = &variants[0];

static size_t visited; /* atomic */

static void stripe_count(struct collector *collector, struct stripe stripe) {
    (void)collector;
    (void)stripe;
    FETCH_ADD(&visited, 1, RELAXED);
}

/* How many a job would be given in a collection of the kind that ran last. */
static size_t stripes_visited(struct stage *stage) {
    STORE(&visited, 0, RELAXED);
    lock_acquire(&stage->heap->control.collecting);
    collector_each_stripe(stage->collector, stripe_count);
    lock_release(&stage->heap->control.collecting);
    return LOAD(&visited, RELAXED);
}

static any_slot *buffer_slot(struct stage *stage, size_t i) {
    return (any_slot *)riffle_load(&stage->roots[0]) + i;
}

static struct stage *stage_with_buffers(void) {
    struct stage *stage = stage_new(young, "");
    riffle_store(&stage->roots[0], riffle_new_refs(BUFFERS));
    for (size_t i = 0; i < BUFFERS; i++) {
        riffle_store(buffer_slot(stage, i), memset(riffle_new_bytes(BUFFER), (int)i, BUFFER));
    }
    return stage;
}

static void a_young_cycle_passes_over_old_large_objects_without_references(void **state) {
    (void)state;
    struct stage *stage = stage_with_buffers();
    stage_finish(stage);
    assert_int_equal(stripes_visited(stage), 0);
    uint64_t live = riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES);
    assert_in_range(live, BUFFERS * BUFFER, BUFFERS * BUFFER * 2);

    assert_non_null(riffle_new_bytes(BUFFER));
    assert_in_range(stripes_visited(stage), 2, 3);
    stage_finish(stage);
    assert_int_equal(stripes_visited(stage), 0);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), live);

    /* No mark outlasted the young cycles, or the whole-heap one would keep these. */
    for (size_t i = 0; i < BUFFERS; i += 2) {
        riffle_store(buffer_slot(stage, i), NULL);
    }
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), live / 2, live / 2 + 2 * KB);
    for (size_t i = 1; i < BUFFERS; i += 2) {
        assert_int_equal(((uint8_t *)riffle_load(buffer_slot(stage, i)))[BUFFER - 1], i);
    }
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_YOUNG_CYCLES), 2);
    assert_collections(stage->heap, 3, 0, 0);
    stage_free(stage);
}

static void no_cycle_visits_what_a_burst_has_left_empty(void **state) {
    (void)state;
    struct stage *stage = stage_with_buffers();
    const struct space *space = &stage->collector->space;
    riffle_store(&stage->roots[1], list_new(100000));
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_true(stripes_visited(stage) > 300);
    riffle_store(&stage->roots[0], NULL);
    riffle_store(&stage->roots[1], NULL);
    stage_finish(stage);
    assert_int_equal(stripes_visited(stage), 0);
    assert_collections(stage->heap, 2, 0, 0);

    riffle_trim(stage->heap);
    assert_int_equal(stripes_begin(space, LARGE_ANY, false).end, 0);
    stage_free(stage);
}

static void an_emptied_region_keeps_no_dirty_card(void **state) {
    (void)state;
    struct stage *stage = stage_new(young, "");
    const struct space *space = &stage->collector->space;
    riffle_store(&stage->roots[0], list_new(10));
    riffle_store(&stage->roots[1], riffle_new_refs(1000));
    garbage_make(MB);
    riffle_store((any_slot *)riffle_load(&stage->roots[1]), list_new(1));
    riffle_store(&stage->roots[1], NULL);
    stage_run_to(stage, BEFORE(PHASE_MARK));
    riffle_store(&stage_node(stage, 0)->other, stage_node(stage, 0));
    stage_finish(stage);
    assert_false(region_has_objects(&space->regions[0]));
    for (size_t card = 0; card < space->region_size / CARD_SIZE; card++) {
        assert_int_equal(space->cards[0][card] | space->cards[1][card], 0);
    }
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_young_cycle_passes_over_old_large_objects_without_references),
        cmocka_unit_test(no_cycle_visits_what_a_burst_has_left_empty),
        cmocka_unit_test(an_emptied_region_keeps_no_dirty_card),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
