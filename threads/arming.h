/* Arming a late thread's context, so that the collector can go on without it (absence.h).
 *
 * The requester writes the context while its thread runs. It sends every allocation, poll, load and
 * store to its slow path, and then has the system put a fence in every thread. After that:
 *
 *   - A load that found its flag clear had read its slot already, so its object existed before.
 *   - An allocation that found room had moved the top already. Until its header is written the
 *     buffer's objects do not reach the top, and the requester tries again later.
 *   - A store that found its flags clear had named its slot already. It may land at any time, or
 *     never, and the collector looks after that slot for as long as the absence lasts.
 *   - A call into the library had set `busy` already, and may have written over the arming. The
 *     requester tries again later, unless the call's end begins the absence by itself.
 *
 * The requester holds the world's lock throughout, and a call that finds its thread armed waits for
 * that lock. An armed context is never wrong, only slow: the library reads the state of the
 * barriers from other fields. So a failed attempt need not be undone. */
#ifndef THREADS_ARMING_H
#define THREADS_ARMING_H

#include "threads/world.h"

/* Under the world's lock. Begins an absence for as many as it can of the threads that are ripe for
 * one, and gives their number. The caller counts their answers. `*fenced` becomes false if the
 * system has no fence for that. */
unsigned arming_attempt(struct world *world, bool *fenced);

/* Under the world's lock, for a ripe thread whose context is armed and whose objects end at `top`:
 * begins its absence, and parks it. Gives false if the process is out of memory. */
bool arming_set_absent(struct thread *thread, uintptr_t top, const void *storing);

/* Under the world's lock: whether the requester has chosen to go on without the thread. */
static inline bool thread_is_ripe(const struct thread *thread) {
    return thread->lateness.ripe && thread->lateness.round == thread->world->rounds &&
           LOAD(&thread->state, ACQUIRE) == THREAD_ASKED;
}

#endif
