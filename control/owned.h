/* Malloc memory that objects with finalizers own, and that nobody reports.
 *
 * All that can be seen on any malloc is the process's resident size, less the heap. Its growth by
 * an allowance makes a whole-heap collection due. But that size does not fall when the finalizers
 * run, since malloc keeps what is freed. If only growth started collections, each would come one
 * allowance later than the last.
 *
 * So growth also sets a quota: a share of the number of objects that it took to fill the memory.
 * From then on a collection is due when that many have been made, and malloc's memory is reused.
 * A young cycle comes sooner, and what it finds dead no longer counts.
 *
 * The growth may have had nothing to do with those objects, or they may have come to own less. So
 * after some collections the quota starts to double, until it is of no effect or the process grows
 * again. Such growth shows that the quota was right, and the next trial comes much later. The
 * memory that trials cost therefore grows with the logarithm of the number of collections.
 *
 * These are functions of plain data, so that the tests can run them against a simulated program. */
#ifndef CONTROL_OWNED_H
#define CONTROL_OWNED_H

#include "control/outside.h"

/* Zeroed, it stands for a heap that has had no finalizer. */
struct owned {
    bool begun;
    int64_t accepted; /* growth is measured from this size */
    int64_t needed;   /* the size after the last growth that no trial caused */
    bool grown;       /* by an allowance, since the last whole-heap collection */
    uint64_t quota;   /* 0 for none */
    uint64_t pile;    /* the most objects that have awaited one collection since the last growth */
    uint64_t pile_before; /* the same for the growth before */
    uint64_t calm;        /* the collections that the quota has started since the last growth */
    uint64_t patience;    /* how many of them come before a trial */
};

struct owned_state {
    int64_t resident; /* outside the heap; only its changes matter */
    size_t live;      /* in the heap */
    uint64_t made;    /* objects with finalizers, since the last whole-heap collection began, but
 for those that young cycles have found dead */
    uint64_t fresh;   /* the part of those that was made since the last collection began */
    uint64_t ns_each; /* the time that a thread has lately taken for each */
};

enum outside_level owned_look(struct owned *owned, struct owned_state state);

/* A whole-heap collection has ended, and `state.made` still counts from the one before. Since that
 * one, `dead` of the objects have been found dead. */
void owned_collected(struct owned *owned, struct owned_state state, uint64_t dead);

#endif
