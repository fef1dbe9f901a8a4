#include "threads/stragglers.h"

#include "os/clock.h"
#include "threads/arming.h"
#include "threads/watchdog.h"

/* CPU time is also charged for page faults and, in a virtual machine, for the host's delays. So one
 * look credits at most a share of the delay, and a straggler is seen at work by this many. */
#define MIN_LOOKS 4

/* Looking more often finds a straggler sooner, and takes more CPU time from the late threads. */
#define MIN_INTERVAL (100 * MICROSECOND)
#define MAX_INTERVAL (10 * MILLISECOND)

/* Without /proc a sleeping thread looks like one that lacks a CPU. It is taken to sleep once it has
 * used no CPU time for this long. */
#define BLIND_PATIENCE SECOND

/* If nobody waits for the collection, an unwatched straggler has this long, or until the others
 * have allocated this share of what is in use. Waiting for longer keeps less often, and keeps more.
 */
#define UNWATCHED_PATIENCE SECOND
#define PATIENCE_DIVISOR 8

/* Stragglers count as met lately for this many collections. */
#define CALM_COLLECTIONS 16

/* One look asks the kernel about at most this many. The round cannot end before they have answered
 * anyway, and one straggler among them spares the watched threads that follow. */
#define MAX_SIGHTINGS 16

/* More warnings than this in one look would be a flood, and they most likely share one cause. */
#define MAX_WARNINGS 8

bool stragglers_are_expected(const struct world *world) {
    return LOAD(&world->absences.stragglers, RELAXED) &&
           LOAD(&world->absences.calm, RELAXED) < CALM_COLLECTIONS;
}

void stragglers_count_collection(struct world *world) {
    if ((FETCH_ADD(&world->absences.calm, 1, RELAXED) + 1) % CALM_COLLECTIONS == 0) {
        size_t span = LOAD(&world->absences.watch_span, RELAXED);
        STORE(&world->absences.watch_span, size_max(span / 2, LEAST_WATCH_SPAN), RELAXED);
    }
}

uint64_t stragglers_interval(const struct world *world, bool first) {
    return first && stragglers_are_expected(world)
               ? MIN_INTERVAL
               : size_clamp(world->absences.delay / (2 * MIN_LOOKS), MIN_INTERVAL, MAX_INTERVAL);
}

unsigned stragglers_forestall(struct world *world) {
    if (LOAD(&world->asked, RELAXED) <= world->cpus || !stragglers_are_expected(world)) {
        return 0;
    }
    struct thread *thread = NULL;
    LIST_FOREACH (thread, &world->awake, peers) {
        if (LOAD(&thread->watch.on, RELAXED) && thread != thread_current()) {
            thread->lateness = (struct lateness){.round = world->rounds, .ripe = true};
        }
    }
    return arming_attempt(world, &(bool){true});
}

struct sighting {
    uint64_t time, cpu_ns;
    enum task_state state;
    uint64_t calls;
    bool outside; /* of the library, both before and after the rest was read */
};

/* Drops the lock while it asks the kernel. Gives false if the thread has left its list meanwhile,
 * and so may be gone. */
static bool thread_sight(struct thread *thread, struct sighting *sighting) {
    struct world *world = thread->world;
    struct task task = thread->task;
    bool outside = !LOAD(&thread->context->busy, RELAXED);
    world->visited = thread;
    lock_release(&world->lock);
    *sighting = (struct sighting){
        .time = clock_now(), .cpu_ns = task_cpu_ns(task), .state = task_status(task).state};
    lock_acquire(&world->lock);
    if (world->visited) {
        sighting->outside = outside && !LOAD(&thread->context->busy, RELAXED);
        sighting->calls = LOAD(&thread->calls, RELAXED);
    }
    return world->visited != NULL;
}

static struct thread *walk_next(struct world *world) {
    struct thread *thread = world->unvisited;
    world->unvisited = thread ? LIST_NEXT(thread, peers) : NULL;
    return thread;
}

/* Gives whether the thread seems only to lack a CPU. One that has made another call since the last
 * look has been outside the library too, as in a loop of barriers. */
static bool lateness_update(struct lateness *late, const struct sighting *sighting,
                            uint64_t delay) {
    uint64_t used = late->sighted ? size_less(sighting->cpu_ns, late->cpu_ns) : 0;
    bool blind = sighting->state == TASK_UNKNOWN;
    bool asleep = sighting->state == TASK_ASLEEP || (blind && !used);
    if (blind && used) {
        late->asleep_since = 0;
    }
    if (sighting->outside || sighting->calls != late->calls) {
        late->burnt_ns += size_min(used, delay / MIN_LOOKS);
    }
    if (sighting->outside && asleep && !late->asleep_since) {
        late->asleep_since = sighting->time;
    }
    late->straggler |=
        late->burnt_ns >= delay ||
        (sighting->outside && asleep &&
         sighting->time - late->asleep_since >= (blind ? size_max(delay, BLIND_PATIENCE) : delay));
    late->sighted = true;
    late->cpu_ns = sighting->cpu_ns;
    late->calls = sighting->calls;
    return !asleep && !used && !late->straggler;
}

static bool delay_is_felt(const struct world *world, uint64_t now) {
    const struct free_set *free_set = world->free_set;
    return world->request == REQUEST_PAUSE || LOAD(&world->waiters, RELAXED) ||
           now - world->times.requested >= UNWATCHED_PATIENCE ||
           free_set_allocated(free_set) - world->allocated_before >
               free_set_used(free_set) / PATIENCE_DIVISOR;
}

/* It may drop the lock. Gives whether the thread may only to lack a CPU. */
static bool thread_judge(struct thread *thread, uint64_t round, unsigned *sightings) {
    struct world *world = thread->world;
    struct lateness *late = &thread->lateness;
    if (late->round != round) {
        *late = (struct lateness){.round = round};
    }
    if (stragglers_are_expected(world) && LOAD(&thread->watch.on, RELAXED)) {
        bool first = !late->ripe;
        late->ripe = true;
        if (first || clock_now() - world->times.requested < world->absences.delay) {
            return true;
        }
    }
    if (*sightings == MAX_SIGHTINGS) {
        return true;
    }
    ++*sightings;
    struct sighting sighting;
    if (!thread_sight(thread, &sighting) || LOAD(&thread->state, RELAXED) != THREAD_ASKED ||
        world->rounds != round) {
        return false;
    }
    bool lacks_cpu = lateness_update(late, &sighting, size_max(world->absences.delay, MIN_LOOKS));
    if (late->straggler && !late->counted) {
        late->counted = true;
        absences_count_straggler(&world->absences);
    }
    late->ripe |= late->straggler &&
                  (LOAD(&thread->watch.on, RELAXED) || delay_is_felt(world, sighting.time));
    return lacks_cpu;
}

/* For the stragglers that are still late after an attempt to go on without them. */
static size_t warnings_gather(struct world *world, bool fenced, struct late_thread *warnings) {
    uint64_t patience = world->policy.late_warning;
    size_t count = 0;
    struct thread *thread = NULL;
    LIST_FOREACH (thread, &world->awake, peers) {
        struct lateness *late = &thread->lateness;
        if (patience && count < MAX_WARNINGS && thread_is_ripe(thread) && late->straggler &&
            ++late->attempts > MIN_LOOKS && !late->warned &&
            clock_now() >= world->times.requested + patience) {
            late->warned = true;
            warnings[count++] = (struct late_thread){
                .task = thread->task,
                .waited_ns = patience,
                .last_call = LOAD(&thread->last_call, RELAXED),
                .obstacle = fenced ? "it has stopped inside Riffle, or inside an allocation"
                                   : "the system refuses the call membarrier"};
        }
    }
    return count;
}

unsigned stragglers_look(struct world *world) {
    unsigned sightings = 0;
    bool some_lack_cpu = false;
    lock_acquire(&world->lock);
    uint64_t round = world->rounds;
    bool any_ripe = false;
    world->unvisited = LIST_FIRST(&world->awake);
    for (struct thread *thread; world->rounds == round && (thread = walk_next(world)) != NULL;) {
        if (LOAD(&thread->state, RELAXED) == THREAD_ASKED) {
            world->visited = thread;
            some_lack_cpu |= thread_judge(thread, round, &sightings);
            any_ripe |= world->visited && thread->lateness.ripe;
        }
    }
    STORE(&world->overdue, world->rounds == round && !some_lack_cpu, RELAXED);
    lock_release(&world->lock);
    if (!any_ripe) {
        return sightings;
    }
    struct late_thread warnings[MAX_WARNINGS];
    bool fenced = true;
    lock_acquire(&world->lock);
    unsigned absent = arming_attempt(world, &fenced);
    size_t count = warnings_gather(world, fenced, warnings);
    lock_release(&world->lock);
    while (absent--) {
        world_count_answer(world);
    }
    for (size_t i = 0; i < count; i++) {
        watchdog_bark(&warnings[i]);
    }
    return sightings;
}

void stragglers_remind(struct world *world) {
    struct thread *thread = NULL;
    lock_acquire(&world->lock);
    LIST_FOREACH (thread, &world->awake, peers) {
        if (LOAD(&thread->state, RELAXED) == THREAD_ASKED) {
            STORE(&thread->context->limit, 0, RELAXED);
        }
    }
    lock_release(&world->lock);
}
