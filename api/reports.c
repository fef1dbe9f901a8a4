/* The entry points that write reports and deliver events. */
#include "api/heap.h"

#include <errno.h>

static struct metrics_source heap_as_source(const void *heaps, size_t index) {
    return observers_metrics(&((riffle_heap *const *)heaps)[index]->observers);
}

size_t riffle_format_metrics(riffle_heap *heap, char *buffer, size_t size) {
    return riffle_format_metrics_of(&heap, 1, buffer, size);
}

size_t riffle_format_metrics_of(riffle_heap *const *heaps, size_t count, char *buffer,
                                size_t size) {
    struct output output = {.buffer = buffer, .size = size_less(size, 1)};
    metrics_write(&output, heap_as_source, heaps, count);
    if (size) {
        buffer[output.filled] = '\0';
    }
    return output.total;
}

int riffle_write_report(riffle_heap *heap, riffle_report report, FILE *stream) {
    if (!heap || !stream) {
        return EINVAL;
    }
    char buffer[REPORT_BUFFER];
    struct output output = {.buffer = buffer, .size = sizeof buffer, .stream = stream};
    TASK_DEFER_CANCELLING();
    riffle_blocking_begin();
    flockfile(stream); /* now, or a snapshot might stop the thread that has it */
    int status = observers_report(&heap->observers, report, &output);
    if (output_flush(&output) == 0 && fflush(stream) != 0) {
        output.status = errno;
    }
    funlockfile(stream);
    riffle_blocking_end();
    return status ? status : output.status;
}

void riffle_on_event(riffle_heap *heap, riffle_event_fn *callback, void *argument) {
    riffle_blocking_begin();
    events_set_callback(&heap->observers.events, callback, argument);
    riffle_blocking_end();
}
