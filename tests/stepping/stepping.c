/* Arms a thread's context at every instruction of every inline sequence.
 *
 * The subject thread runs one sequence with the processor's trap flag set. At the chosen
 * instruction, the trap's handler waits until the collector has tried to go on without it. If it is
 * then absent, it stays there while the main thread finishes the cycle, replaces what the sequence
 * was reading, runs a second cycle, overwrites all free memory, and begins a third. */
#include <sched.h>
#include <signal.h>
#include <ucontext.h>

#include "tests/stepping/sequences.h"
#include "tests/support/stage.h"
#include "threads/arming.h"

RIFFLE_TYPE(holder_type, struct holder, wide, narrow, weak, tagged, inner, any);
RIFFLE_TYPE_WITH_REFS(box_type, tail, struct box, wide);

/* The model: each list is known by its length. */
enum { FIRST = 5, REPLACED, VALUE };
enum { ROOT_HOLDER, ROOT_RESULT, ROOT_WITNESS };

static const struct scenario {
    const char *name;
    enum phase begins_in, ends_in; /* where the collector is held; PHASE_CYCLE for no cycle */
    bool young, watched;
} scenarios[] = {
    {"from rest to young marking", PHASE_CYCLE, PHASE_MARK, true, false},
    {"from rest to whole-heap marking", PHASE_CYCLE, PHASE_MARK, false, false},
    {"from marking to evacuation", PHASE_MARK, PHASE_UPDATE_REFS, false, false},
    {"from evacuation to rest", PHASE_EVACUATE, PHASE_CYCLE, false, false},
    {"watched, from rest to young marking", PHASE_CYCLE, PHASE_MARK, true, true},
    {"watched, from marking to evacuation", PHASE_MARK, PHASE_UPDATE_REFS, false, true},
};

static struct build {
    const char *name;
    const struct sequence *table;
} builds[8];
static size_t build_count;

void sequences_register(const char *build, const struct sequence *table) {
    builds[build_count++] = (struct build){build, table};
}

static struct {
    struct stage *stage;
    const struct scenario *scenario;
    const struct sequence *sequence;
    volatile long steps_left;
    bool stopped, absent; /* atomic */
    sem_t arrived, resumed;
} trial;

#ifdef __x86_64__
#define TRAP_FLAG 0x100

/* Both step over the red zone. */
#define STEPPING_BEGIN()                                                                           \
    __asm__ volatile(                                                                              \
        "lea -128(%%rsp), %%rsp; pushf; orw $0x100, (%%rsp); popf; lea 128(%%rsp), %%rsp"          \
        :                                                                                          \
        :                                                                                          \
        : "memory", "cc")
#define STEPPING_END()                                                                             \
    __asm__ volatile(                                                                              \
        "lea -128(%%rsp), %%rsp; pushf; andw $~0x100, (%%rsp); popf; lea 128(%%rsp), %%rsp"        \
        :                                                                                          \
        :                                                                                          \
        : "memory", "cc")

static void stepping_end_in(void *context) {
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
}

/* Stopping before a push or a pop of a register is the same as stopping after it. */
static bool only_saves(const void *context) {
    const uint8_t *next =
        (const uint8_t *)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    return (next[next[0] == 0x41] & 0xf0) == 0x50;
}
#else
#define only_saves(context) false
#define TRAP_FLAG 0
#define STEPPING_BEGIN()
#define STEPPING_END()
#define stepping_end_in(context) (void)(context)
#endif

/* It may lock and allocate, since the subject is in neither the library nor libc. */
static void trap_handle(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    if (RIFFLE_CONTEXT->busy || only_saves(context) || trial.steps_left-- > 0) {
        return;
    }
    stepping_end_in(context);
    struct thread *thread = thread_current();
    STORE(&trial.stopped, true, RELAXED);
    sem_post(&trial.arrived);
    while (LOAD(&thread->state, ACQUIRE) != THREAD_ASKED) {
        sched_yield();
    }
    struct world *world = thread->world;
    bool fenced = false;
    lock_acquire(&world->lock); /* as the requester does */
    thread->lateness = (struct lateness){.round = world->rounds, .ripe = true};
    bool absent = arming_attempt(world, &fenced);
    thread->lateness.ripe = false;
    STORE(&trial.absent, absent, RELAXED); /* before the cycle can end */
    lock_release(&world->lock);
    REQUIRE(fenced);
    if (absent) {
        world_count_answer(world);
    }
    while (absent && sem_wait(&trial.resumed) != 0) {
    }
}

/* So that no copy of a pointer that the sequence does not itself hold keeps an object. */
static NEVER_INLINE void stack_wipe(void) {
    char area[16 * KB];
    explicit_bzero(area, sizeof area);
}

static NEVER_INLINE void *sequence_step_through(struct holder *holder, struct node *value) {
    STEPPING_BEGIN();
    void *result = trial.sequence->run(holder, value);
    STEPPING_END();
    return result;
}

static void *subject_run(void *unused) {
    struct stage *stage = trial.stage;
    stack_wipe();
    REQUIRE(riffle_attach(stage->heap) == 0);
    if (!trial.scenario->watched) {
        watch_outlast();
    }
    struct holder *holder = riffle_load(&stage->roots[ROOT_HOLDER]);
    struct node *value = list_new(VALUE);
    if (trial.sequence->effect == STORES_INNER) {
        value = riffle_fix(value);
    }
    stack_wipe();
    riffle_store(&stage->roots[ROOT_RESULT], sequence_step_through(holder, value));
    riffle_detach();
    if (!LOAD(&trial.stopped, RELAXED)) {
        sem_post(&trial.arrived);
    }
    return unused;
}

static struct holder *holder_of(struct stage *stage) {
    return riffle_load(&stage->roots[ROOT_HOLDER]);
}

static void holder_fill(struct holder *holder, long length) {
    riffle_store(&holder->wide, list_new(length));
    riffle_store(&holder->narrow, list_new(length));
    riffle_store(&holder->weak, riffle_load(&holder->wide));
    riffle_store_word(&holder->tagged, word_of_node(list_new(length)));
    riffle_store_word(&holder->any, (uintptr_t)list_new(length));
    riffle_store(&holder->inner, inside_node(riffle_fix(list_new(length))));
}

/* What the slot holds that a sequence with this effect stores to. */
static struct node *holder_list(struct holder *holder, enum effect store) {
    switch (store) {
    case STORES_NARROW:
        return riffle_load(&holder->narrow);
    case STORES_TAGGED:
        return node_of_word(riffle_load_word(&holder->tagged));
    case STORES_CONSERVATIVE:
        return (struct node *)riffle_load_word(&holder->any);
    case STORES_INNER:
        return (struct node *)(riffle_load(&holder->inner) - INNER_OFFSET);
    default:
        return riffle_load(&holder->wide);
    }
}

static void stage_halt_in(struct stage *stage, enum phase phase) {
    if (phase != PHASE_CYCLE) {
        stage_run_to(stage, BEFORE(phase));
    }
}

static void list_require(struct node *list, long length, const char *what) {
    CHECK(list_is_whole(list, length), "%s, %s: %s is not a list of %ld", trial.sequence->name,
          trial.scenario->name, what, length);
}

/* Gives the length of what the slot that the sequence stores to must hold in the end. */
static long stage_meddle(struct stage *stage) {
    struct holder *holder = holder_of(stage);
    bool stored = !list_is_whole(holder_list(holder, trial.sequence->effect), FIRST);
    holder_fill(holder, REPLACED);
    stage_finish(stage);
    stage_scribble(stage);
    stage_halt_in(stage, trial.scenario->ends_in);
    /* During marking, only the subject's barrier can keep what it is about to overwrite. */
    riffle_store(&stage->roots[ROOT_WITNESS],
                 node_new(0, holder_list(holder_of(stage), trial.sequence->effect)));
    return stored ? REPLACED : VALUE;
}

/* A list that has been freed stays whole until its memory is used again, and the next cycle may
 * even take it for a young one. So this asks the collector, as the cycle ends. */
static void witness_check(struct stage *stage) {
    struct node *witness = stage_node(stage, ROOT_WITNESS);
    const struct space *space = &stage->collector->space;
    CHECK(!witness || bitmap_test(space, BITMAP_LIVE, slot_peek(&witness->next)),
          "%s, %s: what was overwritten has been freed", trial.sequence->name,
          trial.scenario->name);
}

static void model_check(struct stage *stage, long rest, long stored) {
    enum effect effect = trial.sequence->effect;
    struct node *result = stage_node(stage, ROOT_RESULT);
    struct node *witness = stage_node(stage, ROOT_WITNESS);
    for (enum effect store = STORES_WIDE; store <= STORES_INNER; store++) {
        list_require(holder_list(holder_of(stage), store), effect == store ? stored : rest,
                     effect == store ? "the slot that was stored to" : "a slot of the holder");
    }
    if (effect == GIVES_LOADED) {
        list_require(result, list_is_whole(result, FIRST) ? FIRST : rest, "the result");
    } else if (effect == GIVES_BOXED || effect == GIVES_VALUE) {
        list_require(effect == GIVES_BOXED ? riffle_load(&result->next) : result, VALUE,
                     "the result");
    }
    if (witness) {
        list_require(riffle_load(&witness->next), REPLACED, "what was overwritten");
    }
}

/* Gives false if the sequence has fewer steps. */
static bool trial_run(struct stage *stage, long step) {
    riffle_store(&stage->roots[ROOT_WITNESS], NULL);
    stage->order.scope = SCOPE_WHOLE; /* frees what the last absence kept */
    stage_finish(stage);
    stage->order.scope = trial.scenario->young ? SCOPE_YOUNG : SCOPE_WHOLE;
    holder_fill(holder_of(stage), FIRST);
    stage_halt_in(stage, trial.scenario->begins_in);
    trial.steps_left = step;
    STORE(&trial.stopped, false, RELAXED);
    STORE(&trial.absent, false, RELAXED);
    pthread_t subject = thread_start(subject_run, NULL);
    REQUIRE(RIFFLE_BLOCKING(sem_wait(&trial.arrived)) == 0);
    stage_finish(stage);
    bool absent = LOAD(&trial.absent, RELAXED);
    long stored = VALUE;
    if (absent) {
        stored = stage_meddle(stage);
        sem_post(&trial.resumed);
    }
    thread_join(subject);
    if (stage->driving) {
        stage_finish(stage);
        witness_check(stage);
    }
    stage_finish(stage); /* which needs the cards, if it is young */
    stage_scribble(stage);
    model_check(stage, absent ? REPLACED : FIRST, stored);
    return LOAD(&trial.stopped, RELAXED);
}

static void every_sequence_survives_a_cycle_at_every_instruction(void **state) {
    const struct build *build = *state;
    long steps = 0;
    long absences = 0;
    for (trial.scenario = scenarios; trial.scenario < scenarios + COUNT_OF(scenarios);
         trial.scenario++) {
        for (trial.sequence = build->table; trial.sequence->name; trial.sequence++) {
            struct stage *stage = trial.stage =
                stage_new(&variants[!trial.scenario->young],
                          "max_heap=2m,verify=off,workers=1,interrupt_delay=1000s,late_warning=0");
            riffle_store(&stage->roots[ROOT_HOLDER], riffle_new(&holder_type));
            long before = absences;
            (void)trial.sequence->run(holder_of(stage), NULL); /* binds its symbols and types */
            for (long step = 0; trial_run(stage, step); step++, steps++) {
                absences += LOAD(&trial.absent, RELAXED);
            }
            assert_true(absences > before);
            assert_true(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
            assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_PAUSES), 0);
            stage_free(stage);
        }
    }
    print_message("%ld instructions; arming failed at %ld\n", steps, steps - absences);
    assert_in_range(absences, steps / 4 * 3, steps - 1);
}

int main(void) {
    if (!TRAP_FLAG || SANITIZED) {
        return 77;
    }
    sem_init(&trial.arrived, 0, 0);
    sem_init(&trial.resumed, 0, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = trap_handle, .sa_flags = SA_SIGINFO},
              NULL);
    int failures = 0;
    for (size_t i = 0; i < build_count; i++) {
        const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(
            every_sequence_survives_a_cycle_at_every_instruction, &builds[i])};
        print_message("Built %s:\n", builds[i].name);
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures;
}
