/* Local allocation buffers: a thread bumps a pointer through the gaps of a span that is its own.
 * TLABs and GCLABs are both built on these. */
#ifndef TLAB_LAB_H
#define TLAB_LAB_H

#include "regions/spans.h"

struct lab {
    uintptr_t start, top, end; /* of the current gap */
    uintptr_t zeroed;          /* TLABs only: the end of what has been zeroed in it */
    uintptr_t span_end;
    uintptr_t fetched; /* GCLABs only: the span's gaps have been prefetched up to here */
};

/* An object that would waste too much of `main` by making it move on goes to `overflow`. */
struct labs {
    struct lab main, overflow;
    struct spans spare; /* TLABs only */
    enum taker taker;
    size_t wanted; /* the size of the next span */
    size_t filled; /* the bytes of the spans taken; each retirement halves it */
    size_t taken;  /* the bytes of the spans taken since the owner last looked */
};

/* Moves to the span's next gap that holds `size`, if there is one. */
bool lab_advance(struct lab *lab, const struct space *space, size_t size);

/* The buffer that now has `size` bytes at its top, or NULL if the heap has no room. */
struct lab *labs_make_room(struct labs *labs, struct free_set *set, size_t size);

void labs_retire(struct labs *labs, struct free_set *set);

#endif
