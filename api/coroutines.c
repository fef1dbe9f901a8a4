/* The calls that riffle::promise_base makes. roots/coroutines.h has the protocol. */
#include "api/heap.h"

#include "api/allocate.h"
#include "collect/pinning.h"

/* Just large enough to be a large object, unless one frame needs more. */
static bool chunk_add(struct thread *thread, size_t stride) {
    struct collector *collector = collector_of(thread);
    size_t least = align_up(collector->space.large_threshold + 1, LARGE_PAGE_SIZE) - LARGE_LEAD;
    ref_t bytes =
        heap_allocate(thread, RIFFLE_BYTES_HEADER_,
                      size_max(least, sizeof(struct frame_chunk) + stride), ALLOCATE_ZEROED);
    riffle_handle *handle = bytes ? riffle_handle_new((void *)bytes) : NULL;
    if (handle && coroutines_add_chunk(&collector->coroutines, handle, bytes, stride)) {
        return true;
    }
    riffle_handle_free(handle);
    return false;
}

/* What its frame holds from now on, another thread can take no earlier than in this cycle. */
static void frame_begin_run(struct thread *thread, riffle_coroutine_ *place) {
    place->entered_in = stacks_cycle(&thread->world->stacks);
    thread->watch.in_coroutines = true;
    coroutines_note_run(&collector_of(thread)->coroutines, (uintptr_t)place);
}

void *riffle_coroutine_new_(size_t size) {
    THREAD_ENTER(thread, "start a coroutine");
    struct coroutines *coroutines = &collector_of(thread)->coroutines;
    size_t stride = coroutines_stride(size);
    riffle_coroutine_ *place = NULL;
    while (!(place = coroutines_take(coroutines, stride))) {
        if (!chunk_add(thread, stride)) {
            return NULL;
        }
    }
    place->heap = heap_of(thread);
    frame_begin_run(thread, place);
    return place + 1;
}

void *riffle_coroutine_at_(const void *address) {
    THREAD_CALL();
    const struct thread *thread = thread_current();
    struct frame_chunk *chunk = thread ? frame_chunk_at(thread->space, (uintptr_t)address) : NULL;
    riffle_coroutine_ *place = frame_chunk_find(chunk, (uintptr_t)address);
    return place ? place + 1 : NULL;
}

/* Lets go of what the frame holds, and with `for_pass` reads it for the pass that is under way. It
 * goes a piece at a time, so that the capture needs no memory. */
static NEVER_INLINE void frame_read(struct thread *thread, const riffle_coroutine_ *place,
                                    bool for_pass) {
    struct collector *collector = collector_of(thread);
    struct range words = frame_chunk_words(frame_chunk_at(thread->space, (uintptr_t)place), place);
    struct capture capture;
    capture_init(&capture);
    for (; words.start < words.end; words.start += sizeof capture.inline_words) {
        capture.count = 0;
        capture_append(&capture, thread->space,
                       range_cut(words.start, words.start + sizeof capture.inline_words, words));
        if (for_pass && context_marking()) {
            satb_keep_words(&collector->marker, thread, &capture);
        } else if (for_pass) {
            pinning_read_capture(collector, &capture);
        }
        let_go_capture(thread, &capture, place->entered_in);
    }
}

/* Gives false unless the thread is running on the frame's heap. */
static bool frame_take(const riffle_coroutine_ *place) {
    struct thread *thread = thread_current();
    if (!thread || heap_of(thread) != place->heap || thread->blocking_depth) {
        return false;
    }
    bool for_pass = context_marking() || RIFFLE_CONTEXT->forwarding;
    if (UNLIKELY(for_pass || let_go_matters(thread))) {
        frame_read(thread, place, for_pass);
    }
    return true;
}

void riffle_coroutine_free_(void *frame) {
    THREAD_CALL();
    riffle_coroutine_ *place = (riffle_coroutine_ *)frame - 1;
    (void)frame_take(place);
    riffle_handle_free(coroutines_put_back(&place->heap->collector.coroutines, place));
}

bool riffle_coroutine_enter_(void *frame) {
    THREAD_CALL();
    riffle_coroutine_ *place = (riffle_coroutine_ *)frame - 1;
    if (!frame_take(place)) {
        return false;
    }
    frame_begin_run(thread_current(), place);
    return true;
}
