#include "inspect/observers.h"

#include <errno.h>
#include <string.h>

#include "base/native.h"
#include "base/report.h"
#include "inspect/inspection.h"
#include "inspect/snapshot.h"
#include "os/clock.h"
#include "threads/attach.h"
#include "threads/handshake.h"

bool observers_init(struct observers *observers, struct control *control,
                    const struct options *options) {
    struct collector *collector = control->collector;
    observers->control = control;
    observers->collector = collector;
    events_init(&observers->events, collector);
    return profile_init(&observers->profile, collector, options->profile_interval) &&
           outlets_init(&observers->outlets, options) &&
           (!*options->region_map || (observers->region_map = region_map_new(collector)) != NULL);
}

void observers_destroy(struct observers *observers) {
    profile_destroy(&observers->profile);
    native_free(observers->region_map);
    outlets_destroy(&observers->outlets);
}

void observers_open(struct observers *observers, const struct options *options) {
    struct listeners *listeners = &observers->collector->listeners;
    listeners_add(listeners, stats_listener(&observers->stats));
    log_open(&observers->log, options, &observers->outlets);
    trace_open(&observers->trace, observers->collector, &observers->outlets);
    if (sink_is_open(&observers->log.sink)) {
        listeners_add(listeners, log_listener(&observers->log));
    }
    if (sink_is_open(&observers->trace.sink)) {
        listeners_add(listeners, trace_listener(&observers->trace));
    }
    if (observers->profile.interval) {
        listeners_add(listeners, profile_listener(&observers->profile));
    }
    if (observers->region_map) {
        listeners_add(listeners, region_map_listener(observers->region_map));
    }
    listeners_add(listeners, events_listener(&observers->events));
}

void observers_close(struct observers *observers) {
    sink_close(&observers->trace.sink);
    sink_close(&observers->log.sink);
}

static int snapshot_inspect(struct collector *collector, struct thread *only, void *output) {
    (void)only;
    return snapshot_write(collector, output);
}

/* A full heap has no room for frame-local objects to escape to, and is the one most worth seeing.
 * They are then left out, and what they hold shows as held by their stacks. */
static int snapshot_without_escape(struct observers *observers, struct output *output) {
    struct world *world = &observers->collector->world;
    riffle_blocking_begin();
    control_borrow(observers->control);
    world_stop(world);
    int status = snapshot_write(observers->collector, output);
    world_release(world);
    control_give_back(observers->control);
    riffle_blocking_end();
    return status;
}

static int observers_write_snapshot(struct observers *observers, struct output *output) {
    int status = attach_to(&observers->collector->world, false);
    if (status == 0) {
        if (inspection_run(observers->control, EVERY_THREAD, snapshot_inspect, output) != 0) {
            status = snapshot_without_escape(observers, output);
        }
        riffle_detach();
    }
    return status;
}

struct metrics_source observers_metrics(const struct observers *observers) {
    struct control *control = observers->control;
    return (struct metrics_source){.label = observers->outlets.label,
                                   .stats = &observers->stats,
                                   .collector = observers->collector,
                                   .allocation_rate = LOAD(&control->pacer.rate, RELAXED),
                                   .outside_bytes = outside_bytes(&control->pacer.outside),
                                   .table_bytes = control_table_bytes(control)};
}

static struct metrics_source observers_as_source(const void *observers, size_t index) {
    (void)index;
    return observers_metrics(observers);
}

int observers_report(struct observers *observers, riffle_report report, struct output *output) {
    switch (report) {
    case RIFFLE_REPORT_METRICS:
        metrics_write(output, observers_as_source, observers, 1);
        return 0;
    case RIFFLE_REPORT_SNAPSHOT:
        return observers_write_snapshot(observers, output);
    case RIFFLE_REPORT_PROFILE:
        return observers->profile.interval ? profile_write(&observers->profile, output) : ENOTSUP;
    case RIFFLE_REPORT_REGION_MAP:
        return observers->region_map ? region_map_write(observers->region_map, output) : ENOTSUP;
    }
    return EINVAL;
}

/* A forked child writes only to a path of its own. */
static void report_save(struct observers *observers, riffle_report report, const char *what,
                        enum outlet outlet) {
    const char *target = observers->outlets.targets[outlet];
    if (!target || (observers->forked && !strstr(target, "%p"))) {
        return;
    }
    TASK_DEFER_CANCELLING();
    struct sink sink;
    sink_open(&sink, what, target);
    if (sink_is_open(&sink)) {
        char buffer[REPORT_BUFFER];
        struct output output = {.buffer = buffer, .size = sizeof buffer, .sink = &sink};
        int status = observers_report(observers, report, &output);
        if (output_flush(&output) == 0 && status != 0) {
            report_warning("cannot make the %s: %s", what, strerror(status));
        }
    }
    sink_close(&sink);
}

bool observers_have_output(const struct observers *observers) {
    return sink_is_open(&observers->log.sink) || sink_is_open(&observers->trace.sink) ||
           observers->outlets.targets[OUTLET_PROFILE] || observers->region_map;
}

void observers_finish(struct observers *observers) {
    if (observers->finished) {
        return;
    }
    observers->finished = true;
    if (!observers->forked) {
        log_finish(&observers->log, &observers->stats, observers->collector);
    }
    trace_finish(&observers->trace);
    report_save(observers, RIFFLE_REPORT_PROFILE, "profile", OUTLET_PROFILE);
    report_save(observers, RIFFLE_REPORT_REGION_MAP, "region map", OUTLET_REGION_MAP);
}

/* Threads that run out meanwhile wait, or one of them might end the process first. */
void observers_out_of_memory(struct observers *observers) {
    if (!observers->outlets.targets[OUTLET_SNAPSHOT] || LOAD(&observers->snapshot_ended, ACQUIRE)) {
        return;
    }
    riffle_blocking_begin();
    if (!EXCHANGE(&observers->snapshot_begun, true, RELAXED)) {
        report_save(observers, RIFFLE_REPORT_SNAPSHOT, "snapshot", OUTLET_SNAPSHOT);
        STORE(&observers->snapshot_ended, true, RELEASE);
        event_signal(&observers->snapshot_saved);
    }
    for (uint32_t seen = event_value(&observers->snapshot_saved);
         !LOAD(&observers->snapshot_ended, ACQUIRE);) {
        (void)event_wait(&observers->snapshot_saved, seen, NEVER);
    }
    riffle_blocking_end();
}

void observers_forked(struct observers *observers) {
    observers->snapshot_begun = observers->snapshot_ended = false;
    observers->forked = true;
    sink_mute(&observers->trace.sink);
}
