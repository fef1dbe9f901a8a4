/* Finalizers: those that wait for their object to die, and those that are ready to run.
 *
 * A finalizer's record is the payload of a handle, so adding one takes no lock and no malloc. The
 * thread keeps its new records to itself, and hands them in at each handshake. One that is added
 * after marking's last handshake belongs to an object that this collection keeps.
 *
 * The object of a ready finalizer is a root like any other. The object of a waiting one is not.
 * When marking has ended, the waiting finalizers whose objects are dead are taken off the list, and
 * those objects are traced with no barrier. That is safe only because the program cannot reach
 * them, so the finalizers are made ready after the trace, and not before.
 *
 * A young cycle cannot find an old object dead, so the finalizers of old objects wait on a list of
 * their own. Each starts on the young list, and leaves it once its object is seen to be old.
 *
 * Nothing leads from an object to its records. So a removal is a record too, with no function, and
 * the collector cancels it against the same object's earlier records: when the object dies, or in
 * the next whole-heap collection. */
#ifndef ROOTS_FINALIZERS_H
#define ROOTS_FINALIZERS_H

#include "roots/roots.h"

struct finalizer {
    slot_t *handle;
    riffle_finalizer_fn *run; /* NULL for a removal */
    void *argument;
    uint64_t removals; /* how many there had been, this one included */
    struct finalizer *next;
};

struct finalizers {
    struct roots *handles;
    uint64_t removals; /* atomic */

    bool all_due; /* atomic: the heap is about to be destroyed */

    /* Atomic. The first two change under the lock. */
    uint64_t queued_count,
        taken_count;   /* how many have become ready so far, and have left the queue */
    size_t bytes_each; /* what a ready one keeps alive, on average */
    size_t kept_bytes; /* what the last collection kept for the ready ones */

    /* The collector's. */
    struct finalizer *young, *old;
    struct finalizer *last_dead; /* of the list that finalizers_take_dead gave */
    size_t newly_ready;          /* how long that list was; they go to the front of `ready` */
    uint64_t removals_seen;      /* when this collection began: all of those have been handed in */
    uint64_t removals_settled;   /* none of those is on a list any more */
    uint64_t judged;             /* how many records it has looked at so far */

    struct event queued; /* some have become ready */
    struct lock lock;    /* guards these two */
    struct finalizer *handed_in, *ready;
};

void finalizers_init(struct finalizers *finalizers, struct roots *handles);

/* `run` is NULL for a removal. Gives false if the process is out of memory. */
bool finalizers_add(struct finalizers *finalizers, struct thread *thread, ref_t object,
                    riffle_finalizer_fn *run, void *argument);
void finalizers_hand_in(struct finalizers *finalizers, struct thread *thread);

/* A ready one, or NULL. The caller holds the lock, and frees the handle under it too. Otherwise the
 * child of a fork could be left with a handle that no finalizer keeps alive. */
struct finalizer *finalizers_take(struct finalizers *finalizers);

/* As a collection begins to mark. Without `old_too`, it visits only those that the last collection
 * made ready: their objects may be aged, and all the others' are old. */
typedef void handle_visitor(void *argument, slot_t *handle);
void finalizers_visit_ready(struct finalizers *finalizers, bool old_too, handle_visitor *visit,
                            void *argument);

/* Takes those whose handle `is_dead` off the young list, and with `old_too` off the old one. Calls
 * `keep` for each, and gives them. All are judged before any is kept, so that the whole of a dead
 * cycle is queued. */
struct finalizer *finalizers_take_dead(struct finalizers *finalizers, bool old_too,
                                       bool (*is_dead)(void *argument, slot_t *handle),
                                       handle_visitor *keep, void *argument);

/* Makes ready what finalizers_take_dead gave, for which `revived_bytes` of objects were kept. */
void finalizers_queue(struct finalizers *finalizers, struct finalizer *dead, size_t revived_bytes);

/* These three are for any thread. */
static inline uint64_t finalizers_taken(const struct finalizers *finalizers) {
    return LOAD(&finalizers->taken_count, RELAXED);
}

static inline size_t finalizers_ready_count(const struct finalizers *finalizers) {
    uint64_t taken = finalizers_taken(finalizers);
    return size_less(LOAD(&finalizers->queued_count, RELAXED), taken);
}

/* With the finalizer's own record. */
static inline size_t finalizers_bytes_each(const struct finalizers *finalizers) {
    return LOAD(&finalizers->bytes_each, RELAXED) + sizeof(struct finalizer) + WORD;
}

/* Once a collection has given its survivors their live bits. */
void finalizers_age(struct finalizers *finalizers, const struct space *space);

#endif
