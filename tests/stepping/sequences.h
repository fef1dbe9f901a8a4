/* The inline sequences of riffle.h, each in a function of its own. sequences.c is built once for
 * each compiler and level of optimisation, and each build registers its table. */
#ifndef TESTS_STEPPING_SEQUENCES_H
#define TESTS_STEPPING_SEQUENCES_H

#include <riffle.h>

struct node;

/* Tags both above and below the address. */
#define NODE_TAGS UINT64_C(0xfffc000000000005)

/* How far into its node an inner slot points. */
#define INNER_OFFSET 17

struct holder {
    RIFFLE_REF(struct node) wide;
    RIFFLE_REF32(struct node) narrow;
    RIFFLE_WEAK_REF(struct node) weak;
    RIFFLE_TAGGED(NODE_TAGS, NODE_TAGS) tagged;
    RIFFLE_INNER_REF(char) inner;
    RIFFLE_CONSERVATIVE_WORD any;
};

static inline uint64_t word_of_node(const struct node *node) {
    return (uintptr_t)node | NODE_TAGS;
}

static inline struct node *node_of_word(uint64_t word) {
    return (struct node *)(word & ~NODE_TAGS);
}

static inline char *inside_node(struct node *node) {
    return (char *)node + INNER_OFFSET;
}

struct box {
    RIFFLE_REF(struct node) wide;
    RIFFLE_REF(struct node) tail[];
};

extern riffle_type holder_type, box_type;

enum effect {
    GIVES_LOADED, /* gives what a slot of the holder held */
    STORES_WIDE,  /* stores the value in that slot of the holder, and gives NULL */
    STORES_NARROW,
    STORES_TAGGED,
    STORES_CONSERVATIVE,
    STORES_INNER,
    GIVES_BOXED, /* gives a new object whose first slot holds the value */
    GIVES_VALUE
};

struct sequence {
    const char *name;
    enum effect effect;
    void *(*run)(struct holder *holder, struct node *value);
};

/* The table ends with a sequence that has no name. */
void sequences_register(const char *build, const struct sequence *table);

#endif
