/* Work stealing over packets of words.
 *
 * A worker pushes and pops in a packet of its own, with no atomics. A full packet goes on its
 * ring, from which anybody may take; what the ring cannot hold goes on a shared stack. Threads
 * that are not workers post words to an inbox.
 *
 * Packets come from address space that was reserved for the worst case, so a push cannot fail just
 * when memory is shortest. Only the packets in use cost memory. */
#ifndef BASE_WORK_QUEUE_H
#define BASE_WORK_QUEUE_H

#include "base/lock.h"
#include "os/lockfree.h"

#define PACKET_WORDS 510 /* makes a packet 4 KB; larger ones are shared less readily */
#define RING_PACKETS 32

struct packet {
    ck_stack_entry_t link;
    size_t count;
    uintptr_t words[PACKET_WORDS];
};

struct work_queue {
    /* The owner's alone. */
    _Alignas(CACHE_LINE) struct packet *current;
    struct packet *spare;
    ck_stack_entry_t *backlog; /* packets taken from the shared stack */
    struct work_pool *pool;

    _Alignas(CACHE_LINE) ck_ring_t ring;
    ck_ring_buffer_t ring_slots[RING_PACKETS];
};

struct work_pool {
    struct work_queue *queues;
    unsigned queue_count;
    ck_stack_t shared;

    struct lock inbox_lock;
    struct packet *inbox; /* under inbox_lock; atomic, so that it can be peeked at */

    struct lock lock; /* guards the rest */
    struct packet *arena;
    size_t capacity, carved;
    ck_stack_t unused;
};

/* `max_words` bounds how many words are ever queued at once. */
bool work_pool_init(struct work_pool *pool, unsigned workers, size_t max_words);
void work_pool_destroy(struct work_pool *pool);

/* Drops all queued work and gives back the memory of a deep queue. Nobody may be using the pool. */
void work_pool_reset(struct work_pool *pool);

/* Any thread. */
void work_pool_post(struct work_pool *pool, const uintptr_t *words, size_t count);

/* Whether any work is queued. Every worker must have left. */
bool work_pool_has_work(struct work_pool *pool);

/* Replaces the full current packet by an empty one. */
void work_queue_spill(struct work_queue *queue);

/* Replaces the empty current packet by one from anywhere. Gives false if there is none. */
bool work_queue_refill(struct work_queue *queue);

/* Makes some of the worker's work stealable. Gives false if it has too little to share. */
bool work_queue_share(struct work_queue *queue);

/* Makes all of it stealable. */
void work_queue_leave(struct work_queue *queue);

static inline void work_queue_push(struct work_queue *queue, uintptr_t word) {
    if (UNLIKELY(queue->current->count == PACKET_WORDS)) {
        work_queue_spill(queue);
    }
    queue->current->words[queue->current->count++] = word;
}

#endif
