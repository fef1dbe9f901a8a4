/* Assists: what an allocating thread does while a cycle is late. It takes a share of the cycle's
 * work, and where there is none to take it leaves the CPU to others. */
#ifndef CONTROL_ASSISTS_H
#define CONTROL_ASSISTS_H

#include "control/pacer.h"

/* For a running thread that is about to allocate while marking begins. All that it stores meanwhile
 * survives the cycle, so it offers its CPU to the threads that have yet to answer. A safepoint. */
void assist_hasten_marking(const struct pacer *pacer);

/* A running thread has taken `bytes` from the free set. A safepoint. */
void assist_charge(struct pacer *pacer, struct thread *thread, size_t bytes);

/* For how long an allocation that finds no room helps, before it asks for a pause. */
uint64_t assist_patience_ns(const struct pacer *pacer, size_t bytes);

/* A running thread has found no room. Starts a cycle if none is running, and helps for one short
 * turn, which it takes from `*patience`. A safepoint. Gives false if patience has run out, or there
 * are no concurrent cycles. */
bool assist_help(struct pacer *pacer, struct thread *thread, uint64_t *patience);

/* Announces a stall that ends now. A safepoint. */
void assist_note_stall(struct pacer *pacer, uint64_t start);

#endif
