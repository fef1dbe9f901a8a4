#include "threads/scan.h"

#include "os/clock.h"
#include "threads/frames.h"

/* Only a thread that resumes or switches reads the two numbers, which none can now. */
void scan_begin(struct world *world) {
    world->scan++;
    STORE(&world->scan_next, LOAD(&world->records, ACQUIRE), RELAXED);
}

void scan_begin_frames(struct world *world) {
    world->frames_pass++;
    STORE(&world->frames_next, LOAD(&world->records, ACQUIRE), RELAXED);
}

static struct thread *record_take(struct thread **next) {
    struct thread *record = LOAD(next, RELAXED);
    while (record && !CAS(next, &record, record->next_record, RELAXED, RELAXED)) {
    }
    return record;
}

static void capture_freeze(const struct world *world, struct thread *record) {
    if (record->scan != world->scan) {
        record->scan = world->scan;
        STORE(&record->frozen, record->latest, RELAXED);
    }
}

/* `frames` is the owner's once it has claimed them, so the number is looked at first. */
static bool frames_claim(const struct world *world, struct thread *record) {
    bool behind = record->frames_pass != world->frames_pass;
    record->frames_pass = world->frames_pass;
    return behind && record->frames;
}

bool scan_claim(const struct world *world, struct thread *record) {
    capture_freeze(world, record);
    return frames_claim(world, record);
}

bool scan_next(struct world *world, void (*visit)(void *argument, uintptr_t word), void *argument) {
    struct thread *record = record_take(&world->scan_next);
    if (!record) {
        return false;
    }
    lock_acquire(&world->lock);
    capture_freeze(world, record);
    const struct capture *capture = LOAD(&record->frozen, RELAXED);
    lock_release(&world->lock);
    for (size_t i = 0; capture && i < capture_size(capture); i++) {
        visit(argument, capture_word(capture, i));
    }
    STORE(&record->frozen, NULL, RELEASE);
    return true;
}

bool scan_next_frames(struct world *world, slot_visitor *visit, void *argument) {
    struct thread *record = record_take(&world->frames_next);
    if (!record) {
        return false;
    }
    lock_acquire(&world->lock);
    bool claimed = record->frames_busy = frames_claim(world, record);
    lock_release(&world->lock);
    if (claimed) {
        frames_visit(record->frames, visit, argument);
        lock_acquire(&world->lock);
        record->frames_busy = false;
        lock_release(&world->lock);
        event_signal(&world->released);
    }
    return true;
}

/* The stack was running when the scan and the pass began, so they have it from its thread. */
void scan_park_fiber(struct world *world, struct thread *fiber, struct capture *capture,
                     riffle_frame *frames) {
    lock_acquire(&world->lock);
    scan_claim(world, fiber);
    fiber->latest = capture;
    fiber->frames = frames;
    lock_release(&world->lock);
}

static void fiber_lock(struct world *world, const struct thread *fiber) {
    lock_acquire(&world->lock);
    while (fiber->frames_busy) {
        uint32_t seen = event_value(&world->released);
        lock_release(&world->lock);
        (void)event_wait(&world->released, seen, NEVER);
        lock_acquire(&world->lock);
    }
}

riffle_frame *scan_resume_fiber(struct world *world, struct thread *fiber, struct thread *thread) {
    fiber_lock(world, fiber);
    bool behind = scan_claim(world, fiber);
    riffle_frame *frames = fiber->frames;
    fiber->latest = NULL;
    fiber->frames = NULL;
    lock_release(&world->lock);
    if (behind) {
        world->hooks.catch_up(thread, frames);
    }
    return frames;
}

/* The scan under way still reads its capture: a joiner may have taken a result from its stack. */
void scan_drop_fiber(struct world *world, struct thread **fiber) {
    fiber_lock(world, *fiber);
    capture_freeze(world, *fiber);
    world_disown(world, *fiber);
    *fiber = NULL;
    lock_release(&world->lock);
}
