#include "api/fork.h"

#include "os/clock.h"
#include "regions/commit.h"
#include "threads/handshake.h"
#include "threads/latch.h"

/* After a fork, cycles get as long as it held them up, but at most this, before the next fork may
 * suspend them. Otherwise forks in a loop would starve them. */
#define LONGEST_RESPITE (10 * MILLISECOND)

/* Under the list's lock. */
static uint64_t began, respite_end;

/* Both in rising rank. No thread waits for one of the first outside a blocking scope, and a thread
 * that holds one may need a pause to end, so they are taken before the threads are stopped. */
static const size_t outer_locks[] = {
    offsetof(riffle_heap, control.collecting),
    offsetof(riffle_heap, observers.events.lock),
};
static const size_t inner_locks[] = {
    offsetof(riffle_heap, observers.profile.lock),
    offsetof(riffle_heap, control.starting),
    offsetof(riffle_heap, control.demands.lock),
    offsetof(riffle_heap, control.finalizing.lock),
    offsetof(riffle_heap, collector.world.lock),
    offsetof(riffle_heap, collector.world.stacks.lock),
    offsetof(riffle_heap, collector.world.absences.lock),
    offsetof(riffle_heap, collector.coroutines.lock),
    offsetof(riffle_heap, collector.pins.shards),
    offsetof(riffle_heap, collector.finalizers.lock),
    offsetof(riffle_heap, collector.roots[ROOTS_STRONG].lock),
    offsetof(riffle_heap, collector.roots[ROOTS_WEAK].lock),
    offsetof(riffle_heap, collector.roots[ROOTS_FINALIZABLE].lock),
    offsetof(riffle_heap, collector.free_set.release_lock),
    offsetof(riffle_heap, collector.free_set.lock),
};

static void each_lock(const struct heap_list *heaps, const size_t *offsets, size_t count,
                      void (*apply)(struct lock *)) {
    for (size_t i = 0; i < count; i++) {
        riffle_heap *heap = NULL;
        LIST_FOREACH (heap, heaps, link) {
            bool pins = offsets[i] == offsetof(riffle_heap, collector.pins.shards);
            for (size_t n = 0; n < (pins ? PIN_SHARDS : 1); n++) {
                apply((struct lock *)((uintptr_t)heap + offsets[i] + n * sizeof(struct pin_shard)));
            }
        }
    }
}

void fork_begin(const struct heap_list *heaps) {
    riffle_heap *heap = NULL;
    LIST_FOREACH (heap, heaps, link) {
        if (pacer_is_cycling(&heap->control.pacer) && clock_now() < respite_end) {
            event_sleep_until(respite_end);
        }
        FETCH_ADD(&heap->control.borrowers, 1, RELEASE);
        demands_set_forking(&heap->control.demands, true);
        waiting_begin(&heap->collector.world);
    }
    each_lock(heaps, outer_locks, COUNT_OF(outer_locks), lock_acquire);
    began = clock_now();
    latches_bar();
    LIST_FOREACH (heap, heaps, link) {
        waiting_end(&(struct world *){&heap->collector.world});
        latches_drain(&heap->collector.world);
    }
    LIST_FOREACH (heap, heaps, link) {
        if (heap->control.suspended_at) {
            world_stop(&heap->collector.world);
        }
    }
    each_lock(heaps, inner_locks, COUNT_OF(inner_locks), lock_acquire);
    lock_acquire(&types_lock);
}

/* Dropping a root is a store, and has its barrier: the object may have gone from there to a place
 * that marking has passed. */
static void heap_forget_other_threads(riffle_heap *heap) {
    struct collector *collector = &heap->collector;
    bool marking = collector->world.barriers.marking != MARKING_OFF;
    world_forget_other_threads(&collector->world);
    roots_forget_other_threads(&collector->roots[ROOTS_STRONG], marking ? marker_revive_slot : NULL,
                               &collector->marker);
    collector->finalizers.all_due = 0;
    ledger_forked(&heap->verifier.ledger);
    large_drop_claims(&collector->free_set);
    commit_drop_pieces(&collector->free_set);
    control_forget_threads(&heap->control);
    observers_forked(&heap->observers);
}

void fork_end(const struct heap_list *heaps, bool child) {
    lock_release(&types_lock);
    each_lock(heaps, inner_locks, COUNT_OF(inner_locks), lock_release);
    riffle_heap *heap = NULL;
    LIST_FOREACH (heap, heaps, link) {
        heap->collector.free_set.forked_in = heap->collector.free_set.cycle;
        if (child) {
            heap_forget_other_threads(heap);
        } else {
            demands_set_forking(&heap->control.demands, false);
            FETCH_SUB(&heap->control.borrowers, 1, RELEASE);
        }
        if (heap->control.suspended_at) {
            world_release(&heap->collector.world);
        }
    }
    latches_unbar();
    each_lock(heaps, outer_locks, COUNT_OF(outer_locks), lock_release);
    LIST_FOREACH (heap, heaps, link) {
        event_signal(&heap->control.wake);
    }
    uint64_t now = clock_now();
    respite_end = now + size_min(now - began, LONGEST_RESPITE);
}
