#include "tests/support/stage.h"

#include <sched.h>
#include <stdlib.h>

const struct variant variants[4] = {
    {"young", "generational", true, false},
    {"whole heap", "generational", false, false},
    {"satb", "satb", false, false},
    {"young, with ageing", "generational", true, true},
};

static const struct variant *current_variant;

static int variant_set_up(void **state) {
    *state = (void *)(uintptr_t)current_variant;
    return 0;
}

int variants_run(const struct CMUnitTest *tests, size_t count) {
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        current_variant = &variants[i];
        print_message("With cycles that are %s:\n", variants[i].name);
        failures += _cmocka_run_group_tests(variants[i].name, tests, count, variant_set_up, NULL);
    }
    return failures;
}

static unsigned place_code(struct place place) {
    return (unsigned)place.kind << 8 | (unsigned)place.which;
}

static void semaphore_await(sem_t *semaphore) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += HANG / SECOND;
    CHECK(sem_timedwait(semaphore, &deadline) == 0, "a halt was never reached or never released");
}

void halt_arm(struct halt *halt, struct place place) {
    STORE(&halt->armed, place_code(place), RELEASE);
}

void halt_await(struct halt *halt) {
    riffle_blocking_begin();
    semaphore_await(&halt->reached);
    riffle_blocking_end();
}

void halt_release(struct halt *halt) {
    sem_post(&halt->released);
}

static void stage_pass(struct stage *stage, struct place place, ref_t object) {
    struct halt *const halts[] = {&stage->collector_halt, &stage->barrier_halt};
    for (size_t i = 0; i < COUNT_OF(halts); i++) {
        unsigned code = place_code(place);
        if (CAS(&halts[i]->armed, &code, 0, ACQUIRE, RELAXED)) {
            halts[i]->object = object;
            sem_post(&halts[i]->reached);
            semaphore_await(&halts[i]->released);
            return;
        }
    }
}

static void stage_notice(void *argument, const struct notice *notice) {
    struct stage *stage = argument;
    if (notice->kind == NOTICE_BEGIN) {
        stage_pass(stage, BEFORE(notice->phase), 0);
    } else if (notice->kind == NOTICE_END) {
        FETCH_ADD(&stage->ended[notice->phase], 1, RELAXED);
        if (notice->phase == PHASE_DEGENERATED && !stage->degenerated_at) {
            stage->degenerated_at = notice->text;
        }
        stage_pass(stage, AFTER(notice->phase), 0);
    }
}

static void stage_breakpoint(void *stage, enum breakpoint point, uintptr_t object) {
    stage_pass(stage, AT(point), object);
}

struct stage *stage_new(const struct variant *variant, const char *options) {
    struct stage *stage = calloc(1, sizeof *stage);
    REQUIRE(stage);
    stage->heap = heap_new("max_heap=32m,region_size=64k,verify=on,workers=2,concurrent_workers=1,"
                           "mode=%s,%s",
                           variant->mode, options);
    stage->collector = &stage->heap->collector;
    stage->scope = variant->young ? SCOPE_YOUNG : SCOPE_WHOLE;
    stage->order = (struct collection){
        .cause = CAUSE_COLLECT,
        .scope = stage->scope,
        .ages = variant->ages,
        .selection = {.skip_percent = 100, .budget_percent = 100, .most_bytes = SIZE_MAX}};
    struct control *control = &stage->heap->control;
    lock_acquire(&control->collecting);
    control->pacer.passive = true;
    STORE(&control->pacer.due_at, NEVER, RELAXED);
    lock_release(&control->collecting);
    control->finalizing.next_reading = NEVER; /* or a sanitizer's growth could start a cycle */
    sem_t *const semaphores[] = {&stage->collector_halt.reached, &stage->collector_halt.released,
                                 &stage->barrier_halt.reached, &stage->barrier_halt.released};
    for (size_t i = 0; i < COUNT_OF(semaphores); i++) {
        sem_init(semaphores[i], 0, 0);
    }
    listeners_add(&stage->collector->listeners,
                  (struct listener){stage_notice, stage_breakpoint, stage});
    REQUIRE(riffle_root_add(stage->heap, stage->roots, STAGE_ROOTS) == 0);
    return stage;
}

void stage_free(struct stage *stage) {
    REQUIRE(!stage->driving);
    riffle_heap_destroy(stage->heap);
    free(stage);
}

static void *driver_run(void *argument) {
    struct stage *stage = argument;
    lock_acquire(&stage->heap->control.collecting);
    control_collect(&stage->heap->control, stage->order);
    lock_release(&stage->heap->control.collecting);
    return NULL;
}

static void stage_go_on(struct stage *stage) {
    if (stage->driving) {
        halt_release(&stage->collector_halt);
    } else {
        stage->driving = true;
        stage->driver = thread_start(driver_run, stage);
    }
}

/* Blocks first. Otherwise the caller could give a round's last answer, go on to the next round in
 * the collector's place, and halt itself there. */
void stage_run_attached_to(struct stage *stage, struct place place) {
    halt_arm(&stage->collector_halt, place);
    riffle_blocking_begin();
    stage_go_on(stage);
    semaphore_await(&stage->collector_halt.reached);
    riffle_blocking_end();
}

void stage_finish_attached(struct stage *stage) {
    stage_go_on(stage);
    thread_join(stage->driver);
    stage->driving = false;
}

void stage_run_to(struct stage *stage, struct place place) {
    riffle_detach();
    stage_run_attached_to(stage, place);
    REQUIRE(riffle_attach(stage->heap) == 0);
}

void stage_finish(struct stage *stage) {
    riffle_detach();
    stage_finish_attached(stage);
    REQUIRE(riffle_attach(stage->heap) == 0);
}

void stage_poll_to(struct stage *stage, struct place place) {
    halt_arm(&stage->collector_halt, place);
    stage_go_on(stage);
    for (uint64_t deadline = clock_now() + HANG;
         sem_trywait(&stage->collector_halt.reached) != 0;) {
        CHECK(clock_now() < deadline, "a halt was never reached");
        riffle_poll();
        sched_yield();
    }
}

void stage_await_request(struct stage *stage) {
    halt_release(&stage->collector_halt);
    while (LOAD(&thread_current()->state, ACQUIRE) != THREAD_ASKED) {
        sched_yield();
    }
}

void stage_age(struct stage *stage) {
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    stage->heap->observers.stats = (struct stats){0};
    memset(stage->ended, 0, sizeof stage->ended);
}

void stage_scribble(struct stage *stage) {
    const struct free_set *free_set = &stage->collector->free_set;
    size_t free_bytes = size_less(free_set_committed(free_set), free_set_used(free_set));
    garbage_make(size_min(free_bytes, free_set_room(free_set) / 4 * 3));
}

bool stage_never_stop(void *unused) {
    return unused != NULL;
}

void *stage_request_full(void *heap) {
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    return NULL;
}
