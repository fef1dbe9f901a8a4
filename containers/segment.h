/* A segment of a table: a small hash table with linear probing, for the keys whose hashes share
 * their first `depth` bits. Writers lock it, and readers do not.
 *
 * An entry stays in its cell until it is removed. Its label is its key's hash and a serial number,
 * which the segment gives out only once. A writer sets the label last when it fills a cell, and
 * first when it empties one. So a reader that finds the same label before and after it has read the
 * key and the value knows that the two belong together. Without that second look:
 *
 *     reader of key A                  writer
 *     finds A in a cell
 *                                      removes A, and puts B in that cell
 *     loads the value, which is B's
 *
 * A label that has changed means that the key was absent at some moment of the call, so a reader
 * never tries again. The bits that follow `depth` choose the first cell to probe, which keeps the
 * cells nearly in the order of their labels. Iteration follows that order. */
#ifndef CONTAINERS_SEGMENT_H
#define CONTAINERS_SEGMENT_H

#include <riffle/containers.h>
#include <string.h>

#include "concurrent/barriers.h"
#include "os/sanitizers.h"
#include "threads/latch.h"

/* Beside the public flags of a table. */
#define TABLE_BY_IDENTITY 4U
#define TABLE_WEAK ((unsigned)RIFFLE_TABLE_WEAK_VALUES | RIFFLE_TABLE_WEAK_KEYS)

/*     63                  17   16   15      0
 *     |         hash        |  1  |  serial  |       or LABEL_EMPTY, or LABEL_REMOVED */
#define LABEL_EMPTY 0
#define LABEL_REMOVED 1 /* a probe goes on past it */
#define LABEL_SERIAL UINT64_C(0xffff)
#define LABEL_IN_USE (LABEL_SERIAL + 1)

/* Together they use no more bits than the hash has. */
#define SEGMENT_MAX_DEPTH 32
#define SEGMENT_MAX_CAPACITY ((size_t)1 << 15)

struct key {
    const void *data; /* the bytes, or the object */
    size_t size;
    uint64_t hash; /* a label with serial 0 */
};

struct cell {
    uint64_t label; /* atomic */
    slot_t key;     /* a byte array, or the object */
    slot_t value;   /* if only keys are weak, an ephemeron that holds the value */
};

struct segment {
    unsigned depth, flags;      /* constant; the flags are the table's */
    char apart[CACHE_LINE - 8]; /* keeps what writers change out of the line that readers need */
    unsigned latch;             /* atomic; guards the rest */
    unsigned count;             /* atomic, so that it can be estimated without the latch */
    unsigned used;              /* the cells that are not LABEL_EMPTY */
    unsigned serial;            /* the next to give out */
    uint64_t shed_at;           /* how many collections had ended when it last shed its dead */
    struct cell cells[];        /* a power of two */
};

static inline bool flags_want_ephemerons(unsigned flags) {
    return (flags & TABLE_WEAK) == RIFFLE_TABLE_WEAK_KEYS;
}

ALWAYS_INLINE void *cell_load(const slot_t *slot, bool weak) {
    void *object = UNLIKELY(weak) ? riffle_load_(slot, SLOT_WEAK) : riffle_load_(slot, SLOT_WIDE);
    sanitizer_acquire(slot);
    return object;
}

ALWAYS_INLINE void cell_store(slot_t *slot, bool weak, const void *object) {
    sanitizer_release(slot);
    riffle_store_(slot, weak ? SLOT_WEAK : SLOT_WIDE, object);
}

ALWAYS_INLINE void *cell_key(const struct cell *cell, unsigned flags) {
    return cell_load(&cell->key, flags & RIFFLE_TABLE_WEAK_KEYS);
}

/* NULL if the value has died, or if the cell no longer has that label. */
ALWAYS_INLINE void *cell_value(const struct cell *cell, unsigned flags, uint64_t label) {
    void *value = cell_load(&cell->value, flags & RIFFLE_TABLE_WEAK_VALUES);
    if (UNLIKELY(LOAD(&cell->label, ACQUIRE) != label)) {
        return NULL;
    }
    return UNLIKELY(flags_want_ephemerons(flags)) ? riffle_ephemeron_value(value) : value;
}

/* It keeps neither the key nor the value alive. */
static inline bool cell_is_dead(const struct cell *cell, unsigned flags) {
    return ((flags & RIFFLE_TABLE_WEAK_KEYS) && barrier_weak_is_cleared(&cell->key, SLOT_WEAK)) ||
           ((flags & RIFFLE_TABLE_WEAK_VALUES) && barrier_weak_is_cleared(&cell->value, SLOT_WEAK));
}

ALWAYS_INLINE bool cell_has_key(const struct cell *cell, unsigned flags, struct key key) {
    const void *own = cell_key(cell, flags);
    if (flags & TABLE_BY_IDENTITY) {
        return own && own == key.data;
    }
    return own && riffle_length(own) == key.size && memcmp(own, key.data, key.size) == 0;
}

static inline size_t segment_capacity(const struct segment *segment) {
    return riffle_length(segment);
}

/* The index at which a probe for that label starts. */
static inline size_t segment_home(const struct segment *segment, uint64_t label) {
    return (label << segment->depth >> 32) * segment_capacity(segment) >> 32;
}

/* The last label in the range of the segment that covers `label`. */
static inline uint64_t segment_last_label(const struct segment *segment, uint64_t label) {
    return label | UINT64_MAX >> segment->depth;
}

/* A cell, and the label that it had when it was found. */
struct finding {
    struct cell *cell; /* or NULL */
    uint64_t label;
};

ALWAYS_INLINE struct finding segment_find(struct segment *segment, unsigned flags, struct key key) {
    size_t mask = segment_capacity(segment) - 1;
    for (size_t i = segment_home(segment, key.hash);; i = (i + 1) & mask) {
        struct cell *cell = &segment->cells[i];
        uint64_t label = LOAD(&cell->label, ACQUIRE);
        if ((label & ~LABEL_SERIAL) == key.hash) {
            /* So that the caller's miss on the value overlaps with ours on the key. */
            __builtin_prefetch((const void *)LOAD(&cell->value, RELAXED));
            if (LIKELY(cell_has_key(cell, flags, key))) {
                return (struct finding){cell, label};
            }
        }
        if (label == LABEL_EMPTY) {
            return (struct finding){NULL, LABEL_EMPTY};
        }
    }
}

/* The entry with the least label that is not below `from`, which the segment covers. */
struct finding segment_find_from(struct segment *segment, uint64_t from);

/* How many labels have that bit set. An estimate without the latch. */
size_t segment_count_with(const struct segment *segment, uint64_t bit);

/* The capacity that holds `count` entries and leaves room for half as many again. */
size_t segment_capacity_for(size_t count);

/* An empty segment whose latch is held, or NULL with errno set. A safepoint. */
struct segment *segment_new(unsigned flags, unsigned depth, size_t capacity);

/* The rest need the latch. */

/* Adds a key that is absent. Gives false if the segment must be rebuilt first. */
bool segment_insert(struct segment *segment, uint64_t hash, const void *key, const void *value);

void segment_erase(struct segment *segment, struct cell *cell);

/* Erases the entries whose key or value has died. */
void segment_shed(struct segment *segment);

/* Copies each entry to `to[1]` if its label has `bit`, and else to `to[0]`; no other thread can see
 * those yet. Gives false if they do not fit. It keeps nothing weak alive. */
bool segment_copy(const struct segment *from, struct segment *const to[2], uint64_t bit);

#endif
