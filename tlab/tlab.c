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
        tlab_zero(lab, set->space, tlab_zeroing_end(lab, needed));
    }
    uintptr_t start = type_place(type, lab->top);
    if (start != lab->top) {
        riffle_begin_object_(lab->top, PADDING_WORD);
    }
    lab->top = start + size;
    return object_create(start, header, length);
}
