/* Going on without a thread that is late because it computes or sleeps outside a blocking scope.
 *
 * The collector sends it a signal. The handler captures its registers and stack, and "arms" its
 * context, which sends every inline sequence to its slow path. The thread then counts as parked,
 * and yet runs on: as in a blocking scope, it can touch only the plain bytes of the objects that it
 * held. Its next call into the library, slow paths included, disarms it (safepoint.h).
 *
 * The handler declines, and the collector tries again later, where that would not be sound:
 *   - inside the library, an inline store, or an inline allocation that has taken its bytes;
 *   - on a stack other than the one that the thread has announced, or on an alternate signal stack;
 *   - while the thread has precise frames, which are consistent only at its own safepoints.
 * It finds each of these in the thread's context, and not from the program counter. So it also
 * declines inside a host's signal handler that has interrupted one of them.
 *
 * Code that was computing may hold an address in malloc memory, or in a form that no scan knows.
 * Its capture says so, and nothing moves for as long as that capture stands for the thread. */
#ifndef THREADS_INTERRUPTION_H
#define THREADS_INTERRUPTION_H

#include "threads/world.h"

/* A hint, since the thread is running: whether it is in one of the places where a handler declines,
 * and which it leaves by itself. */
bool interruption_must_wait(const struct thread *thread);

/* Why a thread cannot be interrupted at all, as a clause; NULL if it can. */
const char *interruption_obstacle(const struct thread *thread, struct task_status status);

/* Under the world's lock, for a thread that has been asked and has no obstacle. Preparing gives the
 * signal to send, or 0 if none can be sent now. */
int interruption_prepare(struct thread *thread, bool asleep);
void interruption_send(struct thread *thread, bool asleep);

/* Under the world's lock. If a handler has interrupted the thread, parks it and gives true, and the
 * caller counts its answer. Both the collector and the thread itself try this. */
bool interruption_settle(struct thread *thread);

#endif
