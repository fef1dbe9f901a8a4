/* Slows the making of objects that have finalizers to the pace at which a thread runs them.
 *
 * While more finalizers are ready than a limit, each new one must be paid for by a little more than
 * one that has run. So the backlog shrinks, and yet the program never waits for the whole of it.
 *
 * A finalizer may be waiting for a lock that the allocating thread holds. So a wait in which none
 * runs ends after a time, and the program gets some credit. Both double at each such wait, since
 * the finalizers may only be slow. After the longest, nobody waits again until another one has run.
 *
 * These are functions of plain data. finalizing.c measures, locks and sleeps. */
#ifndef CONTROL_BACKLOG_H
#define CONTROL_BACKLOG_H

#include "os/clock.h"
#include "os/util.h"

/* Finalizers that take longer than this each are taken to be stuck. */
#define BACKLOG_LONGEST_WAIT SECOND

/* Zeroed, it stands for no backlog. */
struct backlog {
    bool behind;
    uint64_t made, run; /* when it fell behind, or the last wait was given up */
    unsigned given_up;  /* how many waits have been, since it fell behind */
    bool stuck;         /* no finalizer has run since `run` */
};

struct backlog_state {
    uint64_t made, run; /* finalizers, so far */
    size_t ready, limit;
};

/* Whether a thread that makes such objects should wait. */
bool backlog_is_ahead(struct backlog *backlog, struct backlog_state state);

/* For how long it should wait if no finalizer runs. */
uint64_t backlog_patience_ns(const struct backlog *backlog);

/* A thread has waited for `waited_ns`, and none has run. */
void backlog_give_up(struct backlog *backlog, struct backlog_state state, uint64_t waited_ns);

static inline bool backlog_is_stuck(const struct backlog *backlog, struct backlog_state state) {
    return backlog->stuck && backlog->run == state.run;
}

#endif
