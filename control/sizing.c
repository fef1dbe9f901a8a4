#include "control/sizing.h"

#include "base/report.h"
#include "os/clock.h"

/* What a process is taken to need besides its heap. More gives small heaps more room. */
#define PROCESS_BYTES (16 * MB)

/* The room is at least the first share of the memory that is needed, and at most the second. More
 * of either collects less often: the first under a light load, and the second under a heavy one. */
#define LEAST_ROOM 0.125
#define MOST_ROOM 0.45

/* Every cycle reads all the roots, so for the second bound a byte of them counts this many times.
 */
#define ROOT_WEIGHT 4

/* This is added to both bounds. The second also gets this much for each running thread, unless next
 * to nothing is live. */
#define START_ROOM (4 * MB)

/* Room that is committed already is given up over about this time, as the need for it falls. More
 * rides out longer lulls with no page faults. */
#define SHRINKING (3 * SECOND)

/* Where it has the room, the nursery grows until young cycles take this share of the CPU time. More
 * keeps it smaller, and more of it in the cache. */
#define YOUNG_SHARE 0.08

/* Where it has the room, it is also at least this large, and holds a few spans for each running
 * thread. */
#define LEAST_NURSERY (8 * MB)
#define NURSERY_PER_THREAD (4 * MB)

/* Old objects may take all of the room but this share. More keeps young cycles rarer, and makes
 * whole-heap ones more frequent. */
#define LEAST_YOUNG_ROOM 0.25

/* Under a soft limit that is too low, the room is this share of what cycles read. Less would only
 * make them run back to back. */
#define LIMITED_ROOM 0.25

/* More collects a small heap less often, and lets more memory lie dead outside it. */
#define LEAST_OUTSIDE_ALLOWANCE (64 * MB)

/* A cycle is given this many times the room that it is expected to need. More assists less. */
#define MARGIN 1.7

/* What is allocated during a cycle is not freed by it, so a long runway makes cycles more frequent.
 * It may be the first share of the room. Where threads must assist even so, it is the second, and
 * they assist more. A heap that cannot grow stops the program if a load that nobody has seen yet
 * fills it, so its runway is from one to two times the first share. */
#define RUNWAY_SHARE (1.0 / 3)
#define ASSISTED_RUNWAY_SHARE (1.0 / 8)

/* heuristics=static starts a whole-heap cycle with the first share of the capacity free, and a
 * young one after the second. */
#define STATIC_RUNWAY 0.3
#define STATIC_NURSERY 0.125

/* Live data that has outgrown the capacity may grow by this share while a cycle finds that out. */
#define OUTGROWN_DIVISOR 32

/* A program that allocates less than this share of the heap in the time of a whole-heap cycle may
 * have as much, wherever the cycle begins. More spares busier programs their assists, and raises
 * their peak. */
#define UNASSISTED_DIVISOR 8

/* A ceiling below max_heap may be passed by this share, and by this much. More stalls less while
 * the collector is kept off the CPU. */
#define GRACE_DIVISOR 64
#define LEAST_GRACE (2 * MB)

/* Until a cycle has been timed, and when the live data has grown since, a nanosecond is taken to
 * trace this many bytes. */
#define GUESSED_SPEED 4

/* The longest that one allocation helps. More avoids more degeneration, with a longer stall. */
#define MAX_ASSIST (2 * MILLISECOND)

/* How long an allocation that found no room helps before the cycle degenerates. More trades one
 * thread's stall against everybody's pause. */
#define PATIENCE (10 * MILLISECOND)

/* Both hold for each this many bytes, or a few huge allocations would outrun any cycle. */
#define HELP_UNIT MB

/* The gang doubles when stalls or cycles take more than these shares of the time, and loses a
 * worker when cycles take less than the last. */
#define STALLED_SHARE 0.04
#define BUSY_SHARE 0.5
#define IDLE_SHARE 0.12

/* By Newton's method, to within 1. The library does not link libm. */
static size_t root_of(size_t square) {
    size_t root = (size_t)2 << floor_log2(square | 1) / 2;
    while (root > 1 && square / root < root) {
        root = (root + square / root) / 2;
    }
    return root;
}

/* The square roots of K, for the nursery and for the old objects. */
struct needs {
    size_t young, old;
};

/* With young cycles, the old objects' room fills only at the rate of promotion. While most of what
 * is promoted stays alive, no kind of cycle frees it, and young ones notice first when that ends.
 */
static struct needs needs_of(struct settings settings, struct forecast forecast) {
    struct needs with = {root_of(scaled(forecast.young.cpu_ns, forecast.rate)) + 1,
                         root_of(scaled(forecast.whole.cpu_ns, forecast.rate * forecast.promoted))};
    struct needs without = {0, root_of(scaled(forecast.whole.cpu_ns, forecast.rate))};
    bool pays = with.young + with.old <= without.old || forecast.wasted < 0.5;
    return settings.generational && pays ? with : without;
}

static size_t runway_of(struct forecast forecast, struct cost cost) {
    return scaled(cost.wall_ns, forecast.peak_rate * MARGIN);
}

static size_t needed_of(struct forecast forecast) {
    return forecast.whole_live + forecast.last.roots + forecast.last.records + forecast.last.owned;
}

static size_t room_wanted(struct settings settings, struct forecast forecast) {
    size_t needed = needed_of(forecast);
    struct needs needs = needs_of(settings, forecast);
    size_t room =
        scaled(root_of(needed + PROCESS_BYTES) * (needs.young + needs.old), settings.headroom);
    room += scaled(runway_of(forecast, forecast.whole), settings.headroom);
    size_t excess = size_less(forecast.last.granted, forecast.whole_old + room);
    room += scaled(excess, 1 - share_of(forecast.interval_ns, SHRINKING));
    return size_clamp(room, scaled(scaled(needed, LEAST_ROOM) + START_ROOM, settings.headroom),
                      scaled(scaled(needed + (ROOT_WEIGHT - 1) * forecast.last.roots, MOST_ROOM) +
                                 START_ROOM +
                                 size_min(START_ROOM * forecast.last.threads, 2 * needed),
                             settings.headroom));
}

/* The room above the live data, if the objects were packed. */
static size_t packed_room_of(struct settings settings, struct forecast forecast) {
    size_t room = size_max(size_less(settings.soft_max, forecast.whole_live),
                           scaled(needed_of(forecast) - forecast.last.owned, LIMITED_ROOM));
    if (settings.headroom > 0) {
        room = size_min(room, room_wanted(settings, forecast));
    }
    return size_max(room, size_less(settings.min_heap, forecast.whole_live));
}

/* Gaps that nothing fits come on top of the room, up to an eighth of it. Pins can keep more open
 * for ever. Those take half of the room, and beyond that the heap grows, or it would be left with
 * none. */
static size_t capacity_of(struct settings settings, struct forecast forecast) {
    size_t room = packed_room_of(settings, forecast);
    size_t limit = size_max(settings.soft_max, forecast.whole_live + room);
    size_t capacity =
        size_min(size_min(forecast.whole_old, forecast.whole_live + room / 8) + room, limit);
    return size_min(size_max(capacity, forecast.whole_old + room / 2), settings.max_heap);
}

/* Gaps are for the survivors, and the rest also has to hold what is allocated during the cycle. */
static void nursery_size(struct sizes *sizes, struct settings settings, struct forecast forecast,
                         struct usage usage) {
    struct needs needs = needs_of(settings, forecast);
    sizes->least_free = scaled(sizes->room, LEAST_YOUNG_ROOM);
    size_t own = size_max(scaled(sizes->room, share_of(needs.young, needs.young + needs.old)),
                          sizes->least_free);
    size_t wanted = size_max(scaled(forecast.young.cpu_ns, forecast.rate / YOUNG_SHARE),
                             size_max(LEAST_NURSERY, usage.threads * NURSERY_PER_THREAD));
    if (settings.heuristics == HEURISTICS_STATIC) {
        wanted = scaled(sizes->capacity, STATIC_NURSERY);
    }
    size_t whole =
        size_min(own, size_max(size_less(sizes->free, usage.scattered), sizes->least_free / 2));
    size_t runway = size_min(runway_of(forecast, forecast.young), scaled(whole, RUNWAY_SHARE));
    sizes->young_pays = needs.young != 0;
    sizes->nursery = size_min(wanted, whole - runway);
}

static void runway_size(struct sizes *sizes, struct settings settings, struct forecast forecast,
                        struct usage usage) {
    bool fixed = settings.heuristics == HEURISTICS_STATIC;
    size_t needed =
        fixed ? scaled(sizes->capacity, STATIC_RUNWAY) : runway_of(forecast, forecast.whole);
    size_t usual = scaled(sizes->room, RUNWAY_SHARE);
    size_t unassisted =
        scaled(forecast.whole.cpu_ns / size_max(usage.workers, 1), forecast.rate * usage.threads);
    if (sizes->capacity == settings.max_heap) {
        sizes->runway = size_clamp(needed, usual, unassisted > 2 * usual ? usual : 2 * usual);
    } else {
        sizes->runway = size_min(
            needed, unassisted > usual ? scaled(sizes->room, ASSISTED_RUNWAY_SHARE) : usual);
    }
    sizes->marking_room = scaled(needed, forecast.promoted);
    sizes->marks_early = !fixed && needed > usual && sizes->marking_room < usual;
}

/* There are three ways to be: unusable gaps take half of the room; usable ones leave the nursery no
 * regions of its own; or the capacity has fallen far below the regions that old objects lie in. */
static bool is_fragmented(struct sizes sizes, struct settings settings, struct forecast forecast) {
    size_t packed_room = size_min(packed_room_of(settings, forecast),
                                  size_less(settings.max_heap, forecast.whole_live));
    size_t widest =
        sizes.young_pays ? sizes.capacity - sizes.least_free / 2 : sizes.capacity + sizes.room;
    return size_less(forecast.whole_old, forecast.whole_live) > packed_room / 2 ||
           forecast.whole_spread > widest;
}

struct sizes sizes_of(struct settings settings, struct forecast forecast, struct usage usage) {
    struct sizes sizes = {.capacity = capacity_of(settings, forecast)};
    sizes.room = size_less(sizes.capacity, forecast.whole_old);
    sizes.free =
        size_min(size_less(sizes.capacity, usage_old(usage) + usage.owned_growth), sizes.room);
    runway_size(&sizes, settings, forecast, usage);
    nursery_size(&sizes, settings, forecast, usage);
    sizes.outside_allowance =
        size_max(size_max(forecast.whole_live, usage.owned / 2), LEAST_OUTSIDE_ALLOWANCE);
    sizes.fragmented = is_fragmented(sizes, settings, forecast);
    ASSERT(sizes.capacity <= settings.max_heap && sizes.runway <= sizes.room &&
               sizes.nursery <= sizes.room && sizes.least_free <= sizes.room,
           "the parts of the room to fit in it, and the heap in max_heap");
    return sizes;
}

struct pace pace_of(struct settings settings, struct forecast forecast, size_t used, bool young) {
    size_t capacity = capacity_of(settings, forecast);
    size_t room = size_less(capacity, forecast.whole_old);
    size_t gaps = young ? size_min(forecast.last.scattered, room / 2) : 0;
    size_t ceiling = size_max(capacity - gaps, used + used / OUTGROWN_DIVISOR);
    if (!young && forecast.whole.wall_ns &&
        scaled(forecast.whole.wall_ns, forecast.peak_rate) < used / UNASSISTED_DIVISOR) {
        ceiling = size_max(ceiling, size_min(used + used / UNASSISTED_DIVISOR, settings.soft_max));
    }
    ceiling = size_min(ceiling, size_less(settings.max_heap, forecast.last.unusable));
    /* A soft cache can fill any room, and the cycle that clears it must have some left. */
    return (struct pace){.ceiling = ceiling,
                         .assist_below = size_less(ceiling, used) / (forecast.kept_soft ? 2 : 3),
                         .expected_ns =
                             size_max(young ? forecast.young.wall_ns : forecast.whole.wall_ns,
                                      (young ? LEAST_NURSERY / 2 : used) / GUESSED_SPEED)};
}

/* Each time that the room falls by a factor of e, the helpers have done one more cycle's work. */
uint64_t pace_assist_ns(struct pace pace, size_t used, size_t room, size_t bytes) {
    size_t wall = pace.ceiling + pace.ceiling / GRACE_DIVISOR + LEAST_GRACE;
    size_t grace = size_min(pace.assist_below, size_less(wall, used)) / 8;
    room = size_min(room, size_max(size_less(pace.ceiling, used), grace));
    if (room >= pace.assist_below) {
        return 0;
    }
    return size_min(scaled(pace.expected_ns, share_of(bytes, size_max(room, bytes))),
                    MAX_ASSIST * size_max(bytes / HELP_UNIT, 1));
}

uint64_t pace_patience_ns(size_t bytes) {
    return PATIENCE * size_max(bytes / HELP_UNIT, 1);
}

unsigned pace_workers(unsigned workers, struct sample sample) {
    double busy = share_of(sample.cost.wall_ns, sample.interval_ns);
    double stalled =
        share_of(sample.stalled_ns / size_max(sample.after.threads, 1), sample.interval_ns);
    if (stalled > STALLED_SHARE || busy > BUSY_SHARE) {
        return 2 * workers;
    }
    return busy < IDLE_SHARE ? workers - 1 : workers;
}
