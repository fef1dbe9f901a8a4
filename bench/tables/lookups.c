/* reads-90, reads-50: threads look up and replace random keys of one table of 1,000,000.
 *
 * Only those 10,000,000 operations are timed. The checksum is the sum of the values that were read,
 * each of which follows from its key. */
#include "harness/random.h"
#include "harness/report.h"
#include "harness/system.h"
#include "harness/threads.h"
#include "harness/workload.h"
#include "tables/shared.h"

struct mix {
    uint32_t keys, operations, read_percent;
};

static struct key key_of(uint32_t number) {
    return (struct key){{number, ~(uint64_t)number}};
}

static uint64_t lookups_thread(const void *argument, unsigned index) {
    const struct mix *mix = argument;
    struct random random = random_for_thread(index);
    uint64_t sum = 0;
    shared_enter();
    for (uint32_t n = mix->operations; n > 0; n--) {
        uint32_t number = random_next(&random) % mix->keys;
        struct key key = key_of(number);
        if (random_next(&random) % 100 < mix->read_percent) {
            sum += shared_get(&key);
        } else {
            shared_put(&key, number);
        }
    }
    shared_leave();
    return sum;
}

static uint64_t lookups_run(const struct config *config, uint32_t read_percent) {
    struct mix mix = {(uint32_t)(1e6 * config->scale), config_operations(config, 1e7),
                      read_percent};
    shared_create(mix.keys);
    shared_enter();
    for (uint32_t number = 0; number < mix.keys; number++) {
        struct key key = key_of(number);
        shared_put(&key, number);
    }
    shared_leave();
    uint64_t start = system_now_ns();
    uint64_t sum = threads_sum(config->threads, lookups_thread, &mix);
    report_add("timed_s", system_seconds_since(start));
    return sum;
}

static uint64_t reads_90_run(const struct config *config) {
    return lookups_run(config, 90);
}

static uint64_t reads_50_run(const struct config *config) {
    return lookups_run(config, 50);
}

static const struct workload reads_90 = {"reads-90", 0, MAX_THREADS, reads_90_run};
static const struct workload reads_50 = {"reads-50", 0, MAX_THREADS, reads_50_run};

const struct workload *const workloads[] = {&reads_90, &reads_50, NULL};
