/* The entry points for frame-local objects. */
#include "api/allocate.h"

#include <errno.h>
#include <string.h>

#include "inspect/escape.h"
#include "threads/frames.h"

/* So that a copy is never a large object. */
#define MAX_LOCAL_SIZE (8 * KB)

void *riffle_local_new(riffle_frame *frame, riffle_type *type, void *storage, size_t size) {
    header_t header = types_register(type, NULL);
    if (!header) {
        return NULL;
    }
    /* Escaping rewrites the slots that lead to a local, and a conservative word may be a number. */
    if (type_of(header)->element_size || type_of(header)->has_conservative ||
        type->size > MAX_LOCAL_SIZE || (uintptr_t)storage % 16 ||
        size < sizeof(riffle_local_) + type->size) {
        errno = EINVAL;
        return NULL;
    }
    riffle_local_ *local = storage;
    *local = (riffle_local_){.next = frame->locals_, .header = header};
    frame->locals_ = local;
    return memset(local + 1, 0, type->size);
}

void *riffle_escape(void *object) {
    THREAD_ENTER(thread, "make an object escape");
    struct escape escape;
    if (space_holds(&collector_of(thread)->space, (ref_t)object)) {
        return object;
    }
    if (!escape_begin(&escape, RIFFLE_CONTEXT->frames)) {
        errno = ENOMEM;
        return NULL;
    }
    const riffle_local_ *first = escape_choose(&escape, object);
    bool allocated = true;
    thread->escaping = true;
    for (size_t i = 0; allocated && i < escape.chosen_count; i++) {
        ref_t copy =
            heap_allocate(thread, escape.chosen[i]->header & HEADER_TYPE_MASK, 0, ALLOCATE_ZEROED);
        escape.chosen[i]->copy = (void *)copy;
        allocated = copy != 0;
    }
    thread->escaping = false;
    if (!escape_finish(&escape, allocated)) {
        errno = ENOMEM;
        return NULL;
    }
    return first ? first->copy : object;
}

static void value_stack_push(riffle_value_stack *stack, void *bottom, const void *top,
                             slot_kind_t kind) {
    THREAD_ENTER(thread, "push a value stack");
    riffle_frame_push(&stack->frame, bottom, NULL);
    frame_make_stack(stack, top, kind);
}

void riffle_frame_push_stack(riffle_value_stack *stack, void *bottom, const void *top) {
    value_stack_push(stack, bottom, top, SLOT_WIDE);
}

bool riffle_frame_push_tagged_stack(riffle_value_stack *stack, void *bottom, const void *top,
                                    uint64_t mask, uint64_t match) {
    slot_kind_t kind = slot_tagged(mask, match);
    if (kind) {
        value_stack_push(stack, bottom, top, kind);
    } else {
        errno = EINVAL;
    }
    return kind != 0;
}
