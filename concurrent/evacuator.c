#include "concurrent/evacuator.h"

#include <string.h>

#include "base/native.h"
#include "object/red_zone.h"
#include "os/sanitizers.h"
#include "regions/ageing.h"
#include "regions/locate.h"
#include "regions/pins.h"
#include "regions/word_pins.h"
#include "threads/frames.h"

/* A barrier leaves a larger object where it is. More moves more, and makes a load take longer. */
#define MAX_BARRIER_COPY (4 * KB)

/* Up to here a loop of words is faster than a call. */
#define MAX_INLINE_COPY 64

/* A worker's objects wait this many turns to be copied, while their first bytes are prefetched. */
#define WAITING_OBJECTS 8
#define PREFETCHED_BYTES KB

/* The original changes only once it has been forwarded to itself, and then the copy is dropped. */
static inline UNSANITIZED void words_copy(uintptr_t to, uintptr_t from, size_t size) {
    if (size > MAX_INLINE_COPY && !UNDER_THREAD_SANITIZER && !sanitizers.races) {
        memcpy((void *)to, (const void *)from, size);
        return;
    }
    for (size_t i = 0; i < size; i += WORD) {
        *(riffle_word_ *)(to + i) = *(const volatile riffle_word_ *)(from + i);
    }
}

/* An object of over `*largest` bytes stays. That bound falls when there is no room, so that a full
 * heap is not searched again for each object of a region. */
ALWAYS_INLINE ref_t object_evacuate(struct evacuator *evacuator, struct gclab *gclab, ref_t object,
                                    size_t *largest, enum breakpoint point) {
    const struct space *space = evacuator->free_set->space;
    header_t header = header_load(object);
    if (header_tag(header) != TAG_PLAIN || (header & HEADER_IMMOVABLE) ||
        word_pins_hold(space, object)) {
        return pins_make_stay(space, object);
    }
    const struct type *type = type_of(header);
    size_t size = object_size(object, type);
    unsigned fail_one_in = LOAD(&evacuator->fail_one_in, RELAXED);
    if (size > *largest || UNLIKELY(fail_one_in && bits_mix(object) % fail_one_in == 0)) {
        return pins_make_stay(space, object);
    }
    struct copy_room room = gclab_reserve(gclab, evacuator->free_set, type, size);
    if (!room.lab) {
        breakpoint(evacuator->listeners, BREAK_NO_ROOM, object);
        *largest = size - 1;
        return pins_make_stay(space, object);
    }
    ref_t copy = room.start + type_lead(type);
    if (UNLIKELY(sanitizers.bounds)) {
        red_zone_copy(room.start, object);
    } else {
        words_copy(room.start, object - type_lead(type), size);
    }
    breakpoint(evacuator->listeners, point, object);
    if (!CAS(header_place(object), &header, header_forwarded(header, space->base, copy), ACQ_REL,
             ACQUIRE)) {
        return pins_make_stay(space, object);
    }
    gclab_keep(gclab, space, room, copy, size, ageing_awaits(space, object));
    return copy;
}

struct frame_work {
    struct evacuator *evacuator;
    struct gclab *gclab;
    size_t largest;
};

static void frame_slot_evacuate(void *argument, void *slot, slot_kind_t kind) {
    struct frame_work *work = argument;
    const struct space *space = work->evacuator->free_set->space;
    uintptr_t word = slot_read(space->base, slot, kind);
    ref_t object = locate_collected(space, word, kind);
    if (object) {
        ref_t copy = object_evacuate(work->evacuator, work->gclab, object, &work->largest,
                                     BREAK_WORKER_COPIED);
        slot_write(space->base, slot, kind, word - object + copy);
    }
}

static void stack_evacuate(void *work, struct stack *stack) {
    if (stack->unhealed) {
        frames_visit(stack->frames, frame_slot_evacuate, work);
        stack->unhealed = false;
    }
}

static void region_evacuate(struct evacuator *evacuator, struct gclab *gclab,
                            const struct region *region, size_t largest) {
    const struct space *space = evacuator->free_set->space;
    struct bitmap_reading marked =
        bitmap_reading_begin(space, BITMAP_MARK, region_range(space, region));
    ref_t waiting[WAITING_OBJECTS];
    for (size_t in = 0, out = 0;; out++) {
        for (ref_t next;
             in - out < WAITING_OBJECTS && (next = bitmap_reading_next(&marked)) != 0;) {
            lines_prefetch(align_up(next + 2 * WORD, CACHE_LINE),
                           size_min(object_extent(next).end, next + PREFETCHED_BYTES), TO_READ);
            waiting[in++ % WAITING_OBJECTS] = next;
        }
        if (in == out) {
            return;
        }
        object_evacuate(evacuator, gclab, waiting[out % WAITING_OBJECTS], &largest,
                        BREAK_WORKER_COPIED);
    }
}

static bool evacuator_step(void *argument, unsigned worker) {
    struct evacuator *evacuator = argument;
    struct gclab *gclab = &evacuator->gclabs[worker].gclab;
    size_t largest = LOAD(&evacuator->may_copy, RELAXED) ? SIZE_MAX : 0;
    if (stacks_step(&evacuator->world->stacks, stack_evacuate,
                    &(struct frame_work){evacuator, gclab, largest})) {
        return true;
    }
    struct range taken = claims_take(&evacuator->regions, 1);
    if (!range_size(taken)) {
        return false;
    }
    region_evacuate(evacuator, gclab, collection_set_region(evacuator->set, taken.start), largest);
    breakpoint(evacuator->listeners, BREAK_REGION_EMPTIED, 0);
    return true;
}

struct job evacuator_job(struct evacuator *evacuator) {
    return (struct job){evacuator_step, NULL, evacuator};
}

ref_t evacuator_resolve(struct evacuator *evacuator, struct thread *thread, ref_t object) {
    const struct space *space = evacuator->free_set->space;
    if (header_tag(header_load(object)) != TAG_PLAIN || !LOAD(&evacuator->may_copy, ACQUIRE)) {
        return pins_make_stay(space, object);
    }
    return object_evacuate(evacuator, &thread->gclab, object, &(size_t){MAX_BARRIER_COPY},
                           BREAK_BARRIER_COPIED);
}

void evacuator_begin(struct evacuator *evacuator) {
    evacuator->regions = (struct claims){0, evacuator->set->count};
    STORE(&evacuator->may_copy, false, RELAXED);
}

void evacuator_allow_copies(struct evacuator *evacuator) {
    STORE(&evacuator->may_copy, true, RELEASE);
}

size_t evacuator_retire(struct evacuator *evacuator) {
    size_t copied = 0;
    for (unsigned worker = 0; worker < evacuator->workers; worker++) {
        copied += gclab_retire(&evacuator->gclabs[worker].gclab, evacuator->free_set);
    }
    return copied;
}

struct evacuator *evacuator_new(struct collector *collector) {
    unsigned workers = gang_size(&collector->gang);
    struct evacuator *evacuator =
        native_alloc(sizeof *evacuator + workers * sizeof *evacuator->gclabs);
    if (evacuator) {
        evacuator->free_set = &collector->free_set;
        evacuator->world = &collector->world;
        evacuator->set = &collector->collection_set;
        evacuator->listeners = &collector->listeners;
        evacuator->workers = workers;
    }
    return evacuator;
}
