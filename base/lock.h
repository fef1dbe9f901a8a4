/* Mutexes with a rank. A thread takes them in rising rank only, which debug builds check. */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

#include "os/task.h"

enum lock_rank {
    LOCK_HEAPS,      /* the process's list of heaps */
    LOCK_COLLECTING, /* held for a whole collection */
    LOCK_EVENTS,     /* held while the event callback runs */
    LOCK_PROFILE,
    LOCK_STARTING,
    LOCK_DEMANDS,
    LOCK_SEATS,
    LOCK_FINALIZING,
    LOCK_THREADS,
    LOCK_STACK,
    LOCK_STACK_LIST,
    LOCK_ABSENCES,
    LOCK_COROUTINES,
    LOCK_PINS,
    LOCK_FINALIZERS,
    LOCK_ROOTS,
    LOCK_RELEASE, /* held while pages go back to the system */
    LOCK_FREE_SET,
    LOCK_INBOX,
    LOCK_PACKETS,
    LOCK_TYPES,
    LOCK_RANKS
};

struct lock {
    pthread_mutex_t mutex;
    enum lock_rank rank;
};

#define LOCK_INITIALIZER(rank)                                                                     \
    { SPINNING_MUTEX, rank }

void lock_init(struct lock *lock, enum lock_rank rank);
void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);

#endif
