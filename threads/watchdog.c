#include "threads/watchdog.h"

#include <stdio.h>

#include "base/quantity.h"
#include "base/report.h"
#include "os/symbols.h"

#define RULE_3 "breaks rule 3: any wait goes between riffle_blocking_begin and riffle_blocking_end"
#define RULE_4 "breaks rule 4: a long loop that never allocates calls riffle_poll"

struct place_text {
    char text[448];
};

/* The offset into the file is the one that addr2line takes. */
static struct place_text place_text(const char *lead, uintptr_t address) {
    struct place_text place = {""};
    struct symbol symbol;
    if (address) {
        bool named = symbol_find(address, &symbol);
        (void)snprintf(place.text, sizeof place.text, " %s %s%s(%s+%#zx).", lead, symbol.name,
                       named ? " " : "", symbol.file, (size_t)(address - symbol.bias));
    }
    return place;
}

void watchdog_bark(const struct late_thread *late) {
    static const char *const verdicts[] = {[TASK_UNKNOWN] = "either " RULE_3 ", or " RULE_4,
                                           [TASK_RUNNABLE] = "is running, and so " RULE_4,
                                           [TASK_ASLEEP] = "is waiting, and so " RULE_3};
    report_warning("thread %d \"%s\" has kept the collector waiting for over %s. It %s. It cannot "
                   "be interrupted, because %s.%s%s",
                   late->task.id, late->status.name, quantity_time_text(late->waited_ns).text,
                   verdicts[late->status.state], late->obstacle,
                   place_text("It sleeps in", task_sleeps_at(late->task)).text,
                   place_text("It last called Riffle from", (uintptr_t)late->last_call).text);
}
