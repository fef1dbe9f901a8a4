/* serve: the latency of the same service as `cache`, below its capacity.
 *
 * Warms up with 600,000 requests, then times 1,500,000, of which one is due every 10 us. */
#include "harness/report.h"
#include "harness/workload.h"
#include "workloads/table.h"

static uint64_t serve_run(const struct config *config) {
    struct latencies latencies = latencies_create(config_operations(config, 1500000));
    struct table table = table_fill(config_objects(config, TABLE_SLOTS), 0);
    uint64_t sum = table_serve(&table, config_operations(config, 600000));
    sum += table_serve_paced(&table, SERVE_PACE, latencies);
    report_add_latencies(latencies);
    return sum;
}

const struct workload serve_workload = {"serve", 1024, 1, serve_run};
