/* The worker gang: runs one job at a time, in short steps, on whichever threads turn up.
 *
 * The thread that calls gang_run is worker 0, so a gang of one wakes nobody. The gang's own
 * threads follow, and after them come the seats for guests: program threads that assist.
 *
 * Everybody works inside a gate. A step that finds nothing does not end the job, since another
 * worker may yet share what it holds. The job ends when worker 0 has shut the empty gate and
 * still finds nothing. Nobody waits for a thread that has not come in. */
#ifndef BASE_GANG_H
#define BASE_GANG_H

#include <pthread.h>

#include "os/event.h"

#define GANG_MAX_THREADS 256
#define GANG_MAX_GUESTS 64

struct job {
    /* Does a short piece of work, or gives false if there is none to be had. */
    bool (*step)(void *argument, unsigned worker);
    /* Optional. Hands back whatever the worker still holds, before it leaves the gate. */
    void (*leave)(void *argument, unsigned worker);
    void *argument;
};

struct gang_thread {
    struct gang *gang;
    unsigned worker;
    pthread_t id;
    struct event wake;
    bool idle; /* atomic: it has found nothing to do, and has not been woken since */
};

struct gang {
    unsigned threads; /* worker 0 included */
    unsigned guests;
    unsigned started; /* atomic: threads that exist; a job manages with fewer */

    /* Optional. Called by each of the gang's own threads that has worked since `start`. */
    void (*worked)(void *argument, uint64_t start);
    void *worked_argument;

    /* Written while the gate is shut. */
    struct job job;
    const unsigned *interrupt;
    unsigned wanted; /* atomic */

    uint64_t helped_ns; /* atomic: the CPU time of all workers but the first, ever */

    unsigned gate;   /* atomic: GATE_OPEN, plus the number inside */
    uint64_t seats;  /* atomic: a bit for each guest's seat that is taken */
    bool guest_idle; /* atomic: a guest found nothing since work was last offered */
    bool quit;       /* atomic */
    struct gang_thread members[GANG_MAX_THREADS];
};

void gang_init(struct gang *gang, unsigned threads, unsigned guests);

/* Starts the threads that are missing. Gives 0 or an errno value. */
int gang_start(struct gang *gang);
void gang_stop(struct gang *gang);

/* In the child of a fork, where no thread is left. */
void gang_forget_threads(struct gang *gang);

/* How many worker numbers a job may see. */
static inline unsigned gang_size(const struct gang *gang) {
    return gang->threads + gang->guests;
}

/* Runs a job on up to `workers` of the gang's threads, and on guests. Gives false if it stopped
 * early because `*interrupt` became non-zero; running it again then carries on. `interrupt` may be
 * NULL. */
bool gang_run(struct gang *gang, struct job job, unsigned workers, const unsigned *interrupt);

/* Whether no job is under way. */
static inline bool gang_is_idle(const struct gang *gang) {
    return !LOAD(&gang->gate, RELAXED);
}

/* Works on the current job until `deadline`. Gives false if there was nothing to do. */
bool gang_assist(struct gang *gang, uint64_t deadline);

/* For a job whose steps make more work: whether somebody lacks some, and to say that there is,
 * which wakes one worker. */
bool gang_hungry(const struct gang *gang);
void gang_offer(struct gang *gang);

/* Hands out the numbers below `end` to a job's workers. */
struct claims {
    size_t next; /* atomic */
    size_t end;
};

/* Up to `count` numbers; empty once all are taken. */
static inline struct range claims_take(struct claims *claims, size_t count) {
    if (LOAD(&claims->next, RELAXED) >= claims->end) {
        return (struct range){0, 0};
    }
    size_t start = size_min(FETCH_ADD(&claims->next, count, RELAXED), claims->end);
    return (struct range){start, size_min(start + count, claims->end)};
}

#endif
