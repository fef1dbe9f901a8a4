#include "threads/stragglers.h"

#include "os/clock.h"
#include "threads/interruption.h"
#include "threads/watchdog.h"

/* CPU time is also charged for page faults and, in a virtual machine, for the host's delays. So one
 * look credits at most a share of the delay, and a straggler is seen at work by this many. */
#define MIN_LOOKS 4

/* Looking more often finds a straggler sooner, and takes more CPU time from the late threads. */
#define MIN_INTERVAL (100 * MICROSECOND)
#define MAX_INTERVAL (10 * MILLISECOND)

/* Foreign code that sleeps for less than this is taken to be in the middle of its computation. */
#define LONG_SLEEP (100 * MILLISECOND)

/* Without /proc a sleeping thread looks like one that lacks a CPU. It is taken to sleep once it has
 * used no CPU time for this long. */
#define BLIND_PATIENCE SECOND

/* More warnings than this in one look would be a flood, and they most likely share one cause. */
#define MAX_WARNINGS 8

uint64_t stragglers_interval(const struct world *world) {
    return size_clamp(world->policy.interrupt_delay / (2 * MIN_LOOKS), MIN_INTERVAL, MAX_INTERVAL);
}

struct sighting {
    uint64_t time, cpu_ns;
    struct task_status status;
    bool outside; /* of the library, both before and after the rest was read */
};

/* Drops the lock while it asks the kernel. Gives false if the thread has left its list meanwhile,
 * and so may be gone. */
static bool thread_sight(struct thread *thread, struct sighting *sighting) {
    struct world *world = thread->world;
    struct task task = thread->task;
    bool outside = !interruption_must_wait(thread);
    world->visited = thread;
    lock_release(&world->lock);
    *sighting = (struct sighting){clock_now(), task_cpu_ns(task), task_status(task), false};
    lock_acquire(&world->lock);
    sighting->outside = world->visited && outside && !interruption_must_wait(thread);
    return world->visited != NULL;
}

static struct thread *walk_next(struct world *world) {
    struct thread *thread = world->unvisited;
    world->unvisited = thread ? LIST_NEXT(thread, peers) : NULL;
    return thread;
}

enum conduct { CONDUCT_LACKS_CPU, CONDUCT_COMPUTES, CONDUCT_SLEEPS };

static enum conduct watch_update(struct watch *watch, const struct sighting *sighting,
                                 uint64_t delay) {
    uint64_t used = size_less(sighting->cpu_ns, watch->cpu_ns);
    enum task_state state = sighting->status.state;
    bool asleep = state == TASK_ASLEEP || (state == TASK_UNKNOWN && !used);
    watch->cpu_ns = sighting->cpu_ns;
    if (state == TASK_UNKNOWN && used) {
        watch->asleep_since = 0;
    }
    if (sighting->outside) {
        watch->burnt_ns += size_min(used, delay / MIN_LOOKS);
        watch->asleep_since = asleep && !watch->asleep_since ? sighting->time : watch->asleep_since;
        uint64_t patience = state == TASK_UNKNOWN ? size_max(delay, BLIND_PATIENCE) : delay;
        watch->straggler |= watch->burnt_ns >= delay ||
                            (asleep && sighting->time - watch->asleep_since >= patience);
    }
    return asleep ? CONDUCT_SLEEPS : used ? CONDUCT_COMPUTES : CONDUCT_LACKS_CPU;
}

/* Gives whether the warning is due, and then fills it in. */
static bool straggler_handle(struct thread *thread, const struct sighting *sighting, bool asleep,
                             struct late_thread *late) {
    const struct world *world = thread->world;
    uint64_t patience = world->policy.late_warning;
    const char *obstacle = interruption_obstacle(thread, sighting->status);
    if (!obstacle && sighting->outside) {
        /* A sleeper that an earlier signal has woken looks runnable until it gets a CPU. */
        thread->watch.woken |= asleep;
        interruption_send(thread, thread->watch.woken);
    }
    bool had_its_chance = obstacle || thread->watch.signals > MIN_LOOKS;
    thread->watch.signals++;
    if (!patience || thread->watch.warned || !had_its_chance ||
        sighting->time < world->times.requested + patience) {
        return false;
    }
    thread->watch.warned = true;
    *late = (struct late_thread){
        thread->task, sighting->status, patience,
        obstacle ? obstacle : "it is on a stack that it has not announced, or inside Riffle",
        LOAD(&thread->last_call, RELAXED)};
    return true;
}

void stragglers_look(struct world *world) {
    uint64_t delay = size_max(world->policy.interrupt_delay, MIN_LOOKS);
    bool some_lack_cpu = false;
    unsigned warnings = 0;
    lock_acquire(&world->lock);
    uint64_t round = world->rounds;
    world->unvisited = LIST_FIRST(&world->awake);
    for (struct thread *thread; world->rounds == round && (thread = walk_next(world)) != NULL;) {
        struct sighting sighting;
        if (LOAD(&thread->state, RELAXED) != THREAD_ASKED || !thread_sight(thread, &sighting) ||
            LOAD(&thread->state, RELAXED) != THREAD_ASKED || world->rounds != round) {
            continue;
        }
        struct watch *watch = &thread->watch;
        if (watch->round != round) { /* one that has not come to a safepoint since gets no grace */
            *watch = (struct watch){.round = round,
                                    .cpu_ns = sighting.cpu_ns,
                                    .straggler = LOAD(&thread->computing, RELAXED)};
        }
        bool known = watch->straggler;
        enum conduct conduct = watch_update(watch, &sighting, delay);
        some_lack_cpu |= conduct == CONDUCT_LACKS_CPU && !watch->straggler;
        FETCH_ADD(&world->stragglers, watch->straggler && !known, RELAXED);
        struct late_thread late;
        if (watch->straggler &&
            straggler_handle(thread, &sighting, conduct == CONDUCT_SLEEPS, &late) &&
            warnings++ < MAX_WARNINGS) {
            lock_release(&world->lock);
            watchdog_bark(&late);
            lock_acquire(&world->lock);
        }
    }
    STORE(&world->overdue, world->rounds == round && !some_lack_cpu, RELAXED);
    lock_release(&world->lock);
}

void stragglers_settle(struct world *world) {
    unsigned settled = 0;
    lock_acquire(&world->lock);
    for (struct thread *thread = LIST_FIRST(&world->awake), *next; thread; thread = next) {
        next = LIST_NEXT(thread, peers);
        if (LOAD(&thread->state, RELAXED) == THREAD_ASKED) {
            STORE(&thread->context->limit, 0, RELAXED); /* see thread_publish_limit */
        }
        settled += interruption_settle(thread);
    }
    lock_release(&world->lock);
    while (settled--) {
        world_count_answer(world);
    }
}

/* Gives the time at which a sleep that it has seen begin will have been a long one, or 0. */
static uint64_t sleepers_recall(struct world *world) {
    uint64_t ripe = 0;
    lock_acquire(&world->lock);
    world->unvisited = LIST_FIRST(&world->computers);
    for (struct thread *thread; (thread = walk_next(world)) != NULL;) {
        struct sighting sighting;
        if (!thread_sight(thread, &sighting)) {
            continue;
        }
        struct watch *watch = &thread->watch;
        if (sighting.cpu_ns != watch->cpu_ns || !watch->asleep_since) {
            *watch = (struct watch){.cpu_ns = sighting.cpu_ns, .asleep_since = sighting.time};
        }
        if (sighting.status.state == TASK_RUNNABLE || !sighting.outside ||
            interruption_obstacle(thread, sighting.status)) {
            continue;
        }
        if (sighting.time < watch->asleep_since + LONG_SLEEP) {
            ripe = size_max(ripe, watch->asleep_since + LONG_SLEEP);
            continue;
        }
        world_wake(thread);
        stack_refresh(thread->stack);
    }
    lock_release(&world->lock);
    return ripe;
}

void stragglers_recall(struct world *world, bool insist) {
    uint64_t ripe = LOAD(&world->computing, RELAXED) ? sleepers_recall(world) : 0;
    if (ripe && insist) {
        struct event nobody = {0};
        while (clock_now() < ripe) {
            (void)event_wait(&nobody, 0, ripe);
        }
        (void)sleepers_recall(world);
    }
}
