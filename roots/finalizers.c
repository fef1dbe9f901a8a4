#include "roots/finalizers.h"

#include "regions/assertions.h"
#include "regions/bitmap.h"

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

/* In place of its count of removals, once a record's object has been found dead. */
#define FOUND_DEAD ((UINT64_C(1) << 48) - 1)

/* The object goes in last, since the collector takes the record for whole from then on. */
bool finalizers_add(struct finalizers *finalizers, struct thread *thread, ref_t object,
                    riffle_finalizer_fn *run, void *argument) {
    slot_t *handle =
        roots_new_leased_handle(finalizers->handles, &thread->leases[ROOTS_FINALIZABLE], 0);
    if (!handle) {
        return false;
    }
    uint64_t removals = run ? LOAD(&finalizers->removals, RELAXED)
                            : FETCH_ADD(&finalizers->removals, 1, RELAXED) + 1;
    struct finalizer *record = roots_payload(handle);
    uintptr_t distance = (uintptr_t)record - (uintptr_t)handle;
    ASSERT(distance <= UINT16_MAX, "a finalizer's record to lie near its handle");
    *record = (struct finalizer){run, argument, removals & FOUND_DEAD, (uint16_t)distance, NULL};
    STORE(handle, object, RELEASE);
    return true;
}

struct finalizer *finalizers_take(struct finalizers *finalizers) {
    STORE(&finalizers->taken_count, finalizers->taken_count + (finalizers->ready != NULL), RELAXED);
    struct finalizer *first = list_pop(&finalizers->ready);
    const struct finalizer *next = finalizers->ready;
    if (next) { /* so that the next one's misses overlap with this one's work */
        __builtin_prefetch((const void *)LOAD(finalizer_handle(next), RELAXED), 1);
        __builtin_prefetch(next->next);
    }
    return first;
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
        visit(argument, finalizer_handle(record));
    }
    lock_release(&finalizers->lock);
    finalizers->newly_ready = 0;
    finalizers->revived_bytes = finalizers->revival_ns = 0;
}

/* By object, and then newest first. A removal is older than the records that share its count. */
static bool record_precedes(const struct finalizer *a, const struct finalizer *b) {
    if (*finalizer_handle(a) != *finalizer_handle(b)) {
        return *finalizer_handle(a) < *finalizer_handle(b);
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
        bool cancelled = *finalizer_handle(record) == removed;
        removed = record->run ? removed : *finalizer_handle(record);
        if (cancelled || (!record->run && record->removals <= settled)) {
            roots_free_handle(finalizers->handles, finalizer_handle(list_pop(list)));
        } else {
            list = &record->next;
        }
    }
}

/* A search of the handles for the records that wait for their objects. */
struct sifting {
    const struct space *space;
    bool (*match)(void *argument, slot_t *handle); /* NULL for all */
    void *argument;
    struct finalizer *matched;
    bool any_removal;
};

/* The scan also meets free handles, and the word by which each line finds its block. */
static void handle_sift(struct sifting *sifting, slot_t *slot) {
    ref_t object = LOAD(slot, ACQUIRE);
    if (!object || object % WORD || (uintptr_t)slot % CACHE_LINE == 0 ||
        (sifting->match && !sifting->match(sifting->argument, slot))) {
        return;
    }
    struct finalizer *record = roots_payload(slot);
    if (record->removals != FOUND_DEAD) {
        sifting->any_removal |= !record->run;
        list_push(&sifting->matched, record);
    }
}

/* It asks for the objects' marks first, so that those misses overlap. */
static void block_sift(struct sifting *sifting, struct range handles) {
    slot_t *end = (slot_t *)handles.end;
    for (slot_t *slot = (slot_t *)handles.start; slot < end; slot++) {
        ref_t object = LOAD(slot, RELAXED);
        if (space_is_movable(sifting->space, object)) {
            __builtin_prefetch(bitmap_place(sifting->space, BITMAP_MARK, object - WORD));
        }
    }
    for (slot_t *slot = (slot_t *)handles.start; slot < end; slot++) {
        handle_sift(sifting, slot);
    }
}

/* A thread that runs a ready finalizer frees its record, which may then be filled again. No ready
 * one's object is dead, but a search for all records must keep such threads out. */
static void handles_sift(struct finalizers *finalizers, bool old_too, struct sifting *sifting) {
    bool locks = !sifting->match;
    if (locks) {
        lock_acquire(&finalizers->lock);
    }
    roots_begin_scan(finalizers->handles, !old_too);
    for (struct root_piece piece; roots_take_piece(finalizers->handles, &piece);) {
        for (size_t i = 0; i < piece.count; i++) {
            block_sift(sifting, piece.slots[i]);
        }
        roots_return_piece(finalizers->handles, &piece);
    }
    if (locks) {
        lock_release(&finalizers->lock);
    }
}

struct finalizer *finalizers_take_dead(struct finalizers *finalizers, const struct space *space,
                                       bool old_too,
                                       bool (*is_dead)(void *argument, slot_t *handle),
                                       handle_visitor *keep, void *argument) {
    struct sifting dead = {.space = space, .match = is_dead, .argument = argument};
    handles_sift(finalizers, old_too, &dead);
    if (dead.any_removal) {
        list_cancel(finalizers, &dead.matched, UINT64_MAX);
    }
    for (struct finalizer *record = dead.matched; record; record = record->next) {
        record->removals = FOUND_DEAD;
        keep(argument, finalizer_handle(record));
        finalizers->last_dead = record;
        finalizers->newly_ready++;
    }
    if (old_too && finalizers->removals_settled != finalizers->removals_seen) {
        struct sifting waiting = {.space = space};
        handles_sift(finalizers, true, &waiting);
        list_cancel(finalizers, &waiting.matched, finalizers->removals_seen);
        finalizers->removals_settled = finalizers->removals_seen;
    }
    return dead.matched;
}

void finalizers_queue(struct finalizers *finalizers, struct finalizer *dead, size_t revived_bytes) {
    finalizers->revived_bytes = revived_bytes;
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
