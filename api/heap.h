/* The heap as a whole. */
#ifndef API_HEAP_H
#define API_HEAP_H

#include <errno.h>

#include "check/verifier.h"
#include "control/control.h"
#include "inspect/observers.h"

/* A call that copies or fills much polls after each this many bytes. */
#define POLLED_BYTES (16 * KB)

struct riffle_heap {
    struct collector collector;
    struct control control;
    struct observers observers;
    struct verifier verifier;

    /* Under the lock of the control's demands. */
    riffle_out_of_memory_fn *out_of_memory;
    void *out_of_memory_argument;

    bool may_narrow;                      /* it was given no max_heap; see narrowing.h */
    uint64_t fail_allocation, move_every; /* the options */
    uint64_t allocations;                 /* atomic: so far, while the space counts them */

    struct destroyers *destroyers; /* NULL, or the threads that run C++ destructors */

    riffle_handle *weak_tables; /* atomic: NULL, or the list of containers/weak_tables.c */

    uint64_t serial;              /* which no other heap of the process has had */
    LIST_ENTRY(riffle_heap) link; /* in the process's list */
};

LIST_HEAD(heap_list, riffle_heap);

static inline riffle_heap *heap_of(const struct thread *thread) {
    return (riffle_heap *)((uintptr_t)collector_of(thread) - offsetof(riffle_heap, collector));
}

/* For an argument that may not be NULL. Sets errno if it is. */
static inline bool is_given(const void *argument) {
    if (UNLIKELY(!argument)) {
        errno = EINVAL;
    }
    return argument != NULL;
}

#endif
