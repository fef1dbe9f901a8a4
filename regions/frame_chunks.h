/* Where the frames of coroutines lie: in chunks, which are large byte arrays. So a word of a stack
 * leads to its frame by table look-ups alone, which a signal handler can do.
 *
 * Whoever has seen `has_frames` set may read the chunk until it next answers a handshake, even if
 * the chunk is let go meanwhile, because no sweep can come before then. */
#ifndef REGIONS_FRAME_CHUNKS_H
#define REGIONS_FRAME_CHUNKS_H

#include <riffle/glue.h>
#include <sys/queue.h>

#include "regions/large.h"

struct frame_chunk {
    size_t stride, count; /* of its places, each a riffle_coroutine_ and a frame */
    uint64_t ran_in;      /* atomic: the latest of its frames' */

    /* Under the lock of roots/coroutines.h. */
    riffle_handle *handle; /* NULL once it has been let go */
    size_t used, touched;  /* places: in use, and ever used */
    riffle_coroutine_ *free;
    TAILQ_ENTRY(frame_chunk) link;
    LIST_ENTRY(frame_chunk) roomy_link;

    riffle_coroutine_ places[];
};

static inline struct frame_chunk *frame_chunk_at(const struct space *space, uintptr_t address) {
    bool is_large = address - space->base - space->movable_size < space->size - space->movable_size;
    ref_t object = is_large ? large_at(space, address) : 0;
    return object && LOAD(&large_page_of(space, object)->has_frames, ACQUIRE)
               ? (struct frame_chunk *)object
               : NULL;
}

static inline riffle_coroutine_ *frame_chunk_place(struct frame_chunk *chunk, size_t index) {
    return (riffle_coroutine_ *)((char *)chunk->places + index * chunk->stride);
}

/* The place that an address lies in, or NULL. `chunk` may be NULL. */
static inline riffle_coroutine_ *frame_chunk_find(struct frame_chunk *chunk, uintptr_t address) {
    size_t index = chunk ? (address - (uintptr_t)chunk->places) / chunk->stride : 0;
    return chunk && index < chunk->count ? frame_chunk_place(chunk, index) : NULL;
}

static inline struct range frame_chunk_words(const struct frame_chunk *chunk,
                                             const riffle_coroutine_ *place) {
    return (struct range){(uintptr_t)(place + 1), (uintptr_t)place + chunk->stride};
}

#endif
