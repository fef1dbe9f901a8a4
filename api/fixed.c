/* Fixed objects, and the way from a pointer back to its object. */
#include "api/heap.h"

#include <riffle/glue.h>
#include <sched.h>

#include "regions/bitmap.h"
#include "regions/locate.h"

/* The caller holds the object, so it will not be copied in this cycle (see identity.c). */
void *riffle_fix_(const void *object) {
    THREAD_ENTER(thread, "fix an object");
    if (space_holds(&collector_of(thread)->space, (ref_t)object)) {
        types_expect_inner();
        FETCH_OR(header_place((ref_t)object), HEADER_FIXED, RELAXED);
    }
    return (void *)(uintptr_t)object;
}

/* The sweep may be turning a region's marks into live bits, and the marks are cleared last, so they
 * are asked first. Once marking is over, whatever a thread holds in a condemned buffer has a mark,
 * and those buffers, which are being swept, are left alone. */
static ref_t object_under(const struct space *space, uintptr_t pointer) {
    uint8_t epochs = context_marking() ? EPOCH_ANY : LOAD(&space->epoch, RELAXED);
    ref_t object = locate_inexact(space, pointer, SLOT_INNER, MARKED_RECORDS);
    if (space_is_movable(space,
                         align_up(pointer, WORD))) { /* cleared marks publish the live bits */
        (void)LOAD(bitmap_place(space, BITMAP_MARK, pointer - 1), ACQUIRE);
    }
    return object ? object
                  : locate_inexact(space, pointer, SLOT_INNER,
                                   (struct records){.bitmap = BITMAP_LIVE, .epochs = epochs});
}

/* A bit that is being cleared may lead to memory that is being reused, so an answer counts only if
 * it comes twice. While objects move, a copy has no bit for a moment after it is published. */
void *riffle_base(const void *pointer) {
    THREAD_ENTER(thread, "find an object");
    THREAD_GUARD(thread);
    const struct space *space = &collector_of(thread)->space;
    if ((uintptr_t)pointer - 1 - space->base >= space->size) {
        return NULL;
    }
    for (ref_t before = object_under(space, (uintptr_t)pointer);;) {
        bool moving = RIFFLE_CONTEXT->forwarding;
        ref_t object = object_under(space, (uintptr_t)pointer);
        if (object == before && (object || !moving)) {
            riffle_keep_alive(pointer);
            return object <= (uintptr_t)pointer ? (void *)object : NULL;
        }
        if (!object) {
            thread_poll(thread);
            sched_yield();
        }
        before = object;
    }
}

void *riffle_start_(const void *pointer) {
    THREAD_ENTER(thread, "find an object");
    bool exact = word_is_exact(&collector_of(thread)->space, (uintptr_t)pointer, SLOT_LOOSE);
    void *object = exact ? NULL : riffle_base(pointer);
    return object ? object : (void *)(uintptr_t)pointer;
}
