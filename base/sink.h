/* Where output that an option asks for goes. Each record is one write, unbuffered, so that a killed
 * process leaves whole records and a forked child repeats none. A failure costs one warning, and
 * raises no signal. */
#ifndef BASE_SINK_H
#define BASE_SINK_H

#include "os/util.h"

struct sink {
    const char *what; /* names it in a warning */
    int fd;
    bool owned;
    bool open;        /* atomic */
    unsigned writers; /* atomic */
};

/* `target` is "stderr", "stdout", a path in which %p stands for the process id, or NULL for none. A
 * file is emptied first, unless the path stands for one of the host's descriptors. */
void sink_open(struct sink *sink, const char *what, const char *target);
void sink_close(struct sink *sink);

/* Whether a target is a descriptor, a pipe or a device, rather than a file of Riffle's own. */
bool sink_is_stream(const char *target);

static inline bool sink_is_open(const struct sink *sink) {
    return LOAD(&sink->open, RELAXED);
}

/* Any thread. Keeps errno. Gives false if the sink takes no more. */
bool sink_write(struct sink *sink, const char *record, size_t length);

/* Writes the last record, although other threads may still be trying to write. */
void sink_finish(struct sink *sink, const char *record, size_t length);

/* Drops all later records. */
static inline void sink_mute(struct sink *sink) {
    STORE(&sink->open, false, RELAXED);
}

#endif
