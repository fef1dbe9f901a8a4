#include "os/signals.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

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

/* A fork never finds it taken, since its holder also holds a heap's control lock. */
static pthread_mutex_t borrowing = PTHREAD_MUTEX_INITIALIZER;

/* Go requires SA_ONSTACK, and it spares a fiber's small stack. No other handler may run inside
 * ours, because it might leave by longjmp. */
static bool signal_take(int signal, uint64_t blocked, signal_handler *handler) {
    struct sigaction action;
    if ((blocked >> (signal - 1) & 1) || sigaction(signal, NULL, &action) != 0 ||
        action.sa_handler != SIG_DFL) {
        return false;
    }
    action = (struct sigaction){.sa_sigaction = handler,
                                .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    return sigaction(signal, &action, NULL) == 0;
}

/* One of these that is pending across an exec does no harm, and debuggers pass them on in silence.
 */
int signal_borrow(int wanted, uint64_t blocked, signal_handler *handler) {
    static const int harmless[] = {SIGURG, SIGWINCH};
    pthread_mutex_lock(&borrowing);
    for (size_t i = 0; i < (wanted ? 1 : COUNT_OF(harmless)); i++) {
        int signal = wanted ? wanted : harmless[i];
        if (signal_take(signal, blocked, handler)) {
            return signal;
        }
    }
    pthread_mutex_unlock(&borrowing);
    return 0;
}

/* Ignoring a signal discards it. The host may have installed a handler of its own meanwhile. */
void signal_give_back(int signal, signal_handler *handler) {
    struct sigaction action;
    if (sigaction(signal, NULL, &action) == 0 && action.sa_sigaction == handler) {
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    pthread_mutex_unlock(&borrowing);
}

void signals_block_hosts(int wanted) {
    const int kept[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        sigdelset(&blocked, kept[i]);
    }
    sigdelset(&blocked, wanted ? wanted : SIGURG);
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
    const uintptr_t red_zone = 128;
    where.stack_low = (uintptr_t)saved->uc_mcontext.gregs[REG_RSP] - red_zone;
#elif defined(__aarch64__)
    where.stack_low = saved->uc_mcontext.sp;
#endif /* elsewhere `stack_low` lies in no stack, and no thread is interrupted */
    return where;
}
