#include "os/signals.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* Valgrind and qemu keep the last few real-time signals for themselves. */
#define RESERVED_AT_TOP 4

/* The others report faults, end or stop the process, or cannot be caught. */
static const struct {
    const char *name;
    int number;
} named[] = {{"URG", SIGURG},   {"USR1", SIGUSR1},   {"USR2", SIGUSR2},
             {"PWR", SIGPWR},   {"WINCH", SIGWINCH}, {"VTALRM", SIGVTALRM},
             {"PROF", SIGPROF}, {"XCPU", SIGXCPU},   {"IO", SIGIO}};

int signal_parse(const char *text) {
    text += strncasecmp(text, "SIG", 3) == 0 ? 3 : 0;
    long number = 0;
    if (strncasecmp(text, "RTMIN", 5) == 0 || strncasecmp(text, "RTMAX", 5) == 0) {
        number = strncasecmp(text, "RTMIN", 5) == 0 ? SIGRTMIN : SIGRTMAX;
        text += 5;
    }
    char *end = NULL;
    long offset = strtol(text, &end, 10);
    number = *end || offset < -NSIG || offset > NSIG ? 0 : number + offset;
    for (size_t i = 0; i < COUNT_OF(named); i++) {
        if (number == named[i].number || strcasecmp(text, named[i].name) == 0) {
            return named[i].number;
        }
    }
    return number >= SIGRTMIN && number <= SIGRTMAX ? (int)number : 0;
}

static signal_handler *borrowed[NSIG]; /* atomic */

/* Go requires SA_ONSTACK, and it spares a fiber's small stack. No other handler may run inside
 * ours, because it might leave by longjmp. */
static bool signal_take(int signal, signal_handler *handler) {
    struct sigaction action;
    if (sigaction(signal, NULL, &action) != 0) {
        return false;
    }
    if (action.sa_handler != SIG_DFL) {
        return action.sa_sigaction == handler;
    }
    action = (struct sigaction){.sa_sigaction = handler,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    STORE(&borrowed[signal], handler, RELAXED);
    return sigaction(signal, &action, NULL) == 0;
}

/* SIGURG comes first: debuggers pass it on in silence, and one that is pending across an exec does
 * no harm. */
int signal_borrow(int wanted, signal_handler *handler) {
    int signal = wanted ? wanted : SIGURG;
    if (signal_take(signal, handler)) {
        return signal;
    }
    for (signal = SIGRTMAX - RESERVED_AT_TOP; !wanted && signal >= SIGRTMIN; signal--) {
        if (signal_take(signal, handler)) {
            return signal;
        }
    }
    return 0;
}

/* Ignoring a signal discards it where it is pending. */
void signals_give_back(void) {
    for (int signal = 1; signal < NSIG; signal++) {
        signal_handler *ours = EXCHANGE(&borrowed[signal], NULL, RELAXED);
        struct sigaction action;
        if (ours && sigaction(signal, NULL, &action) == 0 && action.sa_sigaction == ours) {
            sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
            sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        }
    }
}

void signals_block_hosts(int wanted) {
    const int kept[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        sigdelset(&blocked, kept[i]);
    }
    sigdelset(&blocked, wanted ? wanted : SIGURG);
    sigdelset(&blocked, wanted ? wanted : SIGRTMAX - RESERVED_AT_TOP);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
}

void signal_send(struct task task, int signal) {
    syscall(SYS_tgkill, getpid(), task.id, signal);
}

struct interrupted signal_interrupted(const void *context) {
    const ucontext_t *saved = context;
    struct interrupted where = {0};
    if (!(saved->uc_stack.ss_flags & SS_DISABLE)) {
        where.alternate.start = (uintptr_t)saved->uc_stack.ss_sp;
        where.alternate.end = where.alternate.start + saved->uc_stack.ss_size;
    }
#if defined(__x86_64__)
    /* `syscall` is two bytes long, and leaves the address after it in rcx. */
    const greg_t *registers = saved->uc_mcontext.gregs;
    const uintptr_t red_zone = 128;
    where.stack_low = (uintptr_t)registers[REG_RSP] - red_zone;
    where.at_system_call = (uintptr_t)registers[REG_RCX] - (uintptr_t)registers[REG_RIP] <= 2;
#elif defined(__aarch64__)
    const uint32_t svc = 0xD4000001;
    const uint32_t *next = (const uint32_t *)saved->uc_mcontext.pc;
    where.stack_low = saved->uc_mcontext.sp;
    where.at_system_call = next[0] == svc || ((uintptr_t)next % (4 * KB) && next[-1] == svc);
#endif /* elsewhere `stack_low` lies in no stack, and no thread is interrupted */
    return where;
}
