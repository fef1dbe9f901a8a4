/* The model and its company, round after round, each with a heap, a crowd, faults and delays that
 * are drawn from the round's seed. Some rounds are brisk: a few threads fight over a small graph,
 * while cycles run back to back. In most, some threads hide their pointers. usage: soak SECONDS */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/company.h"
#include "tests/support/memory.h"
#include "tests/support/model.h"

#if !SANITIZED
#include <gperftools/malloc_extension_c.h>
#endif

#define MAX_THREADS 64
#define ROUND_STEPS 40000
#define BRISK_STEPS 400
#define BRISK_CYCLES 1000
#define SETTLING_ROUNDS 10
#define HIDERS 2
#define LONGEST_HIDING (500 * MILLISECOND)

/* tcmalloc's own tables and libc's cached stacks settle within this. */
#define RSS_SLACK (64 * MB)
#define MALLOC_SLACK MB /* for the records that libc keeps with its cached stacks */

static char replay[96];
static size_t peak_percent; /* of the budget for memory; written by whoever collects */

static void failure_report(int signal) {
    (void)!write(STDERR_FILENO, replay, strlen(replay));
    _exit(128 + signal);
}

struct soaking {
    riffle_heap *heap;
    struct model *model;
    uint64_t draws; /* atomic */
    uint64_t delay_one_in;
    uint64_t least_cycles;
    unsigned steps, running; /* the second is atomic */
};

static uint64_t round_draw(struct soaking *round, uint64_t bound) {
    return bits_mix(FETCH_ADD(&round->draws, 1, RELAXED)) % bound;
}

/* Not in a blocking scope: the point is to be slow inside a barrier. */
static void delay_maybe(struct soaking *round, uint64_t one_in) {
    if (one_in && round_draw(round, one_in) == 0) {
        usleep((unsigned)round_draw(round, 300));
    }
}

/* The lists of all objects, for unwatched threads that are absent, come on top of the budget. */
static size_t listed_bytes(struct absences *absences) {
    size_t bytes = 0;
    const struct everything *counted = NULL;
    const struct absence *absence = NULL;
    lock_acquire(&absences->lock);
    TAILQ_FOREACH (absence, &absences->list, link) {
        if (absence->everything && absence->everything != counted) {
            counted = absence->everything;
            bytes += address_set_bytes(counted->kept.set.capacity);
        }
    }
    lock_release(&absences->lock);
    return bytes;
}

/* When the heap is at its fullest: before a sweep, after the copies, and in a full collection. */
static void budget_check(riffle_heap *heap, const struct notice *notice) {
    bool fullest = notice->phase == PHASE_FINAL_MARK || notice->phase == PHASE_EVACUATE ||
                   notice->phase == PHASE_FULL_MOVE;
    if (notice->kind == NOTICE_END && fullest) {
        size_t resident = resident_of_heap(heap) - listed_bytes(&heap->collector.world.absences);
        size_t budget = budget_of(riffle_stat(heap, RIFFLE_STAT_MAX_HEAP_BYTES));
        CHECK(resident <= budget, "%zu KB are resident, against a budget of %zu", resident / KB,
              budget / KB);
        peak_percent = size_max(peak_percent, 100 * resident / budget);
    }
}

static void notice_delay(void *round, const struct notice *notice) {
    budget_check(((struct soaking *)round)->heap, notice);
    delay_maybe(round,
                notice->kind == NOTICE_STALL ? 0 : ((struct soaking *)round)->delay_one_in / 16);
}

static void breakpoint_delay(void *round, enum breakpoint point, uintptr_t object) {
    (void)object;
    delay_maybe(round,
                ((struct soaking *)round)->delay_one_in * (point == BREAK_WORKER_COPIED ? 64 : 1));
}

static void *mutator_run(void *argument) {
    struct soaking *round = argument;
    const uint64_t *cycles = &round->heap->control.demands.collections;
    for (int i = 0; i < 4 || LOAD(cycles, RELAXED) < round->least_cycles; i++) {
        model_mutate(round->model, round_draw(round, UINT64_MAX), round->steps / 4);
    }
    FETCH_SUB(&round->running, 1, RELAXED);
    return NULL;
}

static void *hider_run(void *argument) {
    struct soaking *round = argument;
    while (LOAD(&round->running, RELAXED)) {
        model_hide(round->model, round_draw(round, UINT64_MAX),
                   round_draw(round, 16) ? 10 * MILLISECOND : LONGEST_HIDING);
    }
    return NULL;
}

static void round_disturb(struct soaking *round) {
    nap(round_draw(round, round->least_cycles ? 300 * MILLISECOND : 30 * MILLISECOND));
    uint64_t kind = round_draw(round, 8);
    if (kind < 3) {
        demand_room(round->heap);
    } else if (kind == 3) {
        riffle_trim(round->heap);
    } else {
        riffle_collect(round->heap, kind == 4 ? RIFFLE_COLLECT_FULL : RIFFLE_COLLECT_CONCURRENT);
    }
}

static void round_play(uint64_t seed, uint64_t totals[4]) {
    static const char *const modes[] = {"generational", "generational", "satb", "passive"};
    static const char *const heuristics[] = {"adaptive", "static", "compact", "aggressive",
                                             "aggressive"};
    struct soaking round = {.draws = bits_mix(seed)};
    bool brisk = round_draw(&round, 2);
    const char *mode = modes[round_draw(&round, COUNT_OF(modes) - brisk)];
    const char *heuristic =
        brisk ? "aggressive" : heuristics[round_draw(&round, COUNT_OF(heuristics))];
    int numbers[7];
    static const int bounds[] = {3, 5, 7, 3, 4, 2, 3};
    static const char *const delays[] = {"0", "200us", "8ms"};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = (int)round_draw(&round, (uint64_t)bounds[i]);
    }
    round.heap = heap_new("mode=%s,heuristics=%s,max_heap=%dm,region_size=%dk,workers=%d,"
                          "concurrent_workers=%d,verify=%d,uncommit_delay=%s,interrupt_delay=%s,"
                          "interrupt=off,late_warning=0",
                          mode, heuristic, 24 << numbers[0], 64 << numbers[1], numbers[2] + 1,
                          numbers[3] + 1, numbers[4] == 0 && !brisk, numbers[5] ? "0" : "3s",
                          delays[brisk ? numbers[6] % 2 : numbers[6]]);
    round.delay_one_in = round_draw(&round, 2) * 64;
    listeners_add(&round.heap->collector.listeners,
                  (struct listener){notice_delay, breakpoint_delay, &round});
    STORE(&round.heap->collector.evacuator->fail_one_in, (unsigned)round_draw(&round, 3) * 5,
          RELAXED);
    STORE(&round.heap->control.full.preserve_limit, round_draw(&round, 2) ? SIZE_MAX : 20, RELAXED);
    round.model = model_new_shrunk(round.heap, seed, brisk ? 16 : 1);

    unsigned count =
        1 + (unsigned)round_draw(&round, UINT64_C(1) << round_draw(&round, brisk ? 3 : 7));
    round.running = count;
    round.steps = brisk ? BRISK_STEPS : ROUND_STEPS / count;
    round.least_cycles = brisk ? BRISK_CYCLES : 0;
    struct company company;
    company_start(&company, round.heap, brisk ? 400 * MICROSECOND : 3 * MILLISECOND);
    pthread_t threads[MAX_THREADS];
    for (size_t i = 0; i < count; i++) {
        threads[i] = thread_start(mutator_run, &round);
    }
    pthread_t hiders[HIDERS];
    size_t hider_count = round_draw(&round, HIDERS + 1);
    for (size_t i = 0; i < hider_count; i++) {
        hiders[i] = thread_start(hider_run, &round);
    }
    while (LOAD(&round.running, RELAXED)) {
        round_disturb(&round);
    }
    for (size_t i = 0; i < hider_count; i++) {
        thread_join(hiders[i]);
    }
    for (size_t i = 0; i < count; i++) {
        thread_join(threads[i]);
    }
    company_stop(&company);
    REQUIRE(model_check(round.model) > (brisk ? 12 : 200));
    for (riffle_stat_id id = RIFFLE_STAT_CONCURRENT_CYCLES; id <= RIFFLE_STAT_FULL_CYCLES; id++) {
        totals[id] += riffle_stat(round.heap, id);
    }
    totals[3] += riffle_stat(round.heap, RIFFLE_STAT_STRAGGLERS);
    model_free(round.model);
    riffle_heap_destroy(round.heap);
}

struct holdings {
    size_t resident, from_malloc;
};

/* Between rounds. All zero under a sanitizer, whose malloc holds freed memory back. */
static struct holdings holdings_measure(void) {
    struct holdings holdings = {0};
#if !SANITIZED
    MallocExtension_MarkThreadIdle();
    MallocExtension_ReleaseFreeMemory();
    REQUIRE(MallocExtension_GetNumericProperty("generic.current_allocated_bytes",
                                               &holdings.from_malloc));
    holdings.resident = process_status("VmRSS");
#endif
    return holdings;
}

int main(int argc, char **argv) {
    char *end = NULL;
    uint64_t seconds = argc == 2 ? strtoull(argv[1], &end, 10) : 0;
    if (!end || *end || end == argv[1]) {
        (void)fputs("usage: soak SECONDS\n", stderr);
        return 2;
    }
    static const int signals[] = {SIGABRT, SIGSEGV, SIGBUS, SIGALRM};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        (void)signal(signals[i], failure_report);
    }
    uint64_t totals[4] = {0};
    uint64_t rounds = 0;
    struct holdings settled = {0};
    struct holdings now = {0};
    for (uint64_t stop = clock_now() + seconds * SECOND; !rounds || clock_now() < stop; rounds++) {
        (void)snprintf(replay, sizeof replay,
                       "To replay: TEST_SEED=%" PRIu64 " scripts/check soak 0\n",
                       test_seed() + rounds);
        alarm(3 * HANG / SECOND);
        round_play(test_seed() + rounds, totals);
        now = holdings_measure();
        settled = rounds < SETTLING_ROUNDS ? now : settled;
        REQUIRE(now.resident < settled.resident + RSS_SLACK);
        REQUIRE(now.from_malloc < settled.from_malloc + MALLOC_SLACK);
    }
    printf("%" PRIu64 " rounds, with %" PRIu64 " concurrent, %" PRIu64 " degenerated and %" PRIu64
           " full collections, and %" PRIu64
           " stragglers; RSS %zu MB at first, and %zu MB now; from malloc %zu and %zu KB; at most "
           "%zu%% of the budget\n",
           rounds, totals[0], totals[1], totals[2], totals[3], settled.resident / MB,
           now.resident / MB, settled.from_malloc / KB, now.from_malloc / KB, peak_percent);
    return 0;
}
