/* Absences: the times in which the collector goes on without a thread that computes or sleeps
 * outside a blocking scope. Whatever that thread could have obtained stays alive and in place until
 * its next safepoint.
 *
 * An absence begins when a late thread's context has been armed (arming.h). The thread then counts
 * as blocked, and yet runs on. Each of its barriers takes the slow path, which wakes it for the
 * length of that call and logs what it obtains. Its next safepoint ends the absence.
 *
 * What it could hold as the absence begins is in its log, if it was watched (watch.h). Otherwise
 * that is every object that exists, and the collector lists them at its next chance. Until then it
 * moves nothing.
 *
 * The thread's stack is not read meanwhile. The collector reads these sets in its place, after each
 * pass's handshake (collect/keeping.h). So they outlast the absence, until the collection is over.
 */
#ifndef THREADS_ABSENCE_H
#define THREADS_ABSENCE_H

#include "threads/let_go.h"
#include "threads/watch.h"

void absences_init(struct absences *absences, const uint64_t *rounds, uint64_t delay);
void absences_destroy(struct absences *absences);

/* Under the world's lock, for a thread that has been asked and whose context is armed. `facts` has
 * `began`, `storing` and `heap_bytes`, and `top` is where the thread's objects end. The caller
 * parks the thread, and gives it the result. NULL if the process is out of memory. */
struct absence *absence_begin(struct thread *thread, struct absence facts, uintptr_t top);

static inline void absences_count_straggler(struct absences *absences) {
    FETCH_ADD(&absences->stragglers, 1, RELAXED);
    STORE(&absences->calm, 0, RELAXED);
}

/* For an absent thread, as it enters the library and as it leaves. */
void absence_enter(struct thread *thread);
void absence_leave(struct thread *thread);

/* At a safepoint, or for a thread that is gone. Does nothing unless it is absent. */
void absence_end(struct thread *thread);

/* Hands in what a thread has let go of. */
void absences_take_let_go(struct thread *thread);

/* Between two collections, which may be in one pause: frees the absences that are over. */
void absences_tidy(struct absences *absences);

/* Under the lock: the absence with this serial, or NULL if it is over. */
struct absence *absences_find(const struct absences *absences, uint64_t serial);

/* Whether `test` is true of some absence that is not over. */
bool absences_any(struct absences *absences,
                  bool (*test)(const struct absence *absence, const void *argument),
                  const void *argument);

/* Under the lock: has the workers read a set in this pass, unless they have done so. */
void absences_queue(struct absences *absences, struct kept *kept, uint64_t pass);

/* For workers. Visits the objects of some more of the queue, and gives false once all are taken. */
bool absences_step(struct absences *absences, const struct space *space, struct records records,
                   void (*visit)(void *argument, ref_t object), void *argument);

#endif
