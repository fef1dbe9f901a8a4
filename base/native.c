#include "base/native.h"

#include <stdlib.h>
#include <string.h>

#include "base/report.h"
#include "os/clock.h"
#include "os/event.h"
#include "os/host.h"
#include "os/sanitizers.h"

static size_t total_bytes; /* atomic */

void *native_alloc(size_t size) {
    SANITIZER_LOOK_AWAY();
    void *memory = aligned_alloc(CACHE_LINE, align_up(size_max(size, 1), CACHE_LINE));
    if (!memory) {
        return NULL;
    }
    FETCH_ADD(&total_bytes, host_block_size(memory), RELAXED);
    return memset(memory, 0, size);
}

void native_free(void *memory) {
    SANITIZER_LOOK_AWAY();
    if (memory) {
        FETCH_SUB(&total_bytes, host_block_size(memory), RELAXED);
        free(memory);
    }
}

void *native_alloc_spare(void **spare, size_t size) {
    SANITIZER_LOOK_AWAY();
    void *memory = EXCHANGE(spare, NULL, ACQUIRE);
    return memory ? memset(memory, 0, size) : native_alloc(size);
}

void native_free_spare(void **spare, void *memory) {
    native_free(EXCHANGE(spare, memory, ACQ_REL));
}

size_t native_bytes(void) {
    return LOAD(&total_bytes, RELAXED);
}

void native_await_memory(void) {
    static bool warned;
    if (!EXCHANGE(&warned, true, RELAXED)) {
        report_warning("the process is out of memory outside the heap; waiting for some");
    }
    event_sleep_until(clock_now() + MILLISECOND);
}
