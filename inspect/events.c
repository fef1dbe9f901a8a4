#include "inspect/events.h"

#include "base/report.h"
#include "inspect/stats.h"

void events_init(struct events *events, const struct collector *collector) {
    *events = (struct events){.collector = collector};
    lock_init(&events->lock, LOCK_EVENTS);
}

void events_set_callback(struct events *events, riffle_event_fn *callback, void *argument) {
    lock_acquire(&events->lock);
    STORE(&events->callback, callback, RELAXED);
    events->argument = argument;
    lock_release(&events->lock);
}

static void event_deliver(struct events *events, riffle_event event) {
    if (!LOAD(&events->callback, RELAXED)) {
        return;
    }
    const struct collector *collector = events->collector;
    TASK_DEFER_CANCELLING();
    lock_acquire(&events->lock);
    event.allocated_bytes = free_set_allocated(&collector->free_set);
    event.used_bytes = free_set_used(&collector->free_set);
    event.live_bytes = LOAD(&collector->live_bytes, RELAXED);
    event.committed_bytes = free_set_committed(&collector->free_set);
    event.pinned_bytes = pin_table_bytes(&collector->pins);
    if (events->callback) {
        events->callback(&event, events->argument);
    }
    lock_release(&events->lock);
}

static riffle_event event_of(riffle_event_kind kind, const char *name, enum cause cause,
                             const struct notice *notice) {
    return (riffle_event){.kind = kind,
                          .name = name,
                          .cause = cause_label(cause),
                          .collection = notice->collection,
                          .start_ns = notice->start,
                          .duration_ns = notice->end - notice->start,
                          .safepoint_ns = kind == RIFFLE_EVENT_PAUSE ? notice->safepoint_ns : 0};
}

static void events_phase_ended(struct events *events, const struct notice *notice) {
    enum ending ending = notice_ending(notice);
    if (ending != ENDING_NONE) {
        CHECK(events->deferred_count < COUNT_OF(events->deferred),
              "at most %zu collections were expected in one pause", events->deferred_count);
        events->deferred[events->deferred_count++] =
            event_of(RIFFLE_EVENT_COLLECTION, ending_label(ending), events->cause, notice);
    }
    if (notice->in_pause) {
        return;
    }
    if (notice->paused) {
        event_deliver(
            events, event_of(RIFFLE_EVENT_PAUSE, phase_name(notice->phase), events->cause, notice));
    }
    for (size_t i = 0; i < events->deferred_count; i++) {
        event_deliver(events, events->deferred[i]);
    }
    events->deferred_count = 0;
}

static void events_notice(void *argument, const struct notice *notice) {
    struct events *events = argument;
    if (notice_gives_cause(notice)) {
        events->cause = notice->cause;
    } else if (notice->kind == NOTICE_END) {
        events_phase_ended(events, notice);
    } else if (notice->kind == NOTICE_STALL) {
        event_deliver(events, event_of(RIFFLE_EVENT_STALL, "Stall", CAUSE_NONE, notice));
    }
}

struct listener events_listener(struct events *events) {
    return (struct listener){.notice = events_notice, .argument = events};
}
