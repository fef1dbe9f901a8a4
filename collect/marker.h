/* Parallel marking, for every kind of collection: they differ only in what is condemned.
 *
 * An object gets its mark bit when it is found, from a worker or from a store barrier, and whoever
 * sets the bit queues it. Tracing it counts its bytes. Objects allocated since Init Mark are live
 * by their epoch, and get no bit.
 *
 * Marking is complete when every thread is stopped with its SATB buffer flushed, and no work is
 * queued. Handshakes before that only keep the pause short. */
#ifndef COLLECT_MARKER_H
#define COLLECT_MARKER_H

#include "base/listener.h"
#include "base/work_queue.h"
#include "collect/ephemerons.h"
#include "regions/bitmap.h"
#include "regions/stripes.h"
#include "regions/sweep.h"
#include "roots/roots.h"
#include "threads/scan.h"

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

    struct condemned condemned; /* changes in pauses only */
    bool clears_soft;           /* so does this */
    bool reviving; /* the mark is over; the scans under way are for evacuation, not for us */
    struct ephemerons ephemerons;
    bool found_weak; /* atomic: the space has a bit for a weak slot */
    struct stripes cards;
    bool buffered; /* atomic: an SATB buffer has stopped being empty */
};

/* The first five members must be set. */
bool marker_init(struct marker *marker, size_t max_heap);
void marker_destroy(struct marker *marker);

/* While every thread is stopped. With EPOCH_ANY, slots are also rewritten to their forwardees. */
void marker_begin(struct marker *marker, struct condemned condemned, bool clears_soft);

struct job marker_job(struct marker *marker);

/* Between jobs. Looks again at the ephemerons that were put off, and gives whether there were any,
 * in which case the job must run again. */
bool marker_review_ephemerons(struct marker *marker);

/* Between jobs. Queues what a wide slot holds. */
void marker_revive(struct marker *marker, slot_t *slot);

/* What a wide slot holds if that is condemned and has no mark, or else 0. */
ref_t marker_read_if_unmarked(const struct marker *marker, slot_t *slot);

/* Traces what is queued, as worker 0, for up to `duration`. Gives whether that was all. */
bool marker_finish(struct marker *marker, uint64_t duration);

/* Whether a reference leads to a condemned object that has no mark yet. */
bool marker_wants(const struct marker *marker, ref_t ref);

/* The store barrier: keeps alive an object whose reference is being dropped. */
void marker_keep(struct marker *marker, struct thread *thread, ref_t ref);

/* The same for a word that need not be a reference at all. */
void marker_keep_if_object(struct marker *marker, struct thread *thread, uintptr_t word);

void marker_flush(struct marker *marker, struct thread *thread);

#endif
