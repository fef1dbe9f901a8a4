/* crowd: far more busy threads than cores, so that most are descheduled at any moment.
 *
 * The table of `cache` and 6,000,000 requests are split between the threads. They start serving
 * together, and none drops its part of the table until all are done. So 354 MB are live throughout,
 * and the heap is three times that. */
#include "harness/threads.h"
#include "harness/workload.h"
#include "workloads/table.h"

static pthread_barrier_t everyone;

static uint64_t crowd_thread(const void *argument, unsigned index) {
    const struct config *config = argument;
    struct table table = table_fill(config_objects(config, TABLE_SLOTS), index);
    threads_meet(&everyone);
    uint64_t sum = table_serve(&table, config_operations(config, 6000000));
    threads_meet(&everyone);
    return sum + table_serve(&table, 1);
}

static uint64_t crowd_run(const struct config *config) {
    system_check(pthread_barrier_init(&everyone, NULL, config->threads), "pthread_barrier_init");
    return threads_sum(config->threads, crowd_thread, config);
}

const struct workload crowd_workload = {"crowd", 1063, MAX_THREADS, crowd_run};
