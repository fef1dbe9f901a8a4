#include "tlab/tlab.h"

ref_t tlab_allocate(struct labs *labs, struct free_set *set, header_t header, size_t length,
                    size_t size) {
    const struct type *type = type_of(header);
    size_t needed = size + (type->aligned_16 ? 2 * WORD : WORD);
    struct lab *lab = labs_make_room(labs, set, needed);
    if (!lab) {
        return 0;
    }
    if (lab->top + needed > lab->zeroed) {
        uintptr_t end = tlab_zeroing_end(lab, needed);
        if (UNLIKELY(sanitizers.bounds)) {
            sanitizer_allow((struct range){lab->zeroed, end});
        }
        tlab_zero(lab, set->space, end);
    }
    uintptr_t start = type_place(type, lab->top);
    if (start != lab->top) {
        riffle_begin_object_(lab->top, PADDING_WORD);
    }
    lab->top = start + size;
    ref_t object = object_create(start, header, length);
    if (UNLIKELY(sanitizers.bounds)) {
        red_zone_add(object);
    }
    return object;
}
