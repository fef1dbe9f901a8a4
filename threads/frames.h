/* The slots of a chain of precise frames, and of the local objects in them. */
#ifndef THREADS_FRAMES_H
#define THREADS_FRAMES_H

#include "object/object.h"

static inline ref_t local_object(const riffle_local_ *local) {
    return (ref_t)(local + 1);
}

/* Makes a frame's slots end wherever the pointer at `top` points. */
void frame_make_stack(riffle_value_stack *stack, const void *top, slot_kind_t kind);

/* The slots of a value stack, and their kind. For any other frame the kind stays as it is. */
struct range frame_values(const riffle_frame *frame, slot_kind_t *kind);

/* frame_visit visits no more than this many. */
size_t frame_most_slots(const riffle_frame *frame);

/* One frame's two mapped areas, or a value stack's values. */
void frame_visit(const riffle_frame *frame, slot_visitor *visit, void *argument);

/* Everything. Weak slots count as strong. */
void frames_visit(const riffle_frame *top, slot_visitor *visit, void *argument);

#endif
