#include "tests/support/keepsake.h"

#include <string.h>

RIFFLE_TYPE(keepsake_type, struct keepsake, word, inner, value, any);

static uint64_t box_of(uint64_t value) {
    return BOXED | (value & 3) << 47 | (value >> 2 & 7);
}

uint64_t boxed_new(uint64_t value) {
    return box_of(value) | (uintptr_t)node_new((long)value, NULL);
}

struct node *boxed_node(uint64_t word) {
    struct node *node =
        (word & BOXED) == BOXED ? (struct node *)(word & RIFFLE_ADDRESS_BITS_) : NULL;
    return node && (word & ~RIFFLE_ADDRESS_BITS_) == box_of((uint64_t)node->value) ? node : NULL;
}

static size_t bytes_length(uint64_t seed) {
    return bits_mix(seed) % 512 == 0 ? 40 * KB : bits_mix(seed) % 100 + 1;
}

/* From the first byte to just past the last. */
static size_t inner_offset(uint64_t seed) {
    return bits_mix(seed + 1) % (bytes_length(seed) + 1);
}

/* Every fourth keepsake holds a number in each tagged slot, and every other one no inner slot. In
 * every eighth, the conservative word is a pointer. */
void keepsake_fill(struct keepsake *keepsake, uint64_t seed) {
    uint64_t word = seed % 4 ? boxed_new(seed) : seed >> 1;
    if (seed % 3) {
        riffle_store_word(&keepsake->word, word);
    } else {
        REQUIRE(riffle_cas_word(&keepsake->word, riffle_load_word(&keepsake->word), word));
    }
    unsigned char *inner = NULL;
    if (seed % 2) {
        inner = riffle_fix((unsigned char *)riffle_new_bytes(bytes_length(seed)));
        REQUIRE(inner);
        memset(inner, (unsigned char)seed, bytes_length(seed));
        inner += inner_offset(seed);
    }
    (void)riffle_exchange(&keepsake->inner, inner);
    riffle_store_value(&keepsake->value, seed % 4
                                             ? riffle_value_of_reference(node_new((long)seed, NULL))
                                             : riffle_value_of_double((double)seed));
    riffle_store_word(&keepsake->any,
                      seed % 8 == 3 ? (uintptr_t)&node_new((long)seed, NULL)->value : seed);
    keepsake->seed = seed;
}

static bool inner_is_whole(const unsigned char *inner, uint64_t seed) {
    const unsigned char *bytes = inner - inner_offset(seed);
    return riffle_base(inner) == bytes && riffle_length(bytes) == bytes_length(seed) &&
           bytes[0] == (unsigned char)seed && bytes[bytes_length(seed) - 1] == (unsigned char)seed;
}

bool keepsake_is_whole(const struct keepsake *keepsake, uint64_t seed) {
    uint64_t word = riffle_load_word(&keepsake->word);
    const unsigned char *inner = riffle_load(&keepsake->inner);
    riffle_value value = riffle_load_value(&keepsake->value);
    if (keepsake->seed != seed || (seed % 2 ? !inner_is_whole(inner, seed) : inner != NULL)) {
        return false;
    }
    uint64_t any = riffle_load_word(&keepsake->any);
    if ((seed % 8 == 3 ? *(const uint64_t *)any : any) != seed) {
        return false;
    }
    if (seed % 4 == 0) {
        return word == seed >> 1 && riffle_value_double(value) == (double)seed;
    }
    const struct node *node = riffle_value_reference(value);
    return boxed_node(word) && boxed_node(word)->value == (long)seed && node->value == (long)seed;
}
