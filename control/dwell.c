#include "control/dwell.h"

#include "control/assists.h"
#include "os/clock.h"
#include "os/sanitizers.h"

/* Longer catches more in a program that allocates slowly, and makes riffle_collect wait for longer.
 */
#define LONGEST_DWELL (10 * MILLISECOND)

/* Only the header and the length of an original are ever read again. */
static void originals_poison(const struct collection_set *set, const struct space *space) {
    for (size_t i = 0; i < set->count; i++) {
        BITMAP_EACH_OBJECT (object, space, BITMAP_MARK,
                            region_range(space, collection_set_region(set, i))) {
            struct range fields = {object, object_extent(object).end};
            if (header_tag(header_load(object)) == TAG_FORWARDED && sanitizers.bounds) {
                sanitizer_forbid(fields);
            } else if (header_tag(header_load(object)) == TAG_FORWARDED) {
                space->poisoner->fill(fields);
            }
        }
    }
}

static void dwell_notice(void *argument, const struct notice *notice) {
    struct dwell *dwell = argument;
    struct collector *collector = dwell->collector;
    if (notice->kind != NOTICE_END || notice->phase != PHASE_EVACUATE || collector->stopped) {
        return;
    }
    originals_poison(&collector->collection_set, &collector->space);
    uint64_t number = FETCH_ADD(&dwell->entered, 1, RELAXED) + 1;
    uint64_t deadline = clock_now() + LONGEST_DWELL;
    for (uint32_t seen = event_value(&dwell->release);
         LOAD(&dwell->released, ACQUIRE) < number && event_wait(&dwell->release, seen, deadline);) {
        seen = event_value(&dwell->release);
    }
}

struct listener dwell_listener(struct dwell *dwell, struct collector *collector) {
    dwell->collector = collector;
    return (struct listener){.notice = dwell_notice, .argument = dwell};
}

void dwell_await_next(struct dwell *dwell, struct pacer *pacer, struct thread *thread,
                      const uint64_t *collections) {
    uint64_t number = LOAD(&dwell->entered, RELAXED);
    uint64_t enough = LOAD(collections, RELAXED) + 2;
    uint64_t patience = NEVER;
    STORE(&dwell->released, number, RELEASE);
    event_signal(&dwell->release);
    while (LOAD(&dwell->entered, RELAXED) == number && LOAD(collections, RELAXED) < enough &&
           assist_help(pacer, thread, &patience)) {
    }
}
