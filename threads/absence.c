#include "threads/absence.h"

#include <sched.h>

#include "base/native.h"
#include "base/report.h"
#include "os/clock.h"
#include "regions/bitmap.h"
#include "regions/starts.h"

/* Each absence of unwatched threads makes watching last this many times longer, for the whole heap.
 * Such an absence keeps the garbage of any that it overlaps, so a long row of them must not happen.
 * More ends a row sooner, and has threads watched for longer than they need be. */
#define SPAN_GROWTH 4
#define MAX_WATCH_SPAN ((size_t)1 << 40)

/* A step's share of a set. More takes the lock less often, and makes a step longer. */
#define STEP_BLOCKS 16

void absences_init(struct absences *absences, const uint64_t *rounds, uint64_t delay) {
    *absences = (struct absences){.rounds = rounds, .delay = delay, .watch_span = LEAST_WATCH_SPAN};
    lock_init(&absences->lock, LOCK_ABSENCES);
    TAILQ_INIT(&absences->list);
}

static void absence_free(struct absences *absences, struct absence *absence) {
    struct everything *everything = absence->everything;
    if (everything) {
        everything->keepers -= absence->keeps_everything;
    }
    if (everything && --everything->users == 0) {
        STORE(&absences->unlisted, absences->unlisted == everything ? NULL : absences->unlisted,
              RELAXED);
        address_set_clear(&everything->kept.set);
        native_free(everything);
    }
    address_set_clear(&absence->held.set);
    address_set_clear(&absence->released.set);
    address_set_clear(&absence->seen.set);
    TAILQ_REMOVE(&absences->list, absence, link);
    native_free(absence);
}

void absences_destroy(struct absences *absences) {
    for (struct absence *absence = TAILQ_FIRST(&absences->list), *next; absence; absence = next) {
        next = TAILQ_NEXT(absence, link);
        absence_free(absences, absence);
    }
    let_go_clear(&absences->let_go);
    let_go_clear(&absences->let_go_before);
}

/* Threads that go absent before the next listing share it. */
static bool everything_join(struct absences *absences, struct absence *absence) {
    if (!absences->unlisted) {
        struct everything *everything = native_alloc(sizeof *everything);
        if (!everything) {
            return false;
        }
        everything->kept.exact = true;
        STORE(&absences->unlisted, everything, RELAXED);
        size_t span = SPAN_GROWTH * LOAD(&absences->watch_span, RELAXED);
        STORE(&absences->watch_span, size_min(span, MAX_WATCH_SPAN), RELAXED);
    }
    absence->everything = absences->unlisted;
    absence->everything->users++;
    absence->everything->keepers++;
    absence->keeps_everything = true;
    return true;
}

/* Its frames and locals may change at any time from now on, so no pass may read them. */
static void stack_set_aside(struct stack *stack) {
    stack->capture.stale = true;
    stack->frames = NULL;
}

static void log_hand_over(struct thread *thread, struct absence *absence) {
    if (thread->watch.log.count || thread->watch.overflow.count) {
        watch_drain(&thread->watch, &absence->held.set);
        absence->held.rested = 0;
    }
}

struct absence *absence_begin(struct thread *thread, struct absence facts, uintptr_t top) {
    struct absences *absences = thread->absences;
    struct absence *absence = native_alloc(sizeof *absence);
    if (!absence) {
        return NULL;
    }
    *absence = facts;
    absence->thread = thread;
    absence->task = thread->task;
    absence->counted = thread->lateness.counted;
    absence->has_frames = thread_has_frames(thread);
    absence->renewed_in = thread->watch.renewed_in;
    lock_acquire(&absences->lock);
    bool begins = thread->watch.on || everything_join(absences, absence);
    if (begins) {
        if (thread->watch.on) {
            watch_log_objects(thread, top);
        } else {
            watch_prolong(thread);
        }
        log_hand_over(thread, absence);
        absence->serial = ++absences->serials;
        TAILQ_INSERT_TAIL(&absences->list, absence, link);
    }
    lock_release(&absences->lock);
    if (!begins) {
        native_free(absence);
        return NULL;
    }
    thread->tlab.main.top = top;
    thread->watch.due = true;
    stack_set_aside(thread->stack);
    return absence;
}

/* The thread is past the store that it was in, or has left it by longjmp. */
void absence_enter(struct thread *thread) {
    if (UNLIKELY(thread->absence->storing)) {
        lock_acquire(&thread->absences->lock);
        thread->absence->storing = NULL;
        lock_release(&thread->absences->lock);
    }
}

void absence_leave(struct thread *thread) {
    stack_set_aside(thread->stack);
    bool has_frames = thread_has_frames(thread);
    if (thread->watch.log.count || thread->watch.overflow.count ||
        has_frames != thread->absence->has_frames) {
        lock_acquire(&thread->absences->lock);
        log_hand_over(thread, thread->absence);
        thread->absence->has_frames = has_frames;
        lock_release(&thread->absences->lock);
    }
}

/* Under the lock. A watched thread may have been given no time, and have been late only a little.
 */
static bool absence_count(struct absences *absences, struct absence *absence, uint64_t now) {
    bool straggles = now - absence->began >= absences->delay;
    if (straggles && !absence->counted) {
        absence->counted = true;
        absences_count_straggler(absences);
    }
    return straggles;
}

void absence_end(struct thread *thread) {
    struct absence *absence = thread->absence;
    if (LIKELY(!absence)) {
        return;
    }
    struct absences *absences = thread->absences;
    lock_acquire(&absences->lock);
    if (absence_count(absences, absence, clock_now())) {
        watch_prolong(thread);
    }
    absence->thread = NULL;
    absence->storing = NULL;
    struct summons *summons = EXCHANGE(&thread->summons, NULL, ACQUIRE);
    if (summons) {
        STORE(&summons->answer, SUMMONS_DECLINED, RELEASE);
    }
    STORE(&thread->absence, NULL, RELAXED);
    lock_release(&absences->lock);
    if (summons) { /* takes the signal now, and not in the blocking scope that may follow */
        sched_yield();
    }
    event_signal(&absences->changed);
}

void absences_take_let_go(struct thread *thread) {
    struct absences *absences = thread->absences;
    if (UNLIKELY(let_go_has_any(&thread->let_go))) {
        lock_acquire(&absences->lock);
        let_go_take_all(&absences->let_go, &thread->let_go);
        absences->let_go.round = LOAD(absences->rounds, RELAXED);
        lock_release(&absences->lock);
    }
}

void absences_tidy(struct absences *absences) {
    lock_acquire(&absences->lock);
    STORE(&absences->queue, NULL, RELAXED);
    for (struct absence *absence = TAILQ_FIRST(&absences->list), *next; absence; absence = next) {
        next = TAILQ_NEXT(absence, link);
        if (absence->thread) {
            (void)absence_count(absences, absence, clock_now());
        } else {
            absence_free(absences, absence);
        }
    }
    lock_release(&absences->lock);
}

struct absence *absences_find(const struct absences *absences, uint64_t serial) {
    struct absence *absence = TAILQ_FIRST(&absences->list);
    while (absence && absence->serial != serial) {
        absence = TAILQ_NEXT(absence, link);
    }
    return absence && absence->thread ? absence : NULL;
}

bool absences_any(struct absences *absences,
                  bool (*test)(const struct absence *absence, const void *argument),
                  const void *argument) {
    bool found = false;
    const struct absence *absence = NULL;
    lock_acquire(&absences->lock);
    TAILQ_FOREACH (absence, &absences->list, link) {
        found |= absence->thread && test(absence, argument);
    }
    lock_release(&absences->lock);
    return found;
}

void absences_queue(struct absences *absences, struct kept *kept, uint64_t pass) {
    if (kept->read_in != pass && kept->set.count) {
        kept->read_in = pass;
        kept->next = absences->queue;
        absences->queue_block = 0;
        STORE(&absences->queue, kept, RELAXED);
    }
}

/* Most logged words are the start of an object, and that is quicker to find out. */
static bool address_starts_object(const struct space *space, uintptr_t address,
                                  struct records records) {
    return space_is_movable(space, address) &&
           (bitmap_test(space, records.bitmap, address) ||
            ((region_epoch(space, region_of(space, address)) & records.epochs) &&
             starts_include(space, address)));
}

/* The blocks are copied out, since the set's thread may add to it meanwhile. What it adds, it has
 * loaded with the barriers on. */
bool absences_step(struct absences *absences, const struct space *space, struct records records,
                   void (*visit)(void *argument, ref_t object), void *argument) {
    if (!LOAD(&absences->queue, RELAXED)) {
        return false;
    }
    struct address_block blocks[STEP_BLOCKS];
    size_t count = 0;
    lock_acquire(&absences->lock);
    const struct kept *kept = absences->queue;
    bool exact = kept && kept->exact;
    while (kept && count < STEP_BLOCKS && absences->queue_block < kept->set.count) {
        blocks[count++] = kept->set.blocks[absences->queue_block++];
    }
    if (kept && count < STEP_BLOCKS) {
        STORE(&absences->queue, kept->next, RELAXED);
        absences->queue_block = 0;
    }
    lock_release(&absences->lock);
    for (size_t i = 0; i < count; i++) {
        for (uintptr_t address; (address = address_block_take(&blocks[i])) != 0;) {
            if (!exact && !address_starts_object(space, address, records)) {
                word_visit(address, space, records, visit, argument);
            } else if (!records.collected_only || space_is_collected(space, address)) {
                ASSERT(exact || locate_object(space, address - 1, records) == address,
                       "an object to start at %#zx, as the cache of starts says", address);
                visit(argument, address);
            }
        }
    }
    return kept != NULL;
}
