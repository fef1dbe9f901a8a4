/* The log, in the style of HotSpot's -Xlog:gc. Under the tag [gc] stand only the lines that
 * GCViewer knows, one of them for each pause. */
#ifndef INSPECT_LOG_H
#define INSPECT_LOG_H

#include "base/options.h"
#include "base/sink.h"
#include "collect/collector.h"
#include "inspect/outlets.h"
#include "inspect/stats.h"

struct log {
    struct sink sink;
    enum log_level level;
    uint64_t origin;
    const char *label; /* on every line, where other heaps may write too; or "" */
};

/* Writes the opening lines, if the options ask for a log. */
void log_open(struct log *log, const struct options *options, const struct outlets *outlets);

/* Any thread. */
void log_out_of_memory(struct log *log, const char *explanation);

/* Writes the summary, and nothing after it. The heap may still be running. */
void log_finish(struct log *log, const struct stats *stats, const struct collector *collector);

struct listener log_listener(struct log *log);

#endif
