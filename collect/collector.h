/* The parts that every kind of collection works on, and the one way in which its phases run. */
#ifndef COLLECT_COLLECTOR_H
#define COLLECT_COLLECTOR_H

#include "base/options.h"
#include "collect/satb.h"
#include "regions/collection_set.h"
#include "regions/locate.h"
#include "regions/pins.h"
#include "roots/coroutines.h"
#include "roots/finalizers.h"
#include "roots/pin_table.h"
#include "threads/safepoint.h"

/* See old_marking.h. */
enum old_marking { OLD_MARKING_OFF, OLD_MARKING_UNDER_WAY, OLD_MARKING_DONE };

/* Under the option `check`, and only then, this hears of every store (check/ledger.h). */
struct auditor {
    /* `writer` is the thread's id. */
    void (*stored)(void *argument, const void *slot, uintptr_t word, pid_t writer);
    /* Slots have been rewritten with no barrier, while their threads were stopped. */
    void (*bypassed)(void *argument);
    void *argument;
};

/* How far marking has come with the absences; see keeping.h. */
struct keeping {
    struct absence *next, *traced;
    size_t marked_before; /* the marker's count, as the trace of `traced` began */
    bool flushed;         /* the threads have handed in what their barriers had marked */
};

struct collector {
    struct space space;
    struct free_set free_set;
    struct collection_set collection_set;
    struct pin_table pins;
    struct world world;
    struct roots roots[ROOT_SETS];
    struct finalizers finalizers;
    struct coroutines coroutines;
    struct auditor auditor;
    struct gang gang;
    struct listeners listeners;
    struct marker marker, old_marker;
    struct evacuator *evacuator; /* these two are made and used by concurrent/ */
    struct cycle *cycle;
    unsigned workers, concurrent_workers;
    bool carded; /* there are generations */

    size_t live_bytes; /* atomic: the old and aged objects, as of the last collection */

    /* The control thread's. */
    size_t aged_bytes; /* the part of that which is aged */
    struct {
        size_t judged, kept;
    } newborn; /* a sample of the bytes that the last whole-heap collection was the first to judge
                */
    uint64_t collection; /* the number of the one under way, or of the next */
    bool young;
    enum old_marking old_marking;
    struct keeping keeping;
    bool clears_soft; /* memory is short */
    bool stopped;     /* in the pause of a degenerated or a full collection */
};

/* `collector` is zeroed. Gives false if the system has no memory or addresses for it; it must be
 * destroyed either way. It starts no thread. */
bool collector_init(struct collector *collector, const struct options *options);
void collector_destroy(struct collector *collector);

static inline struct collector *collector_of(const struct thread *thread) {
    return (struct collector *)((uintptr_t)thread->world - offsetof(struct collector, world));
}

/* For the calling thread, which is running. NULL if the process is out of memory. */
static inline slot_t *collector_new_handle(struct thread *thread, enum root_set set, ref_t value) {
    return roots_new_leased_handle(&collector_of(thread)->roots[set], &thread->leases[set], value);
}

static inline void collector_free_handle(struct thread *thread, enum root_set set, slot_t *handle) {
    roots_free_leased_handle(&collector_of(thread)->roots[set], &thread->leases[set], handle);
}

/* A notice about the collection under way, made now. */
struct notice collector_notice(const struct collector *collector, enum notice_kind kind);

/* Announce a phase. The caller may fill in more of the notice in between. */
struct notice phase_begin(struct collector *collector, enum phase phase);
void phase_end(struct collector *collector, struct notice *notice);

/* Ends a phase that was a pause of its own. */
void phase_end_pause(struct collector *collector, struct notice *notice, struct pause_times times);

/* Runs a job on as many workers as suit the state of the program. See gang_run. */
bool collector_run(struct collector *collector, struct job job, const unsigned *interrupt);

/* If the program is stopped, the rounds only make their changes, which threads find on resuming. */
void collector_handshake(struct collector *collector, const struct round *round);

/* Turns the store barrier off by a handshake, unless it is off already. With `pins_on`, stores go
 * on pinning what conservative words lead to. */
void collector_stop_marking(struct collector *collector, bool pins_on);

/* Marks to the end, where the program can add no work. */
void collector_finish_marking(struct collector *collector);

/* Runs `visit` once on every stripe that has objects. A young cycle leaves out those with nothing
 * but old objects that have not been stored to. */
void collector_each_stripe(struct collector *collector,
                           void (*visit)(struct collector *, struct stripe));

/* The same as a job, for a caller that runs it itself. */
struct stripe_job {
    struct collector *collector;
    void (*visit)(struct collector *, struct stripe);
    struct stripes stripes;
};
struct job collector_stripe_job(struct collector *collector, struct stripe_job *state,
                                void (*visit)(struct collector *, struct stripe));

/* Forgets a stripe's marks, and retires the cards that were dirty as the cycle began. */
void collector_clear_marks(struct collector *collector, struct stripe stripe);

/* Once a whole-heap collection has marked what the program can reach: sets `newborn`. */
void collector_sample_newborn(struct collector *collector);

/* At a collection's end: adds up `live_bytes` and `aged_bytes`, and gives back unused tables. */
void collector_count_live(struct collector *collector, struct large_census large);

/* Once the survivors have their live bits: notes which handles and finalizers young cycles may pass
 * over. */
void collector_age_roots(struct collector *collector);

/* The bytes outside the heap that every cycle reads, and those that only whole-heap cycles do. */
size_t collector_root_bytes(const struct collector *collector);
size_t collector_record_bytes(const struct collector *collector);

#endif
