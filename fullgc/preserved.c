#include "fullgc/preserved.h"

#include "os/pages.h"

/* A mapping each, so that the memory goes back to the system and not to an allocator's cache. */
#define SEGMENT_SIZE HUGE_PAGE

struct preserved_entry {
    ref_t object;
    header_t header;
};

struct preserved_segment {
    struct preserved_segment *below;
    size_t count;
    struct preserved_entry entries[SEGMENT_SIZE / sizeof(struct preserved_entry) - 1];
};

bool preserved_push(struct preserved_stack *stack, ref_t destination, header_t header) {
    if (stack->count == stack->limit) {
        return false;
    }
    if (!stack->top || stack->top->count == COUNT_OF(stack->top->entries)) {
        struct preserved_segment *segment = pages_reserve(SEGMENT_SIZE);
        if (!segment) {
            stack->limit = stack->count; /* rather than a failing system call for each object */
            return false;
        }
        segment->below = stack->top;
        stack->top = segment;
    }
    stack->top->entries[stack->top->count++] = (struct preserved_entry){destination, header};
    stack->count++;
    return true;
}

size_t preserved_restore(struct preserved_stack *stack) {
    size_t restored = 0;
    while (stack->top) {
        struct preserved_segment *segment = stack->top;
        for (size_t i = 0; i < segment->count; i++) {
            *header_place(segment->entries[i].object) = segment->entries[i].header;
        }
        restored += segment->count;
        stack->top = segment->below;
        pages_unreserve(segment, SEGMENT_SIZE);
    }
    return restored;
}
