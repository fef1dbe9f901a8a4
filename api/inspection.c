/* The entry points for debuggers and profilers. */
#include "api/heap.h"

#include <errno.h>

#include "concurrent/barriers.h"
#include "inspect/inspection.h"
#include "inspect/reachable.h"
#include "threads/frames.h"

static struct control *current_control(void) {
    THREAD_ENTER(thread, "inspect");
    return &heap_of(thread)->control;
}

size_t riffle_list_threads(riffle_heap *heap, int *ids, size_t capacity) {
    struct world *world = &heap->collector.world;
    size_t count = 0;
    lock_acquire(&world->lock);
    const struct thread *thread = NULL;
    LIST_FOREACH (thread, &world->threads, link) {
        if (count++ < capacity) {
            ids[count - 1] = thread->task.id;
        }
    }
    lock_release(&world->lock);
    return count;
}

struct frame_report {
    riffle_frame_fn *callback;
    void *argument;
    const riffle_frame *frame;
    size_t depth;
};

static void slot_report(void *argument, void *slot, slot_kind_t kind) {
    const struct frame_report *report = argument;
    report->callback(report->depth, report->frame, slot,
                     (void *)locate_slot(&collector_of(thread_current())->space, slot, kind),
                     report->argument);
}

static int frames_report(struct collector *collector, struct thread *thread, void *argument) {
    struct frame_report *report = argument;
    (void)collector;
    for (report->frame = thread->stack->frames; report->frame;
         report->frame = report->frame->caller_) {
        frame_visit(report->frame, slot_report, report);
        report->depth++;
    }
    return 0;
}

int riffle_inspect_frames(int thread_id, riffle_frame_fn *callback, void *argument) {
    struct frame_report report = {callback, argument, NULL, 0};
    return thread_id == EVERY_THREAD
               ? ESRCH
               : inspection_run(current_control(), thread_id, frames_report, &report);
}

struct heap_report {
    riffle_object_fn *callback;
    void *argument;
    bool audited;
};

static void outgrown_note(void *outgrown, void *slot, slot_kind_t kind) {
    *(bool *)outgrown |= barrier_is_outgrown(slot, kind);
}

/* A leftover word on a stack may lead to an array that riffle_grow has made unusable. */
static void object_report(void *argument, ref_t object) {
    const struct heap_report *report = argument;
    bool outgrown = false;
    if (report->audited) {
        object_visit(object, type_of(header_load(object)), outgrown_note, &outgrown);
    }
    if (!outgrown) {
        report->callback((void *)object, report->argument);
    }
}

static int heap_report(struct collector *collector, struct thread *only, void *argument) {
    (void)only;
    return reachable_each(collector, object_report, argument) ? 0 : ENOMEM;
}

int riffle_inspect_heap(riffle_object_fn *callback, void *argument) {
    struct heap_report report = {callback, argument, RIFFLE_CONTEXT->audited};
    return inspection_run(current_control(), EVERY_THREAD, heap_report, &report);
}
