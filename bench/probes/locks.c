/* locks: how often the threads of `cache` take a mutex, for each MB that they allocate. It
 * counts every mutex, and so also those of each thread's own stack, which no other thread wants. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "harness/threads.h"
#include "probes/probe.h"

static __thread uint64_t acquisitions;

/* The library's calls come here, since the program's definition takes the place of libc's. There
 * are several ways to take a mutex, and one to let go of it. */
int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    static void *_Atomic next;
    if (!next) {
        next = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
    }
    acquisitions++;
    return ((int (*)(pthread_mutex_t *))next)(mutex);
}

static uint64_t locks_count(const void *argument, unsigned index) {
    const struct config *config = argument;
    struct table table = table_fill(config_objects(config, TABLE_SLOTS), index);
    table_serve(&table, config_operations(config, 3000000));
    return acquisitions;
}

static uint64_t locks_run(const struct config *config) {
    uint64_t count = threads_sum(config->threads, locks_count, config);
    report_add("locks_per_mb", (double)count * MB / probe_stat(RIFFLE_STAT_ALLOCATED_BYTES));
    return 0;
}

const struct workload locks_probe = {"locks", 1024, MAX_THREADS, locks_run};
