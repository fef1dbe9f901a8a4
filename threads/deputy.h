/* The deputy: a stack that no thread runs on, which is read in place of deep ones.
 *
 * A running thread reads its own stack in a handshake, and looking up each word takes many times as
 * long as copying it. So a thread with a deep stack only copies the words to the deputy, and runs
 * on. The deputy is at rest, so the workers read it after the handshake, and before anything is
 * copied. It is as if the thread had blocked for a moment, except that what its precise frames hold
 * is pinned and not rewritten.
 *
 * The deputy's words are conservative ones, so any that are left from an earlier pass do no harm.
 * Only the collector gives it room, by what it has heard of, since fresh pages would take a thread
 * longer than the copy does. A thread that finds none reads its stack itself. */
#ifndef THREADS_DEPUTY_H
#define THREADS_DEPUTY_H

#include "threads/stack.h"

struct deputy {
    struct stack *stack; /* or NULL; changes only between handshakes */
    size_t deepest;      /* atomic: in words, since the last cycle began */
    size_t offered;      /* atomic: the same for all stacks together, in passes for marking */
};

/* Before a cycle's first handshake: gives the deputy room, or takes it away. */
void deputy_prepare(struct deputy *deputy, struct stacks *stacks);

/* Lets the next cycle know of a stack that has a new capture, if it is deep. */
void deputy_hear_of(struct deputy *deputy, const struct stack *stack);

/* For a thread that is answering the handshake that begins `pass`, with a new capture of its stack.
 * Gives whether the deputy has taken its words. */
bool deputy_stand_in(struct deputy *deputy, const struct stack *stack, uint64_t pass);

#endif
