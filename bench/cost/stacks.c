/* Stacks: parked fibers, waiting threads, and one stack that is deep. Each frame holds a cell. */
#include <stdlib.h>
#include <ucontext.h>

#include "cost/cost.h"
#include "harness/threads.h"

enum { FIBER_STACK = 16384 };

struct fiber {
    riffle_fiber *record;
    ucontext_t context;
};

static ucontext_t scheduler;
static struct fiber *fibers;

static void fiber_yield(struct fiber *fiber) {
    riffle_fiber_switch(NULL);
    swapcontext(&fiber->context, &scheduler);
}

static __attribute__((noinline)) void fiber_resume(struct fiber *fiber) {
    riffle_fiber_switch(fiber->record);
    swapcontext(&scheduler, &fiber->context);
}

static void fiber_main(unsigned index) {
    struct cell *cell = cell_new(index);
    fiber_yield(&fibers[index]);
    cell_check(cell, index);
    fiber_yield(&fibers[index]);
}

static __attribute__((noinline)) void fiber_start(unsigned index, void *stack) {
    struct fiber *fiber = &fibers[index];
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_STACK};
    makecontext(&fiber->context, (void (*)(void))fiber_main, 1, index);
    fiber->record = mem_checked(riffle_fiber_new(stack, FIBER_STACK));
    fiber_resume(fiber);
}

static void fibers_hold(const struct trial *trial) {
    char *stacks = mem_checked(malloc(trial->count * FIBER_STACK));
    fibers = mem_checked(calloc(trial->count, sizeof *fibers));
    for (size_t i = 0; i < trial->count; i++) {
        fiber_start((unsigned)i, stacks + i * FIBER_STACK);
    }
    trial_measure(trial);
    for (size_t i = 0; i < trial->count; i++) {
        fiber_resume(&fibers[i]);
        riffle_fiber_free(fibers[i].record);
        riffle_poll();
    }
    free(fibers);
    free(stacks);
}

/* Everybody comes to it twice: once all hold their cells, and once the measurement is over. */
static pthread_barrier_t meeting;

static uint64_t thread_attend(const void *trial, unsigned index) {
    struct cell *cell = cell_new(index);
    threads_meet(&meeting);
    if (index == 0) {
        trial_measure(trial);
    }
    threads_meet(&meeting);
    cell_check(cell, index);
    return 0;
}

static void threads_hold(const struct trial *trial) {
    unsigned count = (unsigned)trial->count + 1;
    system_check(pthread_barrier_init(&meeting, NULL, count), "pthread_barrier_init");
    threads_sum(count, thread_attend, trial);
    pthread_barrier_destroy(&meeting);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is what is measured */
static __attribute__((noinline)) void descend(const struct trial *trial, size_t depth) {
    struct cell *cell = cell_new(depth);
    if (depth < trial->count) {
        descend(trial, depth + 1);
    } else {
        trial_measure(trial);
    }
    cell_check(cell, depth);
}

static void stack_depth_hold(const struct trial *trial) {
    descend(trial, 1);
}

COST_WORKLOAD(fibers, 2000, false);
COST_WORKLOAD(threads, 100, false);
COST_WORKLOAD(stack_depth, 10000, false);
