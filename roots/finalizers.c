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

struct finalizer *finalizers_take(struct finalizers *finalizers, bool *later) {
    lock_acquire(&finalizers->lock);
    struct finalizer *finalizer = finalizers->closed ? NULL : list_pop(&finalizers->ready);
    *later = finalizers->closed && finalizers->had_ready;
    lock_release(&finalizers->lock);
    return finalizer;
}

void finalizers_close(struct finalizers *finalizers) {
    lock_acquire(&finalizers->lock);
    finalizers->closed = true;
    finalizers->had_ready = finalizers->ready != NULL;
    lock_release(&finalizers->lock);
}

void finalizers_sort(struct finalizers *finalizers, bool (*is_dead)(void *argument, slot_t *handle),
                     void (*keep)(void *argument, slot_t *handle), void *argument) {
    lock_acquire(&finalizers->lock);
    struct finalizer *unsorted = finalizers->waiting;
    finalizers->waiting = NULL;
    lock_release(&finalizers->lock);

    struct finalizer *alive = NULL;
    struct finalizer *last_alive = NULL;
    for (struct finalizer *finalizer; (finalizer = list_pop(&unsorted)) != NULL;) {
        bool dead = is_dead(argument, finalizer->handle);
        list_push(dead ? &finalizers->ready : &alive, finalizer);
        last_alive = last_alive ? last_alive : alive;
    }
    for (struct finalizer *finalizer = finalizers->ready; finalizer; finalizer = finalizer->next) {
        keep(argument, finalizer->handle);
    }

    if (last_alive) {
        lock_acquire(&finalizers->lock);
        last_alive->next = finalizers->waiting;
        finalizers->waiting = alive;
        lock_release(&finalizers->lock);
    }
}

void finalizers_open(struct finalizers *finalizers) {
    lock_acquire(&finalizers->lock);
    finalizers->closed = false;
    lock_release(&finalizers->lock);
    event_signal(&finalizers->opened);
}
