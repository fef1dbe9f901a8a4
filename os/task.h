/* Threads as the kernel sees them: starting one, finding its stack, and seeing what another is
 * doing. */
#ifndef OS_TASK_H
#define OS_TASK_H

#include <pthread.h>
#include <sys/types.h>

#include "os/cancelling.h"
#include "os/util.h"

/* Starts one of the collector's threads, named and with every signal blocked. Gives 0 or an errno
 * value. */
int task_spawn(pthread_t *id, const char *name, void *(*run)(void *), void *argument);

/* For such a thread, before it works. A timer that counts the process's CPU time signals the thread
 * that is running, or any other if that one blocks the signal. So the thread takes SIGPROF and
 * SIGVTALRM for as long as the host has a handler for them. */
void task_follow_profilers(void);

/* A waiter spins at first: most locks are held for less time than a sleep and a wake-up take.
 * musl's plain mutex does that. */
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#define SPINNING_MUTEX PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#else
#define SPINNING_MUTEX PTHREAD_MUTEX_INITIALIZER
#endif

/* The calling thread's stack. Gives 0 or an errno value. */
int task_find_stack(struct range *stack);

/* More than the library's deepest calls, or a signal's frame, take. */
#define STACK_MARGIN (32 * KB)

/* Whether it is the stack that the process started on. */
bool task_is_main_stack(struct range stack);

/* The main thread's stack has no fixed start: its limit can be raised, and only /proc tells glibc
 * what it is. Lowers the start to well beyond `frame`, if that lies on this stack. A
 * signal handler may call it. */
void task_grow_stack(struct range *stack, uintptr_t frame);

/* A thread of this process, by the two names that the kernel has for it. */
struct task {
    pid_t id;
    clockid_t clock;
};

struct task task_self(void);

struct task_name {
    char text[16];
};

/* The calling thread's name, and that of any thread, which is "" if it cannot be read. */
struct task_name task_own_name(void);
struct task_name task_name_of(pid_t id);
void task_set_own_name(const char *name);

/* How often the calling thread has given up its CPU to wait. It leaves errno alone. */
uint64_t task_own_sleeps(void);

/* The CPU time that it has used, or 0 if it has ended. */
uint64_t task_cpu_ns(struct task task);

/* The same for the calling thread, and for the whole process. */
uint64_t task_own_cpu_ns(void);
uint64_t task_process_cpu_ns(void);

/* Whether that changes whenever a thread runs at all. Some systems count it only in ticks. */
bool task_cpu_is_precise(void);

enum task_state {
    TASK_UNKNOWN,  /* it has ended, or there is no /proc */
    TASK_RUNNABLE, /* on a CPU, or waiting for one or for a debugger */
    TASK_ASLEEP    /* in a system call, or waiting for a disk */
};

struct task_status {
    enum task_state state;
    uint64_t blocked_signals; /* bit 0 stands for signal 1 */
    char name[64];
};

struct task_status task_status(struct task task);

/* The address of the system call in which it sleeps, or 0. */
uintptr_t task_sleeps_at(struct task task);

enum task_wait {
    TASK_WAITS_OTHERWISE,    /* or runs */
    TASK_WAITS_AND_RESTARTS, /* after a handler with SA_RESTART, so it cannot notice one */
    TASK_WAITS_FOR_SIGNALS   /* as in sigwait, which would take one for the host's */
};

enum task_wait task_wait(struct task task);

#endif
