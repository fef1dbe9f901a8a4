#include "inspect/inspection.h"

#include <errno.h>

#include "inspect/escape.h"
#include "os/clock.h"
#include "threads/handshake.h"

/* A heap without room is most often full of garbage, which needs no full collection. The program
 * may use up what a cycle frees before the inspector tries again, so it gets several. */
#define CYCLES_BEFORE_FULL 3

/* Each try stops the threads concerned, so trying more often disturbs them more. */
#define RETRY_INTERVAL MILLISECOND

static bool absence_hides_frames(const struct absence *absence, const void *only) {
    return absence->has_frames && (!only || absence->thread == only);
}

/* Gives EAGAIN if one is stopped inside riffle_escape, which goes first; or is absent with frames,
 * which are consistent only at its safepoints. */
static int threads_escape(struct world *world, struct thread *only, struct thread *inspector) {
    if (absences_any(&world->absences, absence_hides_frames, only)) {
        return EAGAIN;
    }
    if (only) {
        return only->escaping ? EAGAIN : escape_all(only->stack, inspector) ? 0 : ENOMEM;
    }
    const struct thread *thread = NULL;
    LIST_FOREACH (thread, &world->threads, link) {
        if (thread->escaping) {
            return EAGAIN;
        }
    }
    for (struct stack *stack = TAILQ_FIRST(&world->stacks.list), *next; stack; stack = next) {
        next = TAILQ_NEXT(stack, link); /* first, since it may move to the front */
        if (!escape_all(stack, inspector)) {
            return ENOMEM;
        }
    }
    return 0;
}

int inspection_run(struct control *control, pid_t id,
                   int (*inspect)(struct collector *, struct thread *, void *argument),
                   void *argument) {
    THREAD_ENTER(self, "inspect");
    TASK_DEFER_CANCELLING();
    struct world *world = self->world;
    int status = EAGAIN;
    riffle_blocking_begin();
    for (unsigned collections = 0; status == EAGAIN;) {
        control_borrow(control);
        absences_tidy(&world->absences);
        world_park_caller(world, self);
        struct thread *only = NULL;
        if (id == EVERY_THREAD) {
            world_stop(world);
        } else {
            only = world_stop_one(world, id);
        }
        status = id == EVERY_THREAD || only ? threads_escape(world, only, self) : ESRCH;
        const struct auditor *auditor = &control->collector->auditor;
        if (auditor->bypassed) { /* local objects may have become others */
            auditor->bypassed(auditor->argument);
        }
        bool no_room = status == ENOMEM;
        if (status == 0) {
            self->inspecting = true;
            status = inspect(control->collector, only, argument);
            self->inspecting = false;
        }
        world_release(world);
        control_give_back(control);
        if (no_room && collections <= CYCLES_BEFORE_FULL) {
            bool last_resort = collections++ == CYCLES_BEFORE_FULL;
            control_request(control, last_resort ? DEMAND_FULL : DEMAND_CYCLE);
            status = EAGAIN;
        } else if (status == EAGAIN) {
            event_sleep_until(clock_now() + RETRY_INTERVAL);
        }
    }
    riffle_blocking_end();
    return status;
}
