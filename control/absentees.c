#include "control/absentees.h"

#include "os/clock.h"
#include "threads/interruption.h"
#include "threads/watchdog.h"

/* Garbage costs much once it is over this share of the live data. */
#define COSTLY_DIVISOR 4

/* A full heap is not blamed on less garbage than this share of it, or on objects that cannot be
 * moved together to make the second share more room than is wanted. Larger shares make an
 * allocation wait in vain less often, and fail more often where waiting would have helped. */
#define GARBAGE_DIVISOR 256
#define SCATTERED_DIVISOR 8

/* An absence that is on its way to its allowance is measured at each such step of it. */
#define ALLOWANCE_STEPS 4

void absentees_init(struct absentees *absentees, struct collector *collector,
                    const struct options *options) {
    *absentees = (struct absentees){.collector = collector,
                                    .has_budget = options->max_heap_given,
                                    .limits = {.starving_ns = SECOND,
                                               .costly_ns = 10 * SECOND,
                                               .least_growth = 256 * MB,
                                               .least_costly = 64 * MB},
                                    .next_look = NEVER,
                                    .measure_at = SIZE_MAX};
}

static size_t garbage_sum(const struct absences *absences) {
    size_t sum = 0;
    const struct absence *absence = NULL;
    TAILQ_FOREACH (absence, &absences->list, link) {
        sum += absence->garbage;
    }
    return sum;
}

static void growth_review(struct absentees *absentees, const struct absence *absence, size_t live) {
    size_t allowance = size_max(absence->heap_bytes, absentees->limits.least_growth);
    if (absence->garbage > allowance) {
        STORE(&absentees->overgrown, absence->serial, RELAXED);
    } else if (absence->garbage > allowance / ALLOWANCE_STEPS) {
        size_t step = size_max(allowance - absence->garbage, allowance / ALLOWANCE_STEPS);
        absentees->measure_at = size_min(absentees->measure_at, live + step);
    }
}

void absentees_collected(struct absentees *absentees, bool young) {
    struct absences *absences = &absentees->collector->world.absences;
    if (young) {
        return;
    }
    size_t live = LOAD(&absentees->collector->live_bytes, RELAXED);
    absentees->next_look = NEVER;
    absentees->measure_at = SIZE_MAX;
    absentees->released = false;
    lock_acquire(&absences->lock);
    size_t costly = size_max(absentees->limits.least_costly,
                             size_less(live, garbage_sum(absences)) / COSTLY_DIVISOR);
    struct absence *absence = NULL;
    TAILQ_FOREACH (absence, &absences->list, link) {
        if (absence->garbage <= costly || !absence->thread) {
            absence->costly_since = 0;
        } else {
            absence->costly_since = absence->costly_since ? absence->costly_since : clock_now();
            absentees->next_look =
                size_min(absentees->next_look, absence->costly_since + absentees->limits.costly_ns);
        }
        if (!absentees->has_budget && absence->thread) {
            growth_review(absentees, absence, live);
        }
    }
    lock_release(&absences->lock);
}

/* Gives whether it has been interrupted, or is back. Each absence is warned of once for its
 * garbage, and once more if allocations wait. */
static bool absentee_interrupt(struct absentees *absentees, uint64_t serial, bool starving,
                               uint64_t waited_ns) {
    struct world *world = &absentees->collector->world;
    struct late_thread late = {.obstacle = interruption_make(world, serial, !starving),
                               .waited_ns = world->policy.late_warning,
                               .absent = true,
                               .starving = starving};
    lock_acquire(&world->absences.lock);
    struct absence *absence = absences_find(&world->absences, serial);
    bool warns = late.obstacle && absence && late.waited_ns && waited_ns >= late.waited_ns &&
                 !absence->warned[starving];
    if (absence && starving) {
        absence->unreachable = late.obstacle != NULL;
    }
    if (warns) {
        absence->warned[starving] = true;
        late.task = absence->task;
        late.garbage = absence->garbage;
        late.last_call = LOAD(&absence->thread->last_call, RELAXED);
    }
    lock_release(&world->absences.lock);
    if (warns) {
        watchdog_bark(&late);
    }
    return !late.obstacle;
}

/* The first absence after `serial` that has been costly for long enough, or 0. */
static uint64_t costly_next(struct absentees *absentees, uint64_t serial, uint64_t now) {
    struct absences *absences = &absentees->collector->world.absences;
    uint64_t found = 0;
    const struct absence *absence = NULL;
    lock_acquire(&absences->lock);
    TAILQ_FOREACH (absence, &absences->list, link) {
        if (absence->thread && absence->costly_since) {
            uint64_t due = absence->costly_since + absentees->limits.costly_ns;
            found = !found && absence->serial > serial && now >= due ? absence->serial : found;
            due = now >= due ? now + absentees->limits.costly_ns : due;
            absentees->next_look = size_min(absentees->next_look, due);
        }
    }
    lock_release(&absences->lock);
    return found;
}

bool absentees_step(struct absentees *absentees, uint64_t now) {
    if (now >= absentees->next_look) {
        absentees->next_look = NEVER;
        for (uint64_t serial = 0; (serial = costly_next(absentees, serial, now)) != 0;) {
            absentees->released |=
                absentee_interrupt(absentees, serial, false, absentees->limits.costly_ns);
        }
    }
    return absentees->released ||
           LOAD(&absentees->collector->live_bytes, RELAXED) > absentees->measure_at;
}

static size_t absence_spread(const struct absence *absence) {
    return absence->held.set.count + absence->released.set.count +
           (absence->everything ? absence->everything->kept.set.count : 0);
}

/* One that has `enough` garbage and may take a signal comes first, and then the amount decides. */
static bool absence_outweighs(const struct absence *one, const struct absence *other,
                              size_t enough) {
    bool hopeful = one->garbage >= enough && !one->unreachable;
    return hopeful != (other->garbage >= enough && !other->unreachable)
               ? hopeful
               : one->garbage > other->garbage;
}

struct blame absentees_blame(struct collector *collector, size_t size) {
    struct absences *absences = &collector->world.absences;
    size_t max_heap = collector->free_set.max_heap;
    size_t unused = size_less(max_heap, LOAD(&collector->live_bytes, RELAXED));
    size_t enough = max_heap / GARBAGE_DIVISOR;
    lock_acquire(&absences->lock);
    const struct absence *most = TAILQ_FIRST(&absences->list);
    const struct absence *widest = most;
    const struct absence *absence = NULL;
    TAILQ_FOREACH (absence, &absences->list, link) {
        most = absence_outweighs(absence, most, enough) ? absence : most;
        widest = absence_spread(absence) > absence_spread(widest) ? absence : widest;
    }
    size_t garbage = garbage_sum(absences);
    struct blame blame = {0};
    if (most && garbage >= enough && garbage + unused >= size) {
        blame = (struct blame){.serial = most->serial, .began = most->began};
    } else if (widest && unused >= size + max_heap / SCATTERED_DIVISOR) {
        blame = (struct blame){.serial = widest->serial, .began = widest->began, .scatters = true};
    }
    lock_release(&absences->lock);
    return blame;
}

bool absentees_await(struct absentees *absentees, struct blame blame, uint64_t deadline) {
    struct absences *absences = &absentees->collector->world.absences;
    for (;;) {
        uint32_t seen = event_value(&absences->changed);
        lock_acquire(&absences->lock);
        const struct absence *absence = absences_find(absences, blame.serial);
        bool withholds = absence && (absence->garbage || blame.scatters);
        lock_release(&absences->lock);
        if (!withholds || clock_now() >= deadline) {
            return withholds;
        }
        (void)event_wait(&absences->changed, seen, deadline);
    }
}

void absentees_insist(struct absentees *absentees, struct blame blame, uint64_t waited_ns) {
    if (absentees_await(absentees, blame, 0)) { /* unless another thread has seen to it */
        (void)absentee_interrupt(absentees, blame.serial, true, waited_ns);
    }
}
