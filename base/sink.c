#include "base/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/report.h"
#include "os/clock.h"
#include "os/host.h"
#include "os/task.h"

struct path {
    char text[PATH_MAX + 16];
};

static void path_expand(struct path *path, const char *pattern) {
    size_t length = 0;
    for (; *pattern && length < PATH_MAX; pattern++) {
        if (strncmp(pattern, "%p", 2) == 0) {
            length +=
                (size_t)snprintf(path->text + length, sizeof path->text - length, "%d", getpid());
            pattern++;
        } else {
            path->text[length++] = *pattern;
        }
    }
    path->text[length] = '\0';
}

bool sink_is_stream(const char *target) {
    struct path path;
    struct stat file;
    path_expand(&path, target);
    return host_descriptor_at(path.text) >= 0 ||
           (stat(path.text, &file) == 0 && !S_ISREG(file.st_mode));
}

void sink_open(struct sink *sink, const char *what, const char *target) {
    *sink = (struct sink){.what = what, .fd = -1};
    if (!target) {
        return;
    }
    struct path path;
    path_expand(&path, target);
    /* Opening one of the host's descriptors anew would erase what the host has written, and fails
     * for a socket, such as the one to systemd's journal. */
    sink->fd = host_descriptor_at(path.text);
    if (sink->fd < 0) {
        sink->fd = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
        sink->owned = sink->fd >= 0;
        if (!sink->owned) {
            report_warning("cannot open the %s \"%s\": %s", what, target, strerror(errno));
        }
    }
    sink->open = sink->fd >= 0;
}

void sink_close(struct sink *sink) {
    if (sink->owned) {
        close(sink->fd);
    }
    *sink = (struct sink){.fd = -1};
}

/* Takes back the start of a record for whose end the disk had no room. */
static void record_retract(const struct sink *sink, size_t written) {
    struct stat file;
    if (sink->owned && written && fstat(sink->fd, &file) == 0) {
        (void)!ftruncate(sink->fd, file.st_size - (off_t)written);
    }
}

/* Gives 0 or an errno value. */
static int record_write(const struct sink *sink, const char *record, size_t length) {
    for (size_t written = 0; written < length;) {
        ssize_t count = write(sink->fd, record + written, length - written);
        if (count > 0) {
            written += (size_t)count;
        } else if (count == 0 || errno != EINTR) {
            int status = count ? errno : EIO;
            record_retract(sink, written);
            return status;
        }
    }
    return 0;
}

/* A closed pipe and a limit on file size each raise a signal that would end the process. */
static bool sink_put(struct sink *sink, const char *record, size_t length, bool last) {
    int saved_errno = errno;
    sigset_t raised;
    sigset_t before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    TASK_DEFER_CANCELLING();
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    int status = record_write(sink, record, length);
    if (status != 0 && (EXCHANGE(&sink->open, false, RELAXED) || last)) {
        report_warning("cannot write the %s, which ends here: %s", sink->what, strerror(status));
    }
    if (status == EPIPE || status == EFBIG) {
        while (sigtimedwait(&raised, NULL, &(struct timespec){0, 0}) > 0) {
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
    return status == 0;
}

/* A writer counts itself and then reads `open`; sink_finish clears that and then reads the count.
 */
bool sink_write(struct sink *sink, const char *record, size_t length) {
    FETCH_ADD(&sink->writers, 1, SEQ_CST);
    bool written = LOAD(&sink->open, SEQ_CST) && sink_put(sink, record, length, false);
    FETCH_SUB(&sink->writers, 1, RELEASE);
    return written;
}

void sink_finish(struct sink *sink, const char *record, size_t length) {
    if (EXCHANGE(&sink->open, false, SEQ_CST)) {
        /* Not for ever: a signal handler that calls exit may have interrupted a writer. */
        uint64_t deadline = clock_now() + SECOND;
        while (LOAD(&sink->writers, SEQ_CST) && clock_now() < deadline) {
            sched_yield();
        }
        sink_put(sink, record, length, true);
    }
}
