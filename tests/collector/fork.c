/* A fork in the middle of a cycle does not wait for its end, and both processes finish it. */
#include <stdlib.h>

#include "tests/support/population.h"
#include "tests/support/stage.h"

static struct stage *stage;
static struct population *population;

static uint64_t cycles_ended(void) {
    return riffle_stat(stage->heap, RIFFLE_STAT_CONCURRENT_CYCLES);
}

static void *halt_end_at_fork(void *unused) {
    AWAIT(LOAD(&stage->heap->control.demands.interrupt, RELAXED) == INTERRUPT_SUSPEND);
    halt_release(&stage->collector_halt);
    return unused;
}

/* The collector is halted, and goes on only once the fork has asked it to suspend the cycle. */
static void fork_in_cycle(void (*child)(void)) {
    pthread_t releaser = thread_start(halt_end_at_fork, NULL);
    struct outcome outcome = in_child(child);
    thread_join(releaser);
    thread_join(stage->driver);
    stage->driving = false;
    assert_string_equal(outcome.errors, "");
    assert_int_equal(outcome.status, 0);
    AWAIT(cycles_ended() == 1);
    assert_collections(stage->heap, 1, 0, 0);
}

static void cycle_finish(void) {
    RIFFLE_BLOCKING(control_borrow(&stage->heap->control));
    control_give_back(&stage->heap->control);
    REQUIRE(cycles_ended() == 1);
    stage_scribble(stage);
}

static void no_pause_was_needed(void) {
    REQUIRE(riffle_stat(stage->heap, RIFFLE_STAT_DEGENERATED_CYCLES) == 0);
    REQUIRE(riffle_stat(stage->heap, RIFFLE_STAT_FULL_CYCLES) == 0);
}

static void child_borrows(void) {
    REQUIRE(cycles_ended() == 0 && process_status("Threads") == 1);
    cycle_finish();
    REQUIRE(population_check(population) > POPULATION / 2);
    REQUIRE(stage->ended[PHASE_MARK] == 1 && stage->ended[PHASE_UPDATE_REFS] == 1);
    REQUIRE(stage->ended[PHASE_SWEEP] == 1 && stage->ended[PHASE_CLEANUP] == 1);
    no_pause_was_needed();
}

static void child_allocates(void) {
    REQUIRE(cycles_ended() == 0);
    population_renew(population, 3);
    AWAIT(cycles_ended() == 1);
    population_check(population);
    no_pause_was_needed();
    riffle_collect(stage->heap, RIFFLE_COLLECT_FULL);
    population_check(population);
}

static void child_forks_again(void) {
    struct outcome outcome = in_child(child_allocates);
    CHECK(outcome.status == 0, "the grandchild failed: %s", outcome.errors);
    REQUIRE(cycles_ended() == 0);
    riffle_heap_destroy(stage->heap);
}

static void both_processes_finish_the_cycle_from_any_phase(void **state) {
    const struct place places[] = {
        AFTER(PHASE_INIT_MARK), AT(BREAK_MARK_STEP), BEFORE(PHASE_SWEEP),  AT(BREAK_REGION_EMPTIED),
        AT(BREAK_UPDATE_STEP),  AFTER(PHASE_SWEEP),  BEFORE(PHASE_CLEANUP)};
    void (*const children[])(void) = {child_borrows, child_allocates, child_forks_again};
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        stage = stage_new(*state, "");
        population = population_new(&stage->roots[0]);
        stage_run_to(stage, places[i % COUNT_OF(places)]);
        fork_in_cycle(children[i % COUNT_OF(children)]);
        assert_true(population_check(population) > POPULATION / 2);
        assert_int_equal(stage->ended[PHASE_MARK], 1);
        free(population);
        stage_free(stage);
    }
}

/* Another thread, which takes turns with the test's. */
static sem_t its_turn, its_turn_done;
static bool leaving; /* atomic */

static void turn_give(void) {
    sem_post(&its_turn);
    RIFFLE_BLOCKING(sem_wait(&its_turn_done));
}

/* It moves a list from `from` to a new object, which this cycle never traces. It then stays
 * running, with whatever its barrier has buffered. */
static void list_move(node_slot *from, bool clears) {
    riffle_detach();
    sem_post(&its_turn_done);
    sem_wait(&its_turn);
    REQUIRE(riffle_attach(stage->heap) == 0);
    riffle_store(&stage->roots[0], node_new(0, riffle_load(from)));
    if (clears) {
        riffle_store(from, NULL);
    }
    sem_post(&its_turn_done);
    while (!LOAD(&leaving, RELAXED)) {
        riffle_poll();
        sched_yield();
    }
}

static void *mover_run(void *from_own_root) {
    static node_slot shared;
    node_slot own = {0};
    node_slot *from = from_own_root ? &own : &shared;
    REQUIRE(riffle_attach(stage->heap) == 0 && riffle_root_add(stage->heap, from, 1) == 0);
    riffle_store(from, list_new(1000));
    list_move(from, !from_own_root);
    riffle_store(from, NULL);
    riffle_root_remove(stage->heap, from);
    return NULL;
}

static void child_finds_the_list(void) {
    cycle_finish();
    REQUIRE(list_is_whole(riffle_load(&stage_node(stage, 0)->next), 1000));
}

static void list_survives_its_mover(const struct variant *variant, bool from_own_root) {
    stage = stage_new(variant, "");
    sem_init(&its_turn, 0, 0);
    sem_init(&its_turn_done, 0, 0);
    STORE(&leaving, false, RELAXED);
    pthread_t mover = thread_start(mover_run, from_own_root ? stage : NULL);
    RIFFLE_BLOCKING(sem_wait(&its_turn_done));
    stage_run_to(stage, AFTER(PHASE_INIT_MARK));
    turn_give();
    fork_in_cycle(child_finds_the_list);
    STORE(&leaving, true, RELAXED);
    thread_join(mover);
    assert_true(list_is_whole(riffle_load(&stage_node(stage, 0)->next), 1000));
    stage_free(stage);
}

static void the_child_traces_what_a_lost_thread_s_barrier_had_marked(void **state) {
    list_survives_its_mover(*state, false);
}

static void the_child_traces_what_a_lost_thread_s_root_held(void **state) {
    list_survives_its_mover(*state, true);
}

int main(void) {
    if (SANITIZED) {
        return 77; /* their runtimes cannot start threads in the child of a threaded process */
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_processes_finish_the_cycle_from_any_phase),
        cmocka_unit_test(the_child_traces_what_a_lost_thread_s_barrier_had_marked),
        cmocka_unit_test(the_child_traces_what_a_lost_thread_s_root_held),
    };
    return variants_run(tests, COUNT_OF(tests));
}
