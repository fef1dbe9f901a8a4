#include "inspect/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/native.h"
#include "os/clock.h"

static void family_begin(struct output *output, const char *name, const char *type,
                         const char *help) {
    output_printf(output, "# HELP riffle_%s %s\n# TYPE riffle_%s %s\n", name, help, name, type);
}

static void single_write(struct output *output, const char *name, uint64_t value,
                         const char *help) {
    family_begin(output, name, strstr(name, "_total") ? "counter" : "gauge", help);
    output_printf(output, "riffle_%s %" PRIu64 "\n", name, value);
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

static void histogram_write(struct output *output, const char *name,
                            const struct durations *durations, const char *help) {
    static const unsigned tenths[] = {10, 25, 50};
    family_begin(output, name, "histogram", help);
    uint64_t count = 0;
    uint64_t low = 0;
    for (uint64_t decade = 10 * MICROSECOND; decade <= SECOND; decade *= 10) {
        for (size_t i = 0; i < COUNT_OF(tenths); i++) {
            uint64_t high = decade / 10 * tenths[i];
            count += durations_between(durations, low, high);
            output_printf(output, "riffle_%s_bucket{le=\"%s\"} %" PRIu64 "\n", name,
                          seconds_of(high).text, count);
            low = high;
        }
    }
    count += durations_between(durations, low, NEVER);
    output_printf(output, "riffle_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    output_printf(output, "riffle_%s_sum %s\n", name,
                  seconds_of(LOAD(&durations->total_ns, RELAXED)).text);
    output_printf(output, "riffle_%s_count %" PRIu64 "\n", name, count);
}

/* Zeros too: Prometheus sees no increase in a series that first appears at 1. */
static void collections_write(struct output *output, const struct stats *stats) {
    family_begin(output, "collections_total", "counter",
                 "Collections, by how they ended and why they began.");
    for (enum ending ending = 0; ending < ENDING_NONE; ending++) {
        for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
            output_printf(output,
                          "riffle_collections_total{kind=\"%s\",cause=\"%s\"} %" PRIu64 "\n",
                          ending_label(ending), cause_label(cause),
                          LOAD(&stats->collections[ending][cause], RELAXED));
        }
    }
}

void metrics_write(struct output *output, const struct stats *stats,
                   const struct collector *collector, struct metrics_policy policy) {
    const struct free_set *free_set = &collector->free_set;
    collections_write(output, stats);
    histogram_write(output, "pause_seconds", &stats->pauses,
                    "Pauses, from the request to stop until the release.");
    histogram_write(output, "time_to_safepoint_seconds", &stats->safepoints,
                    "The part of each pause spent waiting for threads to stop.");
    histogram_write(output, "handshake_seconds", &collector->world.holds,
                    "Times for which a thread was held while it answered the collector.");
    single_write(output, "stragglers_total", LOAD(&collector->world.stragglers, RELAXED),
                 "Times that a thread computed or slept, unannounced, while the collector waited.");
    histogram_write(output, "stall_seconds", &stats->stalls,
                    "Times for which an allocation waited for or helped the collector.");
    single_write(output, "allocated_bytes_total", free_set_allocated(free_set),
                 "Memory handed to threads.");
    single_write(output, "evacuated_bytes_total", LOAD(&collector->world.evacuated_bytes, RELAXED),
                 "Objects moved while the program ran.");
    single_write(output, "allocation_rate_bytes_per_second", policy.allocation_rate,
                 "Allocation between the last two collections, outside memory included.");
    single_write(output, "used_bytes", free_set_used(free_set), "Memory not free for allocation.");
    single_write(output, "live_bytes", LOAD(&collector->live_bytes, RELAXED),
                 "Objects kept by the last collection; a young one keeps all old objects.");
    single_write(output, "committed_bytes", free_set_committed(free_set),
                 "Heap memory held from the system.");
    single_write(output, "table_bytes", policy.table_bytes,
                 "The most that the collector's tables and queues take.");
    single_write(output, "record_bytes", native_bytes(),
                 "The collector's memory from malloc, in the whole process.");
    single_write(output, "pinned_bytes", pin_table_bytes(&collector->pins),
                 "Objects held by riffle_pin.");
    single_write(output, "outside_bytes", policy.outside_bytes,
                 "The sum reported with riffle_add_outside_bytes.");
    single_write(output, "max_heap_bytes", free_set->max_heap, "The heap's limit.");
}
