/* The vector. The slots beyond its length are NULL, so they keep nothing alive. */
#include "api/heap.h"

#include <errno.h>
#include <riffle/containers.h>

#define MIN_CAPACITY 4

typedef RIFFLE_REF(void) element;

struct riffle_vector {
    RIFFLE_REF(element) elements; /* NULL until the first is added */
    size_t length;
};
static RIFFLE_TYPE(vector_type, riffle_vector, elements);

static size_t vector_capacity(const riffle_vector *vector) {
    const element *elements = riffle_load(&vector->elements);
    return elements ? riffle_length(elements) : 0;
}

static bool vector_reallocate(riffle_vector *vector, size_t capacity) {
    capacity = size_max(capacity, MIN_CAPACITY);
    element *elements = riffle_new_refs(capacity);
    if (elements) {
        riffle_copy_refs(elements, riffle_load(&vector->elements), vector->length);
        riffle_store(&vector->elements, elements);
    }
    return elements != NULL;
}

static bool vector_extend(riffle_vector *vector, size_t length) {
    size_t capacity = vector_capacity(vector);
    if (length > capacity && !vector_reallocate(vector, size_max(length, 2 * capacity))) {
        return false;
    }
    vector->length = length;
    return true;
}

/* It tries to shrink only as the length passes a quarter of the capacity, or reaches 0, because
 * each try in a full heap costs a full collection. */
static void vector_cut(riffle_vector *vector, size_t length) {
    size_t before = vector->length;
    size_t capacity = vector_capacity(vector);
    element *cut = riffle_load(&vector->elements) + length;
    riffle_fill_refs(cut, NULL, before - length);
    vector->length = length;
    if (capacity <= 4 * MIN_CAPACITY) {
        return;
    }
    if (length == 0) {
        riffle_store(&vector->elements, NULL);
    } else if (length <= capacity / 4 && before > capacity / 4) {
        int saved_errno = errno;
        (void)vector_reallocate(vector, 2 * length);
        errno = saved_errno;
    }
}

static bool index_is_legal(bool in_range) {
    if (UNLIKELY(!in_range)) {
        errno = ERANGE;
    }
    return in_range;
}

riffle_vector *riffle_vector_new(void) {
    return types_forbid_cloning(RIFFLE_NEW(vector_type));
}

size_t riffle_vector_length(const riffle_vector *vector) {
    return is_given(vector) ? vector->length : 0;
}

void *riffle_vector_slots(const riffle_vector *vector) {
    thread_must_be_running("read a vector");
    return is_given(vector) ? riffle_load(&vector->elements) : NULL;
}

void *riffle_vector_get(const riffle_vector *vector, size_t index) {
    const element *elements = riffle_vector_slots(vector);
    return vector && index_is_legal(index < vector->length) ? riffle_load(&elements[index]) : NULL;
}

bool riffle_vector_set(riffle_vector *vector, size_t index, const void *object) {
    thread_must_be_running("change a vector");
    if (!is_given(vector) || !index_is_legal(index < vector->length)) {
        return false;
    }
    riffle_store(&riffle_load(&vector->elements)[index], object);
    return true;
}

bool riffle_vector_insert(riffle_vector *vector, size_t index, const void *object) {
    THREAD_ENTER(thread, "change a vector");
    THREAD_GUARD(thread);
    thread_poll(thread);
    size_t length = riffle_vector_length(vector);
    if (!vector || !index_is_legal(index <= length) || !vector_extend(vector, length + 1)) {
        return false;
    }
    element *place = riffle_load(&vector->elements) + index;
    if (index < length) {
        riffle_copy_refs(place + 1, place, length - index);
    }
    riffle_store(place, object);
    return true;
}

bool riffle_vector_push(riffle_vector *vector, const void *object) {
    return riffle_vector_insert(vector, riffle_vector_length(vector), object);
}

bool riffle_vector_remove(riffle_vector *vector, size_t index, size_t count) {
    THREAD_ENTER(thread, "change a vector");
    THREAD_GUARD(thread);
    size_t length = riffle_vector_length(vector);
    if (!vector || !index_is_legal(index <= length && count <= length - index)) {
        return false;
    }
    if (count) {
        element *place = riffle_load(&vector->elements) + index;
        riffle_copy_refs(place, place + count, length - index - count);
        vector_cut(vector, length - count);
    }
    return true;
}

void *riffle_vector_pop(riffle_vector *vector) {
    THREAD_ENTER(thread, "change a vector");
    THREAD_GUARD(thread);
    size_t length = riffle_vector_length(vector);
    void *last = riffle_vector_get(vector, length - 1);
    if (length) {
        vector_cut(vector, length - 1);
    }
    return last;
}

bool riffle_vector_resize(riffle_vector *vector, size_t length) {
    THREAD_ENTER(thread, "change a vector");
    THREAD_GUARD(thread);
    if (length < riffle_vector_length(vector)) {
        vector_cut(vector, length);
    }
    return vector && vector_extend(vector, length);
}
