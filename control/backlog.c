#include "control/backlog.h"

/* More costs a thread longer if it holds a lock that the finalizers need, and grants less credit
 * before slow finalizers are waited for. */
#define FIRST_WAIT (16 * MILLISECOND)

/* Of this many finalizers that run, one pays for no new object. More shrinks a backlog more slowly,
 * and leaves the program nearer to the finalizers' full pace. */
#define REPAYING_DIVISOR 4

bool backlog_is_ahead(struct backlog *backlog, struct backlog_state state) {
    if (backlog_is_stuck(backlog, state)) {
        backlog->made = state.made;
        return false;
    }
    backlog->stuck = false;
    if (state.ready <= state.limit) {
        *backlog = (struct backlog){0};
        return false;
    }
    if (!backlog->behind) {
        *backlog = (struct backlog){.behind = true, .made = state.made, .run = state.run};
    }
    uint64_t run = state.run - backlog->run;
    uint64_t credit = (state.limit / 2 + 1) << backlog->given_up;
    return state.made - backlog->made > run - run / REPAYING_DIVISOR + credit;
}

uint64_t backlog_patience_ns(const struct backlog *backlog) {
    return size_min(FIRST_WAIT << backlog->given_up, BACKLOG_LONGEST_WAIT);
}

void backlog_give_up(struct backlog *backlog, struct backlog_state state, uint64_t waited_ns) {
    backlog->stuck = waited_ns >= BACKLOG_LONGEST_WAIT;
    backlog->given_up += backlog_patience_ns(backlog) < BACKLOG_LONGEST_WAIT;
    backlog->made = state.made;
    backlog->run = state.run;
}
