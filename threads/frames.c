#include "threads/frames.h"

#include "object/ref_map.h"

struct strengthening {
    slot_visitor *visit;
    void *argument;
};

static void slot_strengthen(void *argument, void *slot, slot_kind_t kind) {
    const struct strengthening *inner = argument;
    inner->visit(inner->argument, slot, slot_as_strong(kind));
}

/* The register map of a value stack, whose register area is the variable that holds its top. */
static const riffle_map moving_top;

void frame_make_stack(riffle_value_stack *stack, const void *top, slot_kind_t kind) {
    stack->frame.registers = (void *)(uintptr_t)top;
    stack->frame.register_map = &moving_top;
    stack->kind_ = kind;
}

void frame_visit(const riffle_frame *frame, slot_visitor *visit, void *argument) {
    struct strengthening inner = {visit, argument};
    if (frame->register_map == &moving_top) {
        struct range values = {(uintptr_t)frame->slots, *(const slot_t *)frame->registers};
        slots_visit(values, ((const riffle_value_stack *)frame)->kind_, visit, argument);
    } else {
        ref_map_visit(frame->map, frame->slots, slot_strengthen, &inner);
        ref_map_visit(frame->register_map, frame->registers, slot_strengthen, &inner);
    }
}

void frames_visit(const riffle_frame *top, slot_visitor *visit, void *argument) {
    struct strengthening inner = {visit, argument};
    for (const riffle_frame *frame = top; frame; frame = frame->caller_) {
        frame_visit(frame, visit, argument);
        for (riffle_local_ *local = frame->locals_; local; local = local->next) {
            visit(argument, &local->copy, SLOT_WIDE);
            object_visit(local_object(local), type_of(local->header), slot_strengthen, &inner);
        }
    }
}
