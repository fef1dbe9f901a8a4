/* The mean time for which a handshake holds a thread, while one thread serves requests from 400 MB
 * of live data, times --scale.
 *
 * A second thread asks for four whole-heap cycles, and after each waits for 100,000 requests. So
 * every run has both kinds of cycle, however roomy its heap. The variants add company:
 *
 *   pauses       none
 *   parked       2,000 attached threads that wait on a condition
 *   fibers       10,000 parked fibers
 *   beside-bulk  a thread that allocates and copies arrays of 256 MB
 *   beside-spin  a thread that only polls: the control for beside-bulk, as busy but harmless */
#include <stdatomic.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#include "harness/threads.h"
#include "probes/probe.h"

enum { CYCLES = 4, REQUESTS_BETWEEN_CYCLES = 100000, REQUESTS_AT_A_TIME = 100, PARKED = 2000 };
#define BULK_BYTES (256 * MB)

static atomic_uint_fast64_t served;
static atomic_uint arrived;
static atomic_bool finished;

/* Parked threads wait on these for `finished`. */
static pthread_mutex_t parking_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t parking = PTHREAD_COND_INITIALIZER;

static void nap(void) {
    riffle_blocking_begin();
    usleep(5000);
    riffle_blocking_end();
}

static uint64_t request_cycles(const void *argument, unsigned index) {
    (void)index;
    for (uint32_t cycles = config_operations(argument, CYCLES); cycles > 0; cycles--) {
        riffle_collect(mem_heap(), RIFFLE_COLLECT_CONCURRENT);
        for (uint64_t until = served + REQUESTS_BETWEEN_CYCLES; served < until;) {
            nap();
        }
    }
    finished = true;
    return 0;
}

static uint64_t stay_parked(const void *argument, unsigned index) {
    (void)argument;
    /* A real thread has allocated, and holds something on its stack. */
    unsigned char *held = filled(64, index & 127);
    riffle_mutex_lock(&parking_lock);
    arrived++;
    while (!finished) {
        riffle_cond_wait(&parking, &parking_lock);
    }
    pthread_mutex_unlock(&parking_lock);
    return held[0];
}

enum { FIBERS = 10000, FIBER_STACK = 16384 };
static ucontext_t scheduler;

static void fiber_hold(void) {
    unsigned char *held = filled(64, 1);
    ucontext_t never_resumed;
    riffle_fiber_switch(NULL);
    swapcontext(&never_resumed, &scheduler);
    riffle_keep_alive(held);
}

static __attribute__((noinline)) void fiber_park(void) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = mem_checked(malloc(FIBER_STACK)), .ss_size = FIBER_STACK};
    makecontext(&context, fiber_hold, 0);
    riffle_fiber_switch(mem_checked(riffle_fiber_new(context.uc_stack.ss_sp, FIBER_STACK)));
    swapcontext(&scheduler, &context);
}

static uint64_t park_fibers(const void *argument, unsigned index) {
    for (int i = 0; i < FIBERS; i++) {
        fiber_park();
    }
    return stay_parked(argument, index);
}

static uint64_t spin(const void *argument, unsigned index) {
    (void)argument, (void)index;
    arrived++;
    while (!finished) {
        riffle_poll();
    }
    return 0;
}

static uint64_t allocate_and_copy(const void *argument, unsigned index) {
    (void)argument, (void)index;
    size_t slots = BULK_BYTES / sizeof(bytes_ref);
    bytes_ref *source = mem_new_refs(slots);
    riffle_fill_refs(source, filled(64, 1), slots);
    arrived++;
    while (!finished) {
        riffle_copy_refs(mem_new_refs(slots), source, slots);
        (void)mem_new_bytes(BULK_BYTES);
    }
    return 0;
}

static uint64_t measure_handshakes(const struct config *config, thread_fn *company,
                                   unsigned count) {
    struct table table = table_fill(config_objects(config, SLOTS_IN_400_MB), 0);
    struct thread *threads = mem_checked(calloc(count + 1, sizeof *threads));
    for (unsigned i = 0; i < count; i++) {
        thread_start(&threads[i], company, config, i);
    }
    while (arrived < count) {
        nap();
    }

    double answers = probe_stat(RIFFLE_STAT_HANDSHAKES);
    double held_ns = probe_stat(RIFFLE_STAT_HANDSHAKE_NS);
    thread_start(&threads[count], request_cycles, config, count);
    while (!finished) {
        table_serve(&table, REQUESTS_AT_A_TIME);
        served += REQUESTS_AT_A_TIME;
    }
    answers = probe_stat(RIFFLE_STAT_HANDSHAKES) - answers;
    held_ns = probe_stat(RIFFLE_STAT_HANDSHAKE_NS) - held_ns;
    if (answers > 0) {
        report_add("steady_handshake_us", held_ns / answers / 1e3);
    }

    riffle_mutex_lock(&parking_lock);
    pthread_cond_broadcast(&parking);
    pthread_mutex_unlock(&parking_lock);
    for (unsigned i = 0; i <= count; i++) {
        thread_join(&threads[i]);
    }
    free(threads);
    return 0;
}

static uint64_t pauses_run(const struct config *config) {
    return measure_handshakes(config, NULL, 0);
}

static uint64_t parked_run(const struct config *config) {
    return measure_handshakes(config, stay_parked, PARKED);
}

static uint64_t fibers_run(const struct config *config) {
    return measure_handshakes(config, park_fibers, 1);
}

static uint64_t beside_spin_run(const struct config *config) {
    return measure_handshakes(config, spin, 1);
}

static uint64_t beside_bulk_run(const struct config *config) {
    return measure_handshakes(config, allocate_and_copy, 1);
}

const struct workload pauses_probe = {"pauses", 1024, 1, pauses_run};
const struct workload parked_probe = {"parked", 1024, 1, parked_run};
const struct workload fibers_probe = {"fibers", 1024, 1, fibers_run};
const struct workload beside_spin_probe = {"beside-spin", 4096, 1, beside_spin_run};
const struct workload beside_bulk_probe = {"beside-bulk", 4096, 1, beside_bulk_run};
