#include "inspect/sampling.h"

#include "os/callers.h"

/* How many of the library's frames may lie between heap_allocate and the program. */
#define MAX_OWN_FRAMES 4

struct unwinding {
    uintptr_t caller;
    size_t seen; /* frames since that one */
    struct call_stack stack;
};

static bool function_allocates(uintptr_t function) {
    const uintptr_t entries[] = {
        (uintptr_t)riffle_allocate_slow_, (uintptr_t)riffle_new_array_slow_,
        (uintptr_t)riffle_new_flex,       (uintptr_t)riffle_new_raw_slow_,
        (uintptr_t)riffle_new_refs32,     (uintptr_t)riffle_ephemeron_new,
        (uintptr_t)riffle_strdup,         (uintptr_t)riffle_clone,
        (uintptr_t)riffle_resize,         (uintptr_t)riffle_escape,
        (uintptr_t)riffle_grow,           (uintptr_t)riffle_new_words_,
    };
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        found |= function == entries[i];
    }
    return found;
}

/* Leaves out the library's frames, so that a stack starts where the program asked. */
static _Unwind_Reason_Code frame_note(struct _Unwind_Context *context, void *argument) {
    struct unwinding *unwinding = argument;
    struct call_stack *stack = &unwinding->stack;
    uintptr_t address = _Unwind_GetIP(context);
    if (!address || (!unwinding->seen && address != unwinding->caller)) {
        return _URC_NO_REASON;
    }
    stack->frames[stack->depth++] = address;
    if (unwinding->seen++ < MAX_OWN_FRAMES && function_allocates(_Unwind_GetRegionStart(context))) {
        stack->depth = 0;
    }
    return stack->depth < PROFILE_MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static NEVER_INLINE void sample_take(struct profile *profile, struct sampled sampled) {
    struct unwinding unwinding = {.caller = (uintptr_t)sampled.caller};
    callers_walk(frame_note, &unwinding);
    if (!unwinding.stack.depth) {
        unwinding.stack.frames[unwinding.stack.depth++] = unwinding.caller;
    }
    profile_add(profile, &unwinding.stack, sampled.object, sampled.size);
}

size_t sampling_suspend(struct profile *profile, struct thread *thread) {
    uintptr_t top = RIFFLE_CONTEXT->top;
    uintptr_t point = thread->sample_at;
    thread->sample_at = NO_SAMPLE;
    /* Without a top, the buffer that the point was measured in has been retired. */
    return top && point != NO_SAMPLE ? size_less(point, top) : profile_draw(profile);
}

void sampling_resume(struct profile *profile, struct thread *thread, size_t distance,
                     struct sampled candidate) {
    if (candidate.size > distance) {
        sample_take(profile, candidate);
        distance = profile_draw(profile);
    } else {
        distance -= candidate.size;
    }
    uintptr_t top = RIFFLE_CONTEXT->top;
    thread->sample_at = top ? top + distance : NO_SAMPLE;
    if (thread->sample_at < tlab_limit(&thread->tlab, thread->space)) {
        thread_publish_limit(thread, thread->sample_at);
    }
}
