#include "tlab/lab.h"

#include "regions/spans.h"

/* A thread's spans double with each refill and shrink with each that it leaves unfilled, so their
 * size follows its rate. The least is what an idle thread ties up; the most sets how often a busy
 * one takes the free set's lock. */
#define MIN_SPAN KB
#define MAX_SPAN (128 * KB)

static bool lab_fits(const struct lab *lab, size_t size) {
    return lab->end - lab->top >= size;
}

/* Moves to the span's next gap that holds `size`. */
static bool lab_advance(struct lab *lab, const struct space *space, size_t size) {
    for (uintptr_t from = lab->end; from < lab->span_end;) {
        struct range gap = free_set_gap(space, (struct range){from, lab->span_end});
        if (range_size(gap) >= size_max(size, MIN_GAP)) {
            *lab = (struct lab){gap.start, gap.start, gap.end, gap.start, lab->span_end};
            return true;
        }
        from = gap.end;
    }
    return false;
}

static void lab_retire(struct lab *lab, struct free_set *set, enum taker taker) {
    if (lab->span_end) {
        /* The word at the top stays ours: it ends a walk. */
        spans_give_back(set, taker, (struct range){lab->top + WORD, lab->span_end});
    }
    *lab = (struct lab){0};
}

static bool lab_refill(struct labs *labs, struct lab *lab, struct free_set *set, size_t size) {
    lab_retire(lab, set, labs->taker);
    size_t wanted = size_clamp(labs->wanted, MIN_SPAN, MAX_SPAN);
    struct range span = spans_take(set, labs->taker, size, wanted);
    labs->wanted = size_min(2 * size_max(wanted, size), MAX_SPAN);
    labs->taken += range_size(span);
    *lab = (struct lab){span.start, span.start, span.start, span.start, span.end};
    return lab_advance(lab, set->space, size);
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
    bool found = lab_fits(lab, size) || lab_advance(lab, set->space, size) ||
                 lab_refill(labs, lab, set, size);
    return found ? lab : NULL;
}

void labs_retire(struct labs *labs, struct free_set *set) {
    const struct lab *main = &labs->main;
    if (main->span_end - main->top > main->top - main->start) {
        labs->wanted /= 4;
    }
    lab_retire(&labs->main, set, labs->taker);
    lab_retire(&labs->overflow, set, labs->taker);
}
