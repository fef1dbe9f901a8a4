/* riffle_table, which cannot be told its size in advance. */
#include <riffle/containers.h>

#include "memory/memory.h"
#include "tables/shared.h"

static RIFFLE_TYPE(value_type, struct value);
static RIFFLE_REF(riffle_table) table;

void shared_create(size_t keys) {
    (void)keys;
    system_check(riffle_root_add(mem_heap(), &table, 1), "riffle_root_add");
    riffle_store(&table, mem_checked(riffle_table_new(0)));
}

void shared_enter(void) {
}

void shared_leave(void) {
}

uint64_t shared_get(const struct key *key) {
    return ((const struct value *)riffle_table_get(riffle_load(&table), key, sizeof *key))
        ->words[0];
}

void shared_put(const struct key *key, uint64_t first_word) {
    struct value *value = MEM_NEW(value_type);
    value->words[0] = first_word;
    if (!riffle_table_put(riffle_load(&table), key, sizeof *key, value)) {
        system_out_of_memory();
    }
}
