#include "containers/directory.h"

/* A segment splits rather than grow beyond this many cells. More makes the directory smaller, and a
 * rebuild longer. With this many, a segment is not a large object in a heap of the default size. */
#define FULL_CAPACITY 512

/* Buddies merge when they have no more entries than this between them. */
#define MERGE_COUNT (FULL_CAPACITY / 4)

/* The second of each pair is NULL unless buddies merge, or a segment splits. */
struct rebuild {
    uint64_t label; /* any that from[0] covers */
    struct segment *from[2], *to[2];
};

/* The bit of a label that tells a segment of that depth from its buddy. */
static uint64_t depth_bit(unsigned depth) {
    return UINT64_C(1) << (64 - depth);
}

static size_t segment_count(const struct segment *segment) {
    return LOAD(&segment->count, RELAXED);
}

static unsigned directory_depth(const riffle_table *table) {
    return floor_log2(riffle_length(riffle_load(&table->directory)));
}

/* Gives false if a segment is too deep for the new directory. */
static bool directory_copy(segment_slot *to, const segment_slot *from) {
    size_t to_length = riffle_length(to);
    size_t from_length = riffle_length(from);
    size_t longer = size_max(to_length, from_length);
    unsigned to_shift = floor_log2(longer / to_length);
    unsigned from_shift = floor_log2(longer / from_length);
    for (size_t i = 0; i < longer; i++) {
        struct segment *segment = riffle_load(&from[i >> from_shift]);
        const struct segment *earlier = riffle_load(&to[i >> to_shift]);
        if (earlier && earlier != segment) {
            return false;
        }
        riffle_store(&to[i >> to_shift], segment);
    }
    return true;
}

/* Gives false only for lack of memory. It does nothing if another thread has resized it first. */
static bool directory_resize(riffle_table *table, unsigned from_depth, unsigned to_depth) {
    segment_slot *resized = riffle_new_refs((size_t)1 << to_depth);
    if (resized) {
        latching_begin(thread_current());
        (void)latch_take(&table->latch);
        if (directory_depth(table) == from_depth &&
            directory_copy(resized, riffle_load(&table->directory))) {
            riffle_store(&table->directory, resized);
        }
        latch_leave(&table->latch, LATCH_OPEN);
        latching_end(thread_current());
    }
    return resized != NULL;
}

static void directory_enter(const riffle_table *table, struct segment *segment, uint64_t label) {
    segment_slot *directory = riffle_load(&table->directory);
    size_t count = riffle_length(directory) >> segment->depth;
    size_t first = align_down(directory_index(directory, label), count);
    barrier_fill((slot_t *)&directory[first], (ref_t)segment, count);
}

/* Gives how many segments the table now has, or 0 if the directory is too shallow after all. */
static size_t rebuild_publish(riffle_table *table, const struct rebuild *rebuild) {
    unsigned depth = rebuild->to[0]->depth;
    size_t segments = 0;
    (void)latch_take(&table->latch);
    if (depth <= directory_depth(table)) {
        if (rebuild->to[1]) {
            directory_enter(table, rebuild->to[0], rebuild->label & ~depth_bit(depth));
            directory_enter(table, rebuild->to[1], rebuild->label | depth_bit(depth));
        } else {
            directory_enter(table, rebuild->to[0], rebuild->label);
        }
        segments = table->segments + (rebuild->to[1] != NULL) - (rebuild->from[1] != NULL);
        table->segments = segments;
        STORE(&table->resizes, table->resizes + 1, RELAXED);
    }
    latch_leave(&table->latch, LATCH_OPEN);
    return segments;
}

static bool rebuild_copy(const struct rebuild *rebuild) {
    uint64_t bit = rebuild->to[1] ? depth_bit(rebuild->to[1]->depth) : 0;
    uint64_t shed_at = UINT64_MAX;
    for (size_t i = 0; i < 2 && rebuild->from[i]; i++) {
        shed_at = size_min(shed_at, rebuild->from[i]->shed_at);
        if (!segment_copy(rebuild->from[i], rebuild->to, bit)) {
            return false;
        }
    }
    for (size_t i = 0; i < 2 && rebuild->to[i]; i++) {
        rebuild->to[i]->shed_at = shed_at;
    }
    return true;
}

static void segments_leave(struct segment *const pair[2], enum latch state) {
    for (size_t i = 0; i < 2 && pair[i]; i++) {
        latch_leave(&pair[i]->latch, state);
    }
}

/* Gives how many segments the table now has, or 0 if another thread has spoilt the plan. The new
 * segments stay latched until no slot leads to the old ones, which would be out of date. */
static size_t rebuild_try(riffle_table *table, const struct rebuild *rebuild) {
    if (!latch_take(&rebuild->from[0]->latch)) {
        return 0;
    }
    if (rebuild->from[1] && !latch_try(&rebuild->from[1]->latch)) {
        latch_leave(&rebuild->from[0]->latch, LATCH_OPEN);
        return 0;
    }
    size_t segments = rebuild_copy(rebuild) ? rebuild_publish(table, rebuild) : 0;
    segments_leave(rebuild->from, segments ? LATCH_RETIRED : LATCH_OPEN);
    segments_leave(rebuild->to, LATCH_OPEN);
    return segments;
}

static size_t rebuild_run(riffle_table *table, const struct rebuild *rebuild) {
    latching_begin(thread_current());
    size_t segments = rebuild_try(table, rebuild);
    latching_end(thread_current());
    return segments;
}

bool directory_init(riffle_table *table) {
    segment_slot *directory = riffle_new_refs(1);
    struct segment *segment =
        directory ? segment_new(table->flags, 0, segment_capacity_for(0)) : NULL;
    if (segment) {
        latch_leave(&segment->latch, LATCH_OPEN);
        riffle_store(&directory[0], segment);
        riffle_store(&table->directory, directory);
        table->segments = 1;
    }
    return segment != NULL;
}

bool directory_grow(riffle_table *table, uint64_t label) {
    struct segment *full = directory_find(table, label);
    struct rebuild rebuild = {.label = label, .from = {full}};
    size_t count = segment_count(full);
    size_t upper = 0;
    if (segment_capacity_for(count + 1) > FULL_CAPACITY && full->depth < SEGMENT_MAX_DEPTH) {
        upper = size_min(segment_count_with(full, depth_bit(full->depth + 1)), count);
    }
    /* Keys that collide must not deepen the directory without end. Their segment grows instead. */
    bool splits = size_min(upper, count - upper) > count / 8;
    unsigned depth = full->depth + splits;
    size_t counts[2] = {splits ? count - upper : count, upper};
    for (size_t i = 0; i <= (size_t)splits; i++) {
        rebuild.to[i] = segment_new(table->flags, depth, segment_capacity_for(counts[i] + 1));
        if (!rebuild.to[i]) {
            return false;
        }
    }
    unsigned shallow = directory_depth(table);
    if (shallow < depth && !directory_resize(table, shallow, depth)) {
        return false;
    }
    (void)rebuild_run(table, &rebuild);
    return true;
}

/* Each time that the segments have halved, the directory is cut to what the deepest one needs. */
static bool directory_trim(riffle_table *table, size_t segments) {
    if ((segments & (segments - 1)) != 0) {
        return true;
    }
    const segment_slot *directory = riffle_load(&table->directory);
    unsigned depth = floor_log2(riffle_length(directory));
    unsigned deepest = 0;
    for (size_t i = 0; i < riffle_length(directory);) {
        const struct segment *segment = riffle_load(&directory[i]);
        deepest = deepest > segment->depth ? deepest : segment->depth;
        i += riffle_length(directory) >> segment->depth;
        riffle_poll();
    }
    return deepest + 1 >= depth || directory_resize(table, depth, deepest);
}

static struct segment *buddy_to_merge(const riffle_table *table, const struct segment *segment,
                                      uint64_t label) {
    if (segment->depth == 0) {
        return NULL;
    }
    struct segment *buddy = directory_find(table, label ^ depth_bit(segment->depth));
    bool fits = segment_count(segment) + segment_count(buddy) <= MERGE_COUNT;
    return buddy->depth == segment->depth && fits ? buddy : NULL;
}

bool directory_shrink(riffle_table *table, uint64_t label) {
    for (;;) {
        struct segment *sparse = directory_find(table, label);
        size_t count = segment_count(sparse);
        if (count > directory_sparse_count(sparse)) {
            return true;
        }
        struct segment *buddy = buddy_to_merge(table, sparse, label);
        size_t capacity = segment_capacity_for(count + (buddy ? segment_count(buddy) : 0));
        if (!buddy && capacity >= segment_capacity(sparse)) {
            return true;
        }
        struct rebuild rebuild = {.label = label, .from = {sparse, buddy}};
        rebuild.to[0] = segment_new(table->flags, sparse->depth - (buddy != NULL), capacity);
        if (!rebuild.to[0]) {
            return false;
        }
        size_t segments = rebuild_run(table, &rebuild);
        if (!segments || !buddy) {
            return true;
        }
        if (!directory_trim(table, segments)) {
            return false;
        }
    }
}
