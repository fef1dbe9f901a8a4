/* A latch is a lock that can lie in an object that moves. No thread comes to a safepoint or to a
 * cancellation point while it holds one, so a wait is short and needs no blocking scope.
 *
 * A fork cannot take the latches as it takes the other locks, since nothing lists them. So a thread
 * holds latches only between latching_begin and latching_end. A fork bars the way in, and waits for
 * the threads that are inside. Each side writes its own flag and then reads the other's, so at
 * least one of them sees the other. */
#ifndef THREADS_LATCH_H
#define THREADS_LATCH_H

#include "threads/world.h"

enum latch { LATCH_OPEN, LATCH_TAKEN, LATCH_RETIRED };

extern bool latches_barred __attribute__((visibility("hidden"))); /* atomic */
void latching_await_fork(struct thread *thread);

/* A safepoint. The calls do not nest. */
static inline void latching_begin(struct thread *thread) {
    STORE(&thread->latching, true, SEQ_CST);
    if (UNLIKELY(LOAD(&latches_barred, SEQ_CST))) {
        latching_await_fork(thread);
    }
}

static inline void latching_end(struct thread *thread) {
    STORE(&thread->latching, false, RELEASE);
}

/* Taking a latch fails if it is retired, which is for good. */
bool latch_await(unsigned *latch);

static inline bool latch_try(unsigned *latch) {
    unsigned open = LATCH_OPEN;
    return CAS(latch, &open, LATCH_TAKEN, ACQUIRE, RELAXED);
}

static inline bool latch_take(unsigned *latch) {
    return LIKELY(latch_try(latch)) || latch_await(latch);
}

static inline void latch_leave(unsigned *latch, enum latch state) {
    STORE(latch, state, RELEASE);
}

/* For one fork at a time. Once the latches are barred, draining a heap's world waits until none of
 * its other threads holds one. */
void latches_bar(void);
void latches_drain(struct world *world);
void latches_unbar(void);

#endif
