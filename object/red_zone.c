#include "object/red_zone.h"

#include <string.h>

static struct range red_zone_of(ref_t object) {
    const struct type *type = type_of(header_load(object));
    size_t size = type->detail->descriptor->size;
    if (type->detail->element_size) {
        size = size_max(size, type->detail->tail_offset +
                                  object_length(object) * type->detail->element_size);
    }
    return (struct range){object + size, object_extent(object).end};
}

void red_zone_add(ref_t object) {
    sanitizer_forbid(red_zone_of(object));
}

void red_zone_copy(uintptr_t start, ref_t object) {
    uintptr_t from = object_extent(object).start;
    struct range zone = red_zone_of(object);
    struct range moved = {zone.start - from + start, zone.end - from + start};
    /* Not the part that overlaps the object, or Memcheck would forget which bytes are unset. */
    sanitizer_allow((struct range){start, from >= start ? size_min(moved.end, from) : moved.end});
    memmove((void *)start, (const void *)from, zone.start - from);
    sanitizer_forbid(moved);
}
