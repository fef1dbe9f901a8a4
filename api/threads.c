/* Attaching to a heap, and waits that open a blocking scope by themselves. */
#include "api/heap.h"

#include <errno.h>

#include "api/visitors.h"
#include "threads/attach.h"

static int heap_attach(riffle_heap *heap, bool precise) {
    if (!heap) {
        return EINVAL;
    }
    if (!attach_includes(&heap->collector.world)) {
        trace_attach(&heap->observers.trace);
        visitors_add_caller();
    }
    return attach_to(&heap->collector.world, precise);
}

int riffle_attach(riffle_heap *heap) {
    return heap_attach(heap, false);
}

int riffle_attach_precise(riffle_heap *heap) {
    return heap_attach(heap, true);
}

riffle_heap *riffle_current_heap(void) {
    const struct thread *thread = thread_current();
    return thread ? heap_of(thread) : NULL;
}

int riffle_mutex_lock(pthread_mutex_t *mutex) {
    int status = pthread_mutex_trylock(mutex);
    if (status == EBUSY) {
        riffle_blocking_begin();
        status = pthread_mutex_lock(mutex);
        riffle_blocking_end();
    }
    return status;
}

int riffle_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex) {
    riffle_blocking_begin();
    int status = pthread_cond_wait(cond, mutex);
    riffle_blocking_end();
    return status;
}

int riffle_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                          const struct timespec *deadline) {
    riffle_blocking_begin();
    int status = pthread_cond_timedwait(cond, mutex, deadline);
    riffle_blocking_end();
    return status;
}
