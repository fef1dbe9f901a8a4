/* The metrics, in version 0.0.4 of Prometheus's text format. They are read without a lock, so two
 * figures may be from different moments; but a histogram's buckets agree with its count. */
#ifndef INSPECT_METRICS_H
#define INSPECT_METRICS_H

#include "collect/collector.h"
#include "inspect/output.h"
#include "inspect/stats.h"

/* What only the heap's policy knows. */
struct metrics_policy {
    uint64_t allocation_rate, outside_bytes, table_bytes;
};

void metrics_write(struct output *output, const struct stats *stats,
                   const struct collector *collector, struct metrics_policy policy);

#endif
