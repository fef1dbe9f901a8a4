/* Borrowing a signal that nobody else handles, and reading the state that it interrupted. */
#ifndef OS_SIGNALS_H
#define OS_SIGNALS_H

#include <signal.h>

#include "os/task.h"

typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* Reads a number or a name such as SIGUSR2, usr2 or SIGRTMIN+3. Gives 0 unless it is a signal that
 * can be borrowed. */
int signal_parse(const char *text);

/* Installs `handler` for a signal that nobody handles or ignores, and that is not in `blocked`,
 * whose bit 0 stands for signal 1. That is `wanted`, or with 0 any that does nothing by default.
 * Gives the signal, or 0. Unless it gives 0, other callers wait until the signal has been given
 * back. */
int signal_borrow(int wanted, uint64_t blocked, signal_handler *handler);

/* Removes the handler, and discards the signal wherever it is pending. */
void signal_give_back(int signal, signal_handler *handler);

/* Blocks every signal in the caller, except those that report its own faults, a profiler's, and
 * the first candidate of signal_borrow. */
void signals_block_hosts(int wanted);

void signal_send(struct task task, int signal);

/* Where a handler's thread was. */
struct interrupted {
    uintptr_t stack_low;    /* the lowest address of its stack that may hold a live value */
    struct range alternate; /* its alternate signal stack, if it has one */
};

struct interrupted signal_interrupted(const void *context);

#endif
