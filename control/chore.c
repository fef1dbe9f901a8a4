#include "control/chore.h"

#include "os/clock.h"
#include "threads/attach.h"
#include "threads/safepoint.h"

/* More attaches less often, and makes a collection that falls due wait longer. */
#define TURN (500 * MICROSECOND)

static enum chore_progress steps_run(struct chore *chore, chore_step *step) {
    THREAD_ENTER(thread, "do a chore");
    thread->collects = true;
    enum chore_progress progress = CHORE_GOES_ON;
    for (uint64_t end = clock_now() + TURN; chore->due && clock_now() < end;) {
        enum chore_progress made = step(thread, !chore->begun);
        progress = made > progress ? made : progress;
        chore->due = chore->begun = made != CHORE_DONE;
    }
    return progress;
}

enum chore_progress chore_take_turn(struct chore *chore, struct world *world) {
    chore_step *step = chore->due ? LOAD(&chore->step, ACQUIRE) : NULL;
    enum chore_progress progress = CHORE_DONE;
    STORE(&chore->taker, step ? task_self().id : 0, RELAXED);
    if (step && attach_to(world, false) == 0) {
        progress = steps_run(chore, step);
        riffle_detach();
    }
    STORE(&chore->taker, 0, RELAXED);
    return progress;
}

unsigned chore_others_attached(const struct chore *chore, const struct world *world) {
    pid_t taker = LOAD(&chore->taker, RELAXED);
    unsigned count = world->owned;
    const struct thread *thread = NULL;
    LIST_FOREACH (thread, &world->threads, link) {
        count -= taker && thread->task.id == taker;
    }
    return count;
}
