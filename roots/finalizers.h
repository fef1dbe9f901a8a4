/* Finalizers: those that wait for their object to die, and those that are ready to run.
 *
 * A finalizer's record is the payload of a handle, so adding one takes no lock and no malloc. The
 * collector finds the records by scanning the handles, in the order of their addresses. It may miss
 * one that is added meanwhile, whose object this collection keeps in any case.
 *
 * The object of a ready finalizer is a root like any other. The object of a waiting one is not.
 * When marking has ended, the waiting finalizers whose objects are dead are put on a list, and
 * those objects are traced with no barrier. That is safe only because the program cannot reach
 * them, so the finalizers are made ready after the trace, and not before.
 *
 * A young cycle cannot find an old object dead, so it scans only the young blocks of handles.
 *
 * Nothing leads from an object to its records. So a removal is a record too, with no function, and
 * the collector cancels it against the same object's earlier records: when the object dies, or in
 * the next whole-heap collection. */
#ifndef ROOTS_FINALIZERS_H
#define ROOTS_FINALIZERS_H

#include "roots/roots.h"

/* A program may have one for each of its objects, so it is kept to four words. */
struct finalizer {
    riffle_finalizer_fn *run; /* NULL for a removal */
    void *argument;
    uint64_t removals : 48; /* how many there had been, this one included */
    uint64_t distance : 16; /* from its handle, which lies before it in the same block */
    struct finalizer *next; /* among the dead or the ready */
};

static inline slot_t *finalizer_handle(const struct finalizer *record) {
    return (slot_t *)((uintptr_t)record - record->distance);
}

struct finalizers {
    struct roots *handles;
    uint64_t removals; /* atomic */

    unsigned all_due; /* atomic: how many threads want those of live objects queued too */

    /* Atomic. The counts change under the lock. */
    uint64_t queued_count;   /* how many have become ready so far */
    uint64_t taken_count;    /* have left the queue */
    uint64_t finished_count; /* have returned, so that their objects can be freed */
    size_t bytes_each;       /* what a ready one keeps alive, on average */
    size_t kept_bytes;       /* what the last collection kept for the ready ones */

    /* The collector's. */
    size_t revived_bytes;        /* what the last collection kept for those that it found dead */
    uint64_t revival_ns;         /* how long it took to find and trace them */
    struct finalizer *last_dead; /* of the list that finalizers_take_dead gave */
    size_t newly_ready;          /* how long that list was; they go to the front of `ready` */
    uint64_t removals_seen;      /* when this collection began: a scan will find all of those */
    uint64_t removals_settled;   /* none of those has a record any more */

    struct event queued; /* some have become ready */
    struct lock lock;    /* guards the list */
    struct finalizer *ready;
};

void finalizers_init(struct finalizers *finalizers, struct roots *handles);

/* `run` is NULL for a removal. Gives false if the process is out of memory. */
bool finalizers_add(struct finalizers *finalizers, struct thread *thread, ref_t object,
                    riffle_finalizer_fn *run, void *argument);

/* A ready one, or NULL. The caller holds the lock, and frees the handle under it too. Otherwise the
 * child of a fork could be left with a handle that no finalizer keeps alive. */
struct finalizer *finalizers_take(struct finalizers *finalizers);

/* As a collection begins to mark. Without `old_too`, it visits only those that the last collection
 * made ready: their objects may be aged, and all the others' are old. */
typedef void handle_visitor(void *argument, slot_t *handle);
void finalizers_visit_ready(struct finalizers *finalizers, bool old_too, handle_visitor *visit,
                            void *argument);

/* Finds those whose handle `is_dead`, among the young blocks or with `old_too` among all. Calls
 * `keep` for each, and gives them. All are judged before any is kept, so that the whole of a dead
 * cycle is queued. With `is_dead` NULL it takes those of live objects too. */
struct finalizer *finalizers_take_dead(struct finalizers *finalizers, const struct space *space,
                                       bool old_too,
                                       bool (*is_dead)(void *argument, slot_t *handle),
                                       handle_visitor *keep, void *argument);

/* Makes ready what finalizers_take_dead gave, for which `revived_bytes` of objects were kept. */
void finalizers_queue(struct finalizers *finalizers, struct finalizer *dead, size_t revived_bytes);

/* These are for any thread. */
static inline uint64_t finalizers_finished(const struct finalizers *finalizers) {
    return LOAD(&finalizers->finished_count, RELAXED);
}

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

#endif
