/* Keeps collection in step with allocation: feeds the forecast, and wakes the control thread when
 * its plan falls due. */
#ifndef CONTROL_PACER_H
#define CONTROL_PACER_H

#include "collect/collector.h"
#include "control/container.h"
#include "control/outside.h"
#include "control/rules.h"
#include "os/placement.h"

struct pacer {
    struct collector *collector;
    struct event *wake; /* the control thread's */
    struct placement placement;
    bool passive;

    /* Atomic. "Pressure" is the bytes ever allocated, inside the heap and outside. */
    size_t soft_max;
    bool resized;
    uint64_t due_at; /* the pressure at which the plan falls due; NEVER once it has */
    bool cycling;    /* a cycle is due or under way */
    bool given_up, plans_young;
    uint64_t stalled_ns;
    uint64_t rate; /* bytes per second, between the ends of the last two collections */
    struct pace pace;
    uint64_t freed; /* the bytes ever allocated less those in use, as the last cycle began */
    struct outside outside;
    size_t collected_room;    /* what collections have found for the program, of late */
    size_t unusable_room;     /* what max_heap allows and the container does not */
    uint64_t useful_cycle_ns; /* what a whole-heap cycle takes; 0 if it would find no garbage */
    size_t largest_taken;     /* under mode=passive: the most that a thread has taken at once */

    /* The control thread's. */
    struct settings settings;
    struct forecast forecast;
    struct plan plan;
    struct container container;
    struct cost began;       /* pacer_spent, as the last collection began */
    struct cost old_marking; /* what that has cost since the last whole-heap collection */
    uint64_t began_allocated, began_answers_ns;
    uint64_t ended, whole_ended; /* times */
    uint64_t ended_pressure, ended_stalled_ns, ended_process_ns, whole_held_ns;
    uint64_t collecting_ns;               /* CPU time, since the last collection ended */
    unsigned least_workers, most_workers; /* in a concurrent cycle */
};

void pacer_init(struct pacer *pacer, struct collector *collector, const struct options *options,
                struct event *wake);

/* For the control thread, around each collection. */
void pacer_begin(struct pacer *pacer, bool young);
void pacer_end(struct pacer *pacer, enum scope scope);

/* The cycle has been suspended for that long, and another thread may be going on with it. */
void pacer_resume(struct pacer *pacer, uint64_t suspended_ns);

/* The time, and the CPU time of the caller and its helpers so far. */
struct cost pacer_spent(const struct pacer *pacer);

/* The control thread has been at old marking since pacer_spent gave `before`. */
void pacer_marked_old(struct pacer *pacer, struct cost before);

/* Whether a cycle is due or under way. Any thread. */
static inline bool pacer_is_cycling(const struct pacer *pacer) {
    return LOAD(&pacer->cycling, RELAXED);
}

/* Whether the plan is due. Makes a new one first if the soft limit has changed. */
bool pacer_is_due(struct pacer *pacer);

/* After a full collection that was not enough: lets the program have the evacuation reserve. */
void pacer_drop_reserve(struct pacer *pacer);

/* Whether the heap is dying slowly of a leak. One refused allocation earns it a fresh start. */
static inline bool pacer_has_given_up(const struct pacer *pacer) {
    return LOAD(&pacer->given_up, RELAXED);
}

/* Whether it starts no cycles. */
static inline bool pacer_is_idle(const struct pacer *pacer) {
    return pacer->passive || pacer_has_given_up(pacer);
}

static inline void pacer_forgive(struct pacer *pacer) {
    pacer->forecast.strikes = 0;
}

/* Any thread. */
void pacer_set_soft_max(struct pacer *pacer, size_t bytes);

/* Between collections, once the free set's max_heap has changed. */
void pacer_review_limit(struct pacer *pacer);

/* For any thread. These start the planned cycle: at once, and if it is due. */
void pacer_start_cycle(struct pacer *pacer);
void pacer_check(struct pacer *pacer);

/* Gives whether this has taken outside memory so far that the caller should be held back. */
bool pacer_add_outside(struct pacer *pacer, ptrdiff_t bytes);

/* The same for outside memory that nobody reports, and that has come to `level`. */
bool pacer_raise_outside(struct pacer *pacer, enum outside_level level);

/* After a thread has taken `bytes`: the room below which it must wait for a collection. */
size_t pacer_least_room(struct pacer *pacer, size_t bytes);

/* Whether a concurrent whole-heap cycle can be expected to make room. */
static inline bool pacer_trusts_cycles(const struct pacer *pacer) {
    return !pacer->passive && !pacer_has_given_up(pacer) && LOAD(&pacer->useful_cycle_ns, RELAXED);
}

#endif
