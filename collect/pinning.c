#include "collect/pinning.h"

#include "collect/keeping.h"
#include "regions/assertions.h"
#include "regions/starts.h"
#include "threads/frames.h"

/* What a program's thread may do for pinning_try: each stack costs the second figure, and each of
 * its words one. More lets more cycles begin copying at once, and delays that thread for longer. */
#define TRY_BUDGET 512
#define STACK_COST 16

struct pinning {
    struct collector *collector;
    bool full;
    bool fibers;        /* whether the frames of parked fibers are pinned */
    bool by_its_thread; /* which may read a stack again once copies have begun */
    size_t budget;
};

/* The program is allocating and the sweep is yet to come, so a cycle looks in its set only. */
static struct records pinning_records(const struct pinning *pinning) {
    struct records records = pinning->full ? ALL_RECORDS : MARKED_RECORDS;
    records.collected_only = !pinning->full;
    return records;
}

static void object_pin(void *argument, ref_t object) {
    const struct pinning *pinning = argument;
    const struct space *space = &pinning->collector->space;
    if (space_is_movable(space, object)) {
        ref_t stayed = pins_make_stay(space, object);
        ASSERT_OF(space, object, stayed == object || pinning->by_its_thread,
                  "to be pinned by its stack before anything is copied");
    }
}

static void capture_pin(struct pinning *pinning, const struct capture *capture) {
    capture_visit(capture, &pinning->collector->space, pinning_records(pinning), object_pin,
                  pinning);
}

static void slot_pin(void *argument, void *slot, slot_kind_t kind) {
    const struct pinning *pinning = argument;
    const struct space *space = &pinning->collector->space;
    ref_t address = word_address(slot_read(space->base, slot, kind), kind);
    if (space_holds(space, address)) {
        object_pin(argument, locate_object(space, address - WORD, pinning_records(pinning)));
    }
}

static void stack_pin(void *argument, struct stack *stack) {
    struct pinning *pinning = argument;
    if (!stack_claim(stack)) {
        return;
    }
    capture_pin(pinning, &stack->capture);
    if (pinning->fibers && !stack->thread_id) {
        frames_visit(stack->frames, slot_pin, argument);
    } else {
        stack->unhealed = !pinning->full && stack->frames;
    }
}

static void stack_pin_if_small(void *argument, struct stack *stack) {
    struct pinning *pinning = argument;
    size_t words = !stack_behind(stack)                 ? 0
                   : stack->frames && !stack->thread_id ? TRY_BUDGET
                                                        : stack->capture.count;
    pinning->budget = size_less(pinning->budget, STACK_COST + words);
    if (pinning->budget) {
        stack_pin(pinning, stack);
    }
}

static bool pinning_step(void *argument, unsigned worker) {
    struct pinning *pinning = argument;
    (void)worker;
    struct world *world = &pinning->collector->world;
    return stacks_step(&world->stacks, stack_pin, pinning) ||
           absences_step(&world->absences, &pinning->collector->space, pinning_records(pinning),
                         object_pin, pinning);
}

void pinning_begin(struct collector *collector) {
    stacks_begin_pass(&collector->world.stacks, PASS_PINS | (collector->young ? PASS_YOUNG : 0));
}

void pinning_read_capture(struct collector *collector, const struct capture *capture) {
    capture_pin(&(struct pinning){.collector = collector, .by_its_thread = true}, capture);
}

bool pinning_try(struct collector *collector) {
    struct pinning pinning = {.collector = collector, .fibers = true, .budget = TRY_BUDGET};
    if (LOAD(&collector->coroutines.stack, RELAXED) || keeping_has_any(collector)) {
        return false;
    }
    stacks_rewind(&collector->world.stacks);
    while (pinning.budget && stacks_step(&collector->world.stacks, stack_pin_if_small, &pinning)) {
    }
    return pinning.budget > 0;
}

void pinning_finish(struct collector *collector, bool full) {
    struct pinning pinning = {
        .collector = collector, .full = full, .fibers = !full || keeping_has_any(collector)};
    breakpoint(&collector->listeners, BREAK_FRAMES_UNREAD, 0);
    coroutines_capture(&collector->coroutines, collector->young);
    starts_forget(&collector->space);
    keeping_begin_pinning(collector, full);
    stacks_rewind(&collector->world.stacks);
    collector_run(collector, (struct job){pinning_step, NULL, &pinning}, NULL);
}
