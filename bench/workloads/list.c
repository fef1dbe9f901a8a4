/* The workloads that run on every memory manager. */
#include "harness/workload.h"

extern const struct workload trees_workload, cache_workload, serve_workload, window_workload,
    fragment_workload, sessions_workload, larson_workload, handoff_workload, humongous_workload,
    foreign_workload, crowd_workload, persistent_workload, broker_workload, sidecar_workload,
    interpreter_workload;

const struct workload *const workloads[] = {
    &trees_workload,     &cache_workload,    &serve_workload,       &window_workload,
    &fragment_workload,  &sessions_workload, &larson_workload,      &handoff_workload,
    &humongous_workload, &foreign_workload,  &crowd_workload,       &persistent_workload,
    &broker_workload,    &sidecar_workload,  &interpreter_workload, NULL,
};
