/* The model, with threads that hide their only pointers between safepoints, while others mutate it
 * and collect in every way. */
#include "tests/support/model.h"

#define HIDERS 4
#define MUTATORS 2
#define LONGEST (500 * MILLISECOND)
#define MIN_ABSENCES 40

struct run {
    struct model *model;
    uint64_t seeds; /* atomic */
    bool done;      /* atomic */
};

static uint64_t seed_draw(struct run *run) {
    return bits_mix(FETCH_ADD(&run->seeds, 1, RELAXED));
}

static void *mutator_run(void *argument) {
    struct run *run = argument;
    while (!LOAD(&run->done, RELAXED)) {
        model_mutate(run->model, seed_draw(run), 200);
    }
    return NULL;
}

static void *hider_run(void *argument) {
    struct run *run = argument;
    while (!LOAD(&run->done, RELAXED)) {
        model_hide(run->model, seed_draw(run), seed_draw(run) % 16 ? 20 * MILLISECOND : LONGEST);
    }
    return NULL;
}

static void collect_somehow(riffle_heap *heap, uint64_t turn) {
    if (turn % 4 == 1) {
        riffle_collect(heap, RIFFLE_COLLECT_FULL);
    } else if (turn % 4 == 3) {
        demand_room(heap);
    } else {
        riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    }
}

/* A signal would void the promise, so a thread that is kept from its CPU must not get one. */
static void what_is_hidden_stays_alive_and_in_place(void **state) {
    const char *options = *state;
    uint64_t random = test_seed();
    struct run run = {.seeds = random_below(&random, UINT64_MAX)};
    riffle_heap *heap = heap_new("max_heap=32m,region_size=64k,interrupt_delay=500us,interrupt=off,"
                                 "late_warning=0,%s",
                                 options);
    run.model = model_new_shrunk(heap, random_below(&random, UINT64_MAX), 4);
    pthread_t threads[HIDERS + MUTATORS];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i] = thread_start(i < HIDERS ? hider_run : mutator_run, &run);
    }
    uint64_t turns = 0;
    while (turns < 12 || riffle_stat(heap, RIFFLE_STAT_STRAGGLERS) < MIN_ABSENCES ||
           !riffle_stat(heap, RIFFLE_STAT_DEGENERATED_CYCLES)) {
        nap(random_below(&random, 20 * MILLISECOND));
        collect_somehow(heap, turns++);
    }
    STORE(&run.done, true, RELAXED);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_join(threads[i]);
    }
    assert_true(model_check(run.model) > 50);
    bool passive = strstr(options, "passive");
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) == 0, passive);
    assert_true(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) >= turns / 4);
    model_free(run.model);
    riffle_heap_destroy(heap);
}

int main(void) {
    static char options[][64] = {"heuristics=aggressive", "heuristics=aggressive,verify=on",
                                 "heuristics=compact", "mode=satb,heuristics=aggressive",
                                 "mode=passive,verify=on"};
    struct CMUnitTest tests[COUNT_OF(options)];
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        tests[i] = (struct CMUnitTest)cmocka_unit_test_prestate(
            what_is_hidden_stays_alive_and_in_place, options[i]);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
