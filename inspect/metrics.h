/* The metrics, in version 0.0.4 of Prometheus's text format. They are read without a lock, so two
 * figures may be from different moments; but a histogram's buckets agree with its count. */
#ifndef INSPECT_METRICS_H
#define INSPECT_METRICS_H

#include "collect/collector.h"
#include "inspect/output.h"
#include "inspect/stats.h"

/* One heap. */
struct metrics_source {
    const char *label; /* of its series; "" for none */
    const struct stats *stats;
    const struct collector *collector;
    uint64_t allocation_rate, outside_bytes, table_bytes;
};

typedef struct metrics_source metrics_source_fn(const void *heaps, size_t index);

/* The format wants all series of a metric together, so each heap is asked once for each metric. */
void metrics_write(struct output *output, metrics_source_fn *source, const void *heaps,
                   size_t count);

#endif
