/* Asking for collections, changing limits, and reading statistics. */
#include "api/heap.h"

#include "base/native.h"
#include "control/allocation.h"
#include "os/host.h"

void riffle_collect(riffle_heap *heap, riffle_collection kind) {
    control_request(&heap->control, kind == RIFFLE_COLLECT_FULL ? DEMAND_FULL : DEMAND_CYCLE);
}

void riffle_trim(riffle_heap *heap) {
    control_request(&heap->control, DEMAND_TRIM);
    riffle_blocking_begin();
    host_trim_malloc();
    riffle_blocking_end();
}

void riffle_set_soft_max_heap(riffle_heap *heap, size_t bytes) {
    pacer_set_soft_max(&heap->control.pacer, size_max(bytes, MIN_HEAP_SIZE));
    (void)control_start(&heap->control);
}

void riffle_add_outside_bytes(riffle_heap *heap, ptrdiff_t bytes) {
    THREAD_CALL();
    (void)control_start(&heap->control);
    if (pacer_add_outside(&heap->control.pacer, bytes)) {
        allocation_restrain(&heap->control, (size_t)bytes);
    }
}

void riffle_on_out_of_memory(riffle_heap *heap, riffle_out_of_memory_fn *callback, void *argument) {
    lock_acquire(&heap->control.demands.lock);
    heap->out_of_memory = callback;
    heap->out_of_memory_argument = argument;
    lock_release(&heap->control.demands.lock);
}

uint64_t riffle_stat(riffle_heap *heap, riffle_stat_id id) {
    const struct stats *stats = &heap->observers.stats;
    const struct collector *collector = &heap->collector;
    const uint64_t *const places[] = {
        [RIFFLE_STAT_CONCURRENT_CYCLES] = &stats->concurrent_cycles,
        [RIFFLE_STAT_DEGENERATED_CYCLES] = &stats->degenerated_cycles,
        [RIFFLE_STAT_FULL_CYCLES] = &stats->full_cycles,
        [RIFFLE_STAT_EVACUATED_BYTES] = &collector->world.evacuated_bytes,
        [RIFFLE_STAT_USED_BYTES] = &collector->free_set.used,
        [RIFFLE_STAT_COMMITTED_BYTES] = &collector->free_set.committed,
        [RIFFLE_STAT_PAUSES] = &stats->pauses.count,
        [RIFFLE_STAT_PAUSE_NS] = &stats->pauses.total_ns,
        [RIFFLE_STAT_MAX_PAUSE_NS] = &stats->pauses.max_ns,
        [RIFFLE_STAT_STALL_NS] = &stats->stalls.total_ns,
        [RIFFLE_STAT_MAX_STALL_NS] = &stats->stalls.max_ns,
        [RIFFLE_STAT_STALLS] = &stats->stalls.count,
        [RIFFLE_STAT_YOUNG_CYCLES] = &stats->young_cycles,
        [RIFFLE_STAT_SAFEPOINT_NS] = &stats->safepoints.total_ns,
        [RIFFLE_STAT_MAX_SAFEPOINT_NS] = &stats->safepoints.max_ns,
        [RIFFLE_STAT_ALLOCATED_BYTES] = &collector->free_set.allocated,
        [RIFFLE_STAT_LIVE_BYTES] = &collector->live_bytes,
        [RIFFLE_STAT_MAX_HEAP_BYTES] = &collector->free_set.max_heap,
        [RIFFLE_STAT_HANDSHAKES] = &collector->world.answer_times.count,
        [RIFFLE_STAT_HANDSHAKE_NS] = &collector->world.answer_times.total_ns,
        [RIFFLE_STAT_MAX_HANDSHAKE_NS] = &collector->world.answer_times.max_ns,
        [RIFFLE_STAT_STRAGGLERS] = &collector->world.absences.stragglers,
    };
    switch (id) {
    case RIFFLE_STAT_OUTSIDE_BYTES:
        return outside_bytes(&heap->control.pacer.outside);
    case RIFFLE_STAT_TABLE_BYTES:
        return control_table_bytes(&heap->control);
    case RIFFLE_STAT_RECORD_BYTES:
        return native_bytes();
    default:
        return (size_t)id < COUNT_OF(places) && places[id] ? LOAD(places[id], RELAXED) : 0;
    }
}
