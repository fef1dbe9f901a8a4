#include "base/work_queue.h"

#include "base/native.h"
#include "base/report.h"
#include "os/pages.h"

/* Packets that stay resident between collections. More saves page faults in deep traces. */
#define RESIDENT_PACKETS 128

/* Sharing fewer words costs more in wake-ups than it gains. */
#define MIN_WORDS_TO_SHARE 4

static struct packet *packet_new(struct work_pool *pool) {
    lock_acquire(&pool->lock);
    struct packet *packet = (struct packet *)ck_stack_pop_npsc(&pool->unused);
    if (!packet) {
        CHECK(pool->carved < pool->capacity, "more work is queued than the heap has objects");
        packet = &pool->arena[pool->carved++];
    }
    lock_release(&pool->lock);
    packet->count = 0;
    return packet;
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
    queue_publish(queue, queue->current);
    queue->current = queue_empty_packet(queue);
}

bool work_queue_refill(struct work_queue *queue) {
    struct packet *packet = queue_find(queue);
    if (packet) {
        ck_pr_fence_acquire();
        queue_discard(queue, queue->current);
        queue->current = packet;
    }
    return packet != NULL;
}

bool work_queue_share(struct work_queue *queue) {
    struct packet *current = queue->current;
    if (ck_ring_size(&queue->ring) > 0) {
        return true;
    }
    if (queue->backlog) {
        for (size_t i = 0; queue->backlog && i < RING_PACKETS / 2; i++) {
            queue_publish(queue, queue_from_backlog(queue));
        }
        return true;
    }
    if (current->count < MIN_WORDS_TO_SHARE) {
        return false;
    }
    /* Every other word: the oldest ones of a depth-first trace stand for most of the work. */
    struct packet *shared = queue_empty_packet(queue);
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
        if (!packet) {
            packet = packet_new(pool);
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
    bool found = pool->inbox || ck_pr_load_ptr(&pool->shared.head);
    lock_release(&pool->inbox_lock);
    for (unsigned i = 0; i < pool->queue_count; i++) {
        found |= ck_ring_size(&pool->queues[i].ring) > 0;
    }
    return found;
}

void work_pool_reset(struct work_pool *pool) {
    size_t resident = RESIDENT_PACKETS + pool->queue_count;
    pages_release(pool->arena + resident,
                  size_less(pool->carved, resident) * sizeof(struct packet));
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

bool work_pool_init(struct work_pool *pool, unsigned workers, size_t max_words) {
    /* Part-filled packets: a worker takes one for each that it leaves, so they stay few. */
    size_t part_filled = (size_t)workers * 4 * RING_PACKETS;
    *pool = (struct work_pool){
        .queue_count = workers,
        .capacity = max_words / PACKET_WORDS + part_filled + RESIDENT_PACKETS,
    };
    lock_init(&pool->inbox_lock, LOCK_INBOX);
    lock_init(&pool->lock, LOCK_PACKETS);
    pool->queues = native_alloc(workers * sizeof *pool->queues);
    pool->arena = pages_reserve(pool->capacity * sizeof(struct packet));
    if (!pool->queues || !pool->arena) {
        return false;
    }
    work_pool_reset(pool);
    return true;
}

void work_pool_destroy(struct work_pool *pool) {
    pages_unreserve(pool->arena, pool->capacity * sizeof(struct packet));
    native_free(pool->queues);
}
