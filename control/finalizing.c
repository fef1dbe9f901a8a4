#include "control/finalizing.h"

#include "os/machine.h"

/* A thread looks about this often, but after at most this many objects. More of either costs less,
 * and lets more memory pile up unseen where the objects suddenly own much. */
#define LOOK_INTERVAL (100 * MICROSECOND)
#define LONGEST_STRIDE 32

/* The same for reading the process's size, which takes some microseconds. */
#define READING_INTERVAL (2 * MILLISECOND)

/* The garbage that ready finalizers may keep before the program slows down: this much or a share of
 * the live data, but at most a share of max_heap. More absorbs longer bursts. */
#define MIN_BACKLOG (8 * MB)
#define BACKLOG_DIVISOR 8

/* A waiting thread polls, so that running a finalizer need wake nobody. */
#define POLL_INTERVAL (500 * MICROSECOND)

/* A thread that has left off running finalizers is expected back for this long. */
#define SERVER_GRACE SECOND

/* These are for the heap that the thread is using. A mix-up only shifts a few counts to another. */
__thread unsigned finalizing_countdown;
static __thread unsigned stride;
static __thread uint64_t looked_at;
static __thread const struct finalizing *served; /* the first whose finalizers it is running */
static __thread unsigned serving;                /* how deep it is in running those */
static __thread bool has_served;

void finalizing_init(struct finalizing *finalizing, struct pacer *pacer) {
    *finalizing = (struct finalizing){.pacer = pacer};
    lock_init(&finalizing->lock, LOCK_FINALIZING);
}

static struct finalizers *finalizers_of(const struct finalizing *finalizing) {
    return &finalizing->pacer->collector->finalizers;
}

static unsigned own_servers(const struct finalizing *finalizing) {
    return served == finalizing ? serving : 0;
}

/* A thread that runs finalizers itself now and then must not wait for its own next turn. */
static bool is_served_by_another(const struct finalizing *finalizing) {
    uint64_t served_at = LOAD(&finalizing->served_at, RELAXED);
    return LOAD(&finalizing->servers, RELAXED) > own_servers(finalizing) ||
           (!has_served && served_at && clock_now() < served_at + SERVER_GRACE);
}

/* The rest of the static functions need the lock. */

static void resident_read(struct finalizing *finalizing) {
    const struct collector *collector = finalizing->pacer->collector;
    size_t committed = free_set_committed(&collector->free_set);
    finalizing->resident = (int64_t)machine_resident_bytes() -
                           (int64_t)(committed + space_table_bytes(&collector->space, committed));
}

/* The garbage that waits for finalizers is in use, but is not live. */
static size_t live_bytes_of(const struct finalizing *finalizing) {
    const struct collector *collector = finalizing->pacer->collector;
    return size_less(LOAD(&collector->live_bytes, RELAXED),
                     LOAD(&collector->finalizers.kept_bytes, RELAXED));
}

static struct owned_state owned_state_of(const struct finalizing *finalizing) {
    return (struct owned_state){.resident = finalizing->resident,
                                .live = live_bytes_of(finalizing),
                                .made = finalizing->made - finalizing->made_judged,
                                .fresh = LOAD(&finalizing->pacer->plans_young, RELAXED)
                                             ? finalizing->made - finalizing->made_at_begin
                                             : 0,
                                .ns_each = finalizing->ns_each};
}

static struct backlog_state backlog_state_of(const struct finalizing *finalizing) {
    const struct finalizers *finalizers = finalizers_of(finalizing);
    size_t bytes = size_min(size_max(MIN_BACKLOG, live_bytes_of(finalizing) / BACKLOG_DIVISOR),
                            finalizing->pacer->collector->free_set.max_heap / BACKLOG_DIVISOR);
    size_t limit = bytes / finalizers_bytes_each(finalizers);
    uint64_t quota = finalizing->owned.quota;
    return (struct backlog_state){.made = finalizing->made,
                                  .run = finalizers_finished(finalizers),
                                  .ready = finalizers_ready_count(finalizers),
                                  .limit = quota ? size_min(limit, quota / 2) : limit};
}

void finalizing_begin(struct finalizing *finalizing) {
    lock_acquire(&finalizing->lock);
    finalizing->made_at_begin = finalizing->made;
    lock_release(&finalizing->lock);
}

void finalizing_end(struct finalizing *finalizing, bool young) {
    lock_acquire(&finalizing->lock);
    uint64_t queued = LOAD(&finalizers_of(finalizing)->queued_count, RELAXED);
    uint64_t dead = queued - finalizing->queued_judged;
    finalizing->queued_judged = queued;
    if (young) {
        finalizing->made_judged =
            size_min(finalizing->made_judged + dead, finalizing->made_at_begin);
    } else if (finalizing->owned.begun) {
        if (finalizing->owned.grown) {
            resident_read(finalizing);
        }
        owned_collected(&finalizing->owned, owned_state_of(finalizing), dead);
        finalizing->made_judged = finalizing->made_at_begin;
    }
    outside_set_unreported(&finalizing->pacer->outside, OUTSIDE_CALM);
    lock_release(&finalizing->lock);
}

bool finalizing_look(struct finalizing *finalizing) {
    uint64_t now = clock_now();
    unsigned made = stride ? stride : 1;
    uint64_t ns_each = (now - looked_at) / made;
    looked_at = now;
    stride = (unsigned)size_clamp(LOOK_INTERVAL / size_max(ns_each, 1), 1,
                                  size_min((size_t)2 * made, LONGEST_STRIDE));
    finalizing_countdown = stride - 1;

    lock_acquire(&finalizing->lock);
    finalizing->made += made;
    finalizing->ns_each = ns_each;
    if (now >= finalizing->next_reading) {
        finalizing->next_reading = now + READING_INTERVAL;
        resident_read(finalizing);
    }
    enum outside_level level = owned_look(&finalizing->owned, owned_state_of(finalizing));
    bool waits = pacer_raise_outside(finalizing->pacer, level);
    waits |= backlog_is_ahead(&finalizing->backlog, backlog_state_of(finalizing)) && !serving &&
             is_served_by_another(finalizing);
    lock_release(&finalizing->lock);
    return waits;
}

/* Waits while the thread is ahead, or with `until_run` until that many finalizers have run in all.
 * It gives up when none has run for a while. Gives whether it slept. */
static bool finalizers_await(struct finalizing *finalizing, uint64_t until_run) {
    struct backlog *backlog = &finalizing->backlog;
    uint64_t run = finalizers_finished(finalizers_of(finalizing));
    uint64_t run_at = clock_now();
    for (bool slept = false;; slept = true) {
        uint64_t now = clock_now();
        lock_acquire(&finalizing->lock);
        struct backlog_state state = backlog_state_of(finalizing);
        bool waits = until_run ? state.run < until_run && !backlog_is_stuck(backlog, state)
                               : backlog_is_ahead(backlog, state);
        run_at = state.run == run ? run_at : now;
        run = state.run;
        if (waits &&
            now - run_at >= (until_run ? BACKLOG_LONGEST_WAIT : backlog_patience_ns(backlog))) {
            backlog_give_up(backlog, state, now - run_at);
            waits = false;
        }
        lock_release(&finalizing->lock);
        if (!waits || !is_served_by_another(finalizing)) {
            return slept;
        }
        RIFFLE_BLOCKING(event_sleep_until(now + POLL_INTERVAL));
    }
}

/* A finalizer that waited for the others would only slow the pace that it waits for. */
bool finalizing_wait(struct finalizing *finalizing) {
    return !serving && finalizers_await(finalizing, 0);
}

bool finalizing_drain(struct finalizing *finalizing, size_t size, size_t least_bytes) {
    const struct finalizers *finalizers = finalizers_of(finalizing);
    uint64_t finished = finalizers_finished(finalizers);
    size_t ready =
        size_less(LOAD(&finalizers->queued_count, RELAXED), finished + !!own_servers(finalizing));
    size_t each = finalizers_bytes_each(finalizers);
    if (!ready || ready * each < least_bytes) {
        return false;
    }
    size_t wanted =
        size_max(2 * size, finalizing->pacer->collector->free_set.max_heap / BACKLOG_DIVISOR);
    (void)finalizers_await(finalizing, finished + size_min(ready, wanted / each + 1));
    return finalizing_has_progressed(finalizing, finished);
}

void finalizing_enter(struct finalizing *finalizing) {
    FETCH_ADD(&finalizing->servers, 1, RELAXED);
    served = serving ? served : finalizing;
    serving += served == finalizing;
    has_served = true;
}

void finalizing_leave(struct finalizing *finalizing) {
    serving -= served == finalizing;
    STORE(&finalizing->served_at, clock_now(), RELAXED);
    FETCH_SUB(&finalizing->servers, 1, RELAXED);
}

void finalizing_forget_threads(struct finalizing *finalizing) {
    finalizing->servers = own_servers(finalizing);
    finalizing->served_at = 0;
}
