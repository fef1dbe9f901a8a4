/* The records of what threads could hold. watch.h, let_go.h and absence.h have the protocols. */
#ifndef THREADS_HOLDINGS_H
#define THREADS_HOLDINGS_H

#include "base/address_set.h"
#include "os/event.h"
#include "os/task.h"
#include "threads/stack.h"

struct watch {
    bool on;            /* atomic, so that the collector can peek at it */
    bool due;           /* its next safepoint must take a capture */
    bool counted;       /* in the world's `watchers` */
    bool in_coroutines; /* it may have run one since its last safepoint */
    struct capture log;
    struct address_set overflow; /* what the log had when it grew too long */
    uint64_t renewed_in;         /* the world's round at that safepoint */

    /* In words that have been offered to the log. */
    size_t spent, due_at, review_at;

    /* As of the last review. */
    unsigned spans;     /* how many it was given */
    uint64_t reviewed;  /* the time */
    uint64_t sleeps;    /* how often the thread had slept, as the system counts it */
    uint64_t announced; /* the blocking scopes that it has opened since */
};

/* What could be had only lately is kept apart, so that one old pin does not count against it all.
 */
enum { LET_GO_RECENT, LET_GO_OLDER, LET_GO_AGES };

struct let_go {
    struct address_set sets[LET_GO_AGES];
    uint64_t since[LET_GO_AGES]; /* the earliest cycle in which any of a set could be had */
    uint64_t round;              /* the world's, when the last of them was handed in */
};

struct kept {
    struct address_set set;
    bool exact;       /* each address is that of an object. Otherwise it is as a word of a stack. */
    unsigned rested;  /* the passes for marking since it last grew */
    uint64_t aged_in; /* the last of those */
    uint64_t read_in; /* the last pass that it has been queued for */
    struct kept *next; /* in the queue */
};

/* All the objects that existed at one time, for the unwatched threads that went absent then. */
struct everything {
    struct kept kept;
    unsigned users;   /* absences */
    unsigned keepers; /* those among them for which it is alive, and not only in place */
};

struct absence {
    struct thread *thread; /* NULL once it is over */
    struct task task;
    uint64_t serial;
    uint64_t began;      /* the time of the request that it missed */
    bool counted;        /* as a straggler */
    bool has_frames;     /* it is precise, or had precise frames */
    const void *storing; /* the slot of an inline store that may not have landed, or NULL */

    struct kept held;              /* what it has logged, and what was let go */
    struct everything *everything; /* or NULL */

    /* A signal (interruption.h) moves `held` to `released`, and ends the keeping of `everything`.
     * Both still stay in place for as long as they live. `seen` is the signal's capture. */
    bool keeps_everything;
    struct kept released, seen;

    /* The control thread's. */
    uint64_t renewed_in;   /* as in its watch */
    uint64_t cpu_ns;       /* its thread's, when last read */
    uint64_t ran_in;       /* it has not run since this cycle */
    size_t garbage;        /* bytes that nothing else kept, in the last whole-heap collection */
    size_t heap_bytes;     /* committed as it began */
    uint64_t costly_since; /* or 0; see control/absentees.c */
    bool unreachable;      /* the last attempt to signal it met an obstacle */
    bool warned[2];        /* of its garbage; of allocations that wait */
    TAILQ_ENTRY(absence) link;
};

enum summons_answer { SUMMONS_OPEN, SUMMONS_CAPTURED, SUMMONS_BUSY, SUMMONS_DECLINED };

/* A signal that is on its way to an absent thread. Whoever takes it out of the thread's record
 * answers it. */
struct summons {
    unsigned answer; /* atomic */
    struct capture capture;
    struct address_set held; /* the absence's, up to the capture */
};

struct absences {
    const uint64_t *rounds; /* the world's */
    uint64_t delay;         /* the option interrupt_delay */

    /* Atomic. */
    size_t watch_span; /* see watch.h */
    unsigned watchers; /* the watched threads, but for those that are parked in a blocking scope */
    uint64_t stragglers;
    unsigned calm; /* the collections since the last of those */

    struct event changed; /* one has ended, or a signal has been answered */

    /* Guards the rest, and each absence. The list grows only under the world's lock too, and
     * shrinks only between collections. */
    struct lock lock;
    TAILQ_HEAD(absence_list, absence) list; /* the oldest first */
    uint64_t serials;
    struct everything *unlisted; /* atomic: NULL, or the one whose objects are yet to be listed */
    struct let_go let_go, let_go_before;

    /* The sets that the workers have yet to read. */
    struct kept *queue; /* atomic, so that it can be peeked at */
    size_t queue_block;
};

#endif
