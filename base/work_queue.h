/* Work stealing over packets of words.
 *
 * A worker pushes and pops in a packet of its own, with no atomics. A full packet goes on its
 * ring, from which anybody may take; what the ring cannot hold goes on a shared stack. Threads
 * that are not workers post words to an inbox.
 *
 * There is a bound on the packets, and the system may refuse one sooner. Words that find no packet
 * go into an overflow set, which has a bit for each possible word. So a push cannot fail just when
 * memory is shortest, and no shape of data makes the queue large. */
#ifndef BASE_WORK_QUEUE_H
#define BASE_WORK_QUEUE_H

#include "base/lock.h"
#include "base/overflow.h"
#include "os/area.h"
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
    struct area arena;
    size_t carved;
    ck_stack_t unused;
    struct overflow overflow;
    uintptr_t first_word;
    uint64_t overflowed; /* how many words have gone there so far */
};

/* Deep queues take up to `max_bytes` of packets. Every word is `first_word` plus 8 times a number
 * that `overflow` can hold. One that is queued twice at once may come out only once. */
bool work_pool_init(struct work_pool *pool, unsigned workers, size_t max_bytes,
                    struct overflow overflow, uintptr_t first_word);
void work_pool_destroy(struct work_pool *pool);

/* Drops all queued work and gives back the memory of a deep queue. Nobody may be using the pool. */
void work_pool_reset(struct work_pool *pool);

/* Any thread. */
size_t work_pool_bytes(const struct work_pool *pool);
void work_pool_post(struct work_pool *pool, const uintptr_t *words, size_t count);

/* Whether any work is queued. Every worker must have left. */
bool work_pool_has_work(struct work_pool *pool);

/* Leaves the worker with an empty current packet. */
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
