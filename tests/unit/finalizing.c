/* The two rules that keep garbage with finalizers from piling up, each against a simulated program.
 */
#include "control/backlog.h"
#include "control/owned.h"
#include "tests/support/fixture.h"

/* On a malloc that never gives memory back. Its collections take no time. */
struct program {
    struct owned owned;
    uint64_t made;       /* since the last collection */
    size_t dead_bytes;   /* that those own */
    size_t needed_bytes; /* that no collection frees */
    size_t resident;
    uint64_t collections;
    bool objects_live;
};

/* Gives the number of collections. */
static uint64_t program_run(struct program *program, uint64_t count, size_t owned_each,
                            size_t needed_each) {
    uint64_t before = program->collections;
    for (; count; count--) {
        program->made++;
        program->dead_bytes += owned_each;
        program->needed_bytes += needed_each;
        program->resident =
            size_max(program->resident, program->dead_bytes + program->needed_bytes);
        struct owned_state state = {.resident = (int64_t)program->resident,
                                    .made = program->made,
                                    .ns_each = 50 + (owned_each + needed_each) / 4};
        if (owned_look(&program->owned, state) != OUTSIDE_CALM) {
            owned_collected(&program->owned, state, program->objects_live ? 0 : program->made);
            program->made = program->dead_bytes = 0;
            program->collections++;
        }
    }
    return program->collections - before;
}

static void a_terabyte_of_dead_memory_takes_little_room_and_few_collections(void **state) {
    (void)state;
    for (size_t each = 256 * KB; each <= 4 * MB; each *= 4) {
        struct program program = {0};
        uint64_t collections = program_run(&program, 1024 * GB / each, each, 0);
        assert_in_range(program.resident, 0, 160 * MB);
        assert_in_range(collections, 1, 1024 * GB / (16 * MB));
    }
}

static void objects_that_come_to_own_more_are_collected_sooner(void **state) {
    (void)state;
    struct program program = {0};
    program_run(&program, 2000000, KB, 0);
    program_run(&program, 100000, MB, 0);
    assert_in_range(program.resident, 0, 256 * MB);
}

static void objects_that_come_to_own_nothing_start_no_more_collections(void **state) {
    (void)state;
    struct program program = {0};
    program_run(&program, 100000, MB, 0);
    assert_in_range(program_run(&program, 4000000, 0, 0), 1, 24);
}

static void growth_that_collecting_does_not_cure_starts_few_collections(void **state) {
    (void)state;
    struct program loading = {.objects_live = true};
    assert_in_range(program_run(&loading, 1000000, 0, 16 * KB), 1, 64);
    struct program leaking = {0};
    assert_in_range(program_run(&leaking, 1000000, 0, 16 * KB), 1, 500);
    assert_in_range(program_run(&leaking, 4000000, 0, 0), 0, 80);
    assert_in_range(program_run(&leaking, 4000000, 0, 0), 0, 3);
}

/* Makes objects until the thread must wait, or until it has made `most`. */
static uint64_t objects_make(struct backlog *backlog, struct backlog_state *now, uint64_t most) {
    uint64_t count = 0;
    for (; count < most && !backlog_is_ahead(backlog, *now); count++) {
        now->made++;
    }
    return count;
}

static void finalizers_run(struct backlog_state *now, uint64_t count) {
    now->run += count;
    now->ready -= count;
}

static void a_backlog_shrinks_while_the_program_goes_on(void **state) {
    (void)state;
    struct backlog backlog = {0};
    struct backlog_state now = {.ready = 100000, .limit = 1000};
    assert_in_range(objects_make(&backlog, &now, 100000), 1, 1000);
    while (now.ready > 2000) {
        finalizers_run(&now, 100);
        uint64_t made = objects_make(&backlog, &now, 100000);
        assert_in_range(made, 50, 99);
        now.ready += made;
    }
    finalizers_run(&now, 1000);
    assert_int_equal(objects_make(&backlog, &now, 100000), 100000);
}

static void stuck_finalizers_are_waited_for_only_until_the_longest_wait(void **state) {
    (void)state;
    struct backlog backlog = {0};
    struct backlog_state now = {.ready = 100000, .limit = 10};
    uint64_t waited = 0;
    while (objects_make(&backlog, &now, 100000) < 100000) {
        assert_true((waited += backlog_patience_ns(&backlog)) < 3 * BACKLOG_LONGEST_WAIT);
        backlog_give_up(&backlog, now, backlog_patience_ns(&backlog));
    }
    assert_true(waited >= BACKLOG_LONGEST_WAIT);
    /* Once they run again they set the pace, and what was made meanwhile is not held against it. */
    finalizers_run(&now, 1);
    assert_in_range(objects_make(&backlog, &now, 100000), 1, 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_terabyte_of_dead_memory_takes_little_room_and_few_collections),
        cmocka_unit_test(objects_that_come_to_own_more_are_collected_sooner),
        cmocka_unit_test(objects_that_come_to_own_nothing_start_no_more_collections),
        cmocka_unit_test(growth_that_collecting_does_not_cure_starts_few_collections),
        cmocka_unit_test(a_backlog_shrinks_while_the_program_goes_on),
        cmocka_unit_test(stuck_finalizers_are_waited_for_only_until_the_longest_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
