/* A struct with a slot of each inexact kind, whose contents follow from one number. */
#ifndef TESTS_KEEPSAKE_H
#define TESTS_KEEPSAKE_H

#include "tests/support/fixture.h"

/* NaN boxing, with a bit above and three below the address left to the program. */
#define BOXED UINT64_C(0xfffc000000000000)
typedef RIFFLE_TAGGED(BOXED, BOXED) boxed_slot;

struct keepsake {
    uint64_t seed; /* 0: it is empty */
    boxed_slot word;
    RIFFLE_INNER_REF(unsigned char) inner;
    riffle_value_slot value;
    RIFFLE_CONSERVATIVE_WORD any;
};
RIFFLE_DECLARE_TYPE(keepsake_type, struct keepsake);

/* A word that refers to a new node with this value, and that node if the word is such a one. */
uint64_t boxed_new(uint64_t value);
struct node *boxed_node(uint64_t word);

void keepsake_fill(struct keepsake *keepsake, uint64_t seed);
bool keepsake_is_whole(const struct keepsake *keepsake, uint64_t seed);

#endif
