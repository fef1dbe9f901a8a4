/* liburcu's cds_lfht at its best: the flavour whose readers do nothing, inlined, at its final size
 * from the start, and with the key and the value in the node. */
#define _LGPL_SOURCE /* NOLINT(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
#define XXH_INLINE_ALL

#include <stdlib.h>
#include <urcu/rculfhash.h>
#include <urcu/urcu-qsbr.h>
#include <xxhash.h>

#include "memory/memory.h"
#include "tables/shared.h"

/* Fewer frees nodes sooner, and costs more fences. */
enum { OPERATIONS_PER_QUIESCENCE = 256 };

struct node {
    struct cds_lfht_node link;
    struct key key;
    struct value value;
    struct rcu_head retired;
};

static struct cds_lfht *table;
static __thread unsigned operations;

void shared_create(size_t keys) {
    size_t buckets = (size_t)1 << (64 - __builtin_clzl(keys | 1));
    table = mem_checked(cds_lfht_new_flavor(buckets, buckets, 0, 0, &urcu_qsbr_flavor, NULL));
}

void shared_enter(void) {
    urcu_qsbr_register_thread();
}

void shared_leave(void) {
    urcu_qsbr_unregister_thread();
}

static int node_matches(struct cds_lfht_node *link, const void *key) {
    return memcmp(&((struct node *)link)->key, key, KEY_BYTES) == 0;
}

static void node_free(struct rcu_head *retired) {
    free(caa_container_of(retired, struct node, retired));
}

static void operation_end(void) {
    if (++operations % OPERATIONS_PER_QUIESCENCE == 0) {
        urcu_qsbr_quiescent_state();
    }
}

uint64_t shared_get(const struct key *key) {
    struct cds_lfht_iter found;
    cds_lfht_lookup(table, XXH3_64bits(key, KEY_BYTES), node_matches, key, &found);
    uint64_t word = ((struct node *)cds_lfht_iter_get_node(&found))->value.words[0];
    operation_end();
    return word;
}

void shared_put(const struct key *key, uint64_t first_word) {
    struct node *node = mem_checked(malloc(sizeof *node));
    *node = (struct node){.key = *key, .value = {{first_word}}};
    struct node *old = (struct node *)cds_lfht_add_replace(table, XXH3_64bits(key, KEY_BYTES),
                                                           node_matches, key, &node->link);
    if (old) {
        urcu_qsbr_call_rcu(&old->retired, node_free);
    }
    operation_end();
}
