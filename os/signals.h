/* Borrowing a signal that nobody else handles, and reading the state that it interrupted. */
#ifndef OS_SIGNALS_H
#define OS_SIGNALS_H

#include <signal.h>

#include "os/task.h"

typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* Reads a number or a name such as SIGUSR2, usr2 or SIGRTMIN+3. Gives 0 unless it is a signal that
 * can be borrowed. */
int signal_parse(const char *text);

/* Gives a signal that `handler` handles, and installs it if need be. That is `wanted`, or with 0
 * any suitable one. Gives 0 if somebody else handles or ignores each candidate. Call it before each
 * use, since the host may have taken the signal back. */
int signal_borrow(int wanted, signal_handler *handler);

/* Removes the handlers that signal_borrow installed, once no thread can call it any more. */
void signals_give_back(void);

/* Blocks every signal in the caller, except those that report its own faults, a profiler's, and
 * the first candidates of signal_borrow. */
void signals_block_hosts(int wanted);

void signal_send(struct task task, int signal);

/* Where a handler's thread was. */
struct interrupted {
    uintptr_t stack_low;    /* the lowest address of its stack that may hold a live value */
    bool at_system_call;    /* it has just left one, or is about to make it again */
    struct range alternate; /* its alternate signal stack, if it has one */
};

struct interrupted signal_interrupted(const void *context);

#endif
