#include "workloads/table.h"

enum { KEY_BYTES = 24, TOKENS_PER_REQUEST = 32 };

struct entry {
    bytes_ref key, value;
    size_t value_size;
};
MEM_TYPE(entry_type, struct entry, key, value);

struct token {
    MEM_REF(struct token) next;
    bytes_ref text;
};
MEM_TYPE(token_type, struct token, next, text);

static struct entry *entry_create(struct random *random) {
    uint32_t r = random_next(random);
    struct entry *entry = MEM_NEW(entry_type);
    entry->value_size = 32 + r % 481;
    mem_store(&entry->key, filled(KEY_BYTES, r & 127));
    mem_store(&entry->value, filled(entry->value_size, r >> 8 & 127));
    return entry;
}

struct table table_fill(uint32_t slots, unsigned thread_index) {
    struct table table = {mem_new_refs(slots), slots, random_for_thread(thread_index)};
    for (uint32_t i = 0; i < slots; i++) {
        mem_store(&table.entries[i], entry_create(&table.random));
    }
    return table;
}

static entry_ref *table_pick(struct table *table) {
    return &table->entries[random_next(&table->random) % table->slots];
}

void table_replace(struct table *table) {
    entry_ref *slot = table_pick(table);
    if (MEM_BY_HAND) {
        struct entry *old = mem_load(slot);
        mem_free_array(mem_load(&old->key));
        mem_free_array(mem_load(&old->value));
        MEM_FREE(old);
    }
    mem_store(slot, entry_create(&table->random));
}

static uint64_t table_request(struct table *table) {
    struct token *tokens = NULL;
    for (int i = 0; i < TOKENS_PER_REQUEST; i++) {
        uint32_t r = random_next(&table->random);
        struct token *token = MEM_NEW(token_type);
        mem_store(&token->next, tokens);
        mem_store(&token->text, filled(8 + r % 57, r & 127));
        tokens = token;
    }

    uint64_t sum = 0;
    for (int i = 0; i < 2; i++) {
        struct entry *entry = mem_load(table_pick(table));
        sum += mem_load(&entry->key)[0];
        sum += mem_load(&entry->value)[entry->value_size - 1];
    }
    if (random_next(&table->random) % 4 == 0) {
        table_replace(table);
    }

    while (tokens) {
        struct token *token = tokens;
        unsigned char *text = mem_load(&token->text);
        sum += text[7];
        tokens = mem_load(&token->next);
        mem_free_array(text);
        MEM_FREE(token);
    }
    return sum;
}

uint64_t table_serve(struct table *table, uint32_t count) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        sum += table_request(table);
    }
    return sum;
}

uint64_t table_serve_paced(struct table *table, struct pace pace, struct latencies latencies) {
    uint64_t sum = 0;
    uint64_t due = system_now_ns();
    for (size_t i = 0; i < latencies.count; i++) {
        due += pace.interval_ns;
        if (pace.sleeps && system_now_ns() < due) {
            mem_blocking_begin();
            system_sleep_until(due);
            mem_blocking_end();
        }
        while (system_now_ns() < due) {
            mem_poll();
        }
        sum += table_request(table);
        latencies_set(latencies, i, system_now_ns() - due);
    }
    return sum;
}
