/* For tests of threads that compute or sleep with no blocking scope and no safepoint. */
#ifndef TESTS_ABSENTEE_H
#define TESTS_ABSENTEE_H

#include <semaphore.h>

#include "tests/support/fixture.h"

#define ABSENTEE_LISTS 200

/* A heap with lists scattered thinly over 20 MB, which any collection would like to move. */
struct scene {
    riffle_heap *heap;
    any_slot lists, ballast;
    sem_t ready, go;
    int pipe_ends[2];
    bool released; /* atomic */
};

extern struct scene scene;

/* The caller is detached between these two. Ending checks the lists. */
void scene_begin(const char *options);
void scene_end(void);

/* A list of 100 KB, most of which is in an array at each node. */
#define BALLAST_NODES 50
struct node *ballast_new(void);

/* Lets go of the 20 MB between the lists. */
void scene_drop_ballast(void);

static inline uint64_t scene_stat(riffle_stat_id id) {
    return riffle_stat(scene.heap, id);
}

struct absentee {
    void (*wait)(void); /* until `released` is set, `go` is posted or the pipe has a byte */
    bool unwatched, blocks_signals, precise;
    const char *name;
    pthread_t thread;
};

/* Starts a thread that hides its pointers to the lists as foreign code may, and then waits. Once it
 * is released, it requires that they are where they were. */
void absentee_start(struct absentee *absentee);
void absentee_release(struct absentee *absentee);

/* Ways to wait. The second requires that no signal ends its sleep early. */
void wait_computing(void);
void wait_sleeping(void);
void wait_reading(void);

/* How many signals have a handler. */
unsigned handlers_count(void);

/* Asserts that `body` passes in a child process, and writes nothing. */
void child_check(void (*body)(void));

/* In such a child: how many warnings about late threads it has written. */
size_t warnings_count(void);

#endif
