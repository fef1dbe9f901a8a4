/* A set of aligned addresses, as a bitmap for each small block that has any. It takes some tens of
 * bytes for an address that lies alone, and about 3% of a range that is full of them.
 *
 * A zeroed set is empty. It has no lock. If the process is out of memory, adding waits for some. */
#ifndef BASE_ADDRESS_SET_H
#define BASE_ADDRESS_SET_H

#include "os/util.h"

/* More makes a dense set smaller, and a sparse one larger. A power of two. */
#define ADDRESS_BLOCK_WORDS 4
#define ADDRESS_BLOCK_SIZE (ADDRESS_BLOCK_WORDS * 64 * sizeof(uintptr_t))

struct address_block {
    uintptr_t start;
    uint64_t bits[ADDRESS_BLOCK_WORDS];
};

struct address_set {
    struct address_block *blocks; /* in the order of their first addresses' arrival */
    size_t count, capacity;
};

/* What a set of this capacity takes: the blocks, and then an index with two entries for each. */
static inline size_t address_set_bytes(size_t capacity) {
    return capacity * (sizeof(struct address_block) + 2 * sizeof(uint32_t));
}

/* Leaves it empty. */
void address_set_clear(struct address_set *set);

void address_set_add(struct address_set *set, uintptr_t address);
void address_set_add_all(struct address_set *set, const struct address_set *other);

/* The same, and leaves `other` empty. */
void address_set_take_all(struct address_set *set, struct address_set *other);

/* Removes the addresses for which `stays` gives false. It needs no memory. */
void address_set_sift(struct address_set *set, bool (*stays)(void *argument, uintptr_t address),
                      void *argument);

/* Takes the lowest address out of a block, or gives 0 if there is none. */
static inline uintptr_t address_block_take(struct address_block *block) {
    for (size_t i = 0; i < ADDRESS_BLOCK_WORDS; i++) {
        if (block->bits[i]) {
            size_t bit = i * 64 + (size_t)__builtin_ctzl(block->bits[i]);
            block->bits[i] &= block->bits[i] - 1;
            return block->start + bit * sizeof(uintptr_t);
        }
    }
    return 0;
}

#endif
