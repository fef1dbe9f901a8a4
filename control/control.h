/* The control thread: decides which collection runs, and runs it as worker 0. */
#ifndef CONTROL_CONTROL_H
#define CONTROL_CONTROL_H

#include "control/absentees.h"
#include "control/chore.h"
#include "control/demands.h"
#include "control/dwell.h"
#include "control/finalizing.h"
#include "control/footprint.h"
#include "control/pacer.h"
#include "control/seats.h"
#include "fullgc/full.h"

struct control {
    struct collector *collector;
    struct full full;
    struct demands demands;
    struct pacer pacer;
    struct finalizing finalizing;
    struct seats seats;
    struct absentees absentees;
    struct dwell dwell;
    struct chore chore;
    struct footprint footprint;

    struct event wake;
    struct lock collecting; /* held whenever the thread is doing anything */
    unsigned borrowers;     /* atomic: threads that wait for that lock */
    bool pressed;           /* atomic: the cycle that is demanded was not the program's wish */
    bool quit;              /* atomic */
    struct lock starting;
    bool started; /* atomic; changes under `starting` */
    bool affinity;
    pthread_t id;

    /* The control thread's. */
    uint32_t seen; /* of `wake`, before it last decided what to do */
    uint64_t rest_until, marking_until;
    unsigned poor_degenerations;  /* in a row */
    struct collection collection; /* that is under way */
    uint64_t suspended_at;        /* when its cycle was suspended for a fork, or 0 if it is not */
};

bool control_init(struct control *control, struct collector *collector,
                  const struct options *options);
void control_destroy(struct control *control);

/* Starts the collector's threads, unless they are running. Gives 0 or an errno value. */
int control_start(struct control *control);
void control_stop(struct control *control);

/* In the child of a fork, which has none of them and nobody waiting. */
void control_forget_threads(struct control *control);

/* Takes `collecting` before the control thread, at a time when no cycle is under way, and gives it
 * back. The caller must be blocked. */
void control_borrow(struct control *control);
void control_give_back(struct control *control);

/* The most that the collector's tables and queues take now. Any thread. */
size_t control_table_bytes(const struct control *control);

/* Runs a collection, and whatever it escalates to, unless a fork suspends it. The control thread
 * then resumes it. The caller holds `collecting`. */
void control_collect(struct control *control, struct collection collection);

/* Waits for the answer to a demand. The caller must be blocked or unattached. */
void control_demand(struct control *control, struct demand *demand);

/* Waits, in a blocking scope, for a collection of that kind. */
void control_request(struct control *control, enum demand_kind kind);

#endif
