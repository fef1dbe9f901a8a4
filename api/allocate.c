/* Allocation's slow path. Its resorts, in order: the thread's buffer or the free set, a short time
 * helping the collector, a collection in a pause, and the program's callback. */
#include "api/allocate.h"

#include <errno.h>

#include "api/narrowing.h"
#include "api/shortage.h"
#include "base/report.h"
#include "control/allocation.h"
#include "control/assists.h"
#include "inspect/sampling.h"
#include "os/wipe.h"

/* After an allocation that takes the next gap, and one that takes a buffer or pages. */
STACK_WIPER(gap_wipe, 192)
STACK_WIPER(refill_wipe, 2 * KB)

static NEVER_INLINE bool callback_run(riffle_out_of_memory_fn *callback, void *argument,
                                      const struct allocation *allocation) {
    struct thread *thread = allocation->thread;
    thread->callback = CALL_SITE();
    callback_begin();
    bool retry = callback(heap_of(thread), allocation->size, argument);
    callback_end();
    thread->callback = (struct call_site){0, 0};
    return retry;
}

static bool callback_says_retry(riffle_heap *heap, const struct allocation *allocation) {
    struct thread *thread = allocation->thread;
    lock_acquire(&heap->control.demands.lock);
    riffle_out_of_memory_fn *callback = heap->out_of_memory;
    void *argument = heap->out_of_memory_argument;
    lock_release(&heap->control.demands.lock);
    return callback && !thread->escaping && !callers_include(thread->callback) &&
           callback_run(callback, argument, allocation);
}

static NEVER_INLINE bool allocation_insist(riffle_heap *heap, struct allocation *allocation,
                                           bool optional) {
    if (optional) {
        return allocation_wait(&heap->control, allocation);
    }
    bool done = false;
    do {
        done = allocation_wait(&heap->control, allocation);
        if (!done) {
            shortage_note(heap, allocation);
        }
        if (!done && !allocation->thread->escaping) { /* or an inspection would wait for it */
            observers_out_of_memory(&heap->observers);
        }
    } while (!done && callback_says_retry(heap, allocation));
    return done;
}

static ref_t large_finish(riffle_heap *heap, const struct allocation *allocation, bool zero) {
    const struct space *space = &heap->collector.space;
    size_t bytes = range_size(allocation->claim.pages) << space->page_shift;
    if (!allocation->thread->collects) {
        allocation_charge(&heap->control, allocation->thread, bytes);
    }
    /* A blocking scope reads the whole stack, which may take longer than it saves. */
    bool takes_long = bytes >= size_max(MB, 8 * allocation->thread->stack->capture.stack_bytes);
    if (takes_long) {
        riffle_blocking_begin();
    }
    large_prepare(space, &allocation->claim, zero);
    if (takes_long) {
        riffle_blocking_end();
    }
    return large_publish(space, &allocation->claim, allocation->header, allocation->length);
}

/* Gives the object its type's finalizer. An object that cannot have it is dropped. */
static ref_t object_enrol(struct thread *thread, const struct type *type, ref_t object) {
    const struct type_detail *detail = type->detail;
    if (finalizers_add(&collector_of(thread)->finalizers, thread, object, detail->finalizer,
                       detail->finalizer_argument)) {
        allocation_count_finalizer(&heap_of(thread)->control, thread);
        return object;
    }
    errno = ENOMEM;
    return 0;
}

/* Under the options that make every allocation come here. Gives false if this one is to fail. */
static NEVER_INLINE bool allocation_count(riffle_heap *heap, struct thread *thread, size_t size) {
    uint64_t number = FETCH_ADD(&heap->allocations, 1, RELAXED) + 1;
    struct space *space = &heap->collector.space;
    if (number == heap->fail_allocation) {
        STORE(&space->counts_allocations, space->poisoner != NULL, RELAXED);
        shortage_note_ordered();
        return false;
    }
    if (space->poisoner) {
        allocation_stir(&heap->control, thread, size, number, heap->move_every);
    }
    return true;
}

/* Whether the heap can have such an object at all, and it is not the one that is to fail. */
static bool allocation_is_allowed(struct thread *thread, const struct type *type, size_t length) {
    riffle_heap *heap = heap_of(thread);
    const struct space *space = &heap->collector.space;
    if (UNLIKELY(type->has_narrow && !space->narrow) && !heap_narrow(heap, type)) {
        errno = EOVERFLOW;
        return false;
    }
    size_t max_heap = heap->collector.free_set.max_heap;
    size_t tail = 0;
    if (__builtin_mul_overflow(length, type->element_size, &tail) || tail > max_heap ||
        type->fixed_size + tail > max_heap) {
        shortage_note_impossible(heap);
    } else if (LIKELY(!LOAD(&space->counts_allocations, RELAXED)) || thread->collects ||
               allocation_count(heap, thread, type_size(type, length))) {
        return true;
    }
    errno = ENOMEM;
    return false;
}

static NEVER_INLINE ref_t object_obtain(struct thread *thread, header_t header, size_t length,
                                        enum allocating how, bool optional, const void *caller) {
    riffle_heap *heap = heap_of(thread);
    const struct type *type = type_of(header);
    struct allocation allocation = {
        .thread = thread, .header = header, .length = length, .size = type_size(type, length)};
    int saved_errno = errno;
    struct profile *profile = &heap->observers.profile;
    size_t to_sample = UNLIKELY(profile->interval) ? sampling_suspend(profile, thread) : 0;
    (void)control_start(&heap->control);
    thread_poll(thread);
    if (UNLIKELY(thread->barriers.marking == MARKING_ENTERING)) {
        assist_hasten_marking(&heap->control.pacer);
    }
    if (!allocation_attempt(&heap->control, &allocation) &&
        (thread->collects || !allocation_insist(heap, &allocation, optional))) {
        errno = ENOMEM;
        return 0;
    }
    ref_t object = allocation.object;
    if (!object) {
        object = large_finish(heap, &allocation, how != ALLOCATE_RAW);
    } else if (thread->tlab.taken && !thread->collects) {
        allocation_settle_refill(&heap->control, thread, object);
    }
    watch_log(thread, object);
    if (UNLIKELY(profile->interval)) {
        sampling_resume(profile, thread, to_sample,
                        (struct sampled){object, allocation.size, caller});
    }
    errno = saved_errno;
    types_note_use(header);
    return type_is_finalized(type) && !thread->escaping ? object_enrol(thread, type, object)
                                                        : object;
}

/* If it is `optional`, the program hears nothing of a failure. */
static ref_t object_allocate(struct thread *thread, header_t header, size_t length,
                             enum allocating how, bool optional, const void *caller) {
    ref_t object = object_obtain(thread, header, length, how, optional, caller);
    refill_wipe();
    return object;
}

ref_t heap_allocate(struct thread *thread, header_t header, size_t length, enum allocating how) {
    header = header_shortened(header, length);
    return allocation_is_allowed(thread, type_of(header), length)
               ? object_allocate(thread, header, length, how, false, __builtin_return_address(0))
               : 0;
}

ref_t heap_allocate_roomy(struct thread *thread, header_t header, size_t length, unsigned room) {
    const struct type *type = type_of(header);
    const void *caller = __builtin_return_address(0);
    if (!allocation_is_allowed(thread, type, length)) {
        return 0;
    }
    size_t capacity = room_capacity(room);
    size_t most = (collector_of(thread)->free_set.max_heap - type->fixed_size) / type->element_size;
    ref_t array = capacity <= most
                      ? object_allocate(thread, header, capacity, ALLOCATE_ZEROED, true, caller)
                      : 0;
    if (!array) {
        return object_allocate(thread, header, length, ALLOCATE_ZEROED, false, caller);
    }
    STORE(length_place(array), length_word(length, room), RELAXED);
    return array;
}

NEVER_INLINE header_t header_for(riffle_type *type) {
    riffle_error error;
    header_t header = types_register(type, &error);
    if (!header) {
        report_warning("%s", error.message);
    }
    return header;
}

/* By far the most common reasons to be here: the gap has room that is not zeroed yet, or the span
 * has another gap. Gives the start of `size` bytes, or 0 for any other reason. */
ALWAYS_INLINE uintptr_t buffer_extend(size_t size, enum allocating how) {
    struct thread *thread = thread_current();
    if (UNLIKELY(!thread || LOAD(&thread->state, RELAXED) != THREAD_RUNNING || thread->watch.due ||
                 thread->barriers.marking == MARKING_ENTERING || tlab_is_closed(thread->space))) {
        return 0;
    }
    struct lab *lab = &thread->tlab.main;
    const struct space *space = &collector_of(thread)->space;
    if (UNLIKELY(thread->watch.on)) {
        watch_count_filled(thread, RIFFLE_CONTEXT->top - lab->top);
    }
    lab->top = RIFFLE_CONTEXT->top;
    if (UNLIKELY(size >= lab->end - lab->top)) {
        if (size >= MIN_GAP || thread->sample_at != NO_SAMPLE) {
            return 0;
        }
        thread_read_top(thread);
        if (!lab_advance(lab, space, MIN_GAP)) {
            return 0;
        }
        gap_wipe();
        STORE(&RIFFLE_CONTEXT->logged_top, lab->top, RELAXED);
        thread_publish_fresh(thread);
    } else if (UNLIKELY(size > space->large_threshold || lab->top + size > thread->sample_at)) {
        return 0;
    }
    uintptr_t end = size_max(tlab_zeroing_end(lab, size + WORD), lab->zeroed);
    if (how == ALLOCATE_RAW) {
        tlab_skip_zeroing(lab, size);
    }
    tlab_zero(lab, space, end);
    STORE(&RIFFLE_CONTEXT->top, lab->top + size, RELAXED);
    thread_publish_limit(thread, size_min(end - WORD, thread->sample_at));
    return lab->top;
}

/* A type that has a finalizer is never allocated inline, so this does what that code would have. */
static ref_t finalized_allocate(struct thread *thread, header_t header) {
    const struct type *type = type_of(header);
    uintptr_t start = 0;
    if (type->element_size || type->aligned_16 || type->has_narrow ||
        !riffle_bump_(type->fixed_size, &start)) {
        return heap_allocate(thread, header, 0, ALLOCATE_ZEROED);
    }
    return object_enrol(thread, type, object_create(start, header, 0));
}

void *riffle_allocate_slow_(riffle_type *type) {
    THREAD_CALL();
    uintptr_t start = buffer_extend(LOAD(&type->bump, ACQUIRE), ALLOCATE_ZEROED);
    if (LIKELY(start)) {
        riffle_begin_object_(start, type->header);
        return (void *)(start + WORD);
    }
    struct thread *thread = thread_required("allocate");
    header_t header = header_for(type);
    if (type_is_finalized(type_of(header))) {
        return (void *)finalized_allocate(thread, header);
    }
    ref_t object = header ? heap_allocate(thread, header, 0, ALLOCATE_ZEROED) : 0;
    if (object) {
        types_allow_inline(type);
    }
    return (void *)object;
}

/* Up to this length an array's size cannot overflow. A longer one is left to heap_allocate. */
#define MAX_QUICK_LENGTH (64 * KB)

/* Whether it takes no more than a bump. */
static inline bool array_is_plain(const struct type *type, size_t n) {
    return n <= MAX_QUICK_LENGTH && LOAD(&type->plain, RELAXED) &&
           (!type->has_narrow || RIFFLE_CONTEXT->narrow_size);
}

ALWAYS_INLINE void *array_allocate(header_t header, size_t n, enum allocating how) {
    header_t shortened = header_shortened(header, n);
    const struct type *type = type_of(shortened);
    uintptr_t start = array_is_plain(type, n) ? buffer_extend(type_size(type, n), how) : 0;
    return (void *)(LIKELY(start) ? object_create(start, shortened, n)
                                  : heap_allocate(thread_required("allocate"), header, n, how));
}

void *riffle_new_array_slow_(uint64_t header, size_t n) {
    THREAD_CALL();
    return array_allocate(header, n, ALLOCATE_ZEROED);
}

void *riffle_new_flex(riffle_type *type, size_t n) {
    header_t header = LOAD(&type->header, ACQUIRE);
    if (UNLIKELY(!header) && !(header = header_for(type))) {
        return NULL;
    }
    const struct type *compiled = type_of(header);
    if (!compiled->element_size) {
        errno = EINVAL;
        return NULL;
    }
    uintptr_t start = 0;
    if (!array_is_plain(compiled, n) || !riffle_bump_(type_size(compiled, n), &start)) {
        return riffle_new_array_slow_(header, n);
    }
    return (void *)object_create(start, header, n);
}

void *riffle_new_structs(riffle_type *type, size_t n) {
    THREAD_CALL();
    header_t header = header_for(type);
    if (header && type_of(header)->element_size) {
        errno = EINVAL;
        return NULL;
    }
    riffle_type *array = header ? types_array_of(header, NULL) : NULL;
    return array ? riffle_new_flex(array, n) : NULL;
}

void *riffle_new_refs32(size_t n) {
    return riffle_new_flex(type_of(REFS32_HEADER)->detail->descriptor, n);
}

void *riffle_new_words_(uint64_t kind, size_t n) {
    THREAD_CALL();
    riffle_type *array = types_array_of_slots(kind, NULL);
    return array ? riffle_new_flex(array, n) : NULL;
}

void *riffle_new_raw_slow_(size_t n) {
    THREAD_CALL();
    return array_allocate(RIFFLE_BYTES_HEADER_, n, ALLOCATE_RAW);
}
