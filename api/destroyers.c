/* What riffle::heap needs beyond the C interface: threads that run destructors, and its own end. */
#include "api/finalizers.h"

#include <errno.h>
#include <riffle/glue.h>
#include <unistd.h>

#include "api/visitors.h"
#include "base/native.h"
#include "os/signals.h"

/* Destructors may wait, so more than one thread helps even on one CPU. Beyond the most, the threads
 * would mainly contend for the queue. */
#define MIN_PARALLEL 2
#define MAX_PARALLEL 16

struct destroyers {
    pid_t process;    /* the child of a fork has none of the threads */
    bool stop;        /* atomic */
    unsigned serving; /* atomic: how many have begun */
    struct event began;
    unsigned count;
    pthread_t threads[MAX_PARALLEL];
};

/* It attaches anew for each batch, so that no stale word on its stack keeps an object alive. */
static NEVER_INLINE size_t batch_run(riffle_heap *heap, uint64_t wait_ns, const bool *stop) {
    while (riffle_attach(heap) != 0) {
        native_await_memory();
    }
    size_t count = finalizers_serve(wait_ns, stop);
    riffle_detach();
    return count;
}

static void *destroyer_run(void *argument) {
    riffle_heap *heap = argument;
    struct destroyers *destroyers = heap->destroyers;
    task_set_own_name("riffle-destroy");
    visitors_exempt_caller();
    finalizing_enter(&heap->control.finalizing);
    FETCH_ADD(&destroyers->serving, 1, RELEASE);
    event_signal(&destroyers->began);
    while (!LOAD(&destroyers->stop, ACQUIRE)) {
        batch_run(heap, NEVER, &destroyers->stop);
    }
    finalizing_leave(&heap->control.finalizing);
    return NULL;
}

/* They run the program's code, so they get the usual stack. They inherit a mask that lets through
 * no signal that the host may be waiting for elsewhere. Gives 0 or an errno value. */
static int destroyers_spawn(riffle_heap *heap, size_t wanted) {
    struct destroyers *destroyers = heap->destroyers;
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, NULL, &before);
    signals_block_hosts(heap->collector.world.policy.interrupt_signal);
    int status = 0;
    while (status == 0 && destroyers->count < wanted) {
        status = pthread_create(&destroyers->threads[destroyers->count], NULL, destroyer_run, heap);
        destroyers->count += status == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return destroyers->count ? 0 : status;
}

int riffle_heap_begin_(riffle_heap *heap, bool has_threads, bool parallel) {
    visitors_note_new_heap();
    if (!has_threads) {
        return 0;
    }
    struct destroyers *destroyers = heap->destroyers = native_alloc(sizeof *destroyers);
    if (!destroyers) {
        return ENOMEM;
    }
    destroyers->process = getpid();
    int status = destroyers_spawn(
        heap, parallel ? size_clamp(heap->collector.world.cpus, MIN_PARALLEL, MAX_PARALLEL) : 1);
    /* Allocations wait only for finalizers that are being served. */
    for (uint32_t seen = event_value(&destroyers->began);
         status == 0 && !LOAD(&destroyers->serving, ACQUIRE);) {
        (void)RIFFLE_BLOCKING(event_wait(&destroyers->began, seen, NEVER));
    }
    return status;
}

/* Each ends once the destructor that it is running has returned. */
static void destroyers_stop(riffle_heap *heap, bool joins) {
    struct destroyers *destroyers = heap->destroyers;
    if (!destroyers || destroyers->process != getpid()) {
        return;
    }
    STORE(&destroyers->stop, true, RELEASE);
    event_signal(&heap->collector.finalizers.queued);
    for (unsigned i = 0; i < destroyers->count; i++) {
        if (joins) {
            (void)RIFFLE_BLOCKING(pthread_join(destroyers->threads[i], NULL));
        } else {
            pthread_detach(destroyers->threads[i]);
        }
    }
}

void riffle_heap_end_(riffle_heap *heap) {
    TASK_DEFER_CANCELLING();
    bool outlived = visitors_outlive_caller();
    destroyers_stop(heap, !outlived);
    if (outlived) {
        return;
    }
    while (riffle_current_heap() == heap) {
        riffle_detach();
    }
    do {
        finalizers_queue_all(heap);
    } while (batch_run(heap, 0, NULL) > 0);
    native_free(heap->destroyers);
    riffle_heap_destroy(heap);
}
