#include "inspect/escape.h"

#include <stdlib.h>

#include "base/native.h"
#include "concurrent/barriers.h"
#include "threads/frames.h"

static int local_compare(const void *left, const void *right) {
    uintptr_t a = *(const uintptr_t *)left;
    uintptr_t b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

static size_t locals_list(const riffle_frame *frames, riffle_local_ **list) {
    size_t count = 0;
    for (const riffle_frame *frame = frames; frame; frame = frame->caller_) {
        for (riffle_local_ *local = frame->locals_; local; local = local->next, count++) {
            if (list) {
                list[count] = local;
            }
        }
    }
    return count;
}

bool escape_begin(struct escape *escape, riffle_frame *frames) {
    *escape = (struct escape){.frames = frames, .count = locals_list(frames, NULL)};
    escape->locals = native_alloc(2 * escape->count * WORD);
    if (escape->locals) {
        escape->chosen = escape->locals + escape->count;
        locals_list(frames, escape->locals);
        qsort(escape->locals, escape->count, WORD, local_compare);
    }
    return escape->locals != NULL;
}

/* The local object that a slot leads to, or NULL. */
static riffle_local_ *local_at(const struct escape *escape, const void *slot, slot_kind_t kind) {
    uintptr_t key = (slot_is_narrow(kind) ? 0 : word_address(*(const slot_t *)slot, kind)) -
                    sizeof(riffle_local_);
    riffle_local_ **found = bsearch(&key, escape->locals, escape->count, WORD, local_compare);
    return found ? *found : NULL;
}

/* A chosen local's `copy` is not NULL: an immediate, until the copy exists. */
static void slot_choose(void *argument, void *slot, slot_kind_t kind) {
    struct escape *escape = argument;
    riffle_local_ *local = local_at(escape, slot, kind);
    if (local && !local->copy) {
        local->copy = (void *)1;
        escape->chosen[escape->chosen_count++] = local;
    }
}

riffle_local_ *escape_choose(struct escape *escape, void *object) {
    slot_choose(escape, &object, SLOT_WIDE);
    for (size_t i = 0; i < escape->chosen_count; i++) {
        const riffle_local_ *local = escape->chosen[i];
        object_visit(local_object(local), type_of(local->header), slot_choose, escape);
    }
    return escape->chosen_count ? escape->chosen[0] : NULL;
}

static void slot_redirect(void *argument, void *slot, slot_kind_t kind) {
    const riffle_local_ *local = local_at(argument, slot, kind);
    if (local && local->copy) {
        *(slot_t *)slot += (ref_t)local->copy - local_object(local);
    }
}

/* A local's hash is that of its address. */
static void local_move(const riffle_local_ *local) {
    ref_t object = local_object(local);
    ref_t copy = (ref_t)local->copy;
    header_t kept = (local->header & HEADER_PAYLOAD_MASK) | (header_t)hash_of_address(object)
                                                                << HEADER_HASH_SHIFT;
    FETCH_OR(header_place(copy), kept, RELAXED);
    barrier_copy_object(copy, object,
                        (struct range){0, type_of(local->header)->detail->descriptor->size});
}

bool escape_finish(struct escape *escape, bool allocated) {
    if (allocated) {
        frames_visit(escape->frames, slot_redirect, escape);
    }
    for (size_t i = 0; i < escape->chosen_count; i++) {
        if (allocated) {
            local_move(escape->chosen[i]);
        } else {
            escape->chosen[i]->copy = NULL;
        }
    }
    for (riffle_frame *frame = escape->frames; frame; frame = frame->caller_) {
        for (riffle_local_ **link = &frame->locals_; *link;) {
            if ((*link)->copy) {
                *link = (*link)->next;
            } else {
                link = &(*link)->next;
            }
        }
    }
    native_free(escape->locals);
    return allocated;
}

bool escape_all(struct stack *stack, struct thread *inspector) {
    struct escape escape;
    if (!locals_list(stack->frames, NULL)) {
        return true;
    }
    if (!escape_begin(&escape, stack->frames)) {
        return false;
    }
    struct free_set *free_set = inspector->world->free_set;
    bool allocated = true;
    for (size_t i = 0; allocated && i < escape.count; i++) {
        riffle_local_ *local = escape.chosen[escape.chosen_count++] = escape.locals[i];
        header_t header = local->header & HEADER_TYPE_MASK;
        local->copy = (void *)tlab_allocate(&inspector->tlab, free_set, header, 0,
                                            type_of(header)->fixed_size);
        allocated = local->copy != NULL;
    }
    labs_retire(&inspector->tlab, free_set);
    stack_refresh(stack);
    return escape_finish(&escape, allocated);
}
