/* overload: how soon the latency of `serve` is back to normal after a burst.
 *
 * Serves at the usual rate for 4 s, flat out for 5 s, then at the usual rate for 5 s. The burst
 * leaves no queue behind, as if the excess had been shed: what lingers is the collector's doing.
 *
 * The p99.9 is taken over each half second. It is normal if it is at most twice the worst one from
 * before the burst. The service has recovered when four half seconds in a row are normal; if that
 * never happens, the figure is the whole time for which it was watched. */
#include <math.h>

#include "probes/probe.h"

enum { WINDOW_REQUESTS = 50000, WINDOWS_BEFORE = 8, WINDOWS_AFTER = 10, WINDOWS_TO_RECOVER = 4 };
enum { BURST_SECONDS = 5 };

static double window_tail_us(struct latencies all, size_t index) {
    struct latencies window = {all.ns + index * WINDOW_REQUESTS, WINDOW_REQUESTS};
    latencies_sort(window);
    return latencies_quantile_us(window, 0.999);
}

static size_t windows_until_normal(struct latencies after, double normal_us) {
    size_t first_normal = 0;
    for (size_t i = 0; i < WINDOWS_AFTER; i++) {
        if (window_tail_us(after, i) > normal_us) {
            first_normal = i + 1;
        } else if (i + 1 - first_normal == WINDOWS_TO_RECOVER) {
            return first_normal;
        }
    }
    return WINDOWS_AFTER;
}

static uint64_t overload_run(const struct config *config) {
    struct latencies before = latencies_create((size_t)WINDOWS_BEFORE * WINDOW_REQUESTS);
    struct latencies after = latencies_create((size_t)WINDOWS_AFTER * WINDOW_REQUESTS);
    struct table table = table_fill(config_objects(config, TABLE_SLOTS), 0);
    table_serve(&table, 600000);

    table_serve_paced(&table, SERVE_PACE, before);
    for (uint64_t start = system_now_ns(); system_seconds_since(start) < BURST_SECONDS;) {
        table_serve(&table, 1000);
    }
    table_serve_paced(&table, SERVE_PACE, after);

    riffle_blocking_begin();
    double worst_us = 0;
    for (size_t i = 0; i < WINDOWS_BEFORE; i++) {
        worst_us = fmax(worst_us, window_tail_us(before, i));
    }
    size_t windows = windows_until_normal(after, 2 * worst_us);
    riffle_blocking_end();

    report_add("normal_p99.9_us", 2 * worst_us);
    report_add("recovery_s", (double)windows * WINDOW_REQUESTS * SERVE_PACE.interval_ns / 1e9);
    return 0;
}

const struct workload overload_probe = {"overload", 1024, 1, overload_run};
