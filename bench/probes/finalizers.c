/* finalize-each, finalize-type: makes 5,000,000 objects that die at once, and runs their
 * finalizers. The first adds a finalizer to each object, and the second has one for the type. The
 * checksum counts the finalizers that ran. */
#include "probes/probe.h"

struct mortal {
    uint64_t one;
};
MEM_TYPE(mortal_type, struct mortal);

static void mortal_count(void *object, void *sum) {
    *(uint64_t *)sum += ((struct mortal *)object)->one;
}

static uint64_t mortals_make(const struct config *config, bool by_type) {
    static uint64_t sum;
    uint32_t count = config_operations(config, 5e6);
    if (by_type) {
        system_check(riffle_set_type_finalizer(&mortal_type, mortal_count, &sum), "a finalizer");
    }
    uint64_t start = system_now_ns();
    for (uint32_t n = 0; n < count; n++) {
        struct mortal *mortal = MEM_NEW(mortal_type);
        mortal->one = 1;
        if (!by_type) {
            system_check(riffle_add_finalizer(mortal, mortal_count, &sum), "a finalizer");
        }
        if (n % 4096 == 0) {
            riffle_run_finalizers(0);
        }
    }
    mem_detach();
    riffle_collect(mem_heap(), RIFFLE_COLLECT_CONCURRENT);
    mem_attach();
    riffle_run_finalizers(0);
    report_add("operation_ns", system_seconds_since(start) * 1e9 / count);
    return sum;
}

static uint64_t each_run(const struct config *config) {
    return mortals_make(config, false);
}

static uint64_t type_run(const struct config *config) {
    return mortals_make(config, true);
}

const struct workload finalize_each_probe = {"finalize-each", 0, 1, each_run};
const struct workload finalize_type_probe = {"finalize-type", 0, 1, type_run};
