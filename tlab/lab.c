#include "tlab/lab.h"

#include <string.h>

#include "regions/assertions.h"
#include "regions/bitmap.h"

/* A thread's spans double with each refill and shrink with each that it leaves unfilled, so their
 * size follows its rate. The least is what an idle thread ties up; the most sets how often a busy
 * one takes the free set's lock. */
#define MIN_SPAN KB
#define MAX_SPAN (128 * KB)

/* A program's thread goes beyond that by this share of what it has filled lately. What
 * it leaves unfilled is lost until the next. */
#define LONG_SPAN_DIVISOR 4
#define MAX_LONG_SPAN (4 * MB)

static bool lab_fits(const struct lab *lab, size_t size) {
    return lab->end - lab->top >= size;
}

bool lab_advance(struct lab *lab, const struct space *space, size_t size) {
    if (lab->end >= lab->span_end) {
        return false;
    }
    struct range gap = free_set_gap(space, (struct range){lab->end, lab->span_end}, size);
    if (!range_size(gap)) {
        return false;
    }
    ASSERT_OF(space, bitmap_last(space, BITMAP_LIVE, gap),
              bitmap_last(space, BITMAP_LIVE, gap) <= gap.start,
              "to lie outside the gap that a buffer takes, since it is live");
    *lab = (struct lab){gap.start, gap.start, gap.end, gap.start, lab->span_end, lab->fetched};
    return true;
}

static void lab_retire(struct lab *lab, struct free_set *set, enum taker taker) {
    if (lab->span_end) {
        ASSERT(lab->start <= lab->top && lab->top <= lab->end && lab->end <= lab->span_end,
               "the top of the buffer at %#zx (%s) to lie in its gap, and it is %#zx", lab->start,
               place_text(set->space, lab->start + WORD).text, lab->top);
        ASSERT(taker != FOR_PROGRAM || lab->top == lab->start || lab->top < lab->zeroed,
               "a zero word to follow the last object of the buffer at %#zx (%s)", lab->start,
               place_text(set->space, lab->start + WORD).text);
        /* The word at the top stays ours: it ends a walk. */
        spans_give_back(set, taker, (struct range){lab->top + WORD, lab->span_end});
        *lab = (struct lab){0};
    }
}

static bool lab_begin(struct labs *labs, struct lab *lab, const struct space *space,
                      struct range span, size_t size) {
    labs->taken += range_size(span);
    labs->filled += range_size(span);
    *lab = (struct lab){span.start, span.start, span.start, span.start, span.end, span.start};
    return lab_advance(lab, space, size_max(size, taker_smallest_gap(labs->taker)));
}

static bool lab_refill(struct labs *labs, struct lab *lab, struct free_set *set, size_t size) {
    struct spans *spare = &labs->spare;
    lab_retire(lab, set, labs->taker);
    while (spare->count) {
        struct range span = spare->list[0];
        memmove(spare->list, spare->list + 1, --spare->count * sizeof span);
        if (lab_begin(labs, lab, set->space, span, size)) {
            return true;
        }
    }
    size_t wanted = size_clamp(labs->wanted, MIN_SPAN, MAX_SPAN);
    labs->wanted = size_min(2 * size_max(wanted, size), MAX_SPAN);
    if (labs->taker == FOR_PROGRAM) {
        wanted = size_clamp(labs->filled / LONG_SPAN_DIVISOR, wanted, MAX_LONG_SPAN);
    }
    return lab_begin(
        labs, lab, set->space,
        spans_take(set, labs->taker, size, wanted, labs->taker == FOR_PROGRAM ? spare : NULL),
        size);
}

struct lab *labs_make_room(struct labs *labs, struct free_set *set, size_t size) {
    struct lab *lab = &labs->main;
    if (lab_fits(lab, size)) {
        return lab;
    }
    size_t tolerable_waste = size_max(MIN_GAP, labs->wanted / 32);
    if (size > MIN_GAP && lab->span_end - lab->top > tolerable_waste) {
        lab = &labs->overflow;
    }
    bool found = lab_fits(lab, size) ||
                 lab_advance(lab, set->space, size_max(size, taker_smallest_gap(labs->taker))) ||
                 lab_refill(labs, lab, set, size);
    return found ? lab : NULL;
}

void labs_retire(struct labs *labs, struct free_set *set) {
    const struct lab *main = &labs->main;
    if (main->span_end - main->top > main->top - main->start) {
        labs->wanted /= 4;
    }
    labs->filled /= 2;
    while (labs->spare.count) {
        spans_give_back(set, labs->taker, labs->spare.list[--labs->spare.count]);
    }
    lab_retire(&labs->main, set, labs->taker);
    lab_retire(&labs->overflow, set, labs->taker);
}
