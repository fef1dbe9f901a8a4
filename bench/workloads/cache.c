/* cache: the throughput of a service with a large live set.
 *
 * Fills a table of 1,000,000 entries and serves 3,000,000 requests, both split between the
 * threads. sidecar is the same with 10,000 entries: a busy service with under 4 MB live. */
#include "harness/report.h"
#include "harness/threads.h"
#include "harness/workload.h"
#include "workloads/table.h"

static uint64_t cache_thread(const void *argument, unsigned index) {
    const struct config *config = argument;
    struct table table = table_fill(config_objects(config, TABLE_SLOTS), index);
    uint32_t requests = config_operations(config, 3000000);
    uint64_t start = system_now_ns();
    uint64_t sum = table_serve(&table, requests);
    if (index == 0) {
        report_add("request_us", system_seconds_since(start) * 1e6 / requests);
    }
    return sum;
}

static uint64_t cache_run(const struct config *config) {
    return threads_sum(config->threads, cache_thread, config);
}

const struct workload cache_workload = {"cache", 1024, MAX_THREADS, cache_run};

static uint64_t sidecar_run(const struct config *config) {
    struct config small = *config;
    small.scale /= 100;
    return cache_run(&small);
}

const struct workload sidecar_workload = {"sidecar", 32, MAX_THREADS, sidecar_run};
