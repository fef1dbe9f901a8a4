#include "os/task.h"

#include <signal.h>

#include "os/sanitizers.h"

/* No step recurses. The host's thread-local storage comes out of this too. */
#define THREAD_STACK (UNDER_THREAD_SANITIZER ? 4 * MB : MB)

int task_spawn(pthread_t *id, const char *name, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(id, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (status == 0) {
        pthread_setname_np(*id, name);
    }
    return status;
}

int task_find_stack(struct range *stack) {
    static __thread struct range known; /* for the main thread, asking reads a file */
    if (!known.end) {
        pthread_attr_t attributes;
        int status = pthread_getattr_np(pthread_self(), &attributes);
        if (status != 0) {
            return status;
        }
        void *start = NULL;
        size_t size = 0;
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
        known = (struct range){(uintptr_t)start, (uintptr_t)start + size};
    }
    *stack = known;
    return 0;
}
