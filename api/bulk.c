/* Operations on many slots or structs at once. Each polls between pieces, so that a huge array
 * delays no handshake; the caller's pointers, which are locals here, keep the objects in place. */
#include "api/heap.h"

#include "api/allocate.h"
#include "concurrent/barriers.h"

#define PIECE_SLOTS (POLLED_BYTES / WORD)

static NEVER_INLINE void refs_copy(uintptr_t to, uintptr_t from, size_t n, slot_kind_t kind) {
    THREAD_ENTER(thread, "copy references");
    THREAD_GUARD(thread);
    bool backwards = to - from < n * slot_size(kind);
    size_t done = 0;
    do {
        size_t count = size_min(n - done, PIECE_SLOTS);
        size_t skip = (backwards ? n - done - count : done) * slot_size(kind);
        thread_poll(thread);
        barrier_copy(to + skip, from + skip, count, kind);
        done += count;
    } while (done < n);
    riffle_keep_alive(to);
    riffle_keep_alive(from);
}

void riffle_copy_refs(void *to, const void *from, size_t n) {
    refs_copy((uintptr_t)to, (uintptr_t)from, n, SLOT_WIDE);
}

void riffle_copy_refs32(void *to, const void *from, size_t n) {
    refs_copy((uintptr_t)to, (uintptr_t)from, n, SLOT_NARROW);
}

void riffle_copy_slots_(void *to, const void *from, size_t n, uint64_t kind) {
    refs_copy((uintptr_t)to, (uintptr_t)from, n, kind);
}

/* `from` is 0 to clear them. */
static NEVER_INLINE bool structs_write(riffle_type *type, uintptr_t to, uintptr_t from, size_t n) {
    THREAD_ENTER(thread, "copy structs");
    THREAD_GUARD(thread);
    header_t header = header_for(type);
    if (!header) {
        return false;
    }
    const struct type_detail *detail = type_of(header)->detail;
    size_t size = type->tail.element_size ? detail->tail_offset : type->size;
    bool backwards = to - from < n * type->size;
    for (size_t i = 0; i < n; i++) {
        size_t skip = (backwards ? n - 1 - i : i) * type->size;
        thread_poll(thread);
        if (from) {
            barrier_copy_struct(to + skip, from + skip, detail, size);
        } else {
            barrier_clear_struct(to + skip, detail, size);
        }
    }
    riffle_keep_alive(to);
    riffle_keep_alive(from);
    return true;
}

bool riffle_copy_structs(riffle_type *type, void *to, const void *from, size_t n) {
    return structs_write(type, (uintptr_t)to, (uintptr_t)from, n);
}

bool riffle_clear_structs(riffle_type *type, void *structs, size_t n) {
    return structs_write(type, (uintptr_t)structs, 0, n);
}

void riffle_fill_refs(void *slots, const void *value, size_t n) {
    THREAD_ENTER(thread, "fill references");
    THREAD_GUARD(thread);
    thread_poll(thread);
    for (size_t done = 0; done < n; done += PIECE_SLOTS) {
        barrier_fill((slot_t *)slots + done, (ref_t)value, size_min(n - done, PIECE_SLOTS));
        thread_poll(thread);
    }
    riffle_keep_alive(slots);
}

struct sorting {
    slot_t *slots;
    int (*compare)(const void *a, const void *b, void *argument);
    void *argument;
};

static bool sorts_before(const struct sorting *sorting, const void *a, const void *b) {
    riffle_poll();
    return sorting->compare(a, b, sorting->argument) < 0;
}

/* Puts `value` into the heap of `n` slots whose root at `hole` is vacant. */
static void sorting_sift(const struct sorting *sorting, size_t hole, size_t n, const void *value) {
    slot_t *slots = sorting->slots;
    for (size_t child; (child = 2 * hole + 1) < n; hole = child) {
        child += child + 1 < n && sorts_before(sorting, riffle_load_(&slots[child], SLOT_WIDE),
                                               riffle_load_(&slots[child + 1], SLOT_WIDE));
        const void *larger = riffle_load_(&slots[child], SLOT_WIDE);
        if (!sorts_before(sorting, value, larger)) {
            break;
        }
        riffle_store_(&slots[hole], SLOT_WIDE, larger);
    }
    riffle_store_(&slots[hole], SLOT_WIDE, value);
}

/* Heapsort, because qsort moves slots without barriers, and a sort must not fail for memory. */
void riffle_sort_refs(void *slots, size_t n,
                      int (*compare)(const void *a, const void *b, void *argument),
                      void *argument) {
    THREAD_ENTER(thread, "sort references");
    THREAD_GUARD(thread);
    struct sorting sorting = {slots, compare, argument};
    thread_poll(thread);
    for (size_t i = 0; sanitizers.races && i < n; i++) {
        races_acquire(&sorting.slots[i]);
    }
    callback_begin(); /* the rest is what a program could have written */
    for (size_t i = n / 2; i-- > 0;) {
        sorting_sift(&sorting, i, n, riffle_load_(&sorting.slots[i], SLOT_WIDE));
    }
    while (n-- > 1) {
        const void *last = riffle_load_(&sorting.slots[n], SLOT_WIDE);
        riffle_store_(&sorting.slots[n], SLOT_WIDE, riffle_load_(&sorting.slots[0], SLOT_WIDE));
        sorting_sift(&sorting, 0, n, last);
    }
    callback_end();
}
