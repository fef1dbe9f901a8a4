#include "api/process.h"

#include "api/fork.h"
#include "api/roots.h"
#include "api/visitors.h"
#include "base/native.h"
#include "os/sanitizers.h"
#include "threads/attach.h"

static struct lock heaps_lock = LOCK_INITIALIZER(LOCK_HEAPS);
struct heap_list process_heaps;
static struct outlets_list claimed_outlets; /* under heaps_lock */
static size_t hook_users; /* the same: the heaps whose threads have not been stopped */

static void fork_prepare(void) {
    riffle_blocking_begin();
    lock_acquire(&heaps_lock);
    fork_begin(&process_heaps);
}

static void fork_finish(bool child) {
    fork_end(&process_heaps, child);
    if (child && hook_users) {
        visitors_forget_others();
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
    bool alone =
        chore_others_attached(&heap->control.chore, world) == (attach_includes(world) ? 1 : 0);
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
    TASK_DEFER_CANCELLING();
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

/* The process can call the library through thread keys. They exist only while
 * there is a heap, so that a plugin with the library inside it can be unloaded. */
static int hooks_install(void) {
    int status = attach_key_create();
    if (status == 0 && (status = root_key_create(process_each_heap)) != 0) {
        attach_key_delete();
    } else if (status == 0 && (status = visitors_key_create()) != 0) {
        root_key_delete();
        attach_key_delete();
    }
    return status;
}

static void hooks_remove(void) {
    visitors_key_delete();
    root_key_delete();
    attach_key_delete();
}

int process_add_heap(riffle_heap *heap) {
    if (observers_have_output(&heap->observers)) {
        STORE(&reports_due, true, RELAXED);
    }
    lock_acquire(&heaps_lock);
    int status = fork_status ? fork_status : control_start(&heap->control);
    if (status == 0 && hook_users == 0) {
        status = hooks_install();
    }
    if (status == 0) {
        static uint64_t serials;
        hook_users++;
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
    lock_acquire(&heaps_lock);
    if (--hook_users == 0) {
        hooks_remove();
    }
    lock_release(&heaps_lock);
}
