/* A heap's threads as a whole: their records, and the request that they are answering.
 *
 * One thread makes requests, one at a time (handshake.h). A request parks every blocked thread and
 * asks every running one, and so costs nothing for those that are parked already. In a handshake an
 * asked thread answers and runs on. In a pause it parks, and waits for the release.
 *
 * Whoever gives the last answer completes the request, and starts the next round if there is one.
 * Leaving that to the requester would add its wake-up to the time between the two rounds. */
#ifndef THREADS_WORLD_H
#define THREADS_WORLD_H

#include "base/durations.h"
#include "base/options.h"
#include "os/event.h"
#include "threads/absence.h"
#include "threads/deputy.h"

/* How many threads that have detached can leave their buffers to others. */
#define LEFT_BUFFERS 4

/* One round of a handshake. Every thread flushes its SATB buffer, retires its GCLAB, copies the
 * world's barriers, reads its stack if a new pass has begun, and leaves any barrier that it is in.
 */
struct round {
    /* Optional. Changes the barriers, or begins a pass, under the world's lock. */
    void (*prepare)(void *argument);
    /* Optional, and brief. Called by whoever gives the last answer, with no lock. */
    void (*conclude)(void *argument);
    void *argument;
    bool retires_tlabs;
    const struct round *then;
};

enum request { REQUEST_NONE, REQUEST_HANDSHAKE, REQUEST_PAUSE };

struct pause_times {
    uint64_t requested, stopped, released;
};

/* What the modules above this one do for it. */
struct world_hooks {
    /* Under the lock, once every thread has been asked: gives how many it has gone on without. */
    unsigned (*forestall)(struct world *world);
    /* Flushes its SATB buffer, and ends its leases. */
    void (*hand_in)(struct thread *thread);
    /* Marks what a stack holds. */
    void (*mark_stack)(struct thread *thread, const struct stack *stack);
    /* Pins what a stack's words hold, if `words` is set, and heals its frames. */
    void (*pin_stack)(struct thread *thread, const struct stack *stack, bool words);
    /* Notes that the coroutines that a stack points into may run on: any, if it is stale. */
    void (*note_coroutines)(struct thread *thread, const struct capture *capture);
};

/* From the options of the same names. */
struct straggler_policy {
    bool interrupt;
    int interrupt_signal;
    uint64_t late_warning;
};

LIST_HEAD(thread_list, thread);

struct world {
    struct free_set *free_set;
    unsigned cpus;
    struct world_hooks hooks;
    struct straggler_policy policy;
    struct stacks stacks;
    struct deputy deputy;
    struct absences absences;
    void *spare_thread; /* a record to use again */

    /* Atomic. */
    uint64_t evacuated_bytes;      /* copied while the program ran */
    struct durations answer_times; /* the time that each answer to a handshake took */
    unsigned waiters;              /* threads that are waiting for a collection to get on */
    unsigned asked;                /* how many threads the latest round found running */
    unsigned pending;              /* how many of them have yet to answer */
    bool complete;                 /* the request has had its last answer */
    bool overdue;      /* those that have not answered lack no CPU, so yielding cannot help them */
    unsigned resuming; /* threads that wait for a release, or have not yet run since it */

    struct event answered; /* the request is complete */
    struct event released;

    /* Guards the rest. The next five do not change while an answer is pending, so a thread that
     * has been asked may read them. The two flags in `barriers` are atomic as well. */
    struct lock lock;
    enum request request;
    const struct round *round; /* NULL in a pause */
    uint64_t rounds;           /* begun so far, pauses included; atomic */
    struct barriers barriers;
    const struct thread *only; /* the one thread that a pause is for; NULL for all */
    struct pause_times times;
    uint64_t allocated_before; /* by the program, as the round began */
    uint64_t stopped_ns;       /* in all pauses so far, the verifier's too */
    struct thread_list threads, awake;
    struct labs left[LEFT_BUFFERS]; /* like a blocked thread's, they are retired by any request */
    size_t left_count;              /* atomic, so that it can be peeked at */
    unsigned owned; /* how many threads there are; atomic, so that it can be peeked at */
    /* For a walk over the awake ones that drops the lock: where it is, and where it goes on. A
     * thread that leaves the list clears the first, and moves the second past itself. */
    struct thread *visited, *unvisited;
};

void world_init(struct world *world, struct free_set *free_set, const struct options *options);
void world_destroy(struct world *world);

/* What the last marking read of the stacks. */
static inline size_t world_stack_bytes(const struct world *world) {
    return LOAD(&world->stacks.read_bytes, RELAXED);
}

/* Whether a handshake or a pause is waiting for answers. A hint, for any thread. */
static inline bool world_is_asking(const struct world *world) {
    return !LOAD(&world->complete, RELAXED);
}

/* Until the enclosing block ends, the caller counts as waiting for a collection. */
#define WORLD_AWAITED(awaited)                                                                     \
    __attribute__((cleanup(waiting_end), unused)) struct world *const awaited_ =                   \
        waiting_begin(awaited)

static inline struct world *waiting_begin(struct world *world) {
    FETCH_ADD(&world->waiters, 1, RELAXED);
    return world;
}

static inline void waiting_end(struct world *const *world) {
    FETCH_SUB(&(*world)->waiters, 1, RELAXED);
}

/* A parked record for the calling thread. Gives 0 or an errno value. */
int world_enrol(struct world *world, struct thread **enrolled);

/* Frees the record of the calling thread, which is running. */
void world_dismiss(struct thread *thread);

/* In the child of a fork: drops every thread but the caller. */
void world_forget_other_threads(struct world *world);

/* Flushes the SATB buffer and retires the GCLAB, and perhaps the TLAB. */
void world_take_buffers(struct thread *thread, bool tlab_too);

/* Gives a running thread that has no buffers those of one that has detached, if there are any. A
 * thread that attaches for each callback would otherwise use a tile for each object. */
void world_lend_buffers(struct thread *thread);

/* Counts one answer, without the lock. */
void world_count_answer(struct world *world);

/* Waits until no pause holds the calling thread, which is parked, and makes it run. */
void world_unpark(struct thread *thread);

/* Wakes the threads that a pause has held. */
struct pause_times world_release(struct world *world);

/* The rest is called under the lock. */

/* Asks every thread, or `world->only`. With no round it is a pause. The caller must then count one
 * answer, which keeps the request from completing while threads are still being asked. */
void world_ask(struct world *world, const struct round *round);

/* Takes the buffers of a thread that is not running, or is the caller, and parks it. If it had been
 * asked, the caller counts its answer. */
void world_park(struct thread *thread);

#endif
