#include "fullgc/preserved.h"

#include "base/report.h"

struct preserved_entry {
    ref_t object;
    header_t header;
};

bool preserved_push(struct preserved_stack *stack, ref_t destination, header_t header) {
    struct area *area = &stack->entries;
    const size_t size = sizeof(struct preserved_entry);
    if (stack->count == stack->limit) {
        return false;
    }
    if (!(area->start || area_init(area, stack->limit * size)) ||
        !area_grow(area, (stack->count + 1) * size)) {
        stack->limit = stack->count; /* rather than a failing system call for each object */
        return false;
    }
    struct preserved_entry *entries = area->start;
    entries[stack->count++] = (struct preserved_entry){destination, header};
    return true;
}

void preserved_restore(struct preserved_stack *stack) {
    const struct preserved_entry *entries = stack->entries.start;
    for (size_t i = 0; i < stack->count; i++) {
        ASSERT(*header_place(entries[i].object) == (entries[i].header & HEADER_TYPE_MASK),
               "the object at %#zx to be the one whose header, %#zx, was preserved",
               entries[i].object, (size_t)entries[i].header);
        *header_place(entries[i].object) = entries[i].header;
    }
    stack->count = 0;
    area_destroy(&stack->entries);
}
