#include "inspect/log.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/option_table.h"
#include "inspect/output.h"
#include "os/clock.h"
#include "os/task.h"

static void line_begin(const struct log *log, struct output *output, enum log_level level,
                       const char *tags) {
    static const char *const names[] = {"info", "debug", "trace"};
    output_printf(output, "[%ss][%s][%s]", decimal_of(clock_now() - log->origin, SECOND).text,
                  names[level], tags);
    if (*log->label) {
        output_printf(output, "[%s]", log->label);
    }
    output_text(output, " ");
}

static bool notice_is_headline(const struct notice *notice) {
    enum phase phase = notice->phase;
    return notice->paused ||
           (!notice->in_pause && (phase == PHASE_MARK || phase == PHASE_EVACUATE ||
                                  phase == PHASE_UPDATE_REFS || phase == PHASE_CLEANUP));
}

static void log_phase(const struct log *log, struct output *output, const struct notice *notice) {
    enum phase phase = notice->phase;
    bool headline = notice_is_headline(notice);
    enum log_level level = headline || phase == PHASE_DEGENERATED ? LEVEL_INFO : LEVEL_DEBUG;
    if (level > log->level) {
        return;
    }
    line_begin(log, output, level, headline ? "gc" : "gc,phases");
    output_printf(output, "GC(%" PRIu64 ") %s", notice->collection, phase_title(notice).text);
    if (phase == PHASE_CLEANUP || phase == PHASE_DEGENERATED || phase == PHASE_FULL) {
        output_printf(output, " %zuM->%zuM(%zuM)", notice->used_before / MB,
                      notice->used_after / MB, notice->committed / MB);
    }
    output_printf(output, " %sms\n", decimal_of(notice->end - notice->start, MILLISECOND).text);
    if (notice->paused && log->level >= LEVEL_DEBUG) {
        line_begin(log, output, LEVEL_DEBUG, "gc,safepoint");
        output_printf(output, "GC(%" PRIu64 ") Time to safepoint %sms\n", notice->collection,
                      decimal_of(notice->safepoint_ns, MILLISECOND).text);
    }
}

static void log_stall(const struct log *log, struct output *output, const struct notice *notice) {
    line_begin(log, output, LEVEL_TRACE, "gc,stall");
    output_printf(output, "Stall of thread %d ", task_self().id);
    output_quoted(output, task_own_name().text, false);
    output_printf(output, " %sms\n", decimal_of(notice->end - notice->start, MILLISECOND).text);
}

static void log_notice(void *argument, const struct notice *notice) {
    struct log *log = argument;
    char text[512];
    struct output output = OUTPUT_INTO(text);
    if (notice_gives_cause(notice)) {
        line_begin(log, &output, LEVEL_INFO, "gc");
        output_printf(&output, "Trigger: %s (%s)\n", cause_sentence(notice->cause), notice->text);
    } else if (notice->kind == NOTICE_END && notice->phase != PHASE_CYCLE) {
        log_phase(log, &output, notice);
    } else if (notice->kind == NOTICE_FORECAST && log->level >= LEVEL_DEBUG) {
        line_begin(log, &output, LEVEL_DEBUG, "gc,ergo");
        output_printf(&output, "Forecast: %s\n", notice->text);
    } else if (notice->kind == NOTICE_STALL && log->level >= LEVEL_TRACE) {
        log_stall(log, &output, notice);
    }
    if (output.filled) {
        sink_write(&log->sink, text, output.filled);
    }
}

void log_out_of_memory(struct log *log, const char *explanation) {
    char text[512];
    struct output output = OUTPUT_INTO(text);
    line_begin(log, &output, LEVEL_INFO, "gc,alloc");
    output_printf(&output, "Out of memory: %s\n", explanation);
    sink_write(&log->sink, text, output.filled);
}

struct listener log_listener(struct log *log) {
    return (struct listener){.notice = log_notice, .argument = log};
}

void log_open(struct log *log, const struct options *options, const struct outlets *outlets) {
    log->origin = clock_now();
    log->level = (enum log_level)options->log_level;
    sink_open(&log->sink, "log", outlets->targets[OUTLET_LOG]);
    if (!sink_is_open(&log->sink)) {
        return;
    }
    log->label = sink_is_stream(outlets->targets[OUTLET_LOG]) ? outlets->label : "";
    char text[2048];
    struct output output = {.buffer = text, .size = sizeof text, .sink = &log->sink};
    line_begin(log, &output, LEVEL_INFO, "gc");
    output_text(&output, "Using Riffle\n");
    for (const struct option *option = option_table; option->name; option++) {
        if (option->kind != OPTION_TARGET) {
            line_begin(log, &output, LEVEL_INFO, "gc,init");
            output_printf(&output, "%s=%s\n", option->name, option_value(option, options).text);
        }
    }
    output_flush(&output);
}

static void summary_of_durations(const struct log *log, struct output *output, const char *name,
                                 const struct durations *durations) {
    static const struct {
        const char *name;
        unsigned thousandths;
    } percentiles[] = {{"p50", 500}, {"p90", 900}, {"p99", 990}, {"p99.9", 999}, {"max", 1000}};
    line_begin(log, output, LEVEL_INFO, "gc,stats");
    output_printf(output, "%s: %" PRIu64 ", total %sms", name, LOAD(&durations->count, RELAXED),
                  decimal_of(LOAD(&durations->total_ns, RELAXED), MILLISECOND).text);
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        uint64_t ns = durations_percentile(durations, percentiles[i].thousandths);
        output_printf(output, ", %s %sms", percentiles[i].name, decimal_of(ns, MILLISECOND).text);
    }
    output_text(output, "\n");
}

static void summary_of_collections(const struct log *log, struct output *output,
                                   const struct stats *stats) {
    line_begin(log, output, LEVEL_INFO, "gc,stats");
    output_text(output, "Collections:");
    for (enum ending ending = 0; ending < ENDING_NONE; ending++) {
        uint64_t count = 0;
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
            count += LOAD(&stats->collections[ending][cause], RELAXED);
        }
        output_printf(output, "%s %" PRIu64 " %s", ending ? "," : "", count, ending_label(ending));
    }
    output_text(output, "\n");
}

void log_finish(struct log *log, const struct stats *stats, const struct collector *collector) {
    if (!sink_is_open(&log->sink)) {
        return;
    }
    char text[2048];
    struct output output = OUTPUT_INTO(text);
    summary_of_collections(log, &output, stats);
    summary_of_durations(log, &output, "Pauses", &stats->pauses);
    summary_of_durations(log, &output, "Times to safepoint", &stats->safepoints);
    summary_of_durations(log, &output, "Stalls", &stats->stalls);
    summary_of_durations(log, &output, "Handshakes", &collector->world.answer_times);
    line_begin(log, &output, LEVEL_INFO, "gc,stats");
    output_printf(&output, "Stragglers: %" PRIu64 "\n",
                  LOAD(&collector->world.absences.stragglers, RELAXED));
    line_begin(log, &output, LEVEL_INFO, "gc,stats");
    output_printf(&output, "Memory: allocated %" PRIu64 "M, live %zuM, committed %zuM\n",
                  free_set_allocated(&collector->free_set) / MB,
                  LOAD(&collector->live_bytes, RELAXED) / MB,
                  free_set_committed(&collector->free_set) / MB);
    sink_finish(&log->sink, text, output.filled);
}
