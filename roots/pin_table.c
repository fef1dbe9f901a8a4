#include "roots/pin_table.h"

#include "base/native.h"
#include "os/pages.h"
#include "os/sanitizers.h"
#include "regions/assertions.h"

/* The first table of a stretch fills one cache line. More wastes memory on scattered pins. */
#define LEAST_CAPACITY 2

static size_t directory_size(const struct space *space) {
    return PIN_LANES * space->size / PIN_STRETCH * sizeof(struct pin_stretch *);
}

static size_t stretch_size(size_t capacity) {
    return sizeof(struct pin_stretch) + capacity * sizeof(struct pin);
}

static struct pin_stretch **stretch_place(const struct pin_table *table, ref_t object) {
    size_t offset = space_offset(table->space, object);
    size_t lane = offset % PIN_STRETCH / TILE_SIZE % PIN_LANES;
    return &table->stretches[(lane * table->space->size + offset) / PIN_STRETCH];
}

static struct pin_shard *shard_of(struct pin_table *table, struct pin_stretch *const *place) {
    return &table->shards[bits_mix((uintptr_t)place) % PIN_SHARDS];
}

struct lock *pin_table_lock(struct pin_table *table, ref_t object) {
    bool in_heap = space_holds(table->space, object);
    return &shard_of(table, in_heap ? stretch_place(table, object) : NULL)->lock;
}

size_t pin_table_bytes(const struct pin_table *table) {
    size_t bytes = 0;
    for (size_t i = 0; i < PIN_SHARDS; i++) {
        bytes += LOAD(&table->shards[i].bytes, RELAXED);
    }
    return bytes;
}

static void shard_count(struct pin_shard *shard, size_t added, size_t removed) {
    STORE(&shard->bytes, shard->bytes + added - removed, RELAXED);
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
    struct pin_shard *shard = shard_of(table, place);
    if (capacity) {
        after = capacity == LEAST_CAPACITY ? shard->spare : NULL;
        shard->spare = after ? NULL : shard->spare;
        after = after ? after : native_alloc(stretch_size(capacity));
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
    }
    if (before && !before->count && before->capacity == LEAST_CAPACITY && !shard->spare) {
        shard->spare = before;
    } else {
        native_free(before);
    }
    shard->tables += (size_t)(after != NULL) - (size_t)(before != NULL);
    STORE(place, after, RELAXED);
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
    for (size_t i = 0; i < PIN_SHARDS; i++) {
        lock_init(&table->shards[i].lock, LOCK_PINS);
    }
    sanitizer_add_roots(table->stretches, directory_size(space));
    return table->stretches != NULL;
}

void pin_table_destroy(struct pin_table *table) {
    if (!table->stretches) {
        return;
    }
    size_t tables = 0;
    for (size_t i = 0; i < PIN_SHARDS; i++) {
        tables += table->shards[i].tables;
        native_free(table->shards[i].spare);
    }
    for (struct pin_stretch **place = table->stretches; tables; place++) {
        tables -= *place != NULL;
        native_free(*place);
    }
    sanitizer_remove_roots(table->stretches, directory_size(table->space));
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
    ASSERT_OF(table->space, object,
              !pin->object && !(header_load(object) & HEADER_PINNED) &&
                  header_tag(header_load(object)) != TAG_FORWARDED,
              "to be neither pinned nor copied as it enters the pin table");
    *pin = (struct pin){.object = object};
    (*place)->count++;
    FETCH_OR(header_place(object), HEADER_PINNED, RELAXED);
    shard_count(shard_of(table, place), range_size(object_extent(object)), 0);
    return pin;
}

void pin_table_remove(struct pin_table *table, struct pin *pin) {
    struct pin_stretch **place = stretch_place(table, pin->object);
    shard_count(shard_of(table, place), 0, range_size(object_extent(pin->object)));
    ASSERT_OF(table->space, pin->object, header_load(pin->object) & HEADER_PINNED,
              "to have kept its pinned bit for as long as it was in the pin table");
    FETCH_AND(header_place(pin->object), ~HEADER_PINNED, RELAXED);
    stretch_erase(*place, pin);
    if ((*place)->count <= (*place)->capacity / 8) {
        (void)stretch_resize(table, place, (*place)->count ? (*place)->capacity / 2 : 0);
    }
}

bool pin_table_has_any(struct pin_table *table, struct range range) {
    bool found = false;
    for (uintptr_t at = range.start; !found && at < range.end; at += PIN_STRETCH) {
        for (size_t lane = 0; lane < PIN_LANES; lane++) {
            struct pin_stretch **place =
                stretch_place(table, align_down(at, PIN_STRETCH) + lane * TILE_SIZE + WORD);
            if (!LOAD(place, RELAXED)) {
                continue;
            }
            lock_acquire(&shard_of(table, place)->lock);
            for (size_t i = 0; !found && *place && i < (*place)->capacity; i++) {
                found = range_holds(range, (*place)->pins[i].object - WORD);
            }
            lock_release(&shard_of(table, place)->lock);
        }
    }
    return found;
}
