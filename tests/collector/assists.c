/* When an allocation must help a cycle. unit/policy.c covers the room that a cycle is given. */
#include "tests/support/stage.h"

enum { LIVE = 8 * MB };

/* The soft limit leaves a quarter of the live data as room, and the cycle copies all of it. */
static void the_program_helps_for_what_it_allocates_and_not_for_the_copies(void **state) {
    (void)state;
    struct stage *stage = stage_new(&(struct variant){.mode = "satb"}, "soft_max_heap=1m");
    struct pacer *pacer = &stage->heap->control.pacer;
    riffle_store(&stage->roots[0], list_new(LIVE / 32));
    stage_age(stage);
    stage_run_to(stage, AFTER(PHASE_EVACUATE));
    assert_true(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES) > LIVE / 2);
    STORE(&pacer->cycling, true, RELAXED);
    garbage_make(LIVE / 16);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_STALLS), 0);
    garbage_make(LIVE / 4);
    assert_true(riffle_stat(stage->heap, RIFFLE_STAT_STALLS) > 0);
    stage_finish(stage);
    assert_true(list_is_whole(stage_node(stage, 0), LIVE / 32));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_program_helps_for_what_it_allocates_and_not_for_the_copies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
