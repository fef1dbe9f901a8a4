/* The timeline, as Trace Event JSON in its array form. That form may lack its closing bracket, so
 * the file of a killed process opens too. Each thread writes its own track. */
#ifndef INSPECT_TRACE_H
#define INSPECT_TRACE_H

#include <sys/types.h>

#include "base/sink.h"
#include "collect/collector.h"
#include "inspect/outlets.h"

struct trace {
    struct sink sink;
    const struct collector *collector;
    uint64_t origin;
    pid_t process;
    struct notice phase; /* the last to begin; workers read it while they work on its job */
};

/* Before the collector's threads start. */
void trace_open(struct trace *trace, struct collector *collector, const struct outlets *outlets);

/* Ends the array. The heap may still be running. */
void trace_finish(struct trace *trace);

/* Gives the calling thread its track. */
void trace_attach(struct trace *trace);

struct listener trace_listener(struct trace *trace);

#endif
