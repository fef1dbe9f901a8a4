/* The barriers, for the library's own use of slots. The inline ones are in riffle.h. */
#ifndef CONCURRENT_BARRIERS_H
#define CONCURRENT_BARRIERS_H

#include "concurrent/evacuator.h"

/* The word in a slot of any kind. */
ALWAYS_INLINE uintptr_t barrier_load(const void *slot, slot_kind_t kind) {
    if (slot_is_weak(kind)) {
        return riffle_load_word_slow_(slot, kind);
    }
    if (slot_holds_numbers(kind)) {
        return riffle_load_word_(slot, kind);
    }
    return (uintptr_t)riffle_load_(slot, slot_is_loose(kind) ? SLOT_INNER : (unsigned)kind);
}

/* For a root that is one no longer: keeps what it holds for this cycle, and heals it. */
void barrier_release_root(slot_t *slot, slot_kind_t kind);

/* For a conservative word that the marker may never read. */
void barrier_pin_word(uintptr_t word);

/* For weak slots. Neither keeps the object alive, as a load would. */
bool barrier_weak_is_cleared(const slot_t *slot, slot_kind_t kind);
void barrier_copy_weak(slot_t *to, const slot_t *from, slot_kind_t kind);

/* Call it before the reference in a wide slot is dropped other than by a store. */
void barrier_before_drop(const slot_t *slot);

/* memmove for slots, and a fill of wide ones. Neither polls. */
void barrier_copy(uintptr_t to, uintptr_t from, size_t count, slot_kind_t kind);
void barrier_fill(slot_t *to, ref_t value, size_t count);

/* These copy part of an object into another of its type, and zero part of one, with the barriers.
 * Neither polls. */
void barrier_copy_object(ref_t to, ref_t from, struct range offsets);
void barrier_clear_object(ref_t object, struct range offsets);

/* Under the option `check`, riffle_grow leaves this in the slots of the array that it replaces, all
 * but narrow ones. It is no address, so following it faults, and a store over it is stopped. */
#define OUTGROWN_WORD UINT64_C(0xd8d8d8d8d8d8)
#define OUTGROWN_PROBLEM                                                                           \
    "is in an array that riffle_grow has replaced; use the pointer that it gave"
void barrier_mark_outgrown(ref_t array);
bool barrier_is_outgrown(const void *slot, slot_kind_t kind);

/* These copy and zero the `size` bytes of a struct, with the barriers. Neither polls. */
void barrier_copy_struct(uintptr_t to, uintptr_t from, const struct type_detail *detail,
                         size_t size);
void barrier_clear_struct(uintptr_t start, const struct type_detail *detail, size_t size);

/* The world's hook of that name. */
void barrier_pin_stack(struct thread *thread, const struct stack *stack, bool words);

#endif
