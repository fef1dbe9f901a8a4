#include "control/footprint.h"

#include "os/clock.h"
#include "regions/commit.h"

/* A program can drop its data without allocating, so quiet cycles recur: soon at first if much is
 * at stake, and in the end this rarely. */
#define LONGEST_QUIET (300 * SECOND)
#define MUCH_LIVE (64 * MB)

/* A program that allocates slowly is quiet after every cycle. Unless its heap has grown by half,
 * compacting it again may take only this share of the time. */
#define QUIET_COST_DIVISOR 100

/* A growing heap is committed ahead by at most this share of its size. A larger share takes more
 * page faults off the program's threads, and wastes more memory when the growth ends. */
#define GROWTH_STOCK_DIVISOR 16

/* A row of quiet cycles may commit this many regions for its copies. More compacts in fewer cycles.
 */
#define QUIET_REGIONS 4

/* Another follows at once while each raises the spare memory by this share. */
#define QUIET_GAIN_DIVISOR 4

/* Keeps uncommit_delay=0 from becoming a busy loop. */
#define MIN_DELAY (10 * MILLISECOND)

void footprint_init(struct footprint *footprint, struct free_set *free_set,
                    const struct options *options) {
    *footprint = (struct footprint){.free_set = free_set,
                                    .delay = size_max(options->uncommit_delay, MIN_DELAY),
                                    .min_heap = options->min_heap,
                                    .next_look = NEVER,
                                    .next_quiet = NEVER};
}

static size_t spare_bytes(const struct footprint *footprint) {
    struct free_set *free_set = footprint->free_set;
    return size_less(uncommit_spare_bytes(free_set) + footprint->quiet_ceiling,
                     free_set_committed(free_set));
}

void footprint_restrain(struct footprint *footprint, struct selection *selection) {
    const struct free_set *free_set = footprint->free_set;
    if (!footprint->quiet_ceiling) {
        footprint->quiet_ceiling =
            free_set_committed(free_set) + QUIET_REGIONS * free_set->space->region_size;
    }
    footprint->spare_before = selection->most_bytes = spare_bytes(footprint);
    selection->spares_shared = true;
}

static void quiet_schedule(struct footprint *footprint, struct footprint_news news, uint64_t now) {
    uint64_t longest = size_max(LONGEST_QUIET, footprint->delay);
    bool quiet = news.cause == CAUSE_QUIET;
    if (quiet) {
        footprint->quiet_delay =
            news.live > MUCH_LIVE ? size_min(4 * footprint->quiet_delay, longest) : longest;
        footprint->quiet_affordable = now + QUIET_COST_DIVISOR * news.duration_ns;
        footprint->quiet_live = news.live;
    } else {
        footprint->quiet_delay = footprint->delay;
    }
    footprint->next_quiet = now + footprint->quiet_delay;
    if (!quiet && free_set_committed(footprint->free_set) < footprint->quiet_live / 2 * 3) {
        footprint->next_quiet = size_max(footprint->next_quiet, footprint->quiet_affordable);
    }
}

/* The regions that a collection has freed are a sign of what the program will use again. Those that
 * it has kept are not: the program may have just finished loading its data. */
static size_t stock_size(const struct footprint *footprint, uint64_t opened, size_t used) {
    size_t taken = opened - footprint->opened;
    size_t kept = size_min(size_less(used, footprint->used), taken);
    return size_max((taken - kept) / 2 * 3, size_min(taken / 2 * 3, used / GROWTH_STOCK_DIVISOR));
}

void footprint_collected(struct footprint *footprint, struct footprint_news news) {
    struct free_set *free_set = footprint->free_set;
    uint64_t now = clock_now();
    uint64_t opened = LOAD(&free_set->opened, RELAXED);
    size_t used = free_set_used(free_set);
    bool quiet = news.cause == CAUSE_QUIET;
    bool needed = news.cause < CAUSE_QUIET;
    if (quiet && news.cut_short &&
        spare_bytes(footprint) >
            footprint->spare_before + footprint->spare_before / QUIET_GAIN_DIVISOR) {
        footprint->next_quiet = now;
        footprint->surplus = 0;
        return;
    }
    footprint->quiet_ceiling = 0;
    footprint->stock = needed ? stock_size(footprint, opened, used) : 0;
    footprint->stocking = needed;
    footprint->opened = opened;
    footprint->used = used;
    quiet_schedule(footprint, news, now);
    footprint->gaps_too = quiet;
    /* Some slack, or each cycle that overshoots would release pages that the next faults in. */
    size_t allowed = quiet ? 0
                           : size_min(news.capacity + news.capacity / 4,
                                      size_max(news.container_room, news.capacity));
    footprint->surplus =
        size_max(footprint->surplus, size_less(free_set_committed(free_set), allowed));
    if (footprint->next_look == NEVER) {
        (void)uncommit_measure_idle(free_set);
        footprint->next_look = now + footprint->delay;
    }
}

bool footprint_step(struct footprint *footprint, uint64_t now) {
    struct free_set *free_set = footprint->free_set;
    bool above_floor = free_set_committed(free_set) > footprint->min_heap;
    if (now >= footprint->next_look) {
        size_t idle = size_less(uncommit_measure_idle(free_set), footprint->stock / 2);
        footprint->surplus = size_max(footprint->surplus, idle);
        footprint->stock /= 2;
        footprint->next_look =
            above_floor && uncommit_spare_bytes(free_set) ? now + footprint->delay : NEVER;
    }
    size_t released = 0;
    if (footprint->surplus && above_floor) {
        released = footprint->gaps_too ? uncommit_any(free_set) : uncommit_spare(free_set);
    }
    footprint->surplus = released ? size_less(footprint->surplus, released) : 0;
    footprint->stocking =
        footprint->stocking && (released || commit_stock(free_set, footprint->stock));
    return released || footprint->stocking;
}
