/* A graph that many threads mutate at random, beside a model of it in malloc memory.
 *
 * Each vertex has a shadow, which says what it must hold. A vertex's edges lead one level down, so
 * the graph's size is bounded however long the run; a vertex's payload points back at it. */
#ifndef TESTS_MODEL_H
#define TESTS_MODEL_H

#include "tests/support/fixture.h"

struct model;

/* The caller is attached to `heap`. The graph is `divisor` times smaller than usual, at most 16.
 * The mutators of a smaller one yield after each step, so that no cycle waits long for a CPU. */
struct model *model_new_shrunk(riffle_heap *heap, uint64_t seed, size_t divisor);

static inline struct model *model_new(riffle_heap *heap, uint64_t seed) {
    return model_new_shrunk(heap, seed, 1);
}

/* Attaches, takes random steps that each check what they touch, and detaches. Any thread. */
void model_mutate(struct model *model, uint64_t seed, unsigned steps);

/* Attaches, and a few times over takes vertices, hides its only pointers to them from any scan, and
 * reaches no safepoint for up to `longest` nanoseconds. Then it detaches. Any thread. */
void model_hide(struct model *model, uint64_t seed, uint64_t longest);

/* Compares the whole graph with the model. Nobody may be mutating. Gives the vertices seen. */
size_t model_check(struct model *model);

/* Also lets go of its roots. */
void model_free(struct model *model);

#endif
