#include "api/destructors.h"

#include <riffle/glue.h>

#include "base/report.h"

/* The object whose destructor this thread is running, or 0. Its stack holds it in place. */
static __thread ref_t dying RIFFLE_TLS_MODEL_;

/* Atomic. A bit for each type of which a destructor has freed a root. */
static uint64_t types_with_roots[MAX_TYPES / 64];

void riffle_destroy_(void *object, void *destructor) {
    ref_t outer = dying; /* a destructor may run others */
    dying = (ref_t)object;
    FETCH_OR(header_place(dying), HEADER_DESTROYED, RELAXED);
    ((void (*)(void *))(uintptr_t)destructor)(object);
    dying = outer;
}

static bool object_is_destroyed(ref_t object) {
    return space_holds(&collector_of(thread_current())->space, object) &&
           (header_load(object) & HEADER_DESTROYED);
}

bool riffle_is_destroyed_(const void *slot) {
    THREAD_CALL();
    return dying && object_is_destroyed((ref_t)riffle_load_(slot, SLOT_WEAK));
}

ref_t destructor_finds_destroyed(const void *pointer) {
    const struct thread *thread = thread_current();
    ref_t object = dying && thread && !thread->blocking_depth ? (ref_t)riffle_base(pointer) : 0;
    return object != dying && object_is_destroyed(object) ? object : 0;
}

/* A root keeps its object until the root's own holder has been destroyed. So a chain of them takes
 * a collection for each link, however fast the program makes such chains. */
void destructor_note_root(const riffle_handle *root) {
    static bool warned; /* atomic */
    if (!dying || LOAD(&warned, RELAXED)) {
        return;
    }
    size_t holder = header_type(header_load(dying));
    if (!(LOAD(&types_with_roots[holder / 64], RELAXED) >> holder % 64 & 1)) {
        FETCH_OR(&types_with_roots[holder / 64], UINT64_C(1) << holder % 64, RELAXED);
    }
    ref_t object = (ref_t)riffle_handle_get(root);
    if (!space_holds(&collector_of(thread_current())->space, object)) {
        return;
    }
    size_t held = header_type(header_load(object));
    if ((LOAD(&types_with_roots[held / 64], RELAXED) >> held % 64 & 1) &&
        !EXCHANGE(&warned, true, RELAXED)) {
        report_warning(
            "a riffle::root in a \"%.100s\" holds a \"%.100s\", which has roots too. Such "
            "a chain is freed one link for each collection, and a cycle never; use "
            "riffle::member or riffle::vector there",
            type_table[holder].detail->name, type_table[held].detail->name);
    }
}
