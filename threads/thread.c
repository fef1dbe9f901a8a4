#include "threads/thread.h"

__thread riffle_context RIFFLE_OWN_CONTEXT_;

riffle_context *riffle_inline_context_(void) {
    return RIFFLE_CONTEXT;
}

void thread_publish_tlab(const struct thread *thread) {
    const struct lab *lab = &thread->tlab.main;
    bool entering = thread->barriers.marking == MARKING_ENTERING;
    RIFFLE_CONTEXT->top = lab->top;
    RIFFLE_CONTEXT->fresh_start = lab->start;
    RIFFLE_CONTEXT->fresh_size = entering || thread->space->checks ? 0 : lab->end - lab->start;
    thread_publish_limit(thread, thread_marks_all_it_holds(thread)
                                     ? 1
                                     : size_min(tlab_limit(&thread->tlab), thread->sample_at));
}

void thread_fill_context(struct thread *thread) {
    const struct space *space = thread->space;
    struct barriers barriers = thread->barriers;
    riffle_context *context = RIFFLE_CONTEXT;
    context->marking = barriers.marking | (space->checks ? MARKING_AUDITED : 0);
    context->forwarding =
        thread_marks_all_it_holds(thread) ? RIFFLE_EVERY_LOAD_ : barriers.forwarding;
    context->narrow_size = space->narrow ? size_min(space->size, NARROW_LINEAR) : 0;
    context->region_shift = (uint8_t)space->region_shift;
    context->base = space->base;
    context->carded_size = barriers.cards ? space->size : 0;
    context->cards = barriers.cards;
    context->movable_size = space->movable_size;
    context->in_collection_set = space->in_collection_set;
    context->thread = thread;
    thread_publish_tlab(thread);
}

void thread_clear_context(void) {
    riffle_context *context = RIFFLE_CONTEXT;
    context->top = context->fresh_size = context->carded_size = 0;
    context->marking = context->forwarding = 0;
    context->frames = NULL;
    STORE(&context->limit, 1, RELAXED);
}

void thread_arm_context(struct thread *thread) {
    riffle_context *context = RIFFLE_CONTEXT;
    STORE(&thread->armed, true, RELAXED);
    context->fresh_size = 0;
    context->marking = MARKING_ON;
    context->forwarding = RIFFLE_EVERY_LOAD_;
    STORE(&context->limit, 0, RELAXED);
}

void thread_capture(struct thread *thread) {
    struct stack *stack = thread->stack;
    thread->words_at_switch = 0;
    thread->last_large = 0;
    stack->frames = RIFFLE_CONTEXT->frames;
    thread_follow_stack(thread, (uintptr_t)__builtin_frame_address(0));
    if (thread->precise && !range_holds(stack->range, thread->guard - 1)) {
        stack->capture.count = stack->capture.stack_bytes = 0;
        stack->capture.computing = false;
    } else {
        capture_take(&stack->capture, thread->space, stack->range,
                     thread->precise ? thread->guard : stack->range.end);
    }
}
