/* An object's extent and its slots. All of it works on a forwarded object too, whose header keeps
 * the type. */
#ifndef OBJECT_OBJECT_H
#define OBJECT_OBJECT_H

#include "object/types.h"

/* From an object's first byte to the address that the user holds. */
static inline size_t type_lead(const struct type *type) {
    return type->element_size ? 2 * WORD : WORD;
}

static inline size_t type_size(const struct type *type, size_t length) {
    return align_up(type->fixed_size + length * type->element_size, WORD);
}

static inline size_t object_size(ref_t object, const struct type *type) {
    return type->element_size ? type_size(type, object_capacity(object)) : type->fixed_size;
}

static inline struct range object_extent_as(ref_t object, const struct type *type) {
    uintptr_t start = object - type_lead(type);
    return (struct range){start, start + object_size(object, type)};
}

static inline struct range object_extent(ref_t object) {
    return object_extent_as(object, type_of(header_load(object)));
}

/* The first address from `top` at which an object of this type may start. */
static inline uintptr_t type_place(const struct type *type, uintptr_t top) {
    return type->aligned_16 ? top + (top + type_lead(type)) % 16 : top;
}

/* Turns zeroed memory into an object. */
static inline ref_t object_create(uintptr_t start, header_t header, size_t length) {
    const struct type *type = type_of(header);
    if (type->element_size) {
        STORE((riffle_word_ *)start, length_word(length, 0), RELAXED);
    }
    riffle_begin_object_(start + type_lead(type) - WORD, header);
    return start + type_lead(type);
}

/* The object that starts at `start` in an allocation buffer, or 0 where the buffer's objects end.
 * A length lacks its header while the buffer's owner is between writing the two. */
static inline ref_t object_starting_at(uintptr_t start) {
    uint64_t word = LOAD((riffle_word_ *)start, ACQUIRE);
    if (UNLIKELY(word == PADDING_WORD)) {
        start += WORD;
        word = LOAD((riffle_word_ *)start, ACQUIRE);
    }
    if (header_tag(word) == TAG_LENGTH) {
        start += WORD;
        word = LOAD((riffle_word_ *)start, ACQUIRE);
    }
    return word ? start + WORD : 0;
}

/* The visitors are inlined, so that a constant `visit` is inlined too, and has its own loop for
 * wide slots. */
ALWAYS_INLINE void slots_visit(struct range slots, slot_kind_t kind, slot_visitor *visit,
                               void *argument) {
    if (LIKELY(kind == SLOT_WIDE)) {
        for (uintptr_t slot = slots.start; slot < slots.end; slot += WORD) {
            visit(argument, (void *)slot, SLOT_WIDE);
        }
        return;
    }
    for (uintptr_t slot = slots.start; slot < slots.end; slot += slot_size(kind)) {
        visit(argument, (void *)slot, kind);
    }
}

static inline struct range range_cut(uintptr_t start, uintptr_t end, struct range within) {
    return (struct range){size_max(start, within.start), size_min(end, within.end)};
}

ALWAYS_INLINE void runs_visit(uintptr_t origin, const struct ref_run *runs, size_t count,
                              struct range within, slot_visitor *visit, void *argument) {
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = origin + runs[i].offset;
        slots_visit(range_cut(start, start + runs[i].count * slot_size(runs[i].kind), within),
                    runs[i].kind, visit, argument);
    }
}

/* Visits the object's slots that lie `within` a word-aligned range, in rising order. */
ALWAYS_INLINE void object_visit_within(ref_t object, const struct type *type, struct range within,
                                       slot_visitor *visit, void *argument) {
    const struct type_detail *detail = type->detail;
    runs_visit(object, detail->runs, detail->run_count, within, visit, argument);
    if (!detail->element_run_count) {
        return;
    }
    size_t stride = detail->element_size;
    uintptr_t element = object + detail->tail_offset;
    size_t count = type->element_size ? object_capacity(object) : object_length(object);
    uintptr_t end = size_min(element + count * stride, within.end);
    slot_kind_t kind = detail->element_runs[0].kind;
    if (detail->element_runs[0].count * slot_size(kind) == stride) {
        slots_visit(range_cut(element, end, within), kind, visit, argument);
        return;
    }
    element += size_less(within.start, element) / stride * stride;
    for (; element < end; element += stride) {
        runs_visit(element, detail->element_runs, detail->element_run_count, within, visit,
                   argument);
    }
}

ALWAYS_INLINE void mask_visit(uintptr_t first, uint64_t mask, slot_kind_t kind, slot_visitor *visit,
                              void *argument) {
    for (; mask; mask &= mask - 1) {
        visit(argument, (slot_t *)first + __builtin_ctzl(mask), kind);
    }
}

/* As object_visit_within, but quicker for a range of less than 64 words. */
ALWAYS_INLINE void object_visit_part(ref_t object, struct range within, slot_visitor *visit,
                                     void *argument) {
    const struct type *type = type_of(header_load(object));
    if (type->shape >= SHAPE_LOOSE) {
        object_visit_within(object, type, within, visit, argument);
        return;
    }
    size_t skipped = size_less(within.start, object) / WORD;
    uint64_t mask = skipped < 64 ? type->ref_mask >> skipped : 0;
    slot_t *first = (slot_t *)object + skipped;
    mask &= (UINT64_C(1) << (within.end - (uintptr_t)first) / WORD) - 1;
    mask_visit((uintptr_t)first, mask, SLOT_WIDE, visit, argument);
}

#define EVERYWHERE ((struct range){0, UINTPTR_MAX})

ALWAYS_INLINE void object_visit(ref_t object, const struct type *type, slot_visitor *visit,
                                void *argument) {
    if (LIKELY(type->shape < SHAPE_LOOSE)) {
        mask_visit(object, type->ref_mask, SLOT_WIDE, visit, argument);
    } else if (type->shape == SHAPE_LOOSE) {
        mask_visit(object, type->ref_mask, SLOT_LOOSE, visit, argument);
    } else {
        object_visit_within(object, type, EVERYWHERE, visit, argument);
    }
}

#endif
