/* The kinds of thing that the cost suite measures. Each has the checksum 0, and checks its own
 * objects. */
#include "harness/workload.h"

extern const struct workload roots_cost, root_slots_cost, handles_cost, pins_cost, finalizers_cost,
    weak_handles_cost, weak_fields_cost, fibers_cost, threads_cost, types_cost, large_objects_cost,
    holes_cost, stack_depth_cost, coroutines_cost;

const struct workload *const workloads[] = {
    &roots_cost,         &root_slots_cost,  &handles_cost,     &pins_cost,       &finalizers_cost,
    &weak_handles_cost,  &weak_fields_cost, &fibers_cost,      &threads_cost,    &types_cost,
    &large_objects_cost, &holes_cost,       &stack_depth_cost, &coroutines_cost, NULL,
};
