/* Concurrency Kit's ck_ht with epochs. It allows one writer at a time, so the keys are dealt to
 * many tables, each with a lock, and each at its final size from the start. */
#define XXH_INLINE_ALL

#include <ck_epoch.h>
#include <ck_ht.h>
#include <ck_spinlock.h>
#include <stdlib.h>
#include <xxhash.h>

#include "memory/memory.h"
#include "tables/shared.h"

enum { SHARDS = 256, PUTS_PER_POLL = 256 };

struct node {
    ck_epoch_entry_t retired;
    struct key key;
    struct value value;
};

static struct shard {
    _Alignas(64) ck_ht_t table;
    _Alignas(64) ck_spinlock_t lock;
} shards[SHARDS];
static ck_epoch_t epoch;
static __thread ck_epoch_record_t *record;
static __thread unsigned put_count;

static void node_free(ck_epoch_entry_t *retired) {
    free(retired);
}

/* A map that a reader may still be using is left alone: there are few of them. */
static void map_free(void *map, size_t size, bool in_use) {
    (void)size;
    if (!in_use) {
        free(map);
    }
}

static void key_hash(ck_ht_hash_t *hash, const void *key, size_t size, uint64_t seed) {
    (void)seed;
    hash->value = XXH3_64bits(key, size);
}

void shared_create(size_t keys) {
    static struct ck_malloc allocator = {.malloc = malloc, .free = map_free};
    ck_epoch_init(&epoch);
    for (size_t i = 0; i < SHARDS; i++) {
        if (!ck_ht_init(&shards[i].table, CK_HT_MODE_BYTESTRING, key_hash, &allocator,
                        2 * keys / SHARDS + 2, 0)) {
            system_out_of_memory();
        }
    }
}

void shared_enter(void) {
    record = mem_checked(aligned_alloc(64, sizeof *record));
    ck_epoch_register(&epoch, record, NULL);
}

void shared_leave(void) {
    ck_epoch_barrier(record);
    ck_epoch_unregister(record);
}

static struct shard *shard_of(const struct key *key, ck_ht_hash_t *hash) {
    key_hash(hash, key, KEY_BYTES, 0);
    return &shards[hash->value >> 56];
}

uint64_t shared_get(const struct key *key) {
    ck_ht_hash_t hash;
    ck_ht_entry_t entry;
    struct shard *shard = shard_of(key, &hash);
    ck_ht_entry_key_set(&entry, key, KEY_BYTES);
    ck_epoch_begin(record, NULL);
    if (!ck_ht_get_spmc(&shard->table, hash, &entry)) {
        system_fail("a key is missing");
    }
    uint64_t word = ((struct node *)ck_ht_entry_value(&entry))->value.words[0];
    ck_epoch_end(record, NULL);
    return word;
}

void shared_put(const struct key *key, uint64_t first_word) {
    ck_ht_hash_t hash;
    ck_ht_entry_t entry;
    struct shard *shard = shard_of(key, &hash);
    struct node *node = mem_checked(malloc(sizeof *node));
    *node = (struct node){.key = *key, .value = {{first_word}}};
    ck_ht_entry_set(&entry, hash, &node->key, KEY_BYTES, node);
    ck_spinlock_lock(&shard->lock);
    bool done = ck_ht_set_spmc(&shard->table, hash, &entry);
    ck_spinlock_unlock(&shard->lock);
    struct node *old = done ? ck_ht_entry_value(&entry) : mem_checked(NULL);
    if (old && old != node) {
        ck_epoch_call(record, &old->retired, node_free);
    }
    if (++put_count % PUTS_PER_POLL == 0) {
        ck_epoch_poll(record);
    }
}
