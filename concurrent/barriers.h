/* The barriers, for the library's own use of slots. The inline ones are in riffle.h. */
#ifndef CONCURRENT_BARRIERS_H
#define CONCURRENT_BARRIERS_H

#include "concurrent/evacuator.h"

/* Call it before the reference in a wide slot is dropped other than by a store. */
static inline void barrier_before_drop(slot_t *slot) {
    if (RIFFLE_CONTEXT->marking) {
        riffle_store_slow_(slot, SLOT_WIDE);
    }
}

/* memmove for slots, and a fill of wide ones. Neither polls. */
void barrier_copy(uintptr_t to, uintptr_t from, size_t count, enum slot_kind kind);
void barrier_fill(slot_t *to, ref_t value, size_t count);

/* Copies part of an object into another of its type, with the barriers. Does not poll. */
void barrier_copy_object(ref_t to, ref_t from, struct range offsets);

/* The world's hook of that name. */
void barrier_pin_stack(struct thread *thread, const struct stack *stack, bool words);

#endif
