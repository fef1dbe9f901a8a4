#include "roots/pin_table.h"

#include "base/native.h"
#include "os/pages.h"

/* The first table of a stretch fills one cache line. More wastes memory on scattered pins. */
#define LEAST_CAPACITY 2

static size_t directory_size(const struct space *space) {
    return space->size / PIN_STRETCH * sizeof(struct pin_stretch *);
}

static size_t stretch_size(size_t capacity) {
    return sizeof(struct pin_stretch) + capacity * sizeof(struct pin);
}

static struct pin_stretch **stretch_place(const struct pin_table *table, ref_t object) {
    return &table->stretches[space_offset(table->space, object) / PIN_STRETCH];
}

/* The entry of an object, or else the free one at which it belongs. One is always free. */
static struct pin *stretch_probe(struct pin_stretch *stretch, ref_t object) {
    for (size_t i = bits_mix(object);; i++) {
        struct pin *pin = &stretch->pins[i & (stretch->capacity - 1)];
        if (pin->object == object || !pin->object) {
            return pin;
        }
    }
}

/* A capacity of 0 frees the table. Changes nothing if the process is out of memory. */
static bool stretch_resize(struct pin_table *table, struct pin_stretch **place, size_t capacity) {
    struct pin_stretch *before = *place;
    struct pin_stretch *after = NULL;
    if (capacity) {
        after = native_alloc(stretch_size(capacity));
        if (!after) {
            return false;
        }
        after->capacity = capacity;
        for (size_t i = 0; before && i < before->capacity; i++) {
            if (before->pins[i].object) {
                *stretch_probe(after, before->pins[i].object) = before->pins[i];
                after->count++;
            }
        }
        FETCH_ADD(&table->own_bytes, stretch_size(capacity), RELAXED);
    }
    if (before) {
        FETCH_SUB(&table->own_bytes, stretch_size(before->capacity), RELAXED);
        native_free(before);
    }
    *place = after;
    return true;
}

/* A probe stops at a free entry, so the entries that follow the freed one are placed again. */
static void stretch_erase(struct pin_stretch *stretch, struct pin *pin) {
    pin->object = 0;
    stretch->count--;
    for (size_t i = (size_t)(pin - stretch->pins) + 1;; i++) {
        struct pin *next = &stretch->pins[i & (stretch->capacity - 1)];
        struct pin moved = *next;
        if (!moved.object) {
            return;
        }
        next->object = 0;
        *stretch_probe(stretch, moved.object) = moved;
    }
}

bool pin_table_init(struct pin_table *table, const struct space *space) {
    *table = (struct pin_table){.space = space, .stretches = pages_reserve(directory_size(space))};
    lock_init(&table->lock, LOCK_PINS);
    return table->stretches != NULL;
}

void pin_table_destroy(struct pin_table *table) {
    if (!table->stretches) {
        return;
    }
    for (struct pin_stretch **place = table->stretches; table->own_bytes; place++) {
        if (*place) {
            stretch_resize(table, place, 0);
        }
    }
    pages_unreserve(table->stretches, directory_size(table->space));
}

struct pin *pin_table_find(struct pin_table *table, ref_t object) {
    struct pin_stretch *stretch =
        space_holds(table->space, object) ? *stretch_place(table, object) : NULL;
    struct pin *pin = stretch ? stretch_probe(stretch, object) : NULL;
    return pin && pin->object ? pin : NULL;
}

struct pin *pin_table_add(struct pin_table *table, ref_t object) {
    struct pin_stretch **place = stretch_place(table, object);
    bool crowded = !*place || (*place)->count >= (*place)->capacity * 3 / 4;
    if (crowded &&
        !stretch_resize(table, place, *place ? 2 * (*place)->capacity : LEAST_CAPACITY)) {
        return NULL;
    }
    struct pin *pin = stretch_probe(*place, object);
    *pin = (struct pin){.object = object};
    (*place)->count++;
    FETCH_OR(header_place(object), HEADER_PINNED, RELAXED);
    FETCH_ADD(&table->bytes, range_size(object_extent(object)), RELAXED);
    if (space_is_movable(table->space, object)) {
        FETCH_ADD(&region_of(table->space, object)->pins, 1, RELAXED);
    }
    return pin;
}

void pin_table_remove(struct pin_table *table, struct pin *pin) {
    struct pin_stretch **place = stretch_place(table, pin->object);
    if (space_is_movable(table->space, pin->object)) {
        FETCH_SUB(&region_of(table->space, pin->object)->pins, 1, RELAXED);
    }
    FETCH_SUB(&table->bytes, range_size(object_extent(pin->object)), RELAXED);
    FETCH_AND(header_place(pin->object), ~HEADER_PINNED, RELAXED);
    stretch_erase(*place, pin);
    if ((*place)->count <= (*place)->capacity / 8) {
        (void)stretch_resize(table, place, (*place)->count ? (*place)->capacity / 2 : 0);
    }
}
