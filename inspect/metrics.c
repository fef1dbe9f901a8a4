#include "inspect/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/native.h"
#include "os/clock.h"

enum metric {
    METRIC_COLLECTIONS,
    METRIC_PAUSES,
    METRIC_SAFEPOINTS,
    METRIC_HANDSHAKES,
    METRIC_STRAGGLERS,
    METRIC_STALLS,
    METRIC_ALLOCATED,
    METRIC_EVACUATED,
    METRIC_RATE,
    METRIC_USED,
    METRIC_LIVE,
    METRIC_COMMITTED,
    METRIC_TABLES,
    METRIC_RECORDS,
    METRIC_PINNED,
    METRIC_OUTSIDE,
    METRIC_MAX_HEAP
};

static const struct {
    const char *name, *type, *help;
} families[] = {
    [METRIC_COLLECTIONS] = {"collections_total", "counter",
                            "Collections, by how they ended and why they began."},
    [METRIC_PAUSES] = {"pause_seconds", "histogram",
                       "Pauses, from the request to stop until the release."},
    [METRIC_SAFEPOINTS] = {"time_to_safepoint_seconds", "histogram",
                           "The part of each pause spent waiting for threads to stop."},
    [METRIC_HANDSHAKES] = {"handshake_seconds", "histogram",
                           "Times for which a thread was held while it answered the collector."},
    [METRIC_STRAGGLERS] =
        {"stragglers_total", "counter",
         "Times that a thread computed or slept, unannounced, while the collector waited."},
    [METRIC_STALLS] = {"stall_seconds", "histogram",
                       "Times for which an allocation waited for or helped the collector."},
    [METRIC_ALLOCATED] = {"allocated_bytes_total", "counter", "Memory handed to threads."},
    [METRIC_EVACUATED] = {"evacuated_bytes_total", "counter",
                          "Objects moved while the program ran."},
    [METRIC_RATE] = {"allocation_rate_bytes_per_second", "gauge",
                     "Allocation between the last two collections, outside memory included."},
    [METRIC_USED] = {"used_bytes", "gauge", "Memory not free for allocation."},
    [METRIC_LIVE] = {"live_bytes", "gauge",
                     "Objects kept by the last collection; a young one keeps all old objects."},
    [METRIC_COMMITTED] = {"committed_bytes", "gauge", "Heap memory held from the system."},
    [METRIC_TABLES] = {"table_bytes", "gauge",
                       "The most that the collector's tables and queues take."},
    [METRIC_RECORDS] = {"record_bytes", "gauge",
                        "The collector's memory from malloc, in the whole process."},
    [METRIC_PINNED] = {"pinned_bytes", "gauge", "Objects held by riffle_pin."},
    [METRIC_OUTSIDE] = {"outside_bytes", "gauge",
                        "The sum reported with riffle_add_outside_bytes."},
    [METRIC_MAX_HEAP] = {"max_heap_bytes", "gauge", "The heap's limit."},
};

/* One heap's part of one metric. */
struct series {
    struct output *output;
    const char *name, *heap;
};

/* Writes all of a line but its value. `labels` may be empty. */
static void sample_begin(struct series series, const char *suffix, const char *labels) {
    output_printf(series.output, "riffle_%s%s", series.name, suffix);
    if (*series.heap) {
        output_printf(series.output, "{heap=\"%s\"%s%s}", series.heap, *labels ? "," : "", labels);
    } else if (*labels) {
        output_printf(series.output, "{%s}", labels);
    }
    output_text(series.output, " ");
}

static void sample_write(struct series series, const char *suffix, const char *labels,
                         uint64_t value) {
    sample_begin(series, suffix, labels);
    output_number(series.output, value);
    output_text(series.output, "\n");
}

static void single_write(struct series series, uint64_t value) {
    sample_write(series, "", "", value);
}

/* Exact, and without trailing zeros. */
static struct decimal seconds_of(uint64_t ns) {
    struct decimal seconds;
    int length = snprintf(seconds.text, sizeof seconds.text, "%" PRIu64 ".%09" PRIu64, ns / SECOND,
                          ns % SECOND);
    while (seconds.text[length - 1] == '0') {
        length--;
    }
    seconds.text[length - (seconds.text[length - 1] == '.')] = '\0';
    return seconds;
}

static void histogram_write(struct series series, const struct durations *durations) {
    static const unsigned tenths[] = {10, 25, 50};
    uint64_t count = 0;
    uint64_t low = 0;
    for (uint64_t decade = 10 * MICROSECOND; decade <= SECOND; decade *= 10) {
        for (size_t i = 0; i < COUNT_OF(tenths); i++) {
            uint64_t high = decade / 10 * tenths[i];
            char labels[64];
            (void)snprintf(labels, sizeof labels, "le=\"%s\"", seconds_of(high).text);
            count += durations_between(durations, low, high);
            sample_write(series, "_bucket", labels, count);
            low = high;
        }
    }
    count += durations_between(durations, low, NEVER);
    sample_write(series, "_bucket", "le=\"+Inf\"", count);
    sample_begin(series, "_sum", "");
    output_printf(series.output, "%s\n", seconds_of(LOAD(&durations->total_ns, RELAXED)).text);
    sample_write(series, "_count", "", count);
}

/* Zeros too: Prometheus sees no increase in a series that first appears at 1. */
static void collections_write(struct series series, const struct stats *stats) {
    for (enum ending ending = 0; ending < ENDING_NONE; ending++) {
        for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
            char labels[128];
            (void)snprintf(labels, sizeof labels, "kind=\"%s\",cause=\"%s\"", ending_label(ending),
                           cause_label(cause));
            sample_write(series, "", labels, LOAD(&stats->collections[ending][cause], RELAXED));
        }
    }
}

static void series_write(struct output *output, enum metric metric, struct metrics_source source) {
    struct series series = {output, families[metric].name, source.label};
    const struct collector *collector = source.collector;
    switch (metric) {
    case METRIC_COLLECTIONS:
        collections_write(series, source.stats);
        break;
    case METRIC_PAUSES:
        histogram_write(series, &source.stats->pauses);
        break;
    case METRIC_SAFEPOINTS:
        histogram_write(series, &source.stats->safepoints);
        break;
    case METRIC_HANDSHAKES:
        histogram_write(series, &collector->world.answer_times);
        break;
    case METRIC_STALLS:
        histogram_write(series, &source.stats->stalls);
        break;
    case METRIC_STRAGGLERS:
        single_write(series, LOAD(&collector->world.absences.stragglers, RELAXED));
        break;
    case METRIC_ALLOCATED:
        single_write(series, free_set_allocated(&collector->free_set));
        break;
    case METRIC_EVACUATED:
        single_write(series, LOAD(&collector->world.evacuated_bytes, RELAXED));
        break;
    case METRIC_RATE:
        single_write(series, source.allocation_rate);
        break;
    case METRIC_USED:
        single_write(series, free_set_used(&collector->free_set));
        break;
    case METRIC_LIVE:
        single_write(series, LOAD(&collector->live_bytes, RELAXED));
        break;
    case METRIC_COMMITTED:
        single_write(series, free_set_committed(&collector->free_set));
        break;
    case METRIC_TABLES:
        single_write(series, source.table_bytes);
        break;
    case METRIC_RECORDS:
        single_write(series, native_bytes());
        break;
    case METRIC_PINNED:
        single_write(series, pin_table_bytes(&collector->pins));
        break;
    case METRIC_OUTSIDE:
        single_write(series, source.outside_bytes);
        break;
    case METRIC_MAX_HEAP:
        single_write(series, LOAD(&collector->free_set.max_heap, RELAXED));
        break;
    }
}

void metrics_write(struct output *output, metrics_source_fn *source, const void *heaps,
                   size_t count) {
    for (enum metric metric = 0; count && metric < COUNT_OF(families); metric++) {
        output_printf(output, "# HELP riffle_%s %s\n# TYPE riffle_%s %s\n", families[metric].name,
                      families[metric].help, families[metric].name, families[metric].type);
        /* The records are the whole process's, and a sum over the heaps must count them once. */
        for (size_t i = 0; i < (metric == METRIC_RECORDS ? 1 : count); i++) {
            series_write(output, metric, source(heaps, i));
        }
    }
}
