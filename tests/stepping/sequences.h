/* The inline sequences of riffle.h, each in a function of its own. sequences.c is built once for
 * each compiler and level of optimisation, and each build registers its table. */
#ifndef TESTS_STEPPING_SEQUENCES_H
#define TESTS_STEPPING_SEQUENCES_H

#include <riffle.h>

struct node;

struct holder {
    RIFFLE_REF(struct node) wide;
    RIFFLE_REF32(struct node) narrow;
    RIFFLE_WEAK_REF(struct node) weak;
};

struct box {
    RIFFLE_REF(struct node) wide;
    RIFFLE_REF(struct node) tail[];
};

extern riffle_type holder_type, box_type;

enum effect {
    GIVES_LOADED, /* gives what a slot of the holder held */
    STORES_WIDE,  /* stores the value in that slot of the holder, and gives NULL */
    STORES_NARROW,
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
