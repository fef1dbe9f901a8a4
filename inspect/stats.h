/* The counts and times behind riffle_stat, the metrics and the log's summary, kept by listening. */
#ifndef INSPECT_STATS_H
#define INSPECT_STATS_H

#include "base/durations.h"
#include "base/listener.h"

/* How a collection ended. The first two are the concurrent cycles. */
enum ending { ENDING_YOUNG, ENDING_WHOLE, ENDING_DEGENERATED, ENDING_FULL, ENDING_NONE };

struct stats {
    /* Atomic. */
    uint64_t concurrent_cycles, young_cycles, degenerated_cycles, full_cycles;
    uint64_t collections[ENDING_NONE][CAUSE_COUNT];
    struct durations pauses, safepoints, stalls;

    enum cause cause; /* the control thread's: of the collection under way */
};

struct listener stats_listener(struct stats *stats);

/* ENDING_NONE unless the notice is the end of a collection. */
enum ending notice_ending(const struct notice *notice);
const char *ending_label(enum ending ending);

static inline bool notice_gives_cause(const struct notice *notice) {
    return notice->kind == NOTICE_TRIGGER || notice->kind == NOTICE_ESCALATION;
}

#endif
