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
    struct task_status status = task_status(late->task);
    char cost[192] = "Nothing is freed until it answers. The collector cannot go on without it";
    if (late->absent) {
        (void)snprintf(cost, sizeof cost,
                       "What it could hold stays in place, with %s of garbage%s. It cannot be "
                       "interrupted",
                       quantity_size_text(align_up(late->garbage, MB)).text,
                       late->starving ? ", and allocations are waiting for that room" : "");
    }
    report_warning(
        "thread %d \"%s\" has kept the collector waiting for over %s. It %s. %s, because "
        "%s.%s%s",
        late->task.id, status.name, quantity_time_text(late->waited_ns).text,
        verdicts[status.state], cost, late->obstacle,
        place_text("It sleeps in", task_sleeps_at(late->task)).text,
        place_text("It last called Riffle from", (uintptr_t)late->last_call).text);
}
