#include "base/listener.h"

#include <stdio.h>
#include <string.h>

#include "base/report.h"

void listeners_add(struct listeners *listeners, struct listener listener) {
    unsigned count = listeners->count;
    CHECK(count < COUNT_OF(listeners->list), "at most %u listeners were expected", count);
    listeners->list[count] = listener;
    STORE(&listeners->count, count + 1, RELEASE);
    if (listener.breakpoint) {
        STORE(&listeners->has_breakpoints, true, RELAXED);
    }
}

void listeners_notify(const struct listeners *listeners, const struct notice *notice) {
    unsigned count = LOAD(&listeners->count, ACQUIRE);
    for (unsigned i = 0; i < count; i++) {
        listeners->list[i].notice(listeners->list[i].argument, notice);
    }
}

void listeners_break(const struct listeners *listeners, enum breakpoint point, uintptr_t object) {
    unsigned count = LOAD(&listeners->count, ACQUIRE);
    for (unsigned i = 0; i < count; i++) {
        if (listeners->list[i].breakpoint) {
            listeners->list[i].breakpoint(listeners->list[i].argument, point, object);
        }
    }
}

#define AS_NAME(phase, name, expected) name,

const char *phase_name(enum phase phase) {
    static const char *const names[] = {PHASES(AS_NAME)};
    return names[phase];
}

struct phase_title phase_title(const struct notice *notice) {
    struct phase_title title;
    const char *name = phase_name(notice->phase);
    if (notice->in_pause && notice->phase > PHASE_CYCLE && notice->phase <= PHASE_FULL) {
        name = strchr(name, ' ') + 1;
    }
    const char *young = notice->young ? " (Young)" : "";
    if (notice->phase == PHASE_DEGENERATED) {
        (void)snprintf(title.text, sizeof title.text, "%s (%s)%s", name, notice->text, young);
    } else {
        (void)snprintf(title.text, sizeof title.text, "%s%s", name, young);
    }
    return title;
}

#define AS_WORDS(cause, label, sentence) {label, sentence},

static const struct { const char *label, *sentence; } causes[] = {CAUSES(AS_WORDS)};

const char *cause_label(enum cause cause) {
    return causes[cause].label;
}

const char *cause_sentence(enum cause cause) {
    return causes[cause].sentence;
}
