/* Keeping a thread from being cancelled inside the library. */
#ifndef OS_CANCELLING_H
#define OS_CANCELLING_H

#include <pthread.h>

/* Until the enclosing block ends, the thread is not cancelled. For code that may come to a
 * cancellation point of libc or of the program with a lock of ours held. */
#define TASK_DEFER_CANCELLING()                                                                    \
    __attribute__((cleanup(task_restore_cancelling), unused)) const int cancelling_ =              \
        task_stop_cancelling()

static inline int task_stop_cancelling(void) {
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void task_restore_cancelling(const int *state) {
    pthread_setcancelstate(*state, NULL);
}

#endif
