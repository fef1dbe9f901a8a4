#include "base/lock.h"

#include <riffle.h>

#include "base/report.h"

/* Equal ranks are allowed: fork takes the same lock of every heap, in the order of their list. */
static __thread unsigned short held[LOCK_RANKS];

void lock_init(struct lock *lock, enum lock_rank rank) {
    *lock = (struct lock)LOCK_INITIALIZER(rank);
}

void lock_acquire(struct lock *lock) {
    if (ASSERTING) {
        for (unsigned rank = lock->rank + 1U; rank < LOCK_RANKS; rank++) {
            CHECK(!held[rank], "lock of rank %u taken while holding rank %u", lock->rank, rank);
        }
        held[lock->rank]++;
    }
    if (pthread_mutex_trylock(&lock->mutex) != 0) {
        /* A thread that sleeps here has broken no rule, and must not be taken for a straggler. */
        uint8_t busy = RIFFLE_CONTEXT->busy;
        STORE(&RIFFLE_CONTEXT->busy, 1, RELAXED);
        pthread_mutex_lock(&lock->mutex);
        STORE(&RIFFLE_CONTEXT->busy, busy, RELAXED);
    }
}

void lock_release(struct lock *lock) {
    if (ASSERTING) {
        held[lock->rank]--;
    }
    pthread_mutex_unlock(&lock->mutex);
}
