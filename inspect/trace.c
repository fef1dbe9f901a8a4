#include "inspect/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "inspect/output.h"
#include "inspect/stats.h"
#include "os/clock.h"
#include "os/host.h"
#include "os/task.h"

/* Slices on a track must nest, and a degeneration starts inside one phase and ends in another. So
 * pauses have a track of their own, under a number that Linux gives to no thread. */
#define PAUSE_TRACK (1 << 22)

#define RECORD_SIZE 1024

static void track_name(const struct trace *trace, struct output *output, pid_t track,
                       const char *name) {
    output_printf(output,
                  ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d,"
                  "\"args\":{\"name\":",
                  trace->process, track);
    output_quoted(output, name, true);
    output_text(output, "}}");
}

/* The calling thread's, which is named again whenever the thread has been. */
static pid_t track_own(const struct trace *trace, struct output *output) {
    static __thread uint64_t named_in; /* a trace's origin */
    static __thread struct task_name named;
    struct task_name name = task_own_name();
    pid_t track = task_self().id;
    if (named_in != trace->origin || strcmp(name.text, named.text) != 0) {
        named_in = trace->origin;
        named = name;
        track_name(trace, output, track, name.text);
    }
    return track;
}

/* Leaves the event's object open. */
static void event_begin(const struct trace *trace, struct output *output, char type,
                        const char *name, pid_t track, uint64_t time) {
    output_printf(output, ",\n{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d,\"ts\":%s", type,
                  name, trace->process, track, decimal_of(time - trace->origin, MICROSECOND).text);
}

static void slice_begin(const struct trace *trace, struct output *output, const char *name,
                        pid_t track, struct range time) {
    event_begin(trace, output, 'X', name, track, time.start);
    output_printf(output, ",\"dur\":%s", decimal_of(range_size(time), MICROSECOND).text);
}

static void trace_phase(const struct trace *trace, struct output *output,
                        const struct notice *notice) {
    bool spans_phases = notice->paused || notice->phase == PHASE_DEGENERATED;
    slice_begin(trace, output, phase_title(notice).text,
                spans_phases ? PAUSE_TRACK : track_own(trace, output),
                (struct range){notice->start, notice->end});
    output_printf(output, ",\"args\":{\"collection\":%" PRIu64, notice->collection);
    if (notice->paused) {
        output_printf(output, ",\"safepoint_us\":%s",
                      decimal_of(notice->safepoint_ns, MICROSECOND).text);
    }
    output_text(output, "}}");
    event_begin(trace, output, 'C', "Heap", trace->process, notice->end);
    output_printf(output, ",\"args\":{\"used\":%zu,\"live\":%zu,\"committed\":%zu}}",
                  notice->used_after, LOAD(&trace->collector->live_bytes, RELAXED),
                  notice->committed);
}

static void trace_notice(void *argument, const struct notice *notice) {
    struct trace *trace = argument;
    char text[RECORD_SIZE];
    struct output output = OUTPUT_INTO(text);
    if (!sink_is_open(&trace->sink)) {
        return;
    }
    if (notice->kind == NOTICE_BEGIN) {
        trace->phase = *notice;
        trace->phase.text = "";
        return;
    }
    if (notice->kind == NOTICE_END) {
        trace_phase(trace, &output, notice);
    } else if (notice->kind == NOTICE_STALL) {
        slice_begin(trace, &output, "Stall", track_own(trace, &output),
                    (struct range){notice->start, notice->end});
        output_text(&output, "}");
    } else if (notice_gives_cause(notice)) {
        event_begin(trace, &output, 'i', "Trigger", track_own(trace, &output), notice->start);
        output_printf(&output, ",\"s\":\"t\",\"args\":{\"cause\":\"%s\",\"heap\":\"%s\"}}",
                      cause_label(notice->cause), notice->text);
    }
    sink_write(&trace->sink, text, output.filled);
}

struct listener trace_listener(struct trace *trace) {
    return (struct listener){.notice = trace_notice, .argument = trace};
}

static void trace_worker(void *argument, uint64_t start) {
    struct trace *trace = argument;
    char text[RECORD_SIZE];
    struct output output = OUTPUT_INTO(text);
    const struct notice *phase = &trace->phase;
    /* A degeneration begins without a job of its own, and carries on with the interrupted one. */
    slice_begin(trace, &output,
                phase->phase == PHASE_DEGENERATED ? "Degenerated GC" : phase_title(phase).text,
                track_own(trace, &output), (struct range){start, clock_now()});
    output_text(&output, "}");
    sink_write(&trace->sink, text, output.filled);
}

void trace_attach(struct trace *trace) {
    if (sink_is_open(&trace->sink)) {
        char text[RECORD_SIZE];
        struct output output = OUTPUT_INTO(text);
        event_begin(trace, &output, 'i', "Attach", track_own(trace, &output), clock_now());
        output_text(&output, ",\"s\":\"t\"}");
        sink_write(&trace->sink, text, output.filled);
    }
}

void trace_open(struct trace *trace, struct collector *collector, const struct outlets *outlets) {
    *trace = (struct trace){.collector = collector, .origin = clock_now(), .process = getpid()};
    sink_open(&trace->sink, "trace", outlets->targets[OUTLET_TRACE]);
    if (!sink_is_open(&trace->sink)) {
        return;
    }
    char text[RECORD_SIZE];
    struct output output = {.buffer = text, .size = sizeof text, .sink = &trace->sink};
    output_printf(&output,
                  "[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":",
                  trace->process);
    output_quoted(&output, host_name(), true);
    output_text(&output, "}}");
    track_name(trace, &output, PAUSE_TRACK, "Pauses");
    output_flush(&output);
    collector->gang.worked = trace_worker;
    collector->gang.worked_argument = trace;
}

void trace_finish(struct trace *trace) {
    static const char end[] = "\n]\n";
    sink_finish(&trace->sink, end, sizeof end - 1);
}
