#include "control/owned.h"

/* The least allowance. More collects a small heap less often, and lets more memory lie dead. */
#define MIN_ALLOWANCE (16 * MB)

/* The quota is this share of the pile. The rest of the pile is for the objects that are made during
 * the collection, and for those whose finalizers have yet to run. */
#define QUOTA_DIVISOR 3

/* More makes trials rarer, which saves memory and is slower to notice that the program changed. */
#define PATIENCE_FACTOR 8

/* No thread fills more bytes than this in a nanosecond. */
#define FASTEST_FILL 20

/* A collection costs time in proportion to the live data, so the allowance follows that. It follows
 * the process's size too, or memory that really grows would cost a collection for each fixed step.
 */
static int64_t allowance_of(const struct owned *owned, struct owned_state state) {
    size_t needed = owned->needed > 0 ? (size_t)owned->needed : 0;
    return (int64_t)size_max(size_max(needed / 8, state.live / 2), MIN_ALLOWANCE);
}

enum outside_level owned_look(struct owned *owned, struct owned_state state) {
    if (!owned->begun) {
        *owned = (struct owned){.begun = true, .accepted = state.resident, .patience = 1};
    }
    int64_t allowance = allowance_of(owned, state);
    if (owned->accepted > state.resident + 2 * allowance) { /* malloc has given much back */
        owned->accepted = state.resident + 2 * allowance;
        owned->needed = state.resident;
    }
    int64_t growth = state.resident - owned->accepted;
    owned->grown |= growth >= allowance;
    if (growth >= 2 * allowance || (owned->quota && state.made >= 2 * owned->quota)) {
        return OUTSIDE_OVERRUN;
    }
    if (owned->grown || (owned->quota && state.made >= owned->quota)) {
        return OUTSIDE_DUE;
    }
    return owned->quota && state.fresh > owned->quota / 2 ? OUTSIDE_YOUNG_DUE : OUTSIDE_CALM;
}

static void growth_judge(struct owned *owned, struct owned_state state, uint64_t dead) {
    bool was_trial = owned->quota && owned->calm >= owned->patience;
    if (was_trial && owned->pile > owned->pile_before) {
        owned->patience = size_min(owned->patience * PATIENCE_FACTOR, UINT32_MAX);
    } else {
        owned->patience = size_max(owned->patience / PATIENCE_FACTOR, 1);
        owned->needed = state.resident;
    }
    /* Where nearly all of the objects live on, collecting sooner would not have helped. */
    owned->quota = dead < state.made / 8 ? 0 : owned->pile / QUOTA_DIVISOR + 1;
    owned->accepted = state.resident;
    owned->pile_before = owned->pile;
    owned->pile = owned->calm = 0;
    owned->grown = false;
}

void owned_collected(struct owned *owned, struct owned_state state, uint64_t dead) {
    owned->pile = size_max(owned->pile, state.made);
    if (owned->grown) {
        growth_judge(owned, state, dead);
    } else if (owned->quota && state.made >= owned->quota) {
        /* Objects that come so fast cannot own what those did that the quota was set for. */
        uint64_t bytes_each = (uint64_t)allowance_of(owned, state) / QUOTA_DIVISOR / owned->quota;
        bool lighter = state.ns_each * FASTEST_FILL < bytes_each;
        owned->calm = lighter ? size_max(owned->calm + 1, owned->patience) : owned->calm + 1;
        owned->quota *= owned->calm >= owned->patience ? 2 : 1;
    }
}
