/* The time of one operation while every thread does the same, each to an object of its own. It
 * should not depend on --threads, as long as each has a core.
 *
 *   handles   makes a handle, reads it and frees it
 *   pins      pins an object and unpins it
 *   switches  switches to a fiber and back */
#include <stdlib.h>
#include <ucontext.h>

#include "harness/threads.h"
#include "probes/probe.h"

enum { OPERATIONS = 2000000, FIBER_STACK = 65536 };

static uint64_t handles_use(const void *argument, unsigned index) {
    unsigned char *object = filled(64, index & 127);
    for (uint32_t n = *(const uint32_t *)argument; n > 0; n--) {
        if (mem_handle_take(mem_handle_new(object)) != object) {
            system_fail("a handle gave another object");
        }
        riffle_poll();
    }
    return 0;
}

static uint64_t pins_use(const void *argument, unsigned index) {
    unsigned char *object = filled(64, index & 127);
    for (uint32_t n = *(const uint32_t *)argument; n > 0; n--) {
        riffle_pin(object);
        riffle_unpin(object);
        riffle_poll();
    }
    return 0;
}

/* Where each side goes on. swapcontext makes a system call, which would outweigh what is measured,
 * so it only starts the fiber. */
static __thread void *in_fiber[5], *at_home[5];

/* The compiler allows the jump only in another function than the one that it lands in. */
static __attribute__((noinline)) void jump_to(void **place) {
    __builtin_longjmp(place, 1);
}

static __attribute__((noinline)) void fiber_switch(riffle_fiber *fiber, void **from, void **to) {
    riffle_fiber_switch(fiber);
    if (__builtin_setjmp(from) == 0) {
        jump_to(to);
    }
}

static void fiber_bounce(void) {
    for (;;) {
        fiber_switch(NULL, in_fiber, at_home);
    }
}

static __attribute__((noinline)) void fiber_start(riffle_fiber *fiber, void *stack) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_STACK};
    makecontext(&context, fiber_bounce, 0);
    riffle_fiber_switch(fiber);
    if (__builtin_setjmp(at_home) == 0) {
        setcontext(&context);
    }
}

static uint64_t switches_make(const void *argument, unsigned index) {
    (void)index;
    void *stack = mem_checked(malloc(FIBER_STACK));
    riffle_fiber *fiber = mem_checked(riffle_fiber_new(stack, FIBER_STACK));
    fiber_start(fiber, stack);
    for (uint32_t n = *(const uint32_t *)argument; n > 0; n--) {
        fiber_switch(fiber, at_home, in_fiber);
        riffle_poll();
    }
    riffle_fiber_free(fiber);
    free(stack);
    return 0;
}

static uint64_t operations_time(const struct config *config, thread_fn *operate) {
    uint32_t each = config_operations(config, (double)OPERATIONS * config->threads);
    uint64_t start = system_now_ns();
    threads_sum(config->threads, operate, &each);
    report_add("operation_ns", system_seconds_since(start) * 1e9 / each);
    return 0;
}

static uint64_t handles_run(const struct config *config) {
    return operations_time(config, handles_use);
}

static uint64_t pins_run(const struct config *config) {
    return operations_time(config, pins_use);
}

static uint64_t switches_run(const struct config *config) {
    return operations_time(config, switches_make);
}

const struct workload handles_probe = {"handles", 64, MAX_THREADS, handles_run};
const struct workload pins_probe = {"pins", 64, MAX_THREADS, pins_run};
const struct workload switches_probe = {"switches", 64, MAX_THREADS, switches_run};
