#include "threads/arming.h"

#include "os/fence.h"
#include "os/sanitizers.h"

/* Inline code reads the flags and `fresh_size` with plain loads, which follow an acquiring load or
 * a compiler barrier. An atomic one would cost each barrier an instruction. */
static UNSANITIZED void context_arm(volatile riffle_context *context) {
    context->slow_loads = RIFFLE_EVERY_LOAD_;
    context->slow_stores = 1;
    context->fresh_size = 0;
    context->limit = 0;
}

static UNSANITIZED bool context_is_armed(const volatile riffle_context *context) {
    return context->slow_loads == RIFFLE_EVERY_LOAD_ && context->slow_stores &&
           !context->fresh_size && !context->limit;
}

/* Whether the buffer's objects reach the top, which they do not inside an inline allocation. */
static bool buffer_is_whole(const struct lab *lab, uintptr_t top) {
    uintptr_t end = lab->top;
    for (ref_t object; end < top && end < lab->zeroed && (object = object_starting_at(end)) != 0;) {
        end = object_extent(object).end;
    }
    return end == top;
}

bool arming_set_absent(struct thread *thread, uintptr_t top, const void *storing) {
    const struct world *world = thread->world;
    struct absence facts = {.began = world->times.requested,
                            .storing = storing,
                            .heap_bytes = free_set_committed(world->free_set)};
    struct absence *absence = absence_begin(thread, facts, top);
    if (absence) {
        world_park(thread);
        watch_set_counted(thread, true); /* as world_park has it from now on */
        STORE(&thread->absence, absence, RELEASE);
    }
    return absence != NULL;
}

/* `busy` comes first. Once it has been seen clear, the thread can change its record no more. */
static bool thread_try(struct thread *thread) {
    const riffle_context *context = thread->context;
    if (LOAD(&context->busy, ACQUIRE) || !thread_is_ripe(thread) || !context_is_armed(context)) {
        return false;
    }
    uintptr_t top = LOAD(&context->top, RELAXED);
    return buffer_is_whole(&thread->tlab.main, top) &&
           arming_set_absent(thread, top, LOAD(&context->storing, RELAXED));
}

unsigned arming_attempt(struct world *world, bool *fenced) {
    bool any = false;
    struct thread *thread = NULL;
    LIST_FOREACH (thread, &world->awake, peers) {
        if (thread_is_ripe(thread)) {
            STORE(&thread->armed, true, RELAXED);
            context_arm(thread->context);
            any = true;
        }
    }
    *fenced = !any || fence_all_threads();
    unsigned absent = 0;
    for (struct thread *next = any && *fenced ? LIST_FIRST(&world->awake) : NULL; next;) {
        thread = next;
        next = LIST_NEXT(thread, peers);
        absent += thread_is_ripe(thread) && thread_try(thread);
    }
    if (absent) { /* a store that was seen to have ended has now landed, on any processor */
        (void)fence_all_threads();
    }
    return absent;
}
