#include "collect/weak.h"

#include "os/clock.h"

#include "regions/assertions.h"

bool weak_is_needed(struct collector *collector) {
    bool young = !collector->marker.condemned.old;
    return LOAD(&collector->marker.found_weak, RELAXED) || collector->marker.ephemerons.waiting ||
           roots_any(&collector->roots[ROOTS_WEAK], young) ||
           roots_any(&collector->roots[ROOTS_FINALIZABLE], young);
}

_Static_assert(!(KINDS_WITH(TRAIT_WEAK) & KINDS_WITH(TRAIT_NARROW)),
               "a discovered slot is one bit for a whole word");

/* A discovered slot is one bit, with no kind. Its holder's type says which it is. */
static slot_kind_t discovered_kind(const struct space *space, const slot_t *slot) {
    if (!LOAD(&weak_words_exist, RELAXED)) {
        return SLOT_WEAK;
    }
    ref_t holder = locate_object(space, (uintptr_t)slot, ALL_RECORDS);
    const struct ref_run *run =
        holder ? type_run_at(type_of(header_load(holder)), (uintptr_t)slot - holder) : NULL;
    return run ? run->kind : SLOT_WEAK; /* a coroutine's frame has no type */
}

static void slot_clear(void *marker, void *slot, slot_kind_t kind) {
    marker_clear_if_unmarked(marker, slot, kind);
}

static void stripe_take_slots(struct collector *collector, struct stripe stripe, bool clear) {
    const struct space *space = &collector->space;
    size_t offset = stripe.range.start - space->base;
    uint8_t *flag = &space->weak_stripes[offset >> space->region_shift];
    if (!*flag) {
        return;
    }
    *flag = 0;
    uint64_t *word = &space->weak_slots[offset / WORD / 64];
    for (uintptr_t start = stripe.range.start; start < stripe.range.end;
         start += 64 * WORD, word++) {
        for (; *word; *word &= *word - 1) {
            if (clear) {
                slot_t *slot = (slot_t *)start + __builtin_ctzl(*word);
                slot_clear(&collector->marker, slot, discovered_kind(space, slot));
            }
        }
    }
}

static void stripe_clear(struct collector *collector, struct stripe stripe) {
    stripe_take_slots(collector, stripe, true);
}

static void stripe_forget(struct collector *collector, struct stripe stripe) {
    stripe_take_slots(collector, stripe, false);
}

static void discovered_clear(struct collector *collector) {
    struct marker *marker = &collector->marker;
    if (EXCHANGE(&marker->found_weak, false, RELAXED)) {
        collector_each_stripe(collector, stripe_clear);
    }
    for (riffle_ephemeron *pair; (pair = ephemerons_take(&marker->ephemerons)) != NULL;) {
        if (marker_wants(marker, pair->key)) {
            STORE(&pair->key, 0, RELAXED);
            STORE(&pair->value, 0, RELAXED);
        }
        ASSERT_OF(marker->space, (ref_t)pair, !marker_wants(marker, pair->value),
                  "to have had its value marked, since its key is alive");
    }
}

static bool handles_step(void *argument, unsigned worker) {
    struct collector *collector = argument;
    (void)worker;
    return roots_scan_next(&collector->roots[ROOTS_WEAK], slot_clear, &collector->marker);
}

/* Only a full collection may find a handle that has to be rewritten first. */
static bool handle_is_dead(void *argument, slot_t *handle) {
    const struct marker *marker = argument;
    return marker->condemned.epochs == EPOCH_ANY ? marker_read_if_unmarked(marker, handle) != 0
                                                 : marker_wants(marker, LOAD(handle, RELAXED));
}

static void handle_revive(void *marker, slot_t *handle) {
    marker_revive(marker, handle);
}

void weak_keep_ready(struct collector *collector) {
    finalizers_visit_ready(&collector->finalizers, collector->marker.condemned.old, handle_revive,
                           &collector->marker);
}

/* A weak slot in a dead object still leads to those that died with it. C++ reads it as null by this
 * flag, or one thread could lock an object whose destructor another is about to run. */
static void dead_flag(const struct finalizer *dead) {
    if (LOAD(&weak_members_exist, RELAXED)) {
        for (; dead; dead = dead->next) {
            FETCH_OR(header_place(*finalizer_handle(dead)), HEADER_DESTROYED, RELAXED);
        }
    }
}

void weak_process(struct collector *collector) {
    struct marker *marker = &collector->marker;
    ASSERT(!work_pool_has_work(&marker->pool) &&
               (collector->world.barriers.marking == MARKING_OFF || satb_is_closed(marker)),
           "marking to have closed, with no work queued, before weak slots are cleared");
    discovered_clear(collector);
    roots_begin_scan(&collector->roots[ROOTS_WEAK], !marker->condemned.old);
    collector_run(collector, (struct job){handles_step, NULL, collector}, NULL);
    breakpoint(&collector->listeners, BREAK_WEAK_CLEARED, 0);
    collector_stop_marking(collector, true);

    ASSERT(collector->world.barriers.marking == MARKING_OFF && !LOAD(&marker->found_weak, RELAXED),
           "weak slots to be cleared, and a handshake to follow, before anything is revived");
    marker->has_sources = false;
    uint64_t start = clock_now();
    uint64_t traced = LOAD(&marker->marked_bytes, RELAXED);
    bool all_due = LOAD(&collector->finalizers.all_due, RELAXED);
    struct finalizer *dead =
        finalizers_take_dead(&collector->finalizers, marker->space, marker->condemned.old,
                             all_due ? NULL : handle_is_dead, handle_revive, marker);
    collector_finish_marking(collector);
    discovered_clear(collector); /* the weak slots of what was revived */
    for (const struct finalizer *record = dead; ASSERTING && record; record = record->next) {
        ASSERT_OF(marker->space, *finalizer_handle(record),
                  !marker_wants(marker, *finalizer_handle(record)) &&
                      !work_pool_has_work(&marker->pool),
                  "to have been traced before its finalizer is made ready");
    }
    dead_flag(all_due ? NULL : dead);
    finalizers_queue(&collector->finalizers, dead, LOAD(&marker->marked_bytes, RELAXED) - traced);
    collector->finalizers.revival_ns = clock_now() - start;
}

void weak_abandon(struct collector *collector) {
    struct marker *marker = &collector->marker;
    if (EXCHANGE(&marker->found_weak, false, RELAXED)) {
        collector_each_stripe(collector, stripe_forget);
    }
    marker->ephemerons.pending = NULL;
    while (ephemerons_take(&marker->ephemerons)) {
    }
}
