#include "tlab/tlab.h"

#include "regions/assertions.h"

/* Whether a buffer is ready for `needed` bytes at its top, the zero word after them included. */
static bool top_is_prepared(const struct lab *lab, const struct space *space, size_t needed) {
    bool zero = lab->top + needed <= lab->zeroed;
    for (uintptr_t word = lab->top; zero && word < lab->top + needed; word += WORD) {
        zero = !LOAD((const riffle_word_ *)word, RELAXED);
    }
    return zero && anchor_in(space, align_down(lab->start, ANCHOR_SIZE));
}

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
    uintptr_t top = lab->top;
    uintptr_t start = type_place(type, top);
    ASSERT(
        top_is_prepared(lab, set->space, start - top + size + WORD),
        "a new \"%.100s\" at %#zx (%s) to get zeroed memory, an anchor, and a zero word after it",
        type->detail->name, start, place_text(set->space, start + WORD).text);
    if (start != lab->top) {
        riffle_begin_object_(lab->top, PADDING_WORD);
    }
    lab->top = start + size;
    ref_t object = object_create(start, header, length);
    ASSERT_OF(set->space, object, object_starting_at(top) == object,
              "to be the next object that a walk through its buffer finds");
    if (UNLIKELY(sanitizers.bounds)) {
        red_zone_add(object);
    }
    return object;
}
