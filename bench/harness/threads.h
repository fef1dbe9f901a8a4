/* Threads that are attached to the heap for as long as they run. */
#ifndef BENCH_THREADS_H
#define BENCH_THREADS_H

#include <pthread.h>
#include <stdint.h>

/* Gives its part of the checksum. `argument` must not be an object: pass those in a handle. */
typedef uint64_t thread_fn(const void *argument, unsigned index);

struct thread {
    pthread_t id;
    thread_fn *run;
    const void *argument;
    unsigned index;
    uint64_t result;
};

void thread_start(struct thread *thread, thread_fn *run, const void *argument, unsigned index);
uint64_t thread_join(struct thread *thread);

/* pthread_barrier_wait, in a blocking scope. */
void threads_meet(pthread_barrier_t *barrier);

/* Runs `count` threads, of which the caller is number 0, and adds up their results. */
uint64_t threads_sum(unsigned count, thread_fn *run, const void *argument);

#endif
