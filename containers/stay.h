/* How a writer enters and leaves one segment of a table, and keeps the table's count. */
#ifndef CONTAINERS_STAY_H
#define CONTAINERS_STAY_H

#include "api/heap.h"
#include "containers/directory.h"

/* More lets more threads add and remove keys without sharing a cache line, and slows counting. */
#define TALLY_LINES 16

static inline uint64_t collections_ended(const struct thread *thread) {
    return LOAD(&heap_of(thread)->control.demands.collections, ACQUIRE);
}

/* A writer's stay in a segment, under its latch. */
struct stay {
    struct segment *segment;
    unsigned count; /* at its start */
};

/* A safepoint. The first writer after a collection sheds the segment's dead entries. */
ALWAYS_INLINE struct stay stay_begin(struct thread *thread, riffle_table *table, uint64_t label) {
    struct segment *segment = NULL;
    latching_begin(thread);
    do {
        segment = directory_find(table, label);
    } while (!latch_take(&segment->latch));
    struct stay stay = {segment, segment->count};
    if (UNLIKELY(segment->flags & TABLE_WEAK) && segment->shed_at != collections_ended(thread)) {
        segment->shed_at = collections_ended(thread);
        segment_shed(segment);
        if (segment->count < stay.count) {
            FETCH_ADD(&table->sheddings, 1, RELAXED);
        }
    }
    return stay;
}

/* Gives whether the segment has just become sparse, or empty. Only then does a writer try to shrink
 * it, because each try in a full heap costs a full collection. */
ALWAYS_INLINE bool stay_end(struct thread *thread, riffle_table *table, struct stay stay) {
    unsigned count = stay.segment->count;
    /* Under the latch, or a count could pass a segment that the control thread has just shed. */
    if (count != stay.count) {
        struct tally_line *tallies = riffle_load(&table->tallies);
        FETCH_ADD(tallies ? &tallies[(unsigned)thread->task.id % TALLY_LINES].count : &table->count,
                  (ptrdiff_t)count - stay.count, RELAXED);
    }
    latch_leave(&stay.segment->latch, LATCH_OPEN);
    latching_end(thread);
    size_t sparse = directory_sparse_count(stay.segment);
    return count != stay.count && (count == 0 || (count <= sparse && stay.count > sparse));
}

#endif
