/* What riffle.hpp needs for the objects of classes: large alignments, and boxes for the pointers
 * that lead into them. */
#include <riffle/glue.h>

#include "api/allocate.h"

#define OBJECT_ALIGNMENT (2 * WORD)

static riffle_type *type_for(riffle_type *types, size_t alignment, uintptr_t object) {
    return &types[(align_up(object, alignment) - object) / OBJECT_ALIGNMENT];
}

/* Where the slots lie follows from the object's address, which is known beforehand only for a large
 * one. A small one is born with no slots, and then gets its type. A worker that reads the first
 * type misses nothing, since every slot is still NULL. */
void *riffle_new_aligned_(riffle_type *types, size_t alignment) {
    THREAD_ENTER(thread, "allocate");
    header_t blank = types[alignment / OBJECT_ALIGNMENT].header;
    if (type_of(blank)->fixed_size > collector_of(thread)->space.large_threshold) {
        return (void *)heap_allocate(thread, type_for(types, alignment, LARGE_LEAD)->header, 0,
                                     true);
    }
    ref_t object = heap_allocate(thread, blank, 0, true);
    if (object) {
        header_t header = type_for(types, alignment, object)->header;
        types_note_use(header);
        __atomic_fetch_xor(header_place(object), blank ^ header, __ATOMIC_RELEASE);
    }
    return (void *)object;
}

/* The type is the library's, because a program and each library that it loads may have their own
 * copies of whatever a header defines. */
struct box {
    RIFFLE_INNER_REF(const void) inside;
};
static RIFFLE_TYPE(box_type, struct box, inside);

/* What lies outside the heap has no header to tell it from a box, so it is boxed too. */
const void *riffle_box_(const void *pointer) {
    THREAD_ENTER(thread, "change a riffle::map");
    THREAD_GUARD(thread);
    if (space_is_movable(&collector_of(thread)->space, (ref_t)pointer) &&
        riffle_start_(pointer) == pointer) {
        return pointer;
    }
    struct box *box = RIFFLE_NEW(box_type);
    if (box) {
        riffle_store(&box->inside, pointer);
    }
    return box;
}

void *riffle_unbox_(void *stored) {
    THREAD_CALL();
    if (!stored || riffle_type_of(stored) != &box_type) {
        return stored;
    }
    return (void *)(uintptr_t)riffle_load(&((struct box *)stored)->inside);
}
