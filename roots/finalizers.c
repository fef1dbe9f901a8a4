#include "roots/finalizers.h"

#include "base/native.h"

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
    while (finalizers->waiting || finalizers->ready) {
        native_free(list_pop(finalizers->waiting ? &finalizers->waiting : &finalizers->ready));
    }
}

void finalizers_add(struct finalizers *finalizers, struct finalizer *finalizer) {
    lock_acquire(&finalizers->lock);
    list_push(&finalizers->waiting, finalizer);
    lock_release(&finalizers->lock);
}

struct finalizer *finalizers_take(struct finalizers *finalizers) {
    lock_acquire(&finalizers->lock);
    struct finalizer *finalizer = list_pop(&finalizers->ready);
    lock_release(&finalizers->lock);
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

/* Puts `front` before one of the two lists, and holds the lock for no longer than that takes. */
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

struct finalizer *finalizers_take_dead(struct finalizers *finalizers,
                                       bool (*is_dead)(void *argument, slot_t *handle),
                                       handle_visitor *keep, void *argument) {
    lock_acquire(&finalizers->lock);
    struct finalizer *unsorted = finalizers->waiting;
    finalizers->waiting = NULL;
    lock_release(&finalizers->lock);

    struct finalizer *alive = NULL;
    struct finalizer *dead = NULL;
    for (struct finalizer *finalizer; (finalizer = list_pop(&unsorted)) != NULL;) {
        list_push(is_dead(argument, finalizer->handle) ? &dead : &alive, finalizer);
    }
    list_visit(dead, keep, argument);
    list_join(finalizers, alive, &finalizers->waiting);
    return dead;
}

void finalizers_queue(struct finalizers *finalizers, struct finalizer *dead) {
    if (dead) {
        list_join(finalizers, dead, &finalizers->ready);
        event_signal(&finalizers->queued);
    }
}
