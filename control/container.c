#include "control/container.h"

#include "os/clock.h"

/* This share of the limit is left free, for what the others take between two readings. */
#define MARGIN_DIVISOR 16

/* Readings take at most this share of the time. */
#define READING_DIVISOR 200

void container_init(struct container *container, const struct options *options) {
    *container = (struct container){.machine = options->machine,
                                    .watched = !options->max_heap_given && *options->machine.group,
                                    .room = SIZE_MAX};
}

void container_read(struct container *container, size_t committed) {
    uint64_t now = clock_now();
    if (!container->watched || now < container->next_reading) {
        return;
    }
    size_t limit = container->machine.memory;
    size_t others = size_less(machine_memory_in_use(&container->machine), committed);
    container->room = size_less(limit - limit / MARGIN_DIVISOR, others);
    container->next_reading =
        now + size_min((clock_now() - now) * READING_DIVISOR, 100 * MILLISECOND);
}
