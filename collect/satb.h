/* The program's side of marking: what its barriers keep alive, and how marking ends. The name is
 * short for "snapshot at the beginning": all that was reachable as the cycle began gets marked.
 *
 * Marking ends with no pause, in three steps. While it is open, each thread keeps what its barriers
 * mark in a buffer. Once it is closing, barriers hand each object straight to the workers, and one
 * handshake empties the buffers. It is closed by one compare-and-swap, at a moment when no work is
 * queued and no barrier is handing any over. From then on a barrier marks nothing, so a weak load
 * of an unmarked object gives NULL, and every thread sees that change at the same instant. */
#ifndef COLLECT_SATB_H
#define COLLECT_SATB_H

#include "collect/marker.h"

/* A handshake must follow, and then satb_close. */
void satb_begin_closing(struct marker *marker);

/* Between jobs. Gives whether marking is over. If not, run the job and try again. */
bool satb_close(struct marker *marker);

bool satb_is_closed(const struct marker *marker);

/* Keeps an object alive. Gives false if it is too late, and the object is dead. A store must call
 * it before it overwrites the reference, or marking could close in between. */
bool satb_keep(struct marker *marker, struct thread *thread, ref_t ref);

/* The same for the word of any slot, which need not be a reference at all. */
void satb_keep_if_object(struct marker *marker, struct thread *thread, uintptr_t word,
                         slot_kind_t kind);

/* Writes `word` to a weak slot of the heap without keeping its object alive, or writes 0 if that is
 * dead already. */
void satb_store_weakly(struct marker *marker, slot_t *slot, slot_kind_t kind, uintptr_t word);

/* Marks an object, for a caller that has no buffer of this marker's. Marking cannot be closing. */
void satb_keep_unbuffered(void *marker, ref_t object);

/* Keeps what a capture's words point to. */
void satb_keep_words(struct marker *marker, struct thread *thread, const struct capture *capture);

/* Keeps what a stack that is at rest, or is the caller's, holds. */
void satb_keep_stack(struct marker *marker, struct thread *thread, const struct stack *stack);

/* Hands the thread's buffer to the workers. */
void satb_flush(struct marker *marker, struct thread *thread);

#endif
