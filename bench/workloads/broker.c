/* broker: every object waits in a queue, for anything from 10 to 200 MB of allocation.
 *
 * There are 256 linked queues, each with a lag of 100 to 2,000 messages. Each of 10,000,000 steps
 * appends a message of 40 to 640 bytes to a random queue. If that is then longer than its lag, its
 * oldest message leaves, and the checksum adds the last byte. Both counts are split between the
 * threads. About 100 MB are live. */
#include "harness/random.h"
#include "harness/threads.h"
#include "harness/workload.h"
#include "memory/memory.h"

struct message {
    MEM_REF(struct message) next;
    bytes_ref body;
    int size;
};
MEM_TYPE(message_type, struct message, next, body);

struct queue {
    MEM_REF(struct message) oldest, newest;
    uint32_t length, lag;
};
MEM_TYPE(queue_type, struct queue, oldest, newest);
typedef MEM_REF(struct queue) queue_ref;

static void queue_append(struct queue *queue, uint32_t r) {
    struct message *message = MEM_NEW(message_type);
    message->size = (int)(40 + r % 600);
    mem_store(&message->body, filled((size_t)message->size, r & 127));
    if (queue->length++) {
        mem_store(&mem_load(&queue->newest)->next, message);
    } else {
        mem_store(&queue->oldest, message);
    }
    mem_store(&queue->newest, message);
}

static uint64_t queue_take(struct queue *queue) {
    struct message *message = mem_load(&queue->oldest);
    mem_store(&queue->oldest, mem_load(&message->next));
    mem_store(&message->next, NULL);
    queue->length--;
    unsigned char *body = mem_load(&message->body);
    uint64_t last = body[message->size - 1];
    mem_free_array(body);
    MEM_FREE(message);
    return last;
}

static uint64_t broker_thread(const void *argument, unsigned index) {
    const struct config *config = argument;
    struct random random = random_for_thread(index);
    uint32_t count = config_objects(config, 256);
    queue_ref *queues = mem_new_refs(count);
    for (uint32_t i = 0; i < count; i++) {
        struct queue *queue = MEM_NEW(queue_type);
        queue->length = 0;
        queue->lag = 100 + random_next(&random) % 1900;
        mem_store(&queues[i], queue);
    }
    uint64_t sum = 0;
    for (uint32_t steps = config_operations(config, 10000000); steps > 0; steps--) {
        struct queue *queue = mem_load(&queues[random_next(&random) % count]);
        queue_append(queue, random_next(&random));
        sum += queue->length > queue->lag ? queue_take(queue) : 0;
    }
    return sum;
}

static uint64_t broker_run(const struct config *config) {
    return threads_sum(config->threads, broker_thread, config);
}

const struct workload broker_workload = {"broker", 400, MAX_THREADS, broker_run};
