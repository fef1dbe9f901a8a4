#include "os/task.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/sanitizers.h"

/* No step recurses. The host's thread-local storage comes out of this too. */
#define THREAD_STACK (UNDER_THREAD_SANITIZER ? 4 * MB : MB)

int task_spawn(pthread_t *id, const char *name, void *(*run)(void *), void *argument) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(id, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (status == 0) {
        pthread_setname_np(*id, name);
    }
    return status;
}

int task_find_stack(struct range *stack) {
    static __thread struct range known; /* for the main thread, asking reads a file */
    if (!known.end) {
        pthread_attr_t attributes;
        int status = pthread_getattr_np(pthread_self(), &attributes);
        if (status != 0) {
            return status;
        }
        void *start = NULL;
        size_t size = 0;
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
        known = (struct range){(uintptr_t)start, (uintptr_t)start + size};
    }
    *stack = known;
    return 0;
}
struct task task_self(void) {
    struct task task = {.id = gettid()};
    pthread_getcpuclockid(pthread_self(), &task.clock);
    return task;
}

uint64_t task_cpu_ns(struct task task) {
    struct timespec used = {0, 0};
    (void)clock_gettime(task.clock, &used);
    return (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
}

/* Not through stdio, whose locks the thread in question may hold. Leaves "" if it fails. */
static void task_read(struct task task, const char *name, char *text, size_t size) {
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/%s", task.id, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (fd >= 0) {
        close(fd);
    }
}

static const char *text_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "";
}

/* The kernel escapes a newline in the name, so no name can pass for a line. */
struct task_status task_status(struct task task) {
    char text[4096];
    task_read(task, "status", text, sizeof text);
    struct task_status status = {.blocked_signals =
                                     strtoull(text_after(text, "\nSigBlk:\t"), NULL, 16)};
    const char *name = text_after(text, "Name:\t");
    (void)snprintf(status.name, sizeof status.name, "%.*s", (int)strcspn(name, "\n"), name);
    char state = *text_after(text, "\nState:\t");
    if (state) {
        status.state = state == 'S' ? TASK_ASLEEP : TASK_RUNNABLE;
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
