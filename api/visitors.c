#include "api/visitors.h"

#include <pthread.h>
#include <stdlib.h>

#include "os/util.h"

/* Exit handlers and static destructors run in the reverse order of their registration. So ours is
 * registered when a thread first attaches to a new heap, which is after that heap's construction. A
 * second thread registers it again, since the first may have attached inside the constructor of a
 * static object that holds the heap. */
#define HANDLERS_PER_HEAP 2

static pthread_key_t key;

/* Atomic. */
static size_t visitors;
static unsigned heaps_made, handlers_due;
static bool exiting, unloading;

static __thread bool exempt;
static __thread unsigned heaps_seen;

static void visitor_end(void *unused) {
    (void)unused;
    FETCH_SUB(&visitors, 1, RELEASE);
}

int visitors_key_create(void) {
    STORE(&visitors, 0, RELAXED);
    return pthread_key_create(&key, visitor_end);
}

void visitors_key_delete(void) {
    pthread_key_delete(key);
}

/* dlclose runs the exit handlers of a plugin too, but this comes before them. In exit it comes
 * after them. */
__attribute__((destructor)) static void unloading_note(void) {
    STORE(&unloading, true, RELAXED);
}

static void exiting_note(void) {
    if (!LOAD(&unloading, RELAXED)) {
        STORE(&exiting, true, RELAXED);
    }
}

void visitors_note_new_heap(void) {
    STORE(&handlers_due, HANDLERS_PER_HEAP, RELAXED);
    FETCH_ADD(&heaps_made, 1, RELEASE);
}

void visitors_add_caller(void) {
    if (exempt) {
        return;
    }
    if (!pthread_getspecific(key) && pthread_setspecific(key, &key) == 0) {
        FETCH_ADD(&visitors, 1, RELAXED);
    }
    unsigned made = LOAD(&heaps_made, ACQUIRE);
    if (heaps_seen != made) {
        heaps_seen = made;
        unsigned due = LOAD(&handlers_due, RELAXED);
        while (due && !CAS(&handlers_due, &due, due - 1, RELAXED, RELAXED)) {
        }
        if (due) {
            (void)atexit(exiting_note);
        }
    }
}

void visitors_exempt_caller(void) {
    exempt = true;
}

/* A destructor that calls exit is running on a thread that the heap's end would wait for. */
bool visitors_outlive_caller(void) {
    return LOAD(&exiting, RELAXED) &&
           (exempt || LOAD(&visitors, ACQUIRE) > (pthread_getspecific(key) ? 1U : 0U));
}

void visitors_forget_others(void) {
    STORE(&visitors, pthread_getspecific(key) ? 1 : 0, RELAXED);
}
