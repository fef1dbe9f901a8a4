/* persistent: a search tree that is never changed in place, so that its nodes live for a middling
 * time.
 *
 * The tree has 2^18 - 1 keys. Each of 1,000,000 updates copies the path to a random key, which
 * makes a new version, and drops the version from 32,768 updates before. Every fourth also looks up
 * a key in a random one of the versions between. All three numbers are split between the threads.
 * With a malloc, nodes have reference counts. The checksum is the sum of the values looked up. */
#include "harness/random.h"
#include "harness/threads.h"
#include "harness/workload.h"
#include "memory/memory.h"

struct node {
    MEM_REF(struct node) left, right;
    uint32_t key, value;
#if MEM_BY_HAND
    size_t holders;
#endif
};
MEM_TYPE(node_type, struct node, left, right);

typedef MEM_REF(struct node) node_ref;

#if MEM_BY_HAND
/* Stores a node in a slot that holds none. */
static void slot_hold(node_ref *slot, struct node *node) {
    *slot = node;
    if (node) {
        node->holders++;
    }
}

static void node_release(struct node *node) {
    if (node && --node->holders == 0) {
        node_release(node->left);
        node_release(node->right);
        MEM_FREE(node);
    }
}
#else
#define slot_hold mem_store
#define node_release(node) ((void)(node))
#endif

static struct node *node_create(struct node *left, struct node *right, uint32_t key,
                                uint32_t value) {
    struct node *node = MEM_NEW(node_type);
    slot_hold(&node->left, left);
    slot_hold(&node->right, right);
    node->key = key;
    node->value = value;
    return node;
}

static struct node *tree_build(uint32_t first_key, uint32_t count) {
    if (count == 0) {
        return NULL;
    }
    uint32_t key = first_key + count / 2;
    struct node *left = tree_build(first_key, count / 2);
    struct node *right = tree_build(key + 1, count - count / 2 - 1);
    return node_create(left, right, key, key & 127);
}

/* Gives a tree that differs only in the value of `key`, and shares all but the path to it. */
static struct node *tree_with(struct node *node, uint32_t key, uint32_t value) {
    struct node *left = mem_load(&node->left);
    struct node *right = mem_load(&node->right);
    if (key < node->key) {
        left = tree_with(left, key, value);
    } else if (key > node->key) {
        right = tree_with(right, key, value);
    }
    return node_create(left, right, node->key, key == node->key ? value : node->value);
}

static uint32_t tree_find(struct node *node, uint32_t key) {
    while (key != node->key) {
        node = mem_load(key < node->key ? &node->left : &node->right);
    }
    return node->value;
}

static uint64_t persistent_thread(const void *argument, unsigned index) {
    const struct config *config = argument;
    struct random random = random_for_thread(index);
    uint32_t keys = config_objects(config, (1 << 18) - 1);
    uint32_t kept = config_objects(config, 32768);
    node_ref *versions = mem_new_refs(kept);
    struct node *tree = tree_build(0, keys);
    for (uint32_t i = 0; i < kept; i++) {
        slot_hold(&versions[i], tree);
    }
    uint64_t sum = 0;
    for (uint32_t i = 0, updates = config_operations(config, 1000000); i < updates; i++) {
        tree = tree_with(tree, random_next(&random) % keys, i & 127);
        struct node *oldest = mem_load(&versions[i % kept]);
        slot_hold(&versions[i % kept], tree);
        node_release(oldest);
        if (i % 4 == 0) {
            struct node *version = mem_load(&versions[random_next(&random) % kept]);
            sum += tree_find(version, random_next(&random) % keys);
        }
    }
    return sum;
}

static uint64_t persistent_run(const struct config *config) {
    return threads_sum(config->threads, persistent_thread, config);
}

const struct workload persistent_workload = {"persistent", 128, MAX_THREADS, persistent_run};
