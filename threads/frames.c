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

struct range frame_values(const riffle_frame *frame, slot_kind_t *kind) {
    if (frame->register_map != &moving_top) {
        return (struct range){0, 0};
    }
    *kind = ((const riffle_value_stack *)frame)->kind_;
    uintptr_t bottom = (uintptr_t)frame->slots;
    return (struct range){bottom, size_max(bottom, *(const slot_t *)frame->registers)};
}

static size_t map_slots(const riffle_map *map) {
    size_t bits = 0;
    for (size_t i = 0; map && i < map->count; i++) {
        bits += (size_t)__builtin_popcountl(map->words[i]);
    }
    return bits;
}

size_t frame_most_slots(const riffle_frame *frame) {
    slot_kind_t kind = 0;
    return range_size(frame_values(frame, &kind)) / WORD + map_slots(frame->map) +
           map_slots(frame->register_map);
}

void frame_visit(const riffle_frame *frame, slot_visitor *visit, void *argument) {
    struct strengthening inner = {visit, argument};
    slot_kind_t kind = 0;
    struct range values = frame_values(frame, &kind);
    if (kind) {
        slots_visit(values, kind, visit, argument);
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
