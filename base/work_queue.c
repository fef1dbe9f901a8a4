#include "base/work_queue.h"

#include "base/native.h"
#include "base/report.h"

/* Packets that stay resident between collections. More saves page faults in deep traces. */
#define RESIDENT_PACKETS 128

/* Sharing fewer words costs more in wake-ups than it gains. */
#define MIN_WORDS_TO_SHARE 4

#define WORD_STEP sizeof(uintptr_t)

/* NULL if there is none to be had. */
static struct packet *packet_new(struct work_pool *pool) {
    lock_acquire(&pool->lock);
    struct packet *packet = (struct packet *)ck_stack_pop_npsc(&pool->unused);
    if (!packet && area_grow(&pool->arena, (pool->carved + 1) * sizeof *packet)) {
        packet = (struct packet *)pool->arena.start + pool->carved++;
    }
    lock_release(&pool->lock);
    if (packet) {
        packet->count = 0;
    }
    return packet;
}

static void pool_overflow(struct work_pool *pool, const uintptr_t *words, size_t count) {
    lock_acquire(&pool->lock);
    for (size_t i = 0; i < count; i++) {
        CHECK(words[i] % WORD_STEP == 0, "the queued word %#zx has a tag", words[i]);
        overflow_add(&pool->overflow, (words[i] - pool->first_word) / WORD_STEP);
    }
    pool->overflowed += count;
    lock_release(&pool->lock);
}

/* Half a packet, so that the work which these words lead to does not overflow again at once. */
static bool pool_reload(struct work_pool *pool, struct packet *empty) {
    if (!overflow_count(&pool->overflow)) {
        return false;
    }
    lock_acquire(&pool->lock);
    while (empty->count < PACKET_WORDS / 2 && overflow_count(&pool->overflow)) {
        empty->words[empty->count++] =
            pool->first_word + overflow_take(&pool->overflow) * WORD_STEP;
    }
    lock_release(&pool->lock);
    return empty->count > 0;
}

static struct packet *queue_empty_packet(struct work_queue *queue) {
    struct packet *packet = queue->spare;
    queue->spare = NULL;
    return packet ? packet : packet_new(queue->pool);
}

static void queue_discard(struct work_queue *queue, struct packet *empty) {
    if (queue->spare) {
        lock_acquire(&queue->pool->lock);
        ck_stack_push_spnc(&queue->pool->unused, &empty->link);
        lock_release(&queue->pool->lock);
    } else {
        queue->spare = empty;
    }
}

static bool queue_to_ring(struct work_queue *queue, struct packet *packet) {
    return ck_ring_enqueue_spmc(&queue->ring, queue->ring_slots, packet);
}

static struct packet *queue_from_ring(struct work_queue *queue) {
    struct packet *packet = NULL;
    return ck_ring_dequeue_spmc(&queue->ring, queue->ring_slots, &packet) ? packet : NULL;
}

/* The kit's own fences order stores with stores and loads with loads. A packet changes hands with
 * both, so it is released here and acquired in work_queue_refill. */
static void queue_publish(struct work_queue *queue, struct packet *packet) {
    ck_pr_fence_release();
    if (!queue_to_ring(queue, packet)) {
        ck_stack_push_upmc(&queue->pool->shared, &packet->link);
    }
}

static struct packet *queue_from_backlog(struct work_queue *queue) {
    ck_stack_entry_t *entry = queue->backlog;
    if (entry) {
        queue->backlog = entry->next;
    }
    return (struct packet *)entry;
}

static struct packet *pool_from_inbox(struct work_pool *pool) {
    if (!LOAD(&pool->inbox, RELAXED)) {
        return NULL;
    }
    lock_acquire(&pool->inbox_lock);
    struct packet *packet = EXCHANGE(&pool->inbox, NULL, RELAXED);
    lock_release(&pool->inbox_lock);
    return packet;
}

static struct packet *queue_find(struct work_queue *queue) {
    struct work_pool *pool = queue->pool;
    struct packet *packet = queue_from_ring(queue);
    if (!packet) {
        /* Taking the whole stack is the only pop that is free of ABA. */
        if (!queue->backlog && ck_pr_load_ptr(&pool->shared.head)) {
            queue->backlog = ck_stack_batch_pop_upmc(&pool->shared);
        }
        packet = queue_from_backlog(queue);
    }
    size_t self = (size_t)(queue - pool->queues);
    for (size_t i = 1; !packet && i < pool->queue_count; i++) {
        packet = queue_from_ring(&pool->queues[(self + i) % pool->queue_count]);
    }
    return packet ? packet : pool_from_inbox(pool);
}

void work_queue_spill(struct work_queue *queue) {
    struct packet *empty = queue_empty_packet(queue);
    if (empty) {
        queue_publish(queue, queue->current);
        queue->current = empty;
    } else {
        pool_overflow(queue->pool, queue->current->words, queue->current->count);
        queue->current->count = 0;
    }
}

bool work_queue_refill(struct work_queue *queue) {
    struct packet *packet = queue_find(queue);
    if (packet) {
        ck_pr_fence_acquire();
        queue_discard(queue, queue->current);
        queue->current = packet;
    }
    return packet || pool_reload(queue->pool, queue->current);
}

bool work_queue_share(struct work_queue *queue) {
    struct packet *current = queue->current;
    if (ck_ring_size(&queue->ring) > 0 || overflow_count(&queue->pool->overflow)) {
        return true;
    }
    if (queue->backlog) {
        for (size_t i = 0; queue->backlog && i < RING_PACKETS / 2; i++) {
            queue_publish(queue, queue_from_backlog(queue));
        }
        return true;
    }
    struct packet *shared = current->count < MIN_WORDS_TO_SHARE ? NULL : queue_empty_packet(queue);
    if (!shared) {
        return false;
    }
    /* Every other word: the oldest ones of a depth-first trace stand for most of the work. */
    size_t kept = 0;
    for (size_t i = 0; i < current->count; i++) {
        if (i % 2) {
            current->words[kept++] = current->words[i];
        } else {
            shared->words[shared->count++] = current->words[i];
        }
    }
    current->count = kept;
    queue_publish(queue, shared);
    return true;
}

void work_queue_leave(struct work_queue *queue) {
    if (queue->current->count > 0) {
        work_queue_spill(queue);
    }
    while (queue->backlog) {
        queue_publish(queue, queue_from_backlog(queue));
    }
}

void work_pool_post(struct work_pool *pool, const uintptr_t *words, size_t count) {
    lock_acquire(&pool->inbox_lock);
    struct packet *packet = pool->inbox;
    for (size_t i = 0; i < count; i++) {
        if (!packet && !(packet = packet_new(pool))) {
            pool_overflow(pool, words + i, count - i);
            break;
        }
        packet->words[packet->count++] = words[i];
        if (packet->count == PACKET_WORDS) {
            ck_pr_fence_release();
            ck_stack_push_upmc(&pool->shared, &packet->link);
            packet = NULL;
        }
    }
    STORE(&pool->inbox, packet, RELAXED);
    lock_release(&pool->inbox_lock);
}

bool work_pool_has_work(struct work_pool *pool) {
    lock_acquire(&pool->inbox_lock);
    bool found =
        pool->inbox || ck_pr_load_ptr(&pool->shared.head) || overflow_count(&pool->overflow);
    lock_release(&pool->inbox_lock);
    for (unsigned i = 0; i < pool->queue_count; i++) {
        found |= ck_ring_size(&pool->queues[i].ring) > 0;
    }
    return found;
}

size_t work_pool_bytes(const struct work_pool *pool) {
    return area_bytes(&pool->arena) + LOAD(&pool->overflow.bytes, RELAXED);
}

static size_t pool_resident_bytes(const struct work_pool *pool) {
    return (RESIDENT_PACKETS + pool->queue_count) * sizeof(struct packet);
}

void work_pool_reset(struct work_pool *pool) {
    area_shrink(&pool->arena, pool_resident_bytes(pool));
    overflow_reset(&pool->overflow);
    pool->carved = 0;
    pool->inbox = NULL;
    ck_stack_init(&pool->shared);
    ck_stack_init(&pool->unused);
    for (unsigned i = 0; i < pool->queue_count; i++) {
        struct work_queue *queue = &pool->queues[i];
        *queue = (struct work_queue){.pool = pool, .current = packet_new(pool)};
        ck_ring_init(&queue->ring, RING_PACKETS);
    }
}

bool work_pool_init(struct work_pool *pool, unsigned workers, size_t max_bytes,
                    struct overflow overflow, uintptr_t first_word) {
    *pool =
        (struct work_pool){.queue_count = workers, .overflow = overflow, .first_word = first_word};
    lock_init(&pool->inbox_lock, LOCK_INBOX);
    lock_init(&pool->lock, LOCK_PACKETS);
    pool->queues = native_alloc(workers * sizeof *pool->queues);
    size_t resident = pool_resident_bytes(pool);
    if (!pool->queues || !area_init(&pool->arena, resident + max_bytes) ||
        !area_grow(&pool->arena, resident)) {
        return false;
    }
    work_pool_reset(pool);
    return true;
}

void work_pool_destroy(struct work_pool *pool) {
    area_destroy(&pool->arena);
    native_free(pool->queues);
}
