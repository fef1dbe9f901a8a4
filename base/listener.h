/* The one place where the collector says what it is doing. The statistics, the log, the trace,
 * the verifier and the tests' breakpoints all attach here. */
#ifndef BASE_LISTENER_H
#define BASE_LISTENER_H

#include "base/causes.h"
#include "base/phases.h"
#include "os/util.h"

/* Places inside a phase or a barrier at which a test can halt a thread. */
enum breakpoint {
    BREAK_MARK_STEP,      /* a worker has traced a batch of objects */
    BREAK_LARGE_SWEPT,    /* dead large objects have been freed, and the sweep is not over */
    BREAK_NO_ROOM,        /* the free set has been searched in vain for room for a copy */
    BREAK_REGION_EMPTIED, /* a worker has evacuated a region */
    BREAK_UPDATE_STEP,    /* a worker has updated a stripe of the heap */
    BREAK_WORKER_COPIED,  /* a worker has copied an object, and not yet forwarded it */
    BREAK_BARRIER_COPIED, /* the same in a load barrier */
    BREAK_BEFORE_HEAL,    /* a load barrier knows the new address, and has not stored it */
    BREAK_WEAK_LOADED,    /* a weak load has read its slot, and not yet asked the marks */
    BREAK_WEAK_CLEARED,   /* dead objects have left the weak slots */
    BREAK_BARRIERS_ON,    /* every thread's store barrier is on, and no stack has been marked */
    BREAK_EPOCH_BEGUN,    /* new objects are no longer condemned, and no thread has been asked */
    BREAK_MARK_CLOSING,   /* every thread has flushed, and marking has not been declared over */
    BREAK_HANDING_OVER, /* a barrier is inside the marker's gate, and has handed over nothing yet */
    BREAK_BLOCK_READ,   /* a block of handles has been read for its age, which is not yet set */
    BREAK_FRAMES_UNREAD, /* every thread has begun a pass, and no suspended coroutine has been read
                          */
    BREAKPOINT_COUNT
};

enum notice_kind {
    NOTICE_TRIGGER,    /* a collection is about to start, for `cause` and the figures in `text` */
    NOTICE_ESCALATION, /* the same, for one that takes over from another inside a pause */
    NOTICE_BEGIN,
    NOTICE_END,
    NOTICE_FORECAST, /* a collection has been measured; `text` has what is now expected */
    NOTICE_STALL     /* an allocation waited or helped; comes from the thread that did */
};

struct notice {
    enum notice_kind kind;
    enum phase phase;
    enum cause cause;    /* of a trigger or an escalation */
    uint64_t collection; /* counts from 0 */
    bool young;
    bool paused;      /* the phase is a pause of its own */
    bool in_pause;    /* it runs inside a degenerated or full collection's pause */
    bool abandoned;   /* it was cut short for a full collection */
    const char *text; /* a trigger's figures, or the point at which a cycle degenerated */
    uint64_t start, end;
    uint64_t safepoint_ns; /* of a pause: how long the threads took to stop */
    size_t used_before, used_after, committed;
};

struct listener {
    void (*notice)(void *argument, const struct notice *notice);
    void (*breakpoint)(void *argument, enum breakpoint point, uintptr_t object); /* optional */
    void *argument;
};

struct listeners {
    struct listener list[12];
    unsigned count;       /* atomic */
    bool has_breakpoints; /* atomic */
};

/* One thread at a time may add; others may be notifying meanwhile. */
void listeners_add(struct listeners *listeners, struct listener listener);
void listeners_notify(const struct listeners *listeners, const struct notice *notice);
void listeners_break(const struct listeners *listeners, enum breakpoint point, uintptr_t object);

static inline void breakpoint(const struct listeners *listeners, enum breakpoint point,
                              uintptr_t object) {
    if (UNLIKELY(LOAD(&listeners->has_breakpoints, RELAXED))) {
        listeners_break(listeners, point, object);
    }
}

/* As the log has it. */
const char *phase_name(enum phase phase);

/* The same with what qualifies it, such as "(Young)". A phase inside a larger pause is neither
 * "Concurrent" nor a pause of its own. */
struct phase_title {
    char text[80];
};
struct phase_title phase_title(const struct notice *notice);

/* As the metrics have it, and as the log has it. */
const char *cause_label(enum cause cause);
const char *cause_sentence(enum cause cause);

#endif
