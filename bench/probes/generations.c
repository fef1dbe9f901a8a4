/* The two ends of collecting by age.
 *
 *   young    the mean time of a young cycle beside 30 MB of old data, times --scale, that is never
 *            touched. The program makes garbage until 100 young cycles have ended.
 *   replace  nothing dies young: 3,000,000 times, a random entry of the table of `cache` is
 *            replaced. Meant for a tight heap. */
#include <stdatomic.h>

#include "probes/probe.h"

enum { YOUNG_CYCLES = 100, CYCLES_TO_SETTLE = 5, GARBAGE_BYTES = 48 };

static atomic_uint young_cycles;
static atomic_uint_fast64_t young_ns;

static void young_cycle_count(const riffle_event *event, void *argument) {
    (void)argument;
    if (event->kind == RIFFLE_EVENT_COLLECTION && strcmp(event->name, "young") == 0 &&
        ++young_cycles > CYCLES_TO_SETTLE) {
        young_ns += event->duration_ns;
    }
}

static uint64_t young_run(const struct config *config) {
    struct table table = table_fill(config_objects(config, SLOTS_IN_400_MB * 30.0 / 400), 0);
    riffle_collect(mem_heap(), RIFFLE_COLLECT_CONCURRENT);
    riffle_on_event(mem_heap(), young_cycle_count, NULL);
    uint64_t collections = mem_collections();
    while (young_cycles < CYCLES_TO_SETTLE + YOUNG_CYCLES) {
        for (size_t i = 0; i < MB / GARBAGE_BYTES; i++) {
            riffle_keep_alive(filled(GARBAGE_BYTES, 1));
        }
        if (mem_collections() - collections > young_cycles + YOUNG_CYCLES) {
            system_fail("few of the collections are young cycles");
        }
    }
    riffle_on_event(mem_heap(), NULL, NULL);
    riffle_keep_alive(table.entries);
    report_add("young_cycle_us", (double)young_ns / 1e3 / (young_cycles - CYCLES_TO_SETTLE));
    return 0;
}

static uint64_t replace_run(const struct config *config) {
    struct table table = table_fill(config_objects(config, TABLE_SLOTS), 0);
    for (uint32_t n = config_operations(config, 3000000); n > 0; n--) {
        table_replace(&table);
    }
    return 0;
}

const struct workload young_probe = {"young", 6144, 1, young_run};
const struct workload replace_probe = {"replace", 425, 1, replace_run};
