#include "base/native.h"

#include <stdlib.h>
#include <string.h>

#include "base/report.h"
#include "os/clock.h"
#include "os/event.h"

void *native_alloc(size_t size) {
    void *memory = aligned_alloc(CACHE_LINE, align_up(size_max(size, 1), CACHE_LINE));
    return memory ? memset(memory, 0, size) : NULL;
}

void native_free(void *memory) {
    free(memory);
}

void native_await_memory(void) {
    static bool warned;
    if (!EXCHANGE(&warned, true, RELAXED)) {
        report_warning("the process is out of memory outside the heap; waiting for some");
    }
    struct event nobody = {0};
    (void)event_wait(&nobody, 0, clock_now() + MILLISECOND);
}
