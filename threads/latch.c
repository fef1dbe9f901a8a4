#include "threads/latch.h"

#include <sched.h>

#include "os/clock.h"
#include "os/lockfree.h"

/* A waiter spins for about as long as a rebuild takes, then yields, and then sleeps, which lets
 * even a holder of lower priority run. */
#define LATCH_SPINS 200
#define LATCH_YIELDS 20
#define LATCH_SLEEP (20 * MICROSECOND)

bool latches_barred;
static struct event unbarred;

static void holder_await(unsigned turn) {
    if (turn < LATCH_SPINS) {
        ck_pr_stall();
    } else if (turn < LATCH_SPINS + LATCH_YIELDS) {
        sched_yield();
    } else {
        event_sleep_until(clock_now() + LATCH_SLEEP);
    }
}

bool latch_await(unsigned *latch) {
    for (unsigned turn = 0;; turn++) {
        unsigned state = LOAD(latch, ACQUIRE);
        if (state == LATCH_RETIRED) {
            return false;
        }
        if (state == LATCH_OPEN && latch_try(latch)) {
            return true;
        }
        holder_await(turn);
    }
}

/* In a blocking scope, because the fork may go on to stop every thread. */
void latching_await_fork(struct thread *thread) {
    for (uint32_t seen = event_value(&unbarred); LOAD(&latches_barred, SEQ_CST);) {
        latching_end(thread);
        (void)RIFFLE_BLOCKING(event_wait(&unbarred, seen, NEVER));
        seen = event_value(&unbarred);
        STORE(&thread->latching, true, SEQ_CST);
    }
}

void latches_bar(void) {
    STORE(&latches_barred, true, SEQ_CST);
}

static bool world_is_latching(struct world *world) {
    bool found = false;
    const struct thread *thread = NULL;
    lock_acquire(&world->lock);
    LIST_FOREACH (thread, &world->threads, link) {
        found |= thread != thread_current() && LOAD(&thread->latching, SEQ_CST);
    }
    lock_release(&world->lock);
    return found;
}

void latches_drain(struct world *world) {
    for (unsigned turn = LATCH_SPINS; world_is_latching(world); turn++) {
        holder_await(turn);
    }
}

void latches_unbar(void) {
    STORE(&latches_barred, false, SEQ_CST);
    event_signal(&unbarred);
}
