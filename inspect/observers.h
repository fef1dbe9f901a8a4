/* Everything that watches a heap for its operator, from the options that turn it on to the files
 * that are written at the end. */
#ifndef INSPECT_OBSERVERS_H
#define INSPECT_OBSERVERS_H

#include "control/control.h"
#include "inspect/events.h"
#include "inspect/log.h"
#include "inspect/metrics.h"
#include "inspect/outlets.h"
#include "inspect/output.h"
#include "inspect/profile.h"
#include "inspect/region_map.h"
#include "inspect/trace.h"

/* On the caller's stack. More makes fewer writes. */
#define REPORT_BUFFER (8 * KB)

struct observers {
    struct control *control;
    struct collector *collector;
    struct stats stats;
    struct log log;
    struct trace trace;
    struct events events;
    struct profile profile;
    struct region_map *region_map; /* NULL when off */
    struct outlets outlets;

    bool snapshot_begun, snapshot_ended; /* atomic: the one for running out of memory */
    struct event snapshot_saved;

    bool forked;   /* this is not the process that created the heap */
    bool finished; /* under the lock of the process's list, or after leaving that list */
};

/* `observers` is zeroed. Gives false if the process is out of memory; it must be destroyed either
 * way. */
bool observers_init(struct observers *observers, struct control *control,
                    const struct options *options);
void observers_destroy(struct observers *observers);

/* Opens the log and the trace, and starts listening. After outlets_claim, and before the
 * collector's threads start. */
void observers_open(struct observers *observers, const struct options *options);
void observers_close(struct observers *observers);

/* Writes what is due at the end, the first time only, and whether there is any such thing. The heap
 * may still be running. */
void observers_finish(struct observers *observers);
bool observers_have_output(const struct observers *observers);

struct metrics_source observers_metrics(const struct observers *observers);

/* Gives 0, or an errno value for a failure other than the output's. */
int observers_report(struct observers *observers, riffle_report report, struct output *output);

/* A running thread's allocation has been refused. A safepoint. */
void observers_out_of_memory(struct observers *observers);

/* In the child of a fork, which must not end or overwrite the parent's files. */
void observers_forked(struct observers *observers);

#endif
