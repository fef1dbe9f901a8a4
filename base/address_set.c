#include "base/address_set.h"

#include <string.h>

#include "base/native.h"

/* Enough for what most stacks hold. A power of two. */
#define LEAST_CAPACITY 16

/* A hash table with twice as many entries follows the blocks. Each is 0, or 1 + a block's place. */
static uint32_t *set_index(const struct address_set *set) {
    return (uint32_t *)(set->blocks + set->capacity);
}

static uint32_t *index_probe(const struct address_set *set, uintptr_t start) {
    for (size_t i = bits_mix(start);; i++) {
        uint32_t *entry = &set_index(set)[i & (2 * set->capacity - 1)];
        if (!*entry || set->blocks[*entry - 1].start == start) {
            return entry;
        }
    }
}

static void index_rebuild(struct address_set *set) {
    memset(set_index(set), 0, 2 * set->capacity * sizeof(uint32_t));
    for (size_t i = 0; i < set->count; i++) {
        *index_probe(set, set->blocks[i].start) = (uint32_t)i + 1;
    }
}

/* The pointer changes before the old blocks are freed, for the child of a fork on another thread.
 */
static bool set_resize(struct address_set *set, size_t capacity) {
    struct address_block *blocks = native_alloc(address_set_bytes(capacity));
    if (blocks) {
        if (set->count) {
            memcpy(blocks, set->blocks, set->count * sizeof *blocks);
        }
        set->capacity = capacity;
        native_free(EXCHANGE(&set->blocks, blocks, RELEASE));
        index_rebuild(set);
    }
    return blocks != NULL;
}

static struct address_block *block_of(struct address_set *set, uintptr_t start) {
    if (set->count && set->blocks[set->count - 1].start == start) {
        return &set->blocks[set->count - 1];
    }
    while (set->count == set->capacity &&
           !set_resize(set, size_max(2 * set->capacity, LEAST_CAPACITY))) {
        native_await_memory();
    }
    uint32_t *entry = index_probe(set, start);
    if (!*entry) {
        set->blocks[set->count++] = (struct address_block){.start = start};
        *entry = (uint32_t)set->count;
    }
    return &set->blocks[*entry - 1];
}

void address_set_clear(struct address_set *set) {
    if (set->blocks) {
        set->count = set->capacity = 0;
        native_free(EXCHANGE(&set->blocks, NULL, RELEASE));
    }
}

static void block_flip(struct address_block *block, uintptr_t address, bool on) {
    size_t bit = (address - block->start) / sizeof address;
    uint64_t mask = UINT64_C(1) << bit % 64;
    block->bits[bit / 64] = on ? block->bits[bit / 64] | mask : block->bits[bit / 64] & ~mask;
}

void address_set_add(struct address_set *set, uintptr_t address) {
    block_flip(block_of(set, align_down(address, ADDRESS_BLOCK_SIZE)), address, true);
}

void address_set_add_all(struct address_set *set, const struct address_set *other) {
    for (size_t i = 0; i < other->count; i++) {
        struct address_block *block = block_of(set, other->blocks[i].start);
        for (size_t word = 0; word < ADDRESS_BLOCK_WORDS; word++) {
            block->bits[word] |= other->blocks[i].bits[word];
        }
    }
}

void address_set_take_all(struct address_set *set, struct address_set *other) {
    address_set_add_all(set, other);
    address_set_clear(other);
}

void address_set_sift(struct address_set *set, bool (*stays)(void *argument, uintptr_t address),
                      void *argument) {
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct address_block block = set->blocks[i];
        bool any = false;
        for (uintptr_t address; (address = address_block_take(&set->blocks[i])) != 0;) {
            bool kept = stays(argument, address);
            block_flip(&block, address, kept);
            any |= kept;
        }
        set->blocks[count] = block;
        count += any;
    }
    bool shrunk = count < set->count;
    set->count = count;
    if (!count) {
        address_set_clear(set);
    } else if (shrunk &&
               (count > set->capacity / 4 || !set_resize(set, (size_t)2 << floor_log2(count)))) {
        index_rebuild(set);
    }
}
