#include "roots/finalizers.h"

#include "base/native.h"
#include "regions/locate.h"

void finalizers_init(struct finalizers *finalizers) {
    *finalizers = (struct finalizers){0};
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

void finalizers_destroy(struct finalizers *finalizers) {
    struct finalizer *lists[] = {finalizers->young, finalizers->old, finalizers->ready};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        while (lists[i]) {
            native_free(list_pop(&lists[i]));
        }
    }
}

void finalizers_add(struct finalizers *finalizers, struct finalizer *finalizer) {
    list_push(&finalizers->young, finalizer);
    FETCH_ADD(&finalizers->count, 1, RELAXED);
}

struct finalizer *finalizers_take(struct finalizers *finalizers) {
    struct finalizer *finalizer = list_pop(&finalizers->ready);
    FETCH_SUB(&finalizers->count, finalizer != NULL, RELAXED);
    return finalizer;
}

static void list_visit(struct finalizer *list, handle_visitor *visit, void *argument) {
    for (; list; list = list->next) {
        visit(argument, list->handle);
    }
}

void finalizers_visit_ready(struct finalizers *finalizers, handle_visitor *visit, void *argument) {
    lock_acquire(&finalizers->lock);
    list_visit(finalizers->ready, visit, argument);
    lock_release(&finalizers->lock);
}

/* Puts `front` before one of the lists, and holds the lock for no longer than that takes. */
static void list_join(struct finalizers *finalizers, struct finalizer *front,
                      struct finalizer **list) {
    struct finalizer **end = &front;
    while (*end) {
        end = &(*end)->next;
    }
    lock_acquire(&finalizers->lock);
    *end = *list;
    *list = front;
    lock_release(&finalizers->lock);
}

/* Moves those of a list whose handles `match` to `matched`. Holds no lock while it asks. */
static void list_sift(struct finalizers *finalizers, struct finalizer **list,
                      bool (*match)(void *argument, slot_t *handle), void *argument,
                      struct finalizer **matched) {
    lock_acquire(&finalizers->lock);
    struct finalizer *unsorted = *list;
    *list = NULL;
    lock_release(&finalizers->lock);

    struct finalizer *others = NULL;
    for (struct finalizer *finalizer; (finalizer = list_pop(&unsorted)) != NULL;) {
        list_push(match(argument, finalizer->handle) ? matched : &others, finalizer);
        finalizers->judged++;
    }
    list_join(finalizers, others, list);
}

struct finalizer *finalizers_take_dead(struct finalizers *finalizers, bool old_too,
                                       bool (*is_dead)(void *argument, slot_t *handle),
                                       handle_visitor *keep, void *argument) {
    struct finalizer *dead = NULL;
    list_sift(finalizers, &finalizers->young, is_dead, argument, &dead);
    if (old_too) {
        list_sift(finalizers, &finalizers->old, is_dead, argument, &dead);
    }
    list_visit(dead, keep, argument);
    return dead;
}

void finalizers_queue(struct finalizers *finalizers, struct finalizer *dead) {
    if (dead) {
        list_join(finalizers, dead, &finalizers->ready);
        event_signal(&finalizers->queued);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): list_sift fixes the type */
static bool handle_is_old(void *space, slot_t *handle) {
    return !locate_is_young(space, LOAD(handle, ACQUIRE));
}

void finalizers_age(struct finalizers *finalizers, const struct space *space) {
    struct finalizer *aged = NULL;
    list_sift(finalizers, &finalizers->young, handle_is_old, (void *)(uintptr_t)space, &aged);
    list_join(finalizers, aged, &finalizers->old);
}
