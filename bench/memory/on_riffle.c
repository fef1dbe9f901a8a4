/* Riffle with its default options, apart from max_heap. RIFFLE_* flags in the environment apply. */
#include <stdio.h>

#include "harness/report.h"
#include "memory/memory.h"

static riffle_heap *heap;

riffle_heap *mem_heap(void) {
    return heap;
}

void mem_start(size_t heap_mb) {
    char options[48];
    (void)snprintf(options, sizeof options, "max_heap=%zum", heap_mb);
    riffle_error error;
    heap = riffle_heap_create(heap_mb > 0 ? options : NULL, &error);
    if (!heap) {
        system_fail(error.message);
    }
    mem_attach();
}

void mem_attach(void) {
    system_check(riffle_attach(heap), "riffle_attach");
}

void mem_detach(void) {
    riffle_detach();
}

void mem_trim(void) {
    riffle_trim(heap);
}

uint64_t mem_collections(void) {
    return riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) +
           riffle_stat(heap, RIFFLE_STAT_DEGENERATED_CYCLES) +
           riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES);
}

static void mean_report(const char *name, riffle_stat_id total_ns, riffle_stat_id count) {
    double times = (double)riffle_stat(heap, count);
    if (times > 0) {
        report_add(name, (double)riffle_stat(heap, total_ns) / 1e3 / times);
    }
}

void mem_report(void) {
    static const struct {
        const char *name;
        riffle_stat_id id;
        double unit;
    } figures[] = {
        {"concurrent_cycles", RIFFLE_STAT_CONCURRENT_CYCLES, 1},
        {"young_cycles", RIFFLE_STAT_YOUNG_CYCLES, 1},
        {"degenerated_cycles", RIFFLE_STAT_DEGENERATED_CYCLES, 1},
        {"full_cycles", RIFFLE_STAT_FULL_CYCLES, 1},
        {"pauses", RIFFLE_STAT_PAUSES, 1},
        {"pause_ms", RIFFLE_STAT_PAUSE_NS, 1e6},
        {"max_pause_us", RIFFLE_STAT_MAX_PAUSE_NS, 1e3},
        {"max_safepoint_us", RIFFLE_STAT_MAX_SAFEPOINT_NS, 1e3},
        {"stalls", RIFFLE_STAT_STALLS, 1},
        {"stall_ms", RIFFLE_STAT_STALL_NS, 1e6},
        {"max_stall_us", RIFFLE_STAT_MAX_STALL_NS, 1e3},
        {"allocated_mb", RIFFLE_STAT_ALLOCATED_BYTES, MB},
        {"evacuated_mb", RIFFLE_STAT_EVACUATED_BYTES, MB},
        {"live_mb", RIFFLE_STAT_LIVE_BYTES, MB},
        {"committed_mb", RIFFLE_STAT_COMMITTED_BYTES, MB},
#ifndef BENCH_BASELINE /* which may be older than these */
        {"handshakes", RIFFLE_STAT_HANDSHAKES, 1},
        {"handshake_ms", RIFFLE_STAT_HANDSHAKE_NS, 1e6},
        {"max_handshake_us", RIFFLE_STAT_MAX_HANDSHAKE_NS, 1e3},
        {"stragglers", RIFFLE_STAT_STRAGGLERS, 1},
#endif
    };
    for (size_t i = 0; i < sizeof figures / sizeof figures[0]; i++) {
        report_add(figures[i].name, (double)riffle_stat(heap, figures[i].id) / figures[i].unit);
    }
    mean_report("mean_pause_us", RIFFLE_STAT_PAUSE_NS, RIFFLE_STAT_PAUSES);
#ifndef BENCH_BASELINE
    mean_report("mean_handshake_us", RIFFLE_STAT_HANDSHAKE_NS, RIFFLE_STAT_HANDSHAKES);
#endif
}

mem_handle *mem_handle_new(void *object) {
    return mem_checked(riffle_handle_new(object));
}

void *mem_handle_take(mem_handle *handle) {
    void *object = riffle_handle_get((riffle_handle *)handle);
    riffle_handle_free((riffle_handle *)handle);
    return object;
}
