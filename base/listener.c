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

const char *phase_name(enum phase phase) {
    static const char *const names[PHASE_COUNT] = {
        [PHASE_CYCLE] = "Cycle",
        [PHASE_OLD_MARK] = "Concurrent old marking",
        [PHASE_INIT_MARK] = "Concurrent init mark",
        [PHASE_MARK] = "Concurrent marking",
        [PHASE_FINAL_MARK] = "Concurrent final mark",
        [PHASE_WEAK] = "Concurrent weak references",
        [PHASE_PIN] = "Concurrent thread roots",
        [PHASE_SWEEP] = "Concurrent sweep",
        [PHASE_EVACUATE] = "Concurrent evacuation",
        [PHASE_UPDATE_REFS] = "Concurrent update references",
        [PHASE_FINAL_UPDATE_REFS] = "Concurrent final update references",
        [PHASE_CLEANUP] = "Concurrent cleanup",
        [PHASE_DEGENERATED] = "Pause Degenerated GC",
        [PHASE_FULL] = "Pause Full",
        [PHASE_FULL_PROLOGUE] = "Prologue",
        [PHASE_FULL_MARK] = "Mark",
        [PHASE_FULL_ADDRESSES] = "Compute addresses",
        [PHASE_FULL_ADJUST] = "Adjust pointers",
        [PHASE_FULL_MOVE] = "Move",
        [PHASE_FULL_EPILOGUE] = "Epilogue",
    };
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

static const struct {
    const char *label, *sentence;
} causes[CAUSE_COUNT] = {
    [CAUSE_NONE] = {"", ""},
    [CAUSE_NURSERY_FULL] = {"nursery_full", "The nursery is full"},
    [CAUSE_OLD_FULL] = {"old_full", "Old objects leave only what a whole-heap cycle needs"},
    [CAUSE_HEAP_FULL] = {"heap_full", "Free memory is down to what a cycle needs"},
    [CAUSE_PERIODIC] = {"periodic", "No whole-heap cycle for a long time"},
    [CAUSE_AGGRESSIVE] = {"aggressive", "Aggressive"},
    [CAUSE_QUIET] = {"quiet", "The program is quiet"},
    [CAUSE_ALLOCATION_FAILURE] = {"allocation_failure", "Allocation failure"},
    [CAUSE_COLLECT] = {"collect", "riffle_collect"},
    [CAUSE_TRIM] = {"trim", "riffle_trim"},
};

const char *cause_label(enum cause cause) {
    return causes[cause].label;
}

const char *cause_sentence(enum cause cause) {
    return causes[cause].sentence;
}
