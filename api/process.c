#include "api/process.h"

#include "base/native.h"
#include "os/sanitizers.h"
#include "regions/commit.h"
#include "threads/attach.h"

static struct lock heaps_lock = LOCK_INITIALIZER(LOCK_HEAPS);
struct heap_list process_heaps;
static struct outlets_list claimed_outlets; /* under heaps_lock */

/* In rising rank. */
static const size_t heap_locks[] = {
    offsetof(riffle_heap, control.collecting),
    offsetof(riffle_heap, observers.events.lock),
    offsetof(riffle_heap, observers.profile.lock),
    offsetof(riffle_heap, control.starting),
    offsetof(riffle_heap, control.demands.lock),
    offsetof(riffle_heap, collector.world.lock),
    offsetof(riffle_heap, collector.world.stacks.lock),
    offsetof(riffle_heap, collector.coroutines.lock),
    offsetof(riffle_heap, collector.pins.shards),
    offsetof(riffle_heap, collector.finalizers.lock),
    offsetof(riffle_heap, collector.roots[ROOTS_STRONG].lock),
    offsetof(riffle_heap, collector.roots[ROOTS_WEAK].lock),
    offsetof(riffle_heap, collector.roots[ROOTS_FINALIZABLE].lock),
    offsetof(riffle_heap, collector.free_set.release_lock),
    offsetof(riffle_heap, collector.free_set.lock),
};

static void each_heap_lock(void (*apply)(struct lock *)) {
    for (size_t i = 0; i < COUNT_OF(heap_locks); i++) {
        riffle_heap *heap = NULL;
        LIST_FOREACH (heap, &process_heaps, link) {
            bool pins = heap_locks[i] == offsetof(riffle_heap, collector.pins.shards);
            for (size_t n = 0; n < (pins ? PIN_SHARDS : 1); n++) {
                apply((struct lock *)((uintptr_t)heap + heap_locks[i] +
                                      n * sizeof(struct pin_shard)));
            }
        }
    }
    apply(&types_lock);
}

static void fork_prepare(void) {
    riffle_blocking_begin();
    lock_acquire(&heaps_lock);
    riffle_heap *heap = NULL;
    LIST_FOREACH (heap, &process_heaps, link) {
        FETCH_ADD(&heap->control.borrowers, 1, RELEASE);
    }
    each_heap_lock(lock_acquire);
}

static void fork_finish(bool child) {
    each_heap_lock(lock_release);
    riffle_heap *heap = NULL;
    LIST_FOREACH (heap, &process_heaps, link) {
        if (child) {
            collector_adopt_finalizers(&heap->collector);
            world_forget_other_threads(&heap->collector.world);
            roots_forget_other_threads(&heap->collector.roots[ROOTS_STRONG]);
            ledger_forked(&heap->verifier.ledger);
            large_drop_claims(&heap->collector.free_set);
            commit_drop_pieces(&heap->collector.free_set);
            control_forget_threads(&heap->control);
            observers_forked(&heap->observers);
        } else {
            FETCH_SUB(&heap->control.borrowers, 1, RELEASE);
            event_signal(&heap->control.wake);
        }
    }
    lock_release(&heaps_lock);
    riffle_blocking_end();
}

static void fork_parent(void) {
    fork_finish(false);
}

static void fork_child(void) {
    fork_finish(true);
}

static int fork_status;

/* As early as can be: handlers prepare in reverse order, and the host's may take locks whose
 * holders are waiting for a collection. But malloc's handlers must be registered earlier still,
 * because the collection that fork_prepare waits for calls malloc. tcmalloc registers them in its
 * first call, so make one. */
__attribute__((constructor(101))) static void process_init(void) {
    sanitizers_find();
    types_register_arrays();
    native_free(native_alloc(1));
    fork_status = pthread_atfork(fork_prepare, fork_parent, fork_child);
}

/* Valgrind reports libc's memory for every thread that outlives the program. Ours end, unless the
 * program leaves attached threads of its own, which a collection might wait for. */
static void heap_end_threads(riffle_heap *heap) {
    struct world *world = &heap->collector.world;
    lock_acquire(&world->lock);
    bool alone = world->owned == (attach_includes(world) ? 1 : 0);
    lock_release(&world->lock);
    if (alone) {
        RIFFLE_BLOCKING(control_stop(&heap->control));
        control_forget_threads(&heap->control); /* a later destructor may start them again */
    }
}

static bool reports_due; /* atomic: some heap has had output to finish */

/* After the host's exit handlers, which may yet use or destroy a heap. Other threads go on running,
 * so nothing is freed, and no collection is waited for. */
__attribute__((destructor(101))) static void process_exit(void) {
    if (!LOAD(&reports_due, RELAXED) && !sanitizers.memcheck) {
        return;
    }
    riffle_mutex_lock(&heaps_lock.mutex); /* a blocking scope only if need be: its end may wait */
    riffle_heap *heap = NULL;
    LIST_FOREACH (heap, &process_heaps, link) {
        if (sanitizers.memcheck) {
            heap_end_threads(heap);
            roots_point_to_nodes(&heap->collector.roots[ROOTS_STRONG]);
        }
        observers_finish(&heap->observers);
    }
    pthread_mutex_unlock(&heaps_lock.mutex);
}

void process_claim_outlets(struct outlets *outlets) {
    lock_acquire(&heaps_lock);
    outlets_claim(outlets, &claimed_outlets);
    lock_release(&heaps_lock);
}

void process_release_outlets(struct outlets *outlets) {
    lock_acquire(&heaps_lock);
    LIST_REMOVE(outlets, link);
    lock_release(&heaps_lock);
}

int process_add_heap(riffle_heap *heap) {
    if (observers_have_output(&heap->observers)) {
        STORE(&reports_due, true, RELAXED);
    }
    lock_acquire(&heaps_lock);
    int status = fork_status ? fork_status : control_start(&heap->control);
    if (status == 0) {
        static uint64_t serials;
        heap->serial = ++serials;
        LIST_INSERT_HEAD(&process_heaps, heap, link);
    } else {
        control_stop(&heap->control);
    }
    lock_release(&heaps_lock);
    return status;
}

void process_each_heap(void (*visit)(riffle_heap *heap, void *argument), void *argument) {
    riffle_mutex_lock(&heaps_lock.mutex);
    riffle_heap *heap = NULL;
    LIST_FOREACH (heap, &process_heaps, link) {
        visit(heap, argument);
    }
    pthread_mutex_unlock(&heaps_lock.mutex);
}

bool process_is_in_a_heap(uintptr_t address) {
    bool found = false;
    if (pthread_mutex_trylock(&heaps_lock.mutex) == 0) {
        const riffle_heap *heap = NULL;
        LIST_FOREACH (heap, &process_heaps, link) {
            found |= address - heap->collector.space.base < heap->collector.space.size;
        }
        pthread_mutex_unlock(&heaps_lock.mutex);
    }
    return found;
}

void process_remove_heap(riffle_heap *heap) {
    lock_acquire(&heaps_lock);
    LIST_REMOVE(heap, link);
    lock_release(&heaps_lock);
    control_stop(&heap->control);
}
