/* The interpreter's threads are precise: across a safepoint, a value lives on the value stack.
 *
 * So no expression both reads a slot and reaches a safepoint. In f(v->a, g()), the compiler may
 * read v->a before g moves its object. */
#ifndef SCHEME_FRAME_H
#define SCHEME_FRAME_H

#include "value.h"

extern _Thread_local value *stack_top;

static inline void frame_pop(const void *frame) {
    stack_top = *(value *const *)frame;
}

/* Pushes a slot for each name until the end of the block, and points `v` at them. An initialiser
 * follows, which must reach no safepoint. */
#define FRAME(...)                                                                                 \
    struct frame {                                                                                 \
        value __VA_ARGS__;                                                                         \
    } * v __attribute__((cleanup(frame_pop))) = (void *)stack_top;                                 \
    stack_top = (value *)(v + 1);                                                                  \
    *v = (struct frame)

#endif
