#include "harness/threads.h"

#include <stdlib.h>

#include "memory/memory.h"

static void *thread_main(void *self) {
    struct thread *thread = self;
    mem_attach();
    thread->result = thread->run(thread->argument, thread->index);
    mem_detach();
    return NULL;
}

void thread_start(struct thread *thread, thread_fn *run, const void *argument, unsigned index) {
    *thread = (struct thread){.run = run, .argument = argument, .index = index};
    mem_blocking_begin();
    system_check(pthread_create(&thread->id, NULL, thread_main, thread), "pthread_create");
    mem_blocking_end();
}

uint64_t thread_join(struct thread *thread) {
    mem_blocking_begin();
    system_check(pthread_join(thread->id, NULL), "pthread_join");
    mem_blocking_end();
    return thread->result;
}

void threads_meet(pthread_barrier_t *barrier) {
    mem_blocking_begin();
    pthread_barrier_wait(barrier);
    mem_blocking_end();
}

uint64_t threads_sum(unsigned count, thread_fn *run, const void *argument) {
    struct thread *threads = mem_checked(calloc(count, sizeof *threads));
    for (unsigned i = 1; i < count; i++) {
        thread_start(&threads[i], run, argument, i);
    }
    uint64_t sum = run(argument, 0);
    for (unsigned i = 1; i < count; i++) {
        sum += thread_join(&threads[i]);
    }
    free(threads);
    return sum;
}
