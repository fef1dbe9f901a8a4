/* Allocation for the program. Memory is zeroed a little beyond the top, so that it is still in
 * the cache when it is used, and so that a zero word always follows the last object. */
#ifndef TLAB_TLAB_H
#define TLAB_TLAB_H

#include <string.h>

#include "object/red_zone.h"
#include "regions/anchors.h"
#include "tlab/lab.h"

/* How far beyond to zero. More means fewer slow paths, but bursts of cache misses that nothing
 * overlaps. It must stay under the large threshold, which inline code does not check. */
#define ZEROING_MARGIN ((size_t)512)

/* How far beyond that to prefetch. It covers a miss to memory at the fastest allocation. */
#define PREFETCH_DISTANCE (2 * KB)

/* Up to where to zero, for `needed` bytes at the top, which must fit in the gap. */
static inline uintptr_t tlab_zeroing_end(const struct lab *lab, size_t needed) {
    return size_min(align_up(lab->top + needed + ZEROING_MARGIN, CACHE_LINE), lab->end);
}

/* Before `zeroed` moves to `end`: asks for the lines that the next calls will zero, which arrive
 * while the program works. */
static inline void tlab_prefetch(const struct lab *lab, uintptr_t end) {
    lines_prefetch(size_max(lab->zeroed + PREFETCH_DISTANCE, end), end + PREFETCH_DISTANCE,
                   TO_WRITE);
}

static inline void tlab_zero(struct lab *lab, const struct space *space, uintptr_t end) {
    SANITIZER_LOOK_AWAY(); /* another thread may get the part that this one leaves unused */
    memset((void *)lab->zeroed, 0, end - lab->zeroed);
    tlab_prefetch(lab, end);
    lab->zeroed = end;
    anchor_drop(space, lab->top, lab->top == lab->start);
}

/* Before tlab_zero, for an array of `size` bytes at the top whose elements may hold anything. A
 * walk must still find zero where its header will be. */
static inline void tlab_skip_zeroing(struct lab *lab, size_t size) {
    SANITIZER_LOOK_AWAY();
    for (; lab->zeroed < lab->top + 2 * WORD; lab->zeroed += WORD) {
        *(riffle_word_ *)lab->zeroed = 0;
    }
    tlab_prefetch(lab, lab->top + size);
    lab->zeroed = size_max(lab->zeroed, lab->top + size);
}

/* A zeroed object of `size` bytes, at most the large threshold; or 0 if the heap has no room. */
ref_t tlab_allocate(struct labs *labs, struct free_set *set, header_t header, size_t length,
                    size_t size);

/* Whether every allocation must take the slow path. */
static inline bool tlab_is_closed(const struct space *space) {
    return sanitizers.bounds || LOAD(&space->counts_allocations, RELAXED);
}

/* How far inline code may bump the main buffer. Never 0, which asks for a safepoint. */
static inline uintptr_t tlab_limit(const struct labs *labs, const struct space *space) {
    const struct lab *main = &labs->main;
    return main->zeroed > main->top && !tlab_is_closed(space) ? main->zeroed - WORD : 1;
}

#endif
