#include "containers/segment.h"

#include <errno.h>

#define MIN_CAPACITY 4

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names. */
#define SEGMENT_TYPE(name, KEY_SLOT, VALUE_SLOT)                                                   \
    struct name##_cell {                                                                           \
        uint64_t label;                                                                            \
        KEY_SLOT(void) key;                                                                        \
        VALUE_SLOT(void) value;                                                                    \
    };                                                                                             \
    static RIFFLE_TYPE(name##_cell_type, struct name##_cell, key, value);                          \
    typedef struct {                                                                               \
        char head[offsetof(struct segment, cells)];                                                \
        struct name##_cell cells[];                                                                \
    } name;                                                                                        \
    static RIFFLE_TYPE_WITH_STRUCTS(name##_type, cells, name##_cell_type, name)
/* NOLINTEND(bugprone-macro-parentheses) */

SEGMENT_TYPE(riffle_table_segment, RIFFLE_REF, RIFFLE_REF);
SEGMENT_TYPE(riffle_weak_values_segment, RIFFLE_REF, RIFFLE_WEAK_REF);
SEGMENT_TYPE(riffle_weak_keys_segment, RIFFLE_WEAK_REF, RIFFLE_REF);
SEGMENT_TYPE(riffle_weak_pairs_segment, RIFFLE_WEAK_REF, RIFFLE_WEAK_REF);

static riffle_type *const types_by_flags[TABLE_WEAK + 1] = {
    [0] = &riffle_table_segment_type,
    [RIFFLE_TABLE_WEAK_VALUES] = &riffle_weak_values_segment_type,
    [RIFFLE_TABLE_WEAK_KEYS] = &riffle_weak_keys_segment_type,
    [TABLE_WEAK] = &riffle_weak_pairs_segment_type,
};

static struct cell *segment_cell(struct segment *segment, size_t index) {
    return &segment->cells[index & (segment_capacity(segment) - 1)];
}

/* An entry lies at or after its home, with no empty cell in between. So once the search has passed
 * the home of its best find and met an empty cell, it has seen every lesser label. */
struct finding segment_find_from(struct segment *segment, uint64_t from) {
    struct finding best = {NULL, UINT64_MAX};
    size_t enough = segment_capacity(segment);
    for (size_t i = segment_home(segment, from);; i++) {
        struct cell *cell = segment_cell(segment, i);
        uint64_t label = LOAD(&cell->label, ACQUIRE);
        if (label == LABEL_EMPTY && i >= enough) {
            return best;
        }
        if ((label & LABEL_IN_USE) && label >= from && label < best.label) {
            best = (struct finding){cell, label};
            enough = segment_home(segment, label);
        }
    }
}

size_t segment_count_with(const struct segment *segment, uint64_t bit) {
    size_t count = 0;
    for (size_t i = segment_capacity(segment); i-- > 0;) {
        count += (LOAD(&segment->cells[i].label, RELAXED) & bit) != 0;
    }
    return count;
}

size_t segment_capacity_for(size_t count) {
    return 2 * count <= MIN_CAPACITY ? MIN_CAPACITY : (size_t)2 << floor_log2(2 * count - 1);
}

struct segment *segment_new(unsigned flags, unsigned depth, size_t capacity) {
    if (capacity > SEGMENT_MAX_CAPACITY) { /* thousands of keys have the same hash */
        errno = ENOMEM;
        return NULL;
    }
    struct segment *segment = riffle_new_flex(types_by_flags[flags & TABLE_WEAK], capacity);
    if (segment) {
        segment->depth = depth;
        segment->flags = flags;
        segment->latch = LATCH_TAKEN;
    }
    return segment;
}

/* Counts a new entry in a cell that has none, unless that would leave too few cells empty. */
static bool segment_occupy(struct segment *segment, const struct cell *cell) {
    if (cell->label == LABEL_EMPTY) {
        if (segment->used >= segment_capacity(segment) / 4 * 3) {
            return false;
        }
        segment->used++;
    }
    STORE(&segment->count, segment->count + 1, RELAXED);
    return true;
}

/* The first vacant cell for a label, or NULL if an entry has brought that very label from an
 * earlier segment. */
static struct cell *segment_vacancy(struct segment *segment, uint64_t label) {
    struct cell *vacant = NULL;
    for (size_t i = segment_home(segment, label);; i++) {
        struct cell *cell = segment_cell(segment, i);
        if (cell->label == label) {
            return NULL;
        }
        if (!vacant && !(cell->label & LABEL_IN_USE)) {
            vacant = cell;
        }
        if (cell->label == LABEL_EMPTY) {
            return vacant;
        }
    }
}

bool segment_insert(struct segment *segment, uint64_t hash, const void *key, const void *value) {
    while (segment->serial < LABEL_SERIAL) {
        uint64_t label = hash | segment->serial++;
        struct cell *cell = segment_vacancy(segment, label);
        if (!cell) {
            continue;
        }
        if (!segment_occupy(segment, cell)) {
            break;
        }
        cell_store(&cell->key, segment->flags & RIFFLE_TABLE_WEAK_KEYS, key);
        cell_store(&cell->value, segment->flags & RIFFLE_TABLE_WEAK_VALUES, value);
        STORE(&cell->label, label, RELEASE);
        return true;
    }
    return false;
}

void segment_erase(struct segment *segment, struct cell *cell) {
    /* The entry may have brought its serial from an earlier segment. It must not come back. */
    segment->serial = (unsigned)size_max(segment->serial, (cell->label & LABEL_SERIAL) + 1);
    STORE(&cell->label, LABEL_REMOVED, RELEASE);
    cell_store(&cell->key, segment->flags & RIFFLE_TABLE_WEAK_KEYS, NULL);
    cell_store(&cell->value, segment->flags & RIFFLE_TABLE_WEAK_VALUES, NULL);
    STORE(&segment->count, segment->count - 1, RELAXED);
    /* No probe needs to pass the removed cells that lie just before an empty one. */
    size_t i = (size_t)(cell - segment->cells);
    if (segment_cell(segment, i + 1)->label == LABEL_EMPTY) {
        for (; segment_cell(segment, i)->label == LABEL_REMOVED; i--) {
            STORE(&segment_cell(segment, i)->label, LABEL_EMPTY, RELEASE);
            segment->used--;
        }
    }
}

void segment_shed(struct segment *segment) {
    for (size_t i = segment_capacity(segment); i-- > 0;) {
        struct cell *cell = &segment->cells[i];
        if ((cell->label & LABEL_IN_USE) && cell_is_dead(cell, segment->flags)) {
            segment_erase(segment, cell);
        }
    }
}

ALWAYS_INLINE void slot_carry(slot_t *to, const slot_t *from, bool weak) {
    sanitizer_acquire(from);
    sanitizer_release(to);
    if (weak) {
        barrier_copy_weak(to, from, SLOT_WEAK);
    } else {
        riffle_store_(to, SLOT_WIDE, riffle_load_(from, SLOT_WIDE));
    }
}

bool segment_copy(const struct segment *from, struct segment *const to[2], uint64_t bit) {
    for (size_t i = 0; i < segment_capacity(from); i++) {
        const struct cell *original = &from->cells[i];
        if (!(original->label & LABEL_IN_USE)) {
            continue;
        }
        struct segment *target = to[(original->label & bit) != 0];
        struct cell *copy = segment_vacancy(target, original->label);
        if (!segment_occupy(target, copy)) {
            return false;
        }
        copy->label = original->label;
        slot_carry(&copy->key, &original->key, from->flags & RIFFLE_TABLE_WEAK_KEYS);
        slot_carry(&copy->value, &original->value, from->flags & RIFFLE_TABLE_WEAK_VALUES);
    }
    return true;
}
