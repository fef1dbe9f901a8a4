#include "roots/finalizers.h"

#include "regions/assertions.h"
#include "regions/locate.h"

void finalizers_init(struct finalizers *finalizers, struct roots *handles) {
    *finalizers = (struct finalizers){.handles = handles};
    lock_init(&finalizers->lock, LOCK_FINALIZERS);
}

static struct finalizer *list_pop(struct finalizer **list) {
    struct finalizer *finalizer = *list;
    if (finalizer) {
        *list = finalizer->next;
    }
    return finalizer;
}

static void list_push(struct finalizer **list, struct finalizer *finalizer) {
    finalizer->next = *list;
    *list = finalizer;
}

static struct finalizer **list_end(struct finalizer **list) {
    while (*list) {
        list = &(*list)->next;
    }
    return list;
}

/* The object goes in last. Otherwise a fork on another thread could leave its child with a handle
 * that holds an object and is on no list. */
bool finalizers_add(struct finalizers *finalizers, struct thread *thread, ref_t object,
                    riffle_finalizer_fn *run, void *argument) {
    slot_t *handle =
        roots_new_leased_handle(finalizers->handles, &thread->leases[ROOTS_FINALIZABLE], 0);
    if (!handle) {
        return false;
    }
    uint64_t removals = run ? LOAD(&finalizers->removals, RELAXED)
                            : FETCH_ADD(&finalizers->removals, 1, RELAXED) + 1;
    struct finalizer *finalizer = roots_payload(handle);
    *finalizer = (struct finalizer){handle, run, argument, removals, thread->newest_finalizer};
    if (!finalizer->next) {
        thread->oldest_finalizer = finalizer;
    }
    STORE(&thread->newest_finalizer, finalizer, RELEASE);
    STORE(handle, object, RELEASE);
    return true;
}

void finalizers_hand_in(struct finalizers *finalizers, struct thread *thread) {
    if (thread->newest_finalizer) {
        lock_acquire(&finalizers->lock);
        thread->oldest_finalizer->next = finalizers->handed_in;
        finalizers->handed_in = thread->newest_finalizer;
        thread->newest_finalizer = NULL;
        lock_release(&finalizers->lock);
    }
}

struct finalizer *finalizers_take(struct finalizers *finalizers) {
    STORE(&finalizers->taken_count, finalizers->taken_count + (finalizers->ready != NULL), RELAXED);
    return list_pop(&finalizers->ready);
}

void finalizers_visit_ready(struct finalizers *finalizers, bool old_too, handle_visitor *visit,
                            void *argument) {
    if (old_too) {
        finalizers->removals_seen = LOAD(&finalizers->removals, RELAXED);
    }
    lock_acquire(&finalizers->lock);
    STORE(&finalizers->kept_bytes, finalizers_ready_count(finalizers) * finalizers->bytes_each,
          RELAXED);
    size_t count = old_too ? SIZE_MAX : finalizers->newly_ready;
    for (struct finalizer *record = finalizers->ready; record && count--; record = record->next) {
        visit(argument, record->handle);
    }
    lock_release(&finalizers->lock);
    finalizers->newly_ready = 0;
}

/* By object, and then newest first. A removal is older than the records that share its count. */
static bool record_precedes(const struct finalizer *a, const struct finalizer *b) {
    if (*a->handle != *b->handle) {
        return *a->handle < *b->handle;
    }
    return a->removals != b->removals ? a->removals > b->removals : a->run != NULL;
}

static struct finalizer *lists_merge(struct finalizer *a, struct finalizer *b) {
    struct finalizer *merged = NULL;
    struct finalizer **end = &merged;
    for (; a && b; end = &(*end)->next) {
        *end = list_pop(record_precedes(a, b) ? &a : &b);
    }
    *end = a ? a : b;
    return merged;
}

/* A merge sort, since a collection must not need memory. Run i has 2^i records, or none. */
static struct finalizer *list_sorted(struct finalizer *list) {
    struct finalizer *runs[64] = {0};
    for (struct finalizer *run; (run = list_pop(&list)) != NULL;) {
        size_t i = 0;
        for (run->next = NULL; runs[i]; runs[i++] = NULL) {
            run = lists_merge(runs[i], run);
        }
        runs[i] = run;
    }
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        list = lists_merge(runs[i], list);
    }
    return list;
}

/* Frees the records that a removal on the list has taken back, and the first `settled` removals. */
static void list_cancel(struct finalizers *finalizers, struct finalizer **list, uint64_t settled) {
    *list = list_sorted(*list);
    for (ref_t removed = 0; *list;) {
        struct finalizer *record = *list;
        bool cancelled = *record->handle == removed; /* or it is one that a fork cut short */
        removed = record->run ? removed : *record->handle;
        if (cancelled || (!record->run && record->removals <= settled)) {
            roots_free_handle(finalizers->handles, list_pop(list)->handle);
        } else {
            list = &record->next;
        }
    }
}

/* Moves those of a list whose handles `match` to `matched`. Gives whether a removal was among them.
 */
static bool list_sift(struct finalizers *finalizers, struct finalizer **list,
                      bool (*match)(void *argument, slot_t *handle), void *argument,
                      struct finalizer **matched) {
    bool any_removal = false;
    for (; *list; finalizers->judged++) {
        if (match(argument, (*list)->handle)) {
            any_removal |= !(*list)->run;
            list_push(matched, list_pop(list));
        } else {
            list = &(*list)->next;
        }
    }
    return any_removal;
}

static void young_gather(struct finalizers *finalizers) {
    struct finalizer **end = list_end(&finalizers->young);
    lock_acquire(&finalizers->lock);
    *end = finalizers->handed_in;
    finalizers->handed_in = NULL;
    lock_release(&finalizers->lock);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): list_sift fixes the type */
static bool handle_is_any(void *argument, slot_t *handle) {
    (void)argument, (void)handle;
    return true;
}

struct finalizer *finalizers_take_dead(struct finalizers *finalizers, bool old_too,
                                       bool (*is_dead)(void *argument, slot_t *handle),
                                       handle_visitor *keep, void *argument) {
    struct finalizer *dead = NULL;
    young_gather(finalizers);
    is_dead = LOAD(&finalizers->all_due, RELAXED) ? handle_is_any : is_dead;
    bool any_removal = list_sift(finalizers, &finalizers->young, is_dead, argument, &dead);
    if (old_too) {
        any_removal |= list_sift(finalizers, &finalizers->old, is_dead, argument, &dead);
    }
    if (any_removal) {
        list_cancel(finalizers, &dead, UINT64_MAX);
    }
    if (old_too && finalizers->removals_settled != finalizers->removals_seen) {
        *list_end(&finalizers->young) = finalizers->old;
        finalizers->old = NULL;
        list_cancel(finalizers, &finalizers->young, finalizers->removals_seen);
        finalizers->removals_settled = finalizers->removals_seen;
    }
    for (struct finalizer *record = dead; record; record = record->next) {
        ASSERT(record->run,
               "the removal of the finalizer of %#zx to cancel, and not to become ready",
               *record->handle);
        keep(argument, record->handle);
        finalizers->last_dead = record;
        finalizers->newly_ready++;
    }
    return dead;
}

void finalizers_queue(struct finalizers *finalizers, struct finalizer *dead, size_t revived_bytes) {
    if (dead) {
        lock_acquire(&finalizers->lock);
        size_t waiting = finalizers_ready_count(finalizers);
        STORE(&finalizers->bytes_each,
              (waiting * finalizers->bytes_each + revived_bytes) /
                  (waiting + finalizers->newly_ready),
              RELAXED);
        STORE(&finalizers->kept_bytes, finalizers->kept_bytes + revived_bytes, RELAXED);
        STORE(&finalizers->queued_count, finalizers->queued_count + finalizers->newly_ready,
              RELAXED);
        finalizers->last_dead->next = finalizers->ready;
        finalizers->ready = dead;
        lock_release(&finalizers->lock);
        event_signal(&finalizers->queued);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): list_sift fixes the type */
static bool handle_is_old(void *space, slot_t *handle) {
    return !locate_is_young(space, LOAD(handle, ACQUIRE));
}

void finalizers_age(struct finalizers *finalizers, const struct space *space) {
    young_gather(finalizers);
    list_sift(finalizers, &finalizers->young, handle_is_old, (void *)(uintptr_t)space,
              &finalizers->old);
    for (const struct finalizer *record = finalizers->old; ASSERTING && record;
         record = record->next) {
        ASSERT_OF(space, *record->handle, !locate_is_young(space, *record->handle),
                  "to be old, since young cycles pass over its finalizer");
    }
}
