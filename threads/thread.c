#include "threads/thread.h"

__thread riffle_context RIFFLE_OWN_CONTEXT_;

riffle_context *riffle_current_context(void) {
    return RIFFLE_CONTEXT;
}

/* The collector may be arming the context at the same time, and then checks that it has held. */
static UNSANITIZED void flags_write(volatile riffle_context *context, bool slow_stores,
                                    uint8_t slow_loads) {
    context->slow_stores = slow_stores;
    context->slow_loads = slow_loads;
}

void thread_publish_flags(const struct thread *thread) {
    riffle_context *context = RIFFLE_CONTEXT;
    context->marking = thread->barriers.marking;
    context->pinning = thread->barriers.pinning;
    context->forwarding = thread->barriers.forwarding;
    context->watched = thread->watch.on;
    context->audited = thread->space->checks;
    flags_write(context, context->pinning || context->audited || thread->absence,
                context->watched ? RIFFLE_EVERY_LOAD_ : context->forwarding);
}

void thread_publish_tlab(const struct thread *thread) {
    STORE(&RIFFLE_CONTEXT->top, thread->tlab.main.top, RELAXED);
    STORE(&RIFFLE_CONTEXT->logged_top, thread->tlab.main.top, RELAXED);
    thread_publish_fresh(thread);
    thread_publish_limit(thread,
                         size_min(tlab_limit(&thread->tlab, thread->space), thread->sample_at));
}

void thread_fill_context(struct thread *thread) {
    const struct space *space = thread->space;
    riffle_context *context = RIFFLE_CONTEXT;
    thread_publish_flags(thread);
    STORE(&context->storing, NULL, RELAXED); /* a longjmp may have left a store */
    context->narrow_size = space->narrow ? size_min(space->size, NARROW_LINEAR) : 0;
    context->region_shift = (uint8_t)space->region_shift;
    context->base = space->base;
    context->carded_size = thread->barriers.cards ? space->size : 0;
    context->cards = thread->barriers.cards;
    context->movable_size = space->movable_size;
    context->in_collection_set = space->in_collection_set;
    context->thread = thread;
    thread_publish_tlab(thread);
}

void thread_clear_context(void) {
    riffle_context *context = RIFFLE_CONTEXT;
    STORE(&context->top, 0, RELAXED);
    STORE(&context->fresh_size, 0, RELAXED);
    context->carded_size = 0;
    context->marking = context->pinning = context->forwarding = context->watched =
        context->audited = 0;
    flags_write(context, false, 0);
    context->frames = NULL;
    STORE(&context->limit, 1, RELAXED);
}

/* The program pushes frames with plain stores, so for any other thread this is only a hint. */
UNSANITIZED bool thread_has_frames(const struct thread *thread) {
    return LOAD(&thread->precise, RELAXED) ||
           *(riffle_frame *const volatile *)&thread->context->frames != NULL;
}

void thread_capture(struct thread *thread) {
    struct stack *stack = thread->stack;
    thread->switched = false;
    stack->capture.stale = false;
    stack->frames = RIFFLE_CONTEXT->frames;
    thread_follow_stack(thread, (uintptr_t)__builtin_frame_address(0));
    if (thread->precise && !range_holds(stack->range, thread->guard - 1)) {
        stack->capture.count = stack->capture.stack_bytes = 0;
    } else {
        capture_take(&stack->capture, thread->space, stack->range,
                     thread->precise ? thread->guard : stack->range.end);
    }
}
