/* The model, mutated by more threads than there are cores, under every mode and heuristic. */
#include "tests/support/company.h"
#include "tests/support/model.h"

#define THREADS 6
#define STEPS (SANITIZED ? 200 : 1000)
#define MIN_COLLECTIONS (SANITIZED ? 3 : 8)
#define MAX_ROUNDS 200 /* only ends a hang */

struct run {
    riffle_heap *heap;
    struct model *model;
    uint64_t seeds; /* atomic */
};

static void *mutator_run(void *argument) {
    struct run *run = argument;
    model_mutate(run->model, bits_mix(FETCH_ADD(&run->seeds, 1, RELAXED)), STEPS);
    return NULL;
}

/* Each lane is a series of threads, so that some come and go while the rest are busy. */
static void *lane_run(void *run) {
    for (int i = 0; i < 3; i++) {
        thread_join(thread_start(mutator_run, run));
    }
    return NULL;
}

/* The policy chooses by measured costs, so a short run may have no young cycle, or move nothing. */
static bool has_seen_enough(riffle_heap *heap, bool passive, bool generational) {
    uint64_t collections = riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) +
                           riffle_stat(heap, RIFFLE_STAT_DEGENERATED_CYCLES);
    return collections >= MIN_COLLECTIONS &&
           (passive || riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES)) &&
           (!generational || riffle_stat(heap, RIFFLE_STAT_YOUNG_CYCLES));
}

static void stress(const char *mode, const char *heuristics, bool verify, uint64_t *random) {
    static const char *const region_sizes[] = {"64k", "128k", "512k"};
    struct run run = {.seeds = random_below(random, UINT64_MAX)};
    run.heap = heap_new("max_heap=16m,mode=%s,heuristics=%s,verify=%d,region_size=%s,workers=%d,"
                        "concurrent_workers=%d",
                        mode, heuristics, verify, region_sizes[random_below(random, 3)],
                        1 + (int)random_below(random, 4), 1 + (int)random_below(random, 3));
    STORE(&run.heap->collector.evacuator->fail_one_in, random_below(random, 2) ? 0 : 7, RELAXED);
    run.model = model_new(run.heap, random_below(random, UINT64_MAX));
    struct company company;
    company_start(&company, run.heap, 3 * MILLISECOND);
    bool passive = strcmp(mode, "passive") == 0;
    bool generational = strcmp(mode, "generational") == 0;
    uint64_t rounds = 0;
    for (; rounds < 2 || (rounds < MAX_ROUNDS && !has_seen_enough(run.heap, passive, generational));
         rounds++) {
        pthread_t lanes[THREADS];
        for (size_t i = 0; i < THREADS; i++) {
            lanes[i] = thread_start(lane_run, &run);
        }
        nap(random_below(random, 20 * MILLISECOND));
        riffle_collect(run.heap, rounds % 2 ? RIFFLE_COLLECT_FULL : RIFFLE_COLLECT_CONCURRENT);
        for (size_t i = 0; i < THREADS; i++) {
            thread_join(lanes[i]);
        }
        assert_true(model_check(run.model) > 200);
    }
    company_stop(&company);
    assert_true(has_seen_enough(run.heap, passive, generational));
    assert_int_equal(riffle_stat(run.heap, RIFFLE_STAT_CONCURRENT_CYCLES) == 0, passive);
    assert_int_equal(riffle_stat(run.heap, RIFFLE_STAT_YOUNG_CYCLES) > 0, generational);
    assert_int_equal(riffle_stat(run.heap, RIFFLE_STAT_EVACUATED_BYTES) == 0, passive);
    /* Beyond those that were asked for, only a degeneration can lead to one. */
    assert_in_range(riffle_stat(run.heap, RIFFLE_STAT_FULL_CYCLES), rounds / 2,
                    rounds / 2 +
                        (passive ? 0 : riffle_stat(run.heap, RIFFLE_STAT_DEGENERATED_CYCLES)));
    assert_int_equal(LOAD(&run.heap->verifier.runs, RELAXED) > 0, verify);
    model_free(run.model);
    riffle_heap_destroy(run.heap);
}

static void the_graph_matches_its_model(void **state) {
    static const char *const heuristics[] = {"adaptive", "static", "compact", "aggressive"};
    uint64_t random = test_seed();
    for (size_t i = 0; i < 2 * COUNT_OF(heuristics); i += UNDER_THREAD_SANITIZER ? 3 : 1) {
        print_message("%s, verify=%zu\n", heuristics[i / 2], i % 2);
        stress(*state, heuristics[i / 2], i % 2, &random);
    }
}

int main(void) {
    static char generational[] = "generational";
    static char satb[] = "satb";
    static char passive[] = "passive";
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(the_graph_matches_its_model, generational),
        cmocka_unit_test_prestate(the_graph_matches_its_model, satb),
        cmocka_unit_test_prestate(the_graph_matches_its_model, passive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
