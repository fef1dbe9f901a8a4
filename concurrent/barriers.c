/* The barriers' slow paths. None is a safepoint, so the state in the context holds throughout. */
#include "concurrent/barriers.h"

#include <errno.h>
#include <sched.h>
#include <string.h>

#include "base/report.h"
#include "os/clock.h"
#include "threads/frames.h"

/* How long a thread with frames waits to be allowed to copy. After that what they hold stays. */
#define COPY_PATIENCE (200 * MICROSECOND)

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

static bool reference_is_dead(ref_t ref) {
    if (!RIFFLE_CONTEXT->clearing) {
        return false;
    }
    breakpoint(&current_collector()->listeners, BREAK_WEAK_LOADED, ref);
    return marker_wants(&current_collector()->marker, ref);
}

/* The snapshot does not hold a weak slot's object, so a load during marking must add it. */
static ref_t weak_revive(const void *slot, ref_t ref) {
    if (RIFFLE_CONTEXT->marking) {
        marker_keep(&current_collector()->marker, thread_current(), ref);
    }
    return slot_resolve(slot, SLOT_WEAK, ref);
}

void *riffle_load_slow_(const void *slot, unsigned kind) {
    ref_t ref = slot_read(RIFFLE_CONTEXT->base, slot, kind);
    if (!slot_is_weak(kind)) {
        return (void *)slot_resolve(slot, kind, ref);
    }
    return (void *)(reference_is_dead(ref) ? 0 : weak_revive(slot, ref));
}

void riffle_store_slow_(void *slot, unsigned kind) {
    ref_t ref = slot_is_weak(kind) ? 0 : slot_read(RIFFLE_CONTEXT->base, slot, kind);
    if (ref) {
        reference_keep(slot, ref);
    }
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

bool riffle_cas_(void *slot, unsigned kind, const void *expected, const void *desired) {
    value_check(expected, kind);
    value_check(desired, kind);
    riffle_dirty_card_(slot);
    ref_t tried = (ref_t)expected;
    for (ref_t seen;
         (seen = slot_swap(RIFFLE_CONTEXT->base, slot, kind, tried, (ref_t)desired)) != tried;
         tried = seen) {
        if (reference_as_seen(seen, kind) != (ref_t)expected) {
            return false;
        }
    }
    if (RIFFLE_CONTEXT->marking) {
        reference_keep(slot, tried);
    }
    return true;
}

void *riffle_exchange_(void *slot, unsigned kind, const void *value) {
    value_check(value, kind);
    riffle_dirty_card_(slot);
    uintptr_t base = RIFFLE_CONTEXT->base;
    ref_t ref = slot_read(base, slot, kind);
    for (ref_t seen; (seen = slot_swap(base, slot, kind, ref, (ref_t)value)) != ref;) {
        ref = seen;
    }
    if (RIFFLE_CONTEXT->marking) {
        reference_keep(slot, ref);
    }
    ref = reference_as_seen(ref, kind);
    return (void *)(reference_is_collected(ref) ? reference_resolve(ref) : ref);
}

static void range_before_store(uintptr_t start, size_t count, enum slot_kind kind) {
    uintptr_t end = start + count * slot_size(kind);
    for (uintptr_t slot = start; RIFFLE_CONTEXT->marking && slot < end; slot += slot_size(kind)) {
        riffle_store_slow_((void *)slot, kind);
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
        slot_write(RIFFLE_CONTEXT->base, (void *)(to + at), kind,
                   (ref_t)riffle_load_((const void *)(from + at), kind));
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

static void slot_catch_up(void *thread, void *slot, enum slot_kind kind) {
    ref_t ref = slot_read(RIFFLE_CONTEXT->base, slot, kind);
    if (RIFFLE_CONTEXT->marking) {
        marker_keep(&collector_of(thread)->marker, thread, ref);
    } else if (space_is_collected(&collector_of(thread)->space, ref)) {
        /* Not `forwarding`, which may have gone off since this thread claimed its frames. */
        slot_write(RIFFLE_CONTEXT->base, slot, kind, reference_resolve(ref));
    }
}

void barrier_catch_up(struct thread *thread, riffle_frame *frames) {
    const struct evacuator *evacuator = collector_of(thread)->evacuator;
    uint64_t deadline = clock_now() + COPY_PATIENCE;
    while (RIFFLE_CONTEXT->forwarding && !RIFFLE_CONTEXT->clearing &&
           !LOAD(&evacuator->may_copy, RELAXED) && clock_now() < deadline) {
        sched_yield();
    }
    frames_visit(frames, slot_catch_up, thread);
}
