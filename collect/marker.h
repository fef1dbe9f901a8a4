/* Parallel marking, for every kind of collection: they differ only in what is condemned.
 *
 * An object gets its mark bit when it is found, from a worker or from a store barrier, and whoever
 * sets the bit queues it. Tracing it counts its bytes. Objects allocated since the cycle began are
 * live by their epoch, and get no bit.
 *
 * Marking ends with no pause, in three steps. While it is open, each thread keeps what its barriers
 * mark in a buffer. Once it is closing, barriers hand each object straight to the workers, and one
 * handshake empties the buffers. It is closed by one compare-and-swap, at a moment when no work is
 * queued and no barrier is handing any over. From then on a barrier marks nothing, so a weak load
 * of an unmarked object gives NULL, and every thread sees that change at the same instant. */
#ifndef COLLECT_MARKER_H
#define COLLECT_MARKER_H

#include "base/gang.h"
#include "base/listener.h"
#include "base/work_queue.h"
#include "collect/ephemerons.h"
#include "regions/bitmap.h"
#include "regions/stripes.h"
#include "regions/sweep.h"
#include "roots/roots.h"
#include "threads/world.h"

/* A worker adds up live bytes for this many regions before it touches the shared counts. */
#define TALLY_ENTRIES 512

struct tally {
    uint32_t region, bytes;
};

struct marker {
    const struct space *space;
    struct world *world;
    struct roots *roots;
    struct gang *gang;
    const struct listeners *listeners;
    struct work_pool pool;
    struct tally (*tallies)[TALLY_ENTRIES]; /* by worker */

    /* Old marking (old_marking.h) has a marker of its own, whose bitmap is BITMAP_AHEAD. */
    enum bitmap bitmap;
    struct marker *seeded; /* NULL, or that marker, which is to be given the old objects met */
    bool inherits;         /* this mark began with that marker's bits */

    struct condemned condemned; /* changes only while every store barrier is off */
    bool clears_soft;           /* so does this */
    bool has_sources; /* the job also reads stacks, roots and cards, and not only its queue */
    struct ephemerons ephemerons;
    bool found_weak; /* atomic: the space has a bit for a weak slot */
    bool kept_soft;  /* atomic: a soft slot has been traced like a strong one */
    struct stripes cards;
    uint64_t gate; /* atomic: open, closing or closed, and who is handing over work */
};

/* The first five members and `bitmap` must be set. */
bool marker_init(struct marker *marker, size_t max_heap);
void marker_destroy(struct marker *marker);

/* Before any store barrier is on. With EPOCH_ANY, slots are also rewritten to their forwardees. */
void marker_open(struct marker *marker, struct condemned condemned, bool clears_soft);

/* Once every running thread has marked its stack: the job starts from the other stacks, the roots
 * and the cards. */
void marker_begin(struct marker *marker);

struct job marker_job(struct marker *marker);

/* Whether a soft reference has been followed since the last call. */
static inline bool marker_take_kept_soft(struct marker *marker) {
    return EXCHANGE(&marker->kept_soft, false, RELAXED);
}

/* Between jobs. Looks again at the ephemerons that were put off, and gives whether there were any,
 * in which case the job must run again. */
bool marker_review_ephemerons(struct marker *marker);

/* Between jobs. Queues what a wide slot holds. */
void marker_revive(struct marker *marker, slot_t *slot);

/* What a wide slot holds if that is condemned and has no mark, or else 0. */
ref_t marker_read_if_unmarked(const struct marker *marker, slot_t *slot);

/* A handshake must follow, and then marker_close. */
void marker_begin_closing(struct marker *marker);

/* Between jobs. Gives whether marking is over. If not, run the job and try again. */
bool marker_close(struct marker *marker);

bool marker_is_closed(const struct marker *marker);

/* Whether a reference leads to a condemned object that has no mark yet. */
bool marker_wants(const struct marker *marker, ref_t ref);

/* For barriers: keeps an object alive. Gives false if it is too late, and the object is dead. A
 * store must call it before it overwrites the reference, or marking could close in between. */
bool marker_keep(struct marker *marker, struct thread *thread, ref_t ref);

/* The same for the word of any slot, which need not be a reference at all. */
void marker_keep_if_object(struct marker *marker, struct thread *thread, uintptr_t word,
                           slot_kind_t kind);

/* For barriers: writes `ref` to a weak slot of the heap without keeping it alive, or writes 0 if it
 * is dead already. */
void marker_store_weakly(struct marker *marker, slot_t *slot, ref_t ref);

/* Keeps what a capture's words point to. */
void marker_keep_words(struct marker *marker, struct thread *thread, const struct capture *capture);

/* Keeps what a stack that is at rest, or is the caller's, holds. */
void marker_keep_stack(struct marker *marker, struct thread *thread, const struct stack *stack);

void marker_flush(struct marker *marker, struct thread *thread);

#endif
