#include "os/area.h"

#include "os/pages.h"

/* An area grows by a quarter, and at least by this. More means fewer system calls. */
#define MIN_STEP (64 * KB)

bool area_init(struct area *area, size_t size) {
    area->start = pages_reserve_closed(size, CLOSED_FAULTS);
    area->size = area->start ? size : 0;
    STORE(&area->open, 0, RELAXED);
    return area->start != NULL;
}

void area_destroy(struct area *area) {
    pages_unreserve(area->start, area->size);
    area->start = NULL;
    area->size = 0;
    STORE(&area->open, 0, RELAXED);
}

bool area_grow(struct area *area, size_t bytes) {
    if (bytes <= area->open || bytes > area->size) {
        return bytes <= area->open;
    }
    size_t step = size_max(area->open / 4, MIN_STEP);
    size_t end = size_min(align_up(size_max(bytes, area->open + step), pages_size()), area->size);
    if (!pages_open((char *)area->start + area->open, end - area->open)) {
        return false;
    }
    STORE(&area->open, end, RELAXED);
    return true;
}

void area_shrink(struct area *area, size_t bytes) {
    size_t end = align_up(bytes, pages_size());
    if (end < area->open && pages_close((char *)area->start + end,
                                        align_up(area->open, pages_size()) - end, CLOSED_FAULTS)) {
        STORE(&area->open, end, RELAXED);
    }
}
