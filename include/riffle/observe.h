/* Part of riffle.h: watching a heap. Any thread may call these, attached or not. */
#ifndef RIFFLE_OBSERVE_H
#define RIFFLE_OBSERVE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct riffle_heap;

/* Writes the metrics as Prometheus text. As snprintf does, it writes at most `size` bytes, the
 * terminator included, and gives the length of the whole text. It takes no lock and allocates
 * nothing. */
size_t riffle_format_metrics(struct riffle_heap *heap, char *buffer, size_t size);

/* The same for several heaps, as one text. Their series differ in the label `heap`, which the
 * option `name` sets. */
size_t riffle_format_metrics_of(struct riffle_heap *const *heaps, size_t count, char *buffer,
                                size_t size);

typedef enum riffle_report {
    RIFFLE_REPORT_METRICS,   /* Prometheus text */
    RIFFLE_REPORT_SNAPSHOT,  /* a V8 .heapsnapshot; the program is stopped while it is written */
    RIFFLE_REPORT_PROFILE,   /* for pprof; needs the option profile or profile_interval */
    RIFFLE_REPORT_REGION_MAP /* SVG; needs the option region_map */
} riffle_report;

/* Writes a report and flushes the stream. Gives 0, or EINVAL (no such report, or a NULL), ENOTSUP
 * (its option is off), ENOMEM, or the errno value of a failed write. A safepoint. */
int riffle_write_report(struct riffle_heap *heap, riffle_report report, FILE *stream);

/* Later versions may add kinds, and members at the end. */
typedef enum riffle_event_kind {
    RIFFLE_EVENT_COLLECTION,
    RIFFLE_EVENT_PAUSE,
    RIFFLE_EVENT_STALL
} riffle_event_kind;

/* Something that has just ended. The strings last as long as the process. */
typedef struct riffle_event {
    riffle_event_kind kind;
    const char *name;    /* a collection's kind in the metrics, a pause's phase, or "Stall" */
    const char *cause;   /* of the collection, as in the metrics; "" for a stall */
    uint64_t collection; /* its number in the log; 0 for a stall */
    uint64_t start_ns;   /* on CLOCK_MONOTONIC */
    uint64_t duration_ns;
    uint64_t safepoint_ns; /* the part of a pause spent waiting for threads to stop */

    /* The heap's sizes at the time when the event is delivered. */
    uint64_t allocated_bytes, used_bytes, live_bytes, committed_bytes, pinned_bytes;
} riffle_event;

/* Called for one event at a time, and never inside a pause. A stall is reported on the thread that
 * stalled. Other events are reported on the collector's thread, which does nothing else meanwhile,
 * so the callback must return soon. The only Riffle functions that it may call are riffle_stat and
 * riffle_format_metrics. It must not take a lock that any thread holds while using the heap. */
typedef void riffle_event_fn(const riffle_event *event, void *argument);

/* Sets the heap's only event callback; NULL removes it. When this returns, the previous callback is
 * no longer running. */
void riffle_on_event(struct riffle_heap *heap, riffle_event_fn *callback, void *argument);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
