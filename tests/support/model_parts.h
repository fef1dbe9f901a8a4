/* The inside of the model, for the files that take steps in it. */
#ifndef TESTS_MODEL_PARTS_H
#define TESTS_MODEL_PARTS_H

#include <riffle/containers.h>

#include "tests/support/keepsake.h"
#include "tests/support/model.h"

enum {
    EDGES = 3,
    LEVELS = 4,
    TOPS = 96,
    COUNTERS = 4,
    LOCKS = 61,
    KEPT = 8,
    KEEPSAKES = 2,
    NAMES = 600
};

struct shadow {
    struct shadow *edges[EDGES];
    struct shadow *acquaintance;
    bool finalized;
    unsigned level;
    uint64_t writes;
    uint32_t hash;
    unsigned bits;
    size_t payload_length;
    bool payload_is_refs;
    uint64_t keepsakes[KEEPSAKES];
    struct shadow *next; /* of all, for freeing */
};

typedef RIFFLE_REF(struct vertex) vertex_slot;
struct vertex {
    struct shadow *shadow;
    vertex_slot edges[EDGES];
    RIFFLE_REF32(void) payload;
    RIFFLE_WEAK_REF(struct vertex) acquaintance;
    RIFFLE_REF(riffle_ephemeron) note; /* about the acquaintance */
    struct keepsake keepsakes[KEEPSAKES];
    uint64_t writes;
};

/* The top vertices are in an array in the heap, or in roots. Each row has a lock of its own. */
struct row {
    pthread_mutex_t lock;
    struct shadow *shadows[TOPS];
};

struct model {
    riffle_heap *heap;
    size_t top_count, name_count; /* those in use */
    struct row rows[2];
    vertex_slot tops[TOPS];
    any_slot array;
    node_slot counters[COUNTERS]; /* boxed, and advanced by CAS with no lock */
    uint64_t increments;          /* atomic */
    riffle_handle *mailbox;       /* atomic */
    struct shadow *shadows;       /* atomic */
    struct vertex *offer;         /* pinned, for any thread to take under the lock */
    pthread_mutex_t offer_lock;
    pthread_mutex_t locks[LOCKS]; /* of the vertices, by shadow */

    /* Vertices by number, under the lock of that number. The weak tables may have lost any. */
    RIFFLE_REF(riffle_table) named, remembered;
    RIFFLE_REF(riffle_identity_table) remarks; /* from a vertex to a node that points back at it */
    struct shadow *names[NAMES];
    pthread_mutex_t name_locks[LOCKS];
};

struct mutator {
    struct model *model;
    uint64_t random;
    struct vertex **pinned; /* in malloc memory */
    struct shadow *pinned_shadows[KEPT];
};

static inline uint64_t draw(struct mutator *self, uint64_t bound) {
    return random_below(&self->random, bound);
}

static inline pthread_mutex_t *shadow_lock(struct model *model, const struct shadow *shadow) {
    return &model->locks[bits_mix((uintptr_t)shadow) % LOCKS];
}

static inline vertex_slot *row_slots(struct model *model, size_t row) {
    return row ? riffle_load(&model->array) : model->tops;
}

struct vertex *vertex_new(struct mutator *self, unsigned level);

/* Under the vertex's lock. No safepoint. */
void vertex_check(struct vertex *vertex);

/* Checks the vertex, and writes to it. */
void vertex_visit(struct mutator *self, struct vertex *vertex);

#endif
