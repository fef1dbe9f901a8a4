/* The barriers' slow paths. None is a safepoint, so the state in the context holds throughout. */
#include "concurrent/barriers.h"

#include <errno.h>
#include <string.h>

#include "base/report.h"
#include "collect/pinning.h"
#include "regions/frame_chunks.h"
#include "regions/locate.h"
#include "regions/word_pins.h"
#include "threads/frames.h"

static struct collector *current_collector(void) {
    return collector_of(thread_current());
}

/* The object that a slot's word stands for, if it may move in this cycle, or else 0. */
ALWAYS_INLINE ref_t word_collected(uintptr_t word, slot_kind_t kind) {
    return RIFFLE_CONTEXT->forwarding ? locate_collected(&current_collector()->space, word, kind)
                                      : 0;
}

/* The word as it is once its object is where it will stay. */
ALWAYS_INLINE uintptr_t word_resolve(uintptr_t word, slot_kind_t kind) {
    ref_t object = word_collected(word, kind);
    if (!object) {
        return word;
    }
    int saved_errno = errno;
    word += evacuator_resolve(current_collector()->evacuator, thread_current(), object) - object;
    sanitizer_acquire(&current_collector()->world.rounds);
    errno = saved_errno;
    return word;
}

/* Heals by CAS: a plain store could undo a store that another thread has made since the load. */
ALWAYS_INLINE uintptr_t slot_resolve(const void *slot, slot_kind_t kind, uintptr_t stale) {
    uintptr_t word = word_resolve(stale, kind);
    if (word != stale) {
        breakpoint(&current_collector()->listeners, BREAK_BEFORE_HEAL, stale);
        sanitizer_release(slot);
        slot_swap(RIFFLE_CONTEXT->base, (void *)(uintptr_t)slot, kind, stale, word);
    }
    return word;
}

/* A slot outside the heap may be no root at present, and then hold anything. */
ALWAYS_INLINE void word_keep(const void *slot, uintptr_t word, slot_kind_t kind) {
    struct marker *marker = &current_collector()->marker;
    if (slot_is_exact(kind) && (uintptr_t)slot - marker->space->base < marker->space->size) {
        satb_keep(marker, thread_current(), word);
    } else {
        satb_keep_if_object(marker, thread_current(), word, kind);
    }
}

void barrier_pin_word(uintptr_t word) {
    if (RIFFLE_CONTEXT->pinning) {
        const struct marker *marker = &current_collector()->marker;
        word_pins_add(marker->space, marker->condemned, word);
    }
}

/* Until its stack is marked, a thread marks what it stores (cycle.c says why). */
ALWAYS_INLINE void value_keep(const void *slot, uintptr_t word, slot_kind_t kind) {
    if (context_marking() == MARKING_ENTERING) {
        word_keep(slot, word, kind);
    }
    if (slot_is_conservative(kind)) {
        barrier_pin_word(word);
    }
}

/* A root that was added through a pointer of another type is read as the wrong kind of slot. */
static NEVER_INLINE void root_audit(const void *slot, slot_kind_t kind) {
    struct range place = {(uintptr_t)slot, (uintptr_t)slot + 1};
    slot_kind_t known = roots_find(&current_collector()->roots[ROOTS_STRONG], place).kind;
    CHECK(!known || (uint8_t)known == (uint8_t)slot_as_root(kind),
          "the %s slot at %p is a root of another kind; give riffle_root_add a pointer to the "
          "slot's own type, and not a void * or a pointer to a struct",
          slot_kind_name(kind), slot);
}

static inline void store_note(const void *slot, uintptr_t word, slot_kind_t kind) {
    if (UNLIKELY(RIFFLE_CONTEXT->audited)) {
        const struct auditor *auditor = &current_collector()->auditor;
        auditor->stored(auditor->argument, slot, word, thread_current()->task.id);
        if (slot_holds_numbers(kind) &&
            (uintptr_t)slot - RIFFLE_CONTEXT->base >= current_collector()->space.size) {
            root_audit(slot, kind);
        }
    }
}

/* For each word that a barrier gives to the program. */
ALWAYS_INLINE uintptr_t word_give(uintptr_t word) {
    if (RIFFLE_CONTEXT->watched) {
        watch_log(thread_current(), word);
    }
    return word;
}

/* A runtime may catch the fault of a null object, and leave by longjmp. So the slot is touched
 * before the thread counts as inside the library. */
#define BARRIER_CALL(slot) BARRIER_CALL_FROM(slot, __builtin_return_address(0))
#define BARRIER_CALL_FROM(slot, caller)                                                            \
    (void)LOAD((const riffle_half_ *)(slot), RELAXED);                                             \
    THREAD_CALL_FROM(caller)

static bool reference_is_dead(uintptr_t word, slot_kind_t kind) {
    if (!context_marking()) {
        return false;
    }
    const struct marker *marker = &current_collector()->marker;
    return satb_is_closed(marker) && marker_wants(marker, marker_target(marker, word, kind));
}

/* The snapshot does not hold a weak slot's object, so a load during marking must add it. */
static bool weak_revive(uintptr_t word, slot_kind_t kind) {
    if (!context_marking()) {
        return true;
    }
    struct marker *marker = &current_collector()->marker;
    breakpoint(marker->listeners, BREAK_WEAK_LOADED, word);
    return satb_keep(marker, thread_current(), marker_target(marker, word, kind));
}

ALWAYS_INLINE uintptr_t slot_load(const void *slot, slot_kind_t kind) {
    uintptr_t word = slot_read(RIFFLE_CONTEXT->base, slot, kind);
    sanitizer_acquire(slot);
    return word_give(
        slot_is_weak(kind) && !weak_revive(word, kind) ? 0 : slot_resolve(slot, kind, word));
}

static NEVER_INLINE uintptr_t word_load(const void *slot, slot_kind_t kind, const void *caller) {
    BARRIER_CALL_FROM(slot, caller);
    return kind == SLOT_WIDE ? slot_load(slot, SLOT_WIDE) : slot_load(slot, kind);
}

uint64_t riffle_load_from_(const void *slot, uint64_t kind, const void *caller) {
    uintptr_t word = kind == SLOT_WIDE ? LOAD((const slot_t *)slot, ACQUIRE) : 0;
    return watch_covers(word) && !sanitizers.races ? word : word_load(slot, kind, caller);
}

void *riffle_load_slow_(const void *slot, unsigned kind) {
    return (void *)riffle_load_from_(slot, kind, __builtin_return_address(0));
}

uint64_t riffle_load_word_slow_(const void *slot, uint64_t kind) {
    return word_load(slot, kind, __builtin_return_address(0));
}

bool barrier_weak_is_cleared(const slot_t *slot, slot_kind_t kind) {
    BARRIER_CALL(slot);
    ref_t ref = LOAD(slot, ACQUIRE);
    return !ref || reference_is_dead(ref, kind);
}

/* Outside marking, all that a weak slot still holds is alive, so a load revives nothing. A
 * coroutine's frame has no type that could tell a tagged slot's mask, so its object is kept. */
void barrier_copy_weak(slot_t *to, const slot_t *from, slot_kind_t kind) {
    struct marker *marker = &current_collector()->marker;
    if (context_marking() && (uintptr_t)to - marker->space->base < marker->space->size &&
        !(slot_is_tagged(kind) && frame_chunk_at(marker->space, (uintptr_t)to))) {
        riffle_dirty_card_(to);
        satb_store_weakly(marker, to, kind, LOAD(from, ACQUIRE));
    } else {
        riffle_store_(to, kind, (void *)barrier_load(from, kind));
    }
}

ALWAYS_INLINE void slot_keep(const void *slot, slot_kind_t kind) {
    uintptr_t word = slot_is_weak(kind) ? 0 : slot_read(RIFFLE_CONTEXT->base, slot, kind);
    if (word) {
        word_keep(slot, word, kind);
    }
}

void barrier_release_root(slot_t *slot, slot_kind_t kind) {
    if (context_marking()) {
        slot_keep(slot, kind);
    }
    (void)slot_load(slot, kind);
}

static void value_check(uintptr_t value, slot_kind_t kind) {
    if (slot_is_narrow(kind)) {
        (void)riffle_narrow_((const void *)value);
    }
}

void barrier_before_drop(const slot_t *slot) {
    if (context_marking()) {
        slot_keep(slot, SLOT_WIDE);
    }
}

/* A slot outside the heap may never have been written. */
bool barrier_is_outgrown(const void *slot, slot_kind_t kind) {
    const struct space *space = &current_collector()->space;
    return (uintptr_t)slot - space->base < space->size &&
           slot_read(space->base, slot, kind) == OUTGROWN_WORD;
}

ALWAYS_INLINE void slot_store(void *slot, slot_kind_t kind, uintptr_t value) {
    value_check(value, kind);
    CHECK(!RIFFLE_CONTEXT->audited || !barrier_is_outgrown(slot, kind),
          "the slot at %p " OUTGROWN_PROBLEM, slot);
    store_note(slot, value, kind);
    if (LIKELY(context_marking())) {
        slot_keep(slot, kind);
    }
    value_keep(slot, value, kind);
    riffle_dirty_card_(slot);
    sanitizer_release(slot);
    slot_write(RIFFLE_CONTEXT->base, slot, kind, value);
}

void riffle_store_from_(void *slot, uint64_t kind, uint64_t word, const void *caller) {
    BARRIER_CALL_FROM(slot, caller);
    STORE(&RIFFLE_CONTEXT->storing, NULL, RELAXED);
    if (LIKELY(kind == SLOT_WIDE)) {
        slot_store(slot, SLOT_WIDE, word);
    } else {
        slot_store(slot, kind, word);
    }
}

/* A JIT gives no mask, so whatever a tagged word seems to point to is kept. That does no harm. */
void riffle_store_barrier_(void *slot, unsigned kind, const void *value) {
    riffle_store_from_(slot, kind, (uintptr_t)value, __builtin_return_address(0));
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
static uintptr_t word_as_seen(uintptr_t word, slot_kind_t kind) {
    if (slot_is_weak(kind) && reference_is_dead(word, kind)) {
        return 0;
    }
    return RIFFLE_CONTEXT->forwarding ? locate_forwarded(&current_collector()->space, word, kind)
                                      : word;
}

/* Gives what the slot held, which is `old` if the swap was made. */
static uintptr_t slot_try_swap(void *slot, slot_kind_t kind, uintptr_t old, uintptr_t value) {
    if (context_marking() && !slot_is_weak(kind)) {
        word_keep(slot, old, kind);
    }
    sanitizer_release(slot);
    uintptr_t seen = slot_swap(RIFFLE_CONTEXT->base, slot, kind, old, value);
    sanitizer_acquire(slot);
    if (seen == old) {
        store_note(slot, value, kind);
    }
    return seen;
}

static void swap_prepare(void *slot, slot_kind_t kind, uintptr_t value) {
    value_check(value, kind);
    value_keep(slot, value, kind);
    riffle_dirty_card_(slot);
}

ALWAYS_INLINE bool slot_cas(void *slot, slot_kind_t kind, uintptr_t expected, uintptr_t desired) {
    value_check(expected, kind);
    swap_prepare(slot, kind, desired);
    uintptr_t tried = slot_read(RIFFLE_CONTEXT->base, slot, kind);
    while (word_as_seen(tried, kind) == expected) {
        uintptr_t seen = slot_try_swap(slot, kind, tried, desired);
        if (seen == tried) {
            return true;
        }
        tried = seen;
    }
    sanitizer_acquire(slot);
    return false;
}

bool riffle_cas_(void *slot, unsigned kind, const void *expected, const void *desired) {
    BARRIER_CALL(slot);
    return slot_cas(slot, kind, (uintptr_t)expected, (uintptr_t)desired);
}

bool riffle_cas_word_(void *slot, uint64_t kind, uint64_t expected, uint64_t desired) {
    BARRIER_CALL(slot);
    return slot_cas(slot, kind, expected, desired);
}

void *riffle_exchange_(void *slot, unsigned kind, const void *value) {
    BARRIER_CALL(slot);
    swap_prepare(slot, kind, (uintptr_t)value);
    uintptr_t word = slot_read(RIFFLE_CONTEXT->base, slot, kind);
    for (uintptr_t seen; (seen = slot_try_swap(slot, kind, word, (uintptr_t)value)) != word;) {
        word = seen;
    }
    return slot_is_weak(kind) && !weak_revive(word, kind)
               ? NULL
               : (void *)word_give(word_resolve(word, kind));
}

static void range_before_store(uintptr_t start, size_t count, slot_kind_t kind) {
    uintptr_t end = start + count * slot_size(kind);
    for (uintptr_t slot = start; context_marking() && slot < end; slot += slot_size(kind)) {
        slot_keep((void *)slot, kind);
    }
    for (uintptr_t slot = start; slot < end; slot = align_down(slot, CARD_SIZE) + CARD_SIZE) {
        riffle_dirty_card_((void *)slot);
    }
}

/* Each value passes the load barrier, since the update may be past the destination already. */
ALWAYS_INLINE void slots_copy(uintptr_t to, uintptr_t from, size_t count, slot_kind_t kind) {
    const bool watched = UNLIKELY(sanitizers.races);
    size_t size = count * slot_size(kind);
    bool backwards = to - from < size;
    size_t step = backwards ? -slot_size(kind) : slot_size(kind);
    for (size_t at = backwards ? size + step : 0; count--; at += step) {
        uintptr_t word = barrier_load((const void *)(from + at), kind);
        value_keep((void *)(to + at), word, kind);
        store_note((void *)(to + at), word, kind);
        if (watched) {
            races_acquire((void *)(from + at));
            races_release((void *)(to + at));
        }
        slot_write(RIFFLE_CONTEXT->base, (void *)(to + at), kind, word);
    }
}

void barrier_copy(uintptr_t to, uintptr_t from, size_t count, slot_kind_t kind) {
    range_before_store(to, count, kind);
    if (kind == SLOT_WIDE) {
        slots_copy(to, from, count, SLOT_WIDE);
    } else if (kind == SLOT_NARROW) {
        slots_copy(to, from, count, SLOT_NARROW);
    } else {
        slots_copy(to, from, count, kind);
    }
}

void barrier_fill(slot_t *to, ref_t value, size_t count) {
    range_before_store((uintptr_t)to, count, SLOT_WIDE);
    value_keep(to, value, SLOT_WIDE);
    for (size_t i = 0; sanitizers.races && i < count; i++) {
        races_release(&to[i]);
    }
    for (size_t i = 0; i < count; i++) {
        store_note(&to[i], value, SLOT_WIDE);
        STORE(&to[i], value, RELEASE);
    }
}

/* A worker may be reading the destination's slots, so they never hold a torn or a stale word. */
struct copying {
    uintptr_t copied; /* in the source */
    uintptr_t shift;  /* from the source to the destination */
};

static void copying_reach(struct copying *copying, uintptr_t end) {
    if (end > copying->copied) {
        memmove((void *)(copying->copied + copying->shift), (const void *)copying->copied,
                end - copying->copied);
    }
    copying->copied = end;
}

static inline void slot_copy(void *argument, void *slot, slot_kind_t kind) {
    struct copying *copying = argument;
    void *to = (void *)((uintptr_t)slot + copying->shift);
    copying_reach(copying, (uintptr_t)slot);
    uintptr_t word = slot_is_only_weak(kind) ? 0 : barrier_load(slot, kind);
    sanitizer_acquire(slot);
    sanitizer_release(to);
    if (slot_is_only_weak(kind)) {
        barrier_copy_weak(to, slot, kind);
    } else {
        riffle_store_(to, kind, (void *)word);
    }
    copying->copied += slot_size(kind);
}

void barrier_copy_object(ref_t to, ref_t from, struct range offsets) {
    struct range piece = {from + offsets.start, from + offsets.end};
    struct copying copying = {piece.start, to - from};
    object_visit_within(from, type_of(header_load(from)), piece, slot_copy, &copying);
    copying_reach(&copying, piece.end);
}

void barrier_copy_struct(uintptr_t to, uintptr_t from, const struct type_detail *detail,
                         size_t size) {
    struct copying copying = {from, to - from};
    runs_visit(from, detail->runs, detail->run_count, EVERYWHERE, slot_copy, &copying);
    copying_reach(&copying, from + size);
}

static inline void slot_clear(void *argument, void *slot, slot_kind_t kind) {
    uintptr_t *cleared = argument;
    memset((void *)*cleared, 0, (uintptr_t)slot - *cleared);
    riffle_store_(slot, kind, NULL);
    *cleared = (uintptr_t)slot + slot_size(kind);
}

void barrier_clear_object(ref_t object, struct range offsets) {
    struct range piece = {object + offsets.start, object + offsets.end};
    uintptr_t cleared = piece.start;
    object_visit_within(object, type_of(header_load(object)), piece, slot_clear, &cleared);
    memset((void *)cleared, 0, piece.end - cleared);
}

static void slot_mark_outgrown(void *unused, void *slot, slot_kind_t kind) {
    (void)unused;
    if (!slot_is_narrow(kind)) {
        riffle_store_(slot, kind, (void *)OUTGROWN_WORD);
    }
}

void barrier_mark_outgrown(ref_t array) {
    object_visit(array, type_of(header_load(array)), slot_mark_outgrown, NULL);
}

void barrier_clear_struct(uintptr_t start, const struct type_detail *detail, size_t size) {
    uintptr_t cleared = start;
    runs_visit(start, detail->runs, detail->run_count, EVERYWHERE, slot_clear, &cleared);
    memset((void *)cleared, 0, start + size - cleared);
}

/* Not word_collected: the thread's context may be out of date, or not filled in yet. */
static void frame_slot_heal(void *argument, void *slot, slot_kind_t kind) {
    struct thread *thread = argument;
    uintptr_t word = slot_read(thread->space->base, slot, kind);
    ref_t object = locate_collected(thread->space, word, kind);
    ref_t copy = object ? evacuator_resolve(collector_of(thread)->evacuator, thread, object) : 0;
    if (copy != object) {
        sanitizer_acquire(&thread->world->rounds);
        slot_write(thread->space->base, slot, kind, word - object + copy);
    }
}

void barrier_pin_stack(struct thread *thread, const struct stack *stack, bool words) {
    if (words) {
        pinning_read_capture(collector_of(thread), &stack->capture);
    }
    frames_visit(stack->frames, frame_slot_heal, thread);
}
