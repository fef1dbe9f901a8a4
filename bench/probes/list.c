/* Measurements of Riffle alone. Most run by the clock or by the collector's progress, and so have
 * the checksum 0. */
#include "harness/workload.h"

extern const struct workload pauses_probe, parked_probe, beside_spin_probe, beside_bulk_probe,
    full_probe, overload_probe, live_probe, overhead_probe, small_probe, idle_probe, fibers_probe,
    trees_workload, young_probe, replace_probe, handles_probe, pins_probe, switches_probe,
    lru_fixed_probe, lru_movable_probe, finalize_each_probe, finalize_type_probe, locks_probe,
    connections_probe, connections_scoped_probe, bursts_probe, bursts_scoped_probe, joiner_probe,
    joiner_scoped_probe, slots_probe;

const struct workload *const workloads[] = {
    &pauses_probe,        &parked_probe,        &beside_spin_probe,
    &beside_bulk_probe,   &full_probe,          &overload_probe,
    &live_probe,          &overhead_probe,      &small_probe,
    &idle_probe,          &fibers_probe,        &trees_workload,
    &young_probe,         &replace_probe,       &handles_probe,
    &pins_probe,          &switches_probe,      &lru_fixed_probe,
    &lru_movable_probe,   &finalize_each_probe, &finalize_type_probe,
    &locks_probe,         &connections_probe,   &connections_scoped_probe,
    &bursts_probe,        &bursts_scoped_probe, &joiner_probe,
    &joiner_scoped_probe, &slots_probe,         NULL,
};
