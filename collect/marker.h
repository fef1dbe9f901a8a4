/* Parallel marking, for every kind of collection: they differ only in what is condemned.
 *
 * An object gets its mark bit when it is found, from a worker or from a store barrier, and whoever
 * sets the bit queues it. Tracing it counts its bytes. Objects allocated since the cycle began are
 * live by their epoch, and get no bit. satb.h has the barriers' side, and says how marking ends. */
#ifndef COLLECT_MARKER_H
#define COLLECT_MARKER_H

#include "base/gang.h"
#include "base/listener.h"
#include "base/work_queue.h"
#include "collect/ephemerons.h"
#include "collect/judge.h"
#include "regions/stripes.h"
#include "roots/roots.h"
#include "threads/world.h"

/* A worker adds up live bytes for this many regions before it touches the shared counts. */
#define TALLY_ENTRIES 512

struct tally {
    uint32_t region, bytes;
};

struct tallies {
    struct tally entries[TALLY_ENTRIES];
    size_t flushed; /* to the regions, and not yet to the marker's sum */
};

struct marker {
    const struct space *space;
    struct world *world;
    struct roots *roots;
    struct gang *gang;
    const struct listeners *listeners;
    struct work_pool pool;
    struct tallies *tallies; /* by worker */

    /* Old marking (old_marking.h) has a marker of its own, whose bitmap is BITMAP_OLD_MARK. */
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
    size_t marked_bytes; /* atomic: of all the objects that it has ever traced */
    uint64_t gate;       /* atomic: open, closing or closed; see satb.h */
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

/* The same for a slot of any strong kind, as a slot_visitor. */
void marker_revive_slot(void *marker, void *slot, slot_kind_t kind);

/* What a wide slot holds if that is condemned and has no mark, or else 0. */
ref_t marker_read_if_unmarked(const struct marker *marker, slot_t *slot);

/* Writes 0 to a weak slot whose object is such a one. It swaps, since the program may be storing a
 * live object there. */
void marker_clear_if_unmarked(const struct marker *marker, slot_t *slot, slot_kind_t kind);

/* Notes a weak slot whose object has no mark yet, to be looked at again once marking has ended. */
void marker_discover_weak(struct marker *marker, slot_t *slot, slot_kind_t kind);

ALWAYS_INLINE struct judge marker_judge(const struct marker *marker) {
    return judge_for(marker->space, marker->bitmap, marker->condemned);
}

/* The object that a slot's word stands for. It may be 0 if the object is not condemned. */
ALWAYS_INLINE ref_t marker_target(const struct marker *marker, uintptr_t word, slot_kind_t kind) {
    if (word_is_exact(marker->space, word, kind)) {
        return word;
    }
    return space_holds(marker->space, word_address(word, kind))
               ? judge_locate(marker->space, marker->condemned, word, kind)
               : 0;
}

/* Whether a reference leads to a condemned object that has no mark yet. */
static inline bool marker_wants(const struct marker *marker, ref_t ref) {
    struct judge judge = marker_judge(marker);
    return judge_ref(&judge, ref, false) == VERDICT_UNMARKED;
}

#endif
