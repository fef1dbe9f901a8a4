#include "os/task.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/files.h"
#include "os/pages.h"
#include "os/sanitizers.h"

/* No step recurses. */
#define THREAD_STACK (UNDER_THREAD_SANITIZER ? 4 * MB : MB)

/* How far beyond its deepest known frame the main thread's stack is taken to reach. The kernel
 * keeps 1 MB free there. */
#define STACK_STEP (16 * STACK_MARGIN)

/* Linux allows no more for a program's arguments and environment, with the pointers to them. */
#define MAX_ARGUMENTS (8 * MB)

static int module_add_tls(struct dl_phdr_info *module, size_t size, void *sum) {
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_TLS) {
            *(size_t *)sum += module->dlpi_phdr[i].p_memsz + 2 * module->dlpi_phdr[i].p_align;
        }
    }
    return 0;
}

/* glibc takes the process's thread-local storage out of each thread's stack. The size is kept
 * because the child of a fork may find the loader's lock taken. */
static size_t thread_stack_size(void) {
    static size_t known; /* atomic */
    size_t size = LOAD(&known, RELAXED);
    if (!size) {
        dl_iterate_phdr(module_add_tls, &size);
        size = THREAD_STACK + align_up(size, pages_size());
        STORE(&known, size, RELAXED);
    }
    return size;
}

int task_spawn(pthread_t *id, const char *name, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, thread_stack_size());
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(id, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (status == 0) {
        pthread_setname_np(*id, name);
    }
    return status;
}

void task_follow_profilers(void) {
    static const int timers[] = {SIGPROF, SIGVTALRM};
    static __thread bool taken[COUNT_OF(timers)];
    for (size_t i = 0; i < COUNT_OF(timers); i++) {
        struct sigaction action;
        bool handled = sigaction(timers[i], NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
                       action.sa_handler != SIG_IGN;
        if (handled != taken[i]) {
            sigset_t one;
            sigemptyset(&one);
            sigaddset(&one, timers[i]);
            pthread_sigmask(handled ? SIG_UNBLOCK : SIG_BLOCK, &one, NULL);
            taken[i] = handled;
        }
    }
}

/* The kernel leaves some random bytes on the main thread's stack, above all of its frames. */
static uintptr_t main_stack_end(void) {
    static uintptr_t known; /* atomic */
    if (!LOAD(&known, RELAXED)) {
        STORE(&known, align_down(getauxval(AT_RANDOM), sizeof(void *)), RELAXED);
    }
    return LOAD(&known, RELAXED);
}

static int stack_ask(struct range *stack) {
    pthread_attr_t attributes;
    int status = pthread_getattr_np(pthread_self(), &attributes);
    if (status == 0) {
        void *start = NULL;
        size_t size = 0;
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
        *stack = (struct range){(uintptr_t)start, (uintptr_t)start + size};
    } else if (task_self().id == getpid()) { /* there is no /proc */
        *stack = (struct range){main_stack_end() - STACK_STEP, main_stack_end()};
        status = 0;
    }
    return status;
}

int task_find_stack(struct range *stack) {
    static __thread struct range known; /* for the main thread, asking reads a file */
    int status = known.end ? 0 : stack_ask(&known);
    *stack = known;
    return status;
}

/* Only the arguments and the environment lie between the two. */
bool task_is_main_stack(struct range stack) {
    return stack.start < main_stack_end() && main_stack_end() < stack.end + MAX_ARGUMENTS;
}

/* madvise fails if any page of its range is unmapped, and a gap lies between the stack and any
 * other mapping. The limit settles it where an emulator ignores the advice. */
void task_grow_stack(struct range *stack, uintptr_t frame) {
    int saved_errno = errno;
    uintptr_t end = main_stack_end();
    uintptr_t page = align_up(frame, pages_size());
    struct rlimit limit;
    if (page < end && getrlimit(RLIMIT_STACK, &limit) == 0 && end - page <= limit.rlim_cur &&
        madvise((void *)page, end - page, MADV_NORMAL) == 0) {
        stack->start = frame - STACK_STEP;
    }
    errno = saved_errno;
}

/* The clock is named after the id and takes no system call, so it tells when a fork has changed
 * both. */
struct task task_self(void) {
    static __thread struct task known;
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    if (!known.id || known.clock != clock) {
        known = (struct task){.id = (pid_t)syscall(SYS_gettid), .clock = clock};
    }
    return known;
}

struct task_name task_own_name(void) {
    struct task_name name = {""};
    (void)prctl(PR_GET_NAME, name.text);
    return name;
}

struct task_name task_name_of(pid_t id) {
    struct task_name name = {""};
    char path[32];
    char line[sizeof name.text + 1];
    (void)snprintf(path, sizeof path, "%d/comm", id);
    file_read("/proc/self/task", path, line, sizeof line);
    memcpy(name.text, line, size_less(strlen(line), 1)); /* less its newline */
    return name;
}

void task_set_own_name(const char *name) {
    pthread_setname_np(pthread_self(), name);
}

uint64_t task_cpu_ns(struct task task) {
    struct timespec used = {0, 0};
    (void)clock_gettime(task.clock, &used);
    return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
}

uint64_t task_own_cpu_ns(void) {
    return task_cpu_ns((struct task){.clock = CLOCK_THREAD_CPUTIME_ID});
}

uint64_t task_process_cpu_ns(void) {
    return task_cpu_ns((struct task){.clock = CLOCK_PROCESS_CPUTIME_ID});
}

bool task_cpu_is_precise(void) {
    struct task self = {.clock = CLOCK_THREAD_CPUTIME_ID};
    uint64_t before = task_cpu_ns(self);
    return task_cpu_ns(self) - before - 1 < MILLISECOND / 2;
}

static void task_read(struct task task, const char *name, char *text, size_t size) {
    char folder[64];
    (void)snprintf(folder, sizeof folder, "/proc/self/task/%d", task.id);
    file_read(folder, name, text, size);
}

static const char *text_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

/* The kernel escapes a newline in the name, so no name can pass for a line. */
uint64_t task_own_sleeps(void) {
    int saved_errno = errno;
    struct rusage usage = {0};
    (void)getrusage(RUSAGE_THREAD, &usage);
    errno = saved_errno;
    return (uint64_t)usage.ru_nvcsw;
}

struct task_status task_status(struct task task) {
    char text[4096];
    task_read(task, "status", text, sizeof text);
    struct task_status status = {.blocked_signals =
                                     strtoull(text_after(text, "\nSigBlk:\t"), NULL, 16)};
    const char *name = text_after(text, "Name:\t");
    (void)snprintf(status.name, sizeof status.name, "%.*s", (int)strcspn(name, "\n"), name);
    char state = *text_after(text, "\nState:\t");
    if (state) {
        status.state = state == 'S' || state == 'D' ? TASK_ASLEEP : TASK_RUNNABLE;
    }
    return status;
}

/* The line ends in the stack pointer and the program counter, or else reads "running". */
uintptr_t task_sleeps_at(struct task task) {
    char text[256];
    task_read(task, "syscall", text, sizeof text);
    const char *last = strrchr(text, ' ');
    return last ? strtoull(last, NULL, 16) : 0;
}

/* A socket with a timeout gives EINTR. So may a device, so only pipes and sockets count. */
static bool descriptor_restarts(int descriptor) {
    struct stat file;
    struct timeval timeout = {0, 0};
    if (fstat(descriptor, &file) != 0) {
        return false;
    }
    return S_ISFIFO(file.st_mode) || (S_ISSOCK(file.st_mode) &&
                                      getsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &timeout,
                                                 &(socklen_t){sizeof timeout}) == 0 &&
                                      !timeout.tv_sec && !timeout.tv_usec);
}

/* The line starts with the call's number and its arguments. */
enum task_wait task_wait(struct task task) {
    char text[256];
    task_read(task, "syscall", text, sizeof text);
    char *rest = NULL;
    long call = strtol(text, &rest, 10);
    if (rest == text) {
        return TASK_WAITS_OTHERWISE;
    }
    uint64_t arguments[4];
    for (size_t i = 0; i < COUNT_OF(arguments); i++) {
        arguments[i] = strtoull(rest, &rest, 16);
    }
    int operation = (int)arguments[1] & FUTEX_CMD_MASK;
    bool restarts =
        call == SYS_wait4 || call == SYS_waitid || call == SYS_flock ||
        (call == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
         !arguments[3]) ||
        ((call == SYS_read || call == SYS_accept || call == SYS_accept4) &&
         descriptor_restarts((int)arguments[0]));
    return call == SYS_rt_sigtimedwait ? TASK_WAITS_FOR_SIGNALS
           : restarts                  ? TASK_WAITS_AND_RESTARTS
                                       : TASK_WAITS_OTHERWISE;
}
