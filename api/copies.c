/* Copies of whole objects: riffle_clone, riffle_resize and riffle_grow. */
#include "api/allocate.h"

#include <string.h>

#include "base/report.h"
#include "concurrent/barriers.h"

/* An array that is cut to less than this share of its capacity is copied. More frees memory sooner,
 * and copies more often where a length goes up and down. */
#define SPARSE_DIVISOR 4

/* The bytes from an object's address to the end of its first `length` elements. */
static size_t contents_size(const struct type_detail *detail, size_t length) {
    return detail->element_size ? detail->tail_offset + length * detail->element_size
                                : detail->descriptor->size;
}

static void contents_copy(struct thread *thread, ref_t to, ref_t from, size_t length) {
    const struct type_detail *detail = type_of(header_load(from))->detail;
    size_t size =
        contents_size(detail, detail->element_size ? size_min(length, object_length(from)) : 0);
    for (size_t done = 0; done < size; done += POLLED_BYTES) {
        barrier_copy_object(to, from, (struct range){done, size_min(done + POLLED_BYTES, size)});
        thread_poll(thread);
    }
    riffle_keep_alive(from);
}

static void *object_clone(ref_t original, size_t length, const char *what) {
    THREAD_ENTER(thread, what);
    THREAD_GUARD(thread);
    header_t header = header_unshortened(header_load(original));
    bool overwritten = header == RIFFLE_BYTES_HEADER_ && length <= object_length(original);
    ref_t clone = overwritten ? (ref_t)riffle_new_raw_bytes(length)
                              : heap_allocate(thread, header, length, ALLOCATE_ZEROED);
    if (clone) {
        contents_copy(thread, clone, original, length);
    }
    return (void *)clone;
}

/* NULL for NULL. The word before any other pointer would pass for a header. */
static const struct type *type_given(const void *object) {
    CHECK(!object || !RIFFLE_CONTEXT->audited || riffle_base(object) == object,
          "%p was given to riffle_clone, riffle_resize or riffle_grow, and no object of the heap "
          "starts there",
          object);
    return object ? type_of(header_load((ref_t)object)) : NULL;
}

static bool is_array(const void *object) {
    const struct type *type = type_given(object);
    return is_given(type && type->detail->element_size ? object : NULL);
}

void *riffle_clone(const void *object) {
    const struct type *type = type_given(object);
    if (!is_given(type && !LOAD(&type->shares_parts, RELAXED) ? type : NULL)) {
        return NULL;
    }
    if (type == type_of(EPHEMERON_HEADER)) { /* the marker may be writing its links */
        return riffle_ephemeron_new(riffle_ephemeron_key(object), riffle_ephemeron_value(object));
    }
    return object_clone((ref_t)object, type->detail->element_size ? riffle_length(object) : 0,
                        "clone");
}

void *riffle_resize(const void *array, size_t n) {
    return is_array(array) ? object_clone((ref_t)array, n, "resize") : NULL;
}

static void contents_clear_from(struct thread *thread, ref_t array, size_t done) {
    size_t end = contents_size(type_of(header_load(array))->detail, object_length(array));
    while (done < end) {
        size_t next = size_min(align_down(done, POLLED_BYTES) + POLLED_BYTES, end);
        barrier_clear_object(array, (struct range){done, next});
        thread_poll(thread);
        done = next;
    }
}

/* The elements beyond an array's length are zero, so that they keep nothing alive, and so that
 * growing into them is only a change of the length. */
static void array_set_length(struct thread *thread, ref_t array, size_t n) {
    contents_clear_from(thread, array, contents_size(type_of(header_load(array))->detail, n));
    STORE(length_place(array), length_word(n, object_room(array)), RELAXED);
}

/* The type's finalizer would otherwise release what the two share, once for each. */
static bool identity_hand_over(ref_t to, ref_t from) {
    header_t header = header_load(from);
    if (type_is_finalized(type_of(header)) && riffle_remove_finalizers((void *)from) != 0) {
        errno = ENOMEM;
        return false;
    }
    header_t carried = header & (HEADER_FIXED | (header_t)RIFFLE_USER_BITS << HEADER_USER_SHIFT);
    if (carried) {
        FETCH_OR(header_place(to), carried, RELAXED);
    }
    return true;
}

/* Under poison and under the tools that watch bounds, each call copies and leaves no room. So a
 * write through the old pointer never works by luck, and a use of an element beyond the length is
 * found. */
void *riffle_grow(void *array, size_t n) {
    THREAD_ENTER(thread, "grow an array");
    THREAD_GUARD(thread);
    if (!is_array(array)) {
        return NULL;
    }
    ref_t original = (ref_t)array;
    header_t header = header_unshortened(header_load(original));
    bool exact = thread->space->poisoner || sanitizers.bounds;
    bool roomy = type_of(header_load(original))->element_size && object_room(original);
    size_t capacity = roomy ? object_capacity(original) : object_length(original);
    if (!exact && roomy && n <= capacity && n >= capacity / SPARSE_DIVISOR) {
        array_set_length(thread, original, n);
        return array;
    }
    size_t wanted = n > capacity ? size_max(n, capacity + capacity / 2) : n;
    ref_t copy = exact ? heap_allocate(thread, header, n, ALLOCATE_ZEROED)
                       : heap_allocate_roomy(thread, header, n, room_for(wanted));
    if (!copy || !identity_hand_over(copy, original)) {
        return NULL;
    }
    contents_copy(thread, copy, original, n);
    if (UNLIKELY(RIFFLE_CONTEXT->audited)) {
        contents_clear_from(thread, original, 0);
        barrier_mark_outgrown(original);
    }
    return (void *)copy;
}
