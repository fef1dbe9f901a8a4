#include "roots/coroutines.h"

#include <string.h>

#include "regions/ageing.h"
#include "regions/assertions.h"

/* With its riffle_coroutine_. Every stride is then a multiple of 16. */
#define MIN_STRIDE ((size_t)64)

void coroutines_init(struct coroutines *coroutines, const struct space *space,
                     struct stacks *stacks) {
    *coroutines = (struct coroutines){.space = space, .stacks = stacks};
    lock_init(&coroutines->lock, LOCK_COROUTINES);
    TAILQ_INIT(&coroutines->chunks);
}

size_t coroutines_stride(size_t size) {
    size = size_max(size + sizeof(riffle_coroutine_), MIN_STRIDE);
    return align_up(size, (size_t)1 << (floor_log2(size) - 2));
}

static size_t stride_class(size_t stride) {
    return 4 * (size_t)floor_log2(stride) + (stride >> (floor_log2(stride) - 2)) % 4;
}

/* A free place's `heap` is the link to the next. */
riffle_coroutine_ *coroutines_take(struct coroutines *coroutines, size_t stride) {
    lock_acquire(&coroutines->lock);
    struct frame_chunk *chunk = LIST_FIRST(&coroutines->roomy[stride_class(stride)]);
    riffle_coroutine_ *place = NULL;
    if (chunk) {
        place = chunk->free ? chunk->free : frame_chunk_place(chunk, chunk->touched++);
        chunk->free = (riffle_coroutine_ *)place->heap;
        if (++chunk->used == chunk->count) {
            LIST_REMOVE(chunk, roomy_link);
        }
    }
    lock_release(&coroutines->lock);
    return place;
}

bool coroutines_add_chunk(struct coroutines *coroutines, riffle_handle *handle, ref_t bytes,
                          size_t stride) {
    struct stack *stack = LOAD(&coroutines->stack, ACQUIRE);
    if (!stack) {
        struct stack *made = stack_new(coroutines->stacks, (struct range){0, 0});
        if (!made) {
            return false;
        }
        if (!CAS(&coroutines->stack, &stack, made, RELEASE, RELAXED)) {
            stack_free(made);
        }
    }
    struct frame_chunk *chunk = (struct frame_chunk *)bytes;
    *chunk = (struct frame_chunk){.stride = stride,
                                  .count = (object_length(bytes) - sizeof *chunk) / stride,
                                  .handle = handle};
    STORE(&large_page_of(coroutines->space, bytes)->has_frames, true, RELEASE);
    lock_acquire(&coroutines->lock);
    TAILQ_INSERT_HEAD(&coroutines->chunks, chunk, link);
    LIST_INSERT_HEAD(&coroutines->roomy[stride_class(stride)], chunk, roomy_link);
    lock_release(&coroutines->lock);
    return true;
}

static void chunk_unlist(struct coroutines *coroutines, struct frame_chunk *chunk) {
    if (coroutines->next == chunk) {
        coroutines->next = TAILQ_NEXT(chunk, link);
    }
    TAILQ_REMOVE(&coroutines->chunks, chunk, link);
}

/* The only chunk with room stays, or one coroutine that comes and goes would make one each time. */
riffle_handle *coroutines_put_back(struct coroutines *coroutines, riffle_coroutine_ *place) {
    struct frame_chunk *chunk = frame_chunk_at(coroutines->space, (uintptr_t)place);
    size_t class = stride_class(chunk->stride);
    riffle_handle *handle = NULL;
    memset(place + 1, 0, chunk->stride - sizeof *place);
    lock_acquire(&coroutines->lock);
    place->heap = (riffle_heap *)chunk->free;
    chunk->free = place;
    if (chunk->used-- == chunk->count) {
        LIST_INSERT_HEAD(&coroutines->roomy[class], chunk, roomy_link);
    }
    if (!chunk->used && (chunk->count == 1 || LIST_FIRST(&coroutines->roomy[class]) != chunk ||
                         LIST_NEXT(chunk, roomy_link))) {
        STORE(&large_page_of(coroutines->space, (ref_t)chunk)->has_frames, false, RELAXED);
        LIST_REMOVE(chunk, roomy_link);
        chunk_unlist(coroutines, chunk);
        handle = chunk->handle;
        chunk->handle = NULL;
    }
    lock_release(&coroutines->lock);
    return handle;
}

/* Moves the chunk to the end of the list, where a walk that is under way will still come to it. */
static void chunk_note_run(struct coroutines *coroutines, struct frame_chunk *chunk) {
    lock_acquire(&coroutines->lock);
    if (chunk->handle && TAILQ_NEXT(chunk, link)) {
        chunk_unlist(coroutines, chunk);
        TAILQ_INSERT_TAIL(&coroutines->chunks, chunk, link);
    }
    STORE(&chunk->ran_in, stacks_cycle(coroutines->stacks), RELAXED);
    lock_release(&coroutines->lock);
}

void coroutines_note_run(struct coroutines *coroutines, uintptr_t address) {
    struct frame_chunk *chunk = frame_chunk_at(coroutines->space, address);
    riffle_coroutine_ *place = frame_chunk_find(chunk, address);
    uint64_t cycle = stacks_cycle(coroutines->stacks);
    if (!place) {
        return;
    }
    /* A thread that read an older number must not undo another's newer one. */
    for (uint64_t seen = LOAD(&place->ran_in, RELAXED);
         seen < cycle && !CAS(&place->ran_in, &seen, cycle, RELAXED, RELAXED);) {
    }
    if (LOAD(&chunk->ran_in, RELAXED) < cycle) {
        chunk_note_run(coroutines, chunk);
    }
}

static void chunk_capture(const struct coroutines *coroutines, struct frame_chunk *chunk,
                          size_t touched, uint64_t since) {
    for (size_t i = 0; i < touched; i++) {
        const riffle_coroutine_ *place = frame_chunk_place(chunk, i);
        if (LOAD(&place->ran_in, RELAXED) >= since) {
            capture_append(&coroutines->stack->capture, coroutines->space,
                           frame_chunk_words(chunk, place));
        }
    }
}

void coroutines_capture(struct coroutines *coroutines, bool young) {
    struct stack *stack = LOAD(&coroutines->stack, ACQUIRE);
    if (!stack) {
        return;
    }
    uint64_t since = young ? size_less(stacks_cycle(coroutines->stacks), CYCLES_UNTIL_OLD) : 0;
    since = LOAD(&coroutines->all_ran_in, RELAXED) >= since ? 0 : since;
    lock_acquire(&stack->lock);
    stack_set_running(stack, 0); /* so that it is behind, however new it is */
    capture_destroy(&stack->capture);
    capture_init(&stack->capture);
    lock_acquire(&coroutines->lock);
    struct frame_chunk *chunk = NULL;
    TAILQ_FOREACH_REVERSE (chunk, &coroutines->chunks, chunk_list, link) {
        if (chunk->ran_in < since) {
            break;
        }
        coroutines->next = chunk;
    }
    for (; ASSERTING && chunk; chunk = TAILQ_PREV(chunk, chunk_list, link)) {
        ASSERT_OF(coroutines->space, (ref_t)chunk, chunk->ran_in < since,
                  "to hold no frame that has run lately, since a young cycle skips it");
    }
    while ((chunk = coroutines->next) != NULL) {
        size_t touched = chunk->touched;
        coroutines->next = TAILQ_NEXT(chunk, link);
        lock_release(&coroutines->lock);
        chunk_capture(coroutines, chunk, touched, since);
        lock_acquire(&coroutines->lock);
    }
    lock_release(&coroutines->lock);
    lock_release(&stack->lock);
}
