/* A heap's threads as a whole: their records, pauses and handshakes.
 *
 * One thread makes requests, one at a time. A request parks every blocked thread and asks every
 * running one, and so costs nothing for those that are parked already.
 *
 * A short pause's work is done by whichever thread stops last. If the requester did it, each pause
 * would include a wake-up of the requester, which with every CPU busy waits for the scheduler.
 */
#ifndef THREADS_WORLD_H
#define THREADS_WORLD_H

#include "os/event.h"
#include "threads/thread.h"

enum request { REQUEST_NONE, REQUEST_HANDSHAKE, REQUEST_PAUSE };

struct pause_times {
    uint64_t requested, stopped, released;
};

/* What a thread does for the collector, which is above this folder. */
struct world_hooks {
    void (*flush_satb)(struct thread *thread);
    /* Does for `frames` what the current pass would. They are the running `thread`'s own. */
    void (*catch_up)(struct thread *thread, riffle_frame *frames);
};

struct world {
    struct free_set *free_set;
    unsigned cpus;
    bool carded;
    struct world_hooks hooks;

    /* Atomic. Threads copy these when they resume or answer. */
    bool marking, forwarding, clearing;

    uint64_t evacuated_bytes; /* atomic: copied while the program ran */

    struct event answered, released;

    struct lock lock; /* guards the rest; a thread that has been asked may read `request` */
    enum request request;
    const struct thread *only; /* the one thread that a pause is for; NULL for all */
    unsigned asked;            /* atomic: how many threads the latest request found running */
    unsigned pending;
    unsigned resuming; /* atomic: threads that wait for a release, or have not yet run since it */
    void (*operation)(void *argument);
    void *argument;
    struct pause_times times;
    uint64_t stopped_ns; /* in all pauses so far, the verifier's too */
    LIST_HEAD(thread_list, thread) awake;
    struct thread *records, *unowned[2]; /* of threads, and of fibers */
    unsigned owned;
    uint64_t scan;
    struct thread *scan_next; /* atomic */
    uint64_t frames_pass;
    struct thread *frames_next; /* atomic */
};

void world_init(struct world *world, struct free_set *free_set, unsigned cpus, bool carded,
                struct world_hooks hooks);
void world_destroy(struct world *world);

/* Stops every thread, has `operation` run, and releases them. */
struct pause_times world_pause(struct world *world, void (*operation)(void *), void *argument);

/* The same in two halves, for long work that the caller does itself. */
void world_stop(struct world *world);
struct pause_times world_release(struct world *world);

/* world_stop for one thread, by its id, while no collection can run. Gives its record, or NULL if
 * it is not attached or detaches first. Release it either way. */
struct thread *world_stop_one(struct world *world, pid_t id);

/* Takes the buffers of the caller, which is blocked, as a request would. */
void world_park_caller(struct world *world, struct thread *thread);

/* Returns once every thread has flushed its SATB buffer, retired its GCLAB, copied the barriers'
 * state, and left any barrier that it was in. Nobody waits but the caller. */
void world_handshake(struct world *world);

/* In the child of a fork: drops every thread but the caller. */
void world_forget_other_threads(struct world *world);

/* For thread.c. Unparking gives whether the thread must catch up on its frames. */
struct thread *world_enrol(struct world *world, bool fiber);
void world_dismiss(struct world *world, struct thread *thread);
bool world_unpark(struct world *world, struct thread *thread);

/* Under the lock. */
void world_disown(struct world *world, struct thread *thread);

/* An asked thread answers, and becomes `next`. Gives whether others still wait for a CPU. */
bool world_arrive(struct world *world, struct thread *thread, enum thread_state next);

#endif
