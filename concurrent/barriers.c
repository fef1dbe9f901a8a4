/* The barriers' slow paths. None is a safepoint, so the state in the context holds throughout. */
#include "concurrent/barriers.h"

#include <errno.h>
#include <string.h>

#include "base/report.h"
#include "collect/pinning.h"
#include "threads/frames.h"

static struct collector *current_collector(void) {
    return collector_of(thread_current());
}

static bool reference_is_collected(ref_t ref) {
    return RIFFLE_CONTEXT->forwarding && space_is_collected(&current_collector()->space, ref);
}

static ref_t reference_resolve(ref_t ref) {
    int saved_errno = errno;
    ref = evacuator_resolve(current_collector()->evacuator, thread_current(), ref);
    errno = saved_errno;
    return ref;
}

/* Heals by CAS: a plain store could undo a store that another thread has made since the load. */
static ref_t slot_resolve(const void *slot, enum slot_kind kind, ref_t stale) {
    ref_t ref = reference_is_collected(stale) ? reference_resolve(stale) : stale;
    if (ref != stale) {
        breakpoint(&current_collector()->listeners, BREAK_BEFORE_HEAL, stale);
        slot_swap(RIFFLE_CONTEXT->base, (void *)(uintptr_t)slot, kind, stale, ref);
    }
    return ref;
}

/* A slot outside the heap may be no root at present, and then hold anything. */
static void reference_keep(const void *slot, ref_t ref) {
    struct marker *marker = &current_collector()->marker;
    if ((uintptr_t)slot - marker->space->base < marker->space->size) {
        marker_keep(marker, thread_current(), ref);
    } else {
        marker_keep_if_object(marker, thread_current(), ref);
    }
}

/* Until its stack is marked, a thread marks what it stores (cycle.c says why). */
static void value_keep(const void *slot, const void *value) {
    if (RIFFLE_CONTEXT->marking == MARKING_ENTERING) {
        reference_keep(slot, (ref_t)value);
    }
}

static bool reference_is_dead(ref_t ref) {
    if (!RIFFLE_CONTEXT->marking) {
        return false;
    }
    const struct marker *marker = &current_collector()->marker;
    return marker_is_closed(marker) && marker_wants(marker, ref);
}

/* The snapshot does not hold a weak slot's object, so a load during marking must add it. */
static bool weak_revive(ref_t ref) {
    if (!RIFFLE_CONTEXT->marking) {
        return true;
    }
    breakpoint(&current_collector()->listeners, BREAK_WEAK_LOADED, ref);
    return marker_keep(&current_collector()->marker, thread_current(), ref);
}

void *riffle_load_slow_(const void *slot, unsigned kind) {
    THREAD_CALL();
    ref_t ref = slot_read(RIFFLE_CONTEXT->base, slot, kind);
    if (slot_is_weak(kind)) {
        return (void *)(weak_revive(ref) ? slot_resolve(slot, SLOT_WEAK, ref) : 0);
    }
    if (UNLIKELY(RIFFLE_CONTEXT->forwarding == RIFFLE_EVERY_LOAD_)) {
        reference_keep(slot, ref); /* see thread_marks_all_it_holds */
    }
    return (void *)slot_resolve(slot, kind, ref);
}

static void slot_keep(const void *slot, enum slot_kind kind) {
    ref_t ref = slot_is_weak(kind) ? 0 : slot_read(RIFFLE_CONTEXT->base, slot, kind);
    if (ref) {
        reference_keep(slot, ref);
    }
}

void riffle_store_marking_(void *slot, unsigned kind, const void *value) {
    THREAD_CALL();
    if (LIKELY(RIFFLE_CONTEXT->marking)) { /* unless the context was only armed */
        slot_keep(slot, kind);
        value_keep(slot, value);
    }
}

void riffle_store_slow_(void *slot, unsigned kind) {
    riffle_store_marking_(slot, kind, NULL);
}

uint32_t riffle_narrow_slow_(const void *value) {
    CHECK(thread_current(), "a thread that is not attached stored a narrow reference");
    const struct space *space = &current_collector()->space;
    CHECK(space->narrow, "a RIFFLE_REF32 cannot be used in a heap of over 32g; lower max_heap");
    CHECK(space_holds(space, (ref_t)value),
          "a RIFFLE_REF32 holds NULL or an object of its heap, and %p is neither; use a RIFFLE_REF",
          value);
    return narrow_encode(space->base, (ref_t)value);
}

/* What a load would give, short of copying. `expected` is in to-space, so a slot's object that has
 * not been forwarded is another object. */
static ref_t reference_as_seen(ref_t ref, enum slot_kind kind) {
    if (slot_is_weak(kind) && reference_is_dead(ref)) {
        return 0;
    }
    return reference_is_collected(ref) ? object_resolve(ref, RIFFLE_CONTEXT->base) : ref;
}

static void value_check(const void *value, enum slot_kind kind) {
    if (kind == SLOT_NARROW) {
        (void)riffle_narrow_(value);
    }
}

/* Gives what the slot held, which is `old` if the swap was made. */
static ref_t slot_try_swap(void *slot, enum slot_kind kind, ref_t old, const void *value) {
    if (RIFFLE_CONTEXT->marking && !slot_is_weak(kind)) {
        reference_keep(slot, old);
    }
    return slot_swap(RIFFLE_CONTEXT->base, slot, kind, old, (ref_t)value);
}

static void swap_prepare(void *slot, enum slot_kind kind, const void *value) {
    value_check(value, kind);
    value_keep(slot, value);
    riffle_dirty_card_(slot);
}

bool riffle_cas_(void *slot, unsigned kind, const void *expected, const void *desired) {
    THREAD_CALL();
    value_check(expected, kind);
    swap_prepare(slot, kind, desired);
    ref_t tried = slot_read(RIFFLE_CONTEXT->base, slot, kind);
    while (reference_as_seen(tried, kind) == (ref_t)expected) {
        ref_t seen = slot_try_swap(slot, kind, tried, desired);
        if (seen == tried) {
            return true;
        }
        tried = seen;
    }
    return false;
}

void *riffle_exchange_(void *slot, unsigned kind, const void *value) {
    THREAD_CALL();
    swap_prepare(slot, kind, value);
    ref_t ref = slot_read(RIFFLE_CONTEXT->base, slot, kind);
    for (ref_t seen; (seen = slot_try_swap(slot, kind, ref, value)) != ref;) {
        ref = seen;
    }
    if (slot_is_weak(kind) && !weak_revive(ref)) {
        return NULL;
    }
    return (void *)(reference_is_collected(ref) ? reference_resolve(ref) : ref);
}

static void range_before_store(uintptr_t start, size_t count, enum slot_kind kind) {
    uintptr_t end = start + count * slot_size(kind);
    for (uintptr_t slot = start; RIFFLE_CONTEXT->marking && slot < end; slot += slot_size(kind)) {
        slot_keep((void *)slot, kind);
    }
    for (uintptr_t slot = start; slot < end; slot = align_down(slot, CARD_SIZE) + CARD_SIZE) {
        riffle_dirty_card_((void *)slot);
    }
}

/* Each value passes the load barrier, since the update may be past the destination already. */
ALWAYS_INLINE void slots_copy(uintptr_t to, uintptr_t from, size_t count, enum slot_kind kind) {
    size_t size = count * slot_size(kind);
    bool backwards = to - from < size;
    size_t step = backwards ? -slot_size(kind) : slot_size(kind);
    for (size_t at = backwards ? size + step : 0; count--; at += step) {
        void *value = riffle_load_((const void *)(from + at), kind);
        value_keep((void *)(to + at), value);
        slot_write(RIFFLE_CONTEXT->base, (void *)(to + at), kind, (ref_t)value);
    }
}

void barrier_copy(uintptr_t to, uintptr_t from, size_t count, enum slot_kind kind) {
    range_before_store(to, count, kind);
    if (kind == SLOT_WIDE) {
        slots_copy(to, from, count, SLOT_WIDE);
    } else {
        slots_copy(to, from, count, SLOT_NARROW);
    }
}

void barrier_fill(slot_t *to, ref_t value, size_t count) {
    range_before_store((uintptr_t)to, count, SLOT_WIDE);
    value_keep(to, (void *)value);
    for (size_t i = 0; i < count; i++) {
        STORE(&to[i], value, RELEASE);
    }
}

/* A worker may be reading the new object's slots, so they never hold a torn or a stale word. */
struct cloning {
    uintptr_t copied; /* in the original */
    uintptr_t shift;  /* from the original to the clone */
};

static void cloning_reach(struct cloning *cloning, uintptr_t end) {
    if (end > cloning->copied) {
        memcpy((void *)(cloning->copied + cloning->shift), (const void *)cloning->copied,
               end - cloning->copied);
    }
    cloning->copied = end;
}

static inline void slot_clone(void *argument, void *slot, enum slot_kind kind) {
    struct cloning *cloning = argument;
    cloning_reach(cloning, (uintptr_t)slot);
    riffle_store_((void *)((uintptr_t)slot + cloning->shift), kind, riffle_load_(slot, kind));
    cloning->copied += slot_size(kind);
}

void barrier_copy_object(ref_t to, ref_t from, struct range offsets) {
    struct range piece = {from + offsets.start, from + offsets.end};
    struct cloning cloning = {piece.start, to - from};
    object_visit_within(from, type_of(header_load(from)), piece, slot_clone, &cloning);
    cloning_reach(&cloning, piece.end);
}

/* Not reference_is_collected: the thread's context may be out of date, or not filled in yet. */
static void frame_slot_heal(void *argument, void *slot, enum slot_kind kind) {
    struct thread *thread = argument;
    ref_t ref = slot_read(thread->space->base, slot, kind);
    if (space_is_collected(thread->space, ref)) {
        ref_t moved = evacuator_resolve(collector_of(thread)->evacuator, thread, ref);
        if (moved != ref) {
            slot_write(thread->space->base, slot, kind, moved);
        }
    }
}

void barrier_pin_stack(struct thread *thread, const struct stack *stack, bool words) {
    if (words) {
        pinning_read_capture(collector_of(thread), &stack->capture);
    }
    frames_visit(stack->frames, frame_slot_heal, thread);
}
