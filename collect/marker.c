#include "collect/marker.h"

#include "base/native.h"
#include "regions/assertions.h"
#include "regions/cards.h"
#include "regions/slot_queue.h"
#include "regions/starts.h"
#include "regions/word_pins.h"
#include "threads/frames.h"

/* The bytes that one step traces. More makes an assist or a degeneration wait longer. */
#define STEP_BYTES (32 * KB)

/* A large object is traced this much at a time. The rest is queued as its address. */
#define CHUNK_BYTES (8 * KB)

/* Queued work may take this share of max_heap. More overflows less often, which is slower. */
#define QUEUE_DIVISOR 128

/* Objects wait this many turns between their prefetch and their trace. A power of two. */
#define PREFETCH_DEPTH 64

/* The mark of an object this near to the slot is most likely in the cache, and is set at once. */
#define NEARBY (8 * KB)

/* A worker's copy of all that the inner loop reads, so that it can stay in registers. */
struct tracer {
    struct judge judge;
    struct marker *marker;
    bool seeds;
    struct work_queue *queue;
    struct tallies *tallies;
    struct slot_queue *waiting; /* for their targets' marks; only while it reads the heap */
};

ALWAYS_INLINE struct tracer tracer_for(const struct marker *marker, unsigned worker) {
    return (struct tracer){.judge = marker_judge(marker),
                           .marker = (struct marker *)(uintptr_t)marker,
                           .seeds = marker->seeded != NULL,
                           .queue = &marker->pool.queues[worker],
                           .tallies = &marker->tallies[worker]};
}

/* In a full collection, also rewrites the slot if its object has been forwarded. It swaps, since
 * an absent thread's last store may land at any time. */
ALWAYS_INLINE ref_t slot_judge(const struct tracer *tracer, void *slot, slot_kind_t kind,
                               bool mark) {
    uintptr_t word = slot_read(tracer->judge.base, slot, kind);
    ref_t ref = marker_target(tracer->marker, word, kind);
    enum verdict verdict = judge_ref(&tracer->judge, ref, mark);
    if (UNLIKELY(verdict == VERDICT_UNLISTED) && tracer->judge.condemned.epochs == EPOCH_ANY &&
        !slot_is_conservative(kind)) {
        ref_t copy = object_resolve(ref, tracer->judge.base);
        slot_swap(tracer->judge.base, slot, kind, word, word - ref + copy);
        ref = copy;
        verdict = judge_ref(&tracer->judge, ref, mark);
    }
    return verdict == VERDICT_UNMARKED ? ref : 0;
}

ref_t marker_read_if_unmarked(const struct marker *marker, slot_t *slot) {
    struct tracer tracer = tracer_for(marker, 0);
    return slot_judge(&tracer, slot, SLOT_WIDE, false);
}

void marker_clear_if_unmarked(const struct marker *marker, slot_t *slot, slot_kind_t kind) {
    struct tracer tracer = tracer_for(marker, 0);
    if (slot_judge(&tracer, slot, kind, false)) {
        uintptr_t word = LOAD(slot, ACQUIRE);
        if (marker_wants(marker, marker_target(marker, word, kind))) {
            slot_swap(0, slot, kind, word, 0);
        }
    }
}

NEVER_INLINE void marker_discover_weak(struct marker *marker, slot_t *slot, slot_kind_t kind) {
    const struct space *space = marker->space;
    size_t offset = (uintptr_t)slot - space->base;
    struct tracer tracer = tracer_for(marker, 0);
    if (!slot_judge(&tracer, slot, kind, false)) {
        return;
    }
    if (marker->bitmap == BITMAP_OLD_MARK) {
        cards_dirty(space, space->owed_cards, slot);
        return;
    }
    FETCH_OR(&space->weak_slots[offset / WORD / 64], bitmap_bit_at(offset), RELAXED);
    STORE(&space->weak_stripes[offset >> space->region_shift], 1, RELAXED);
    STORE(&marker->found_weak, true, RELAXED);
}

static NEVER_INLINE void slot_seed(const struct marker *marker, const struct work_queue *queue,
                                   void *slot, slot_kind_t kind) {
    struct tracer old = tracer_for(marker->seeded, (unsigned)(queue - marker->pool.queues));
    ref_t ref = slot_judge(&old, slot, kind, true);
    if (ref) {
        work_queue_push(old.queue, ref);
    }
}

/* Gives whether it marked the slot's object. */
ALWAYS_INLINE bool slot_follow(const struct tracer *tracer, void *slot, slot_kind_t kind) {
    ref_t ref = slot_judge(tracer, slot, kind, true);
    if (ref) {
        work_queue_push(tracer->queue, ref);
    } else if (UNLIKELY(tracer->seeds) && !slot_is_weak(kind)) {
        slot_seed(tracer->marker, tracer->queue, slot, kind);
    }
    return ref != 0;
}

/* Old marking leaves the verdict to the whole-heap cycle, which comes back by the key's card. */
static void ephemeron_trace(const struct tracer *tracer, riffle_ephemeron *pair) {
    const struct space *space = tracer->judge.space;
    if (tracer->judge.bitmap == BITMAP_OLD_MARK) {
        cards_dirty(space, space->owed_cards, &pair->key);
    }
    if (!marker_read_if_unmarked(tracer->marker, &pair->key)) {
        slot_follow(tracer, &pair->value, SLOT_VALUE);
    } else if (tracer->judge.bitmap != BITMAP_OLD_MARK) {
        ephemerons_defer(&tracer->marker->ephemerons, pair);
    }
}

/* Only a card leads to the slots of an ephemeron, which is then an old one. What it holds may be
 * younger than it is, and a young cycle simply keeps that. */
static void weak_trace(const struct tracer *tracer, slot_t *slot, slot_kind_t kind) {
    struct marker *marker = tracer->marker;
    if (slot_is_only_weak(kind) || (slot_is_soft(kind) && marker->clears_soft)) {
        marker_discover_weak(marker, slot, kind);
    } else if (slot_is_soft(kind)) {
        if (slot_follow(tracer, slot, kind) && !LOAD(&marker->kept_soft, RELAXED)) {
            STORE(&marker->kept_soft, true, RELAXED);
        }
    } else if (!tracer->judge.condemned.old) {
        slot_follow(tracer, slot, kind);
    } else if (kind == SLOT_KEY) {
        ephemeron_trace(tracer, (riffle_ephemeron *)slot);
    }
}

static NEVER_INLINE void slot_trace(void *argument, void *slot, slot_kind_t kind) {
    const struct tracer *tracer = argument;
    if (slot_is_conservative(kind)) {
        word_pins_add(tracer->judge.space, tracer->judge.condemned, slot_read(0, slot, SLOT_WIDE));
    }
    if (slot_is_weak(kind)) {
        weak_trace(tracer, slot, kind);
    } else {
        slot_follow(tracer, slot, kind);
    }
}

ALWAYS_INLINE void slot_resume(void *argument, void *slot, slot_kind_t kind) {
    if (kind == SLOT_WIDE) {
        slot_follow(argument, slot, SLOT_WIDE);
    } else {
        slot_trace(argument, slot, kind);
    }
}

/* A slot of the heap waits until its target's mark is in the cache. Setting a bit is atomic, so
 * that miss would overlap with no other. A store meanwhile keeps the old target itself. */
ALWAYS_INLINE void slot_postpone(void *argument, void *slot, slot_kind_t kind) {
    struct tracer *tracer = argument;
    const struct judge *judge = &tracer->judge;
    uintptr_t word = slot_read(judge->base, slot, kind);
    size_t offset = word_address(word, kind) - WORD - judge->base;
    if ((kind == SLOT_WIDE || (kind == SLOT_LOOSE && !types_have_inner())) &&
        word - (uintptr_t)slot + NEARBY < 2 * NEARBY) {
        slot_follow(tracer, slot, kind);
    } else if (!slot_is_weak(kind) && offset < judge->movable_size) {
        if (judge_may_condemn(judge, offset) || UNLIKELY(tracer->seeds)) {
            if (UNLIKELY(judge->bitmap == BITMAP_OLD_MARK)) {
                __builtin_prefetch(
                    bitmap_place(judge->space, BITMAP_OLD_MARK, judge->base + offset));
            }
            slot_queue_put(tracer->waiting, slot, kind, &judge->pairs[offset / TILE_SIZE * 2],
                           slot_resume, tracer);
        }
    } else if (word || slot_is_weak(kind)) {
        slot_trace(tracer, slot, kind);
    }
}

static NEVER_INLINE void wide_postpone(void *tracer, void *slot) {
    slot_postpone(tracer, slot, SLOT_WIDE);
}

static NEVER_INLINE void other_postpone(void *tracer, void *slot, slot_kind_t kind) {
    slot_postpone(tracer, slot, kind);
}

/* The same, for all but the innermost loop. A visitor is inlined in a dozen places. */
ALWAYS_INLINE void field_trace(void *tracer, void *slot, slot_kind_t kind) {
    if (kind == SLOT_WIDE) {
        wide_postpone(tracer, slot);
    } else {
        other_postpone(tracer, slot, kind);
    }
}

/* The members of a C++ object get a loop of their own, as wide slots do. */
static NEVER_INLINE void members_postpone(void *tracer, ref_t object, uint64_t mask) {
    mask_visit(object, mask, SLOT_LOOSE, slot_postpone, tracer);
}

/* So do the elements of an array of references. The tracer is copied, to stay in registers. */
static NEVER_INLINE void elements_postpone(struct tracer tracer, struct range slots) {
    slots_visit(slots, SLOT_WIDE, slot_postpone, &tracer);
}

ALWAYS_INLINE void fields_trace(struct tracer *tracer, ref_t object, header_t header,
                                struct range within) {
    if ((header & HEADER_TYPE_MASK) == RIFFLE_REFS_HEADER_) {
        elements_postpone(*tracer,
                          range_cut(object, object + object_capacity(object) * WORD, within));
    } else {
        object_visit_within(object, type_of(header), within, field_trace, tracer);
    }
}

/* For an object that is an ephemeron, or that some are waiting for, or both. */
static NEVER_INLINE void ephemerons_trace(struct tracer tracer, ref_t object, header_t header) {
    struct ephemerons *table = &tracer.marker->ephemerons;
    for (riffle_ephemeron *pair = header & HEADER_AWAITED ? *ephemerons_bucket(table, object)
                                                          : NULL;
         pair; pair = pair->next_in_bucket) {
        if (pair->key == object) {
            slot_trace(&tracer, &pair->value, SLOT_WIDE);
        }
    }
    if ((header & HEADER_TYPE_MASK) == EPHEMERON_HEADER) {
        ephemeron_trace(&tracer, (riffle_ephemeron *)object);
    }
}

static void captured_trace(void *tracer, ref_t object) {
    slot_trace(tracer, &object, SLOT_WIDE);
}

static void stack_trace(void *argument, struct stack *stack) {
    const struct tracer *tracer = argument;
    if (!stack_claim(stack)) {
        return;
    }
    capture_visit(&stack->capture, tracer->judge.space, condemned_records(tracer->judge.condemned),
                  captured_trace, argument);
    frames_visit(stack->frames, slot_trace, argument);
}

static void tally_flush(const struct marker *marker, struct tallies *tallies, struct tally *tally) {
    if (tally->bytes) {
        struct region *region = &marker->space->regions[tally->region];
        if (marker->bitmap == BITMAP_OLD_MARK) {
            FETCH_ADD(&region->old_marked_bytes, tally->bytes, RELAXED);
        } else {
            region_count_marked(marker->space, region, tally->bytes);
        }
        tallies->flushed += tally->bytes;
        tally->bytes = 0;
    }
}

static NEVER_INLINE size_t chunk_trace(struct tracer tracer, uintptr_t start) {
    ref_t object = large_at(tracer.judge.space, start);
    header_t header = header_load(object);
    const struct type *type = type_of(header);
    if (start == object) {
        FETCH_ADD(&tracer.marker->marked_bytes, object_size(object, type), RELAXED);
    }
    if (start == object && (header & HEADER_AWAITED)) {
        ephemerons_trace(tracer, object, header);
    }
    if (type->shape == SHAPE_LEAF) {
        return CACHE_LINE;
    }
    struct range chunk = {start, start + CHUNK_BYTES};
    if (chunk.end < object_extent(object).end) {
        work_queue_push(tracer.queue, chunk.end);
    }
    fields_trace(&tracer, object, header, chunk);
    return CHUNK_BYTES;
}

/* Gives a measure of the work, in bytes. */
ALWAYS_INLINE size_t object_trace(struct tracer *tracer, uintptr_t work) {
    size_t offset = work - WORD - tracer->judge.base;
    if (UNLIKELY(offset >= tracer->judge.movable_size)) {
        return chunk_trace(*tracer, work);
    }
    header_t header = LOAD(header_place(work), RELAXED);
    ASSERT_OF(tracer->judge.space, work,
              bitmap_test(tracer->judge.space, tracer->judge.bitmap, work),
              "to have been marked by whoever queued it");
    ASSERT_OF(tracer->judge.space, work, types_know(header) && header_tag(header) != TAG_FORWARDED,
              "to be an object, and no original, since it is being traced");
    const struct type *type = type_of(header);
    size_t size = object_size(work, type);
    uint32_t region = (uint32_t)(offset >> tracer->judge.region_shift);
    struct tally *tally = &tracer->tallies->entries[region % TALLY_ENTRIES];
    if (UNLIKELY(tally->region != region)) {
        tally_flush(tracer->marker, tracer->tallies, tally);
        tally->region = region;
    }
    tally->bytes += (uint32_t)size;
    bool is_ephemeron = (header & HEADER_TYPE_MASK) == EPHEMERON_HEADER;
    if (UNLIKELY(is_ephemeron || (header & HEADER_AWAITED))) {
        ephemerons_trace(*tracer, work, header);
    }
    if (type->shape == SHAPE_LEAF || is_ephemeron) {
        return 2 * WORD;
    }
    if (LIKELY(type->shape < SHAPE_LOOSE)) {
        mask_visit(work, type->ref_mask, SLOT_WIDE, slot_postpone, tracer);
    } else if (type->shape == SHAPE_LOOSE) {
        members_postpone(tracer, work, type->ref_mask);
    } else {
        fields_trace(tracer, work, header, EVERYWHERE);
    }
    return size;
}

/* Depth first from the worker's own packet, through a short queue that hides the cache misses. */
static void queue_drain(const struct marker *marker, unsigned worker) {
    struct tracer tracer = tracer_for(marker, worker);
    struct slot_queue slots;
    slots.in = slots.out = 0;
    tracer.waiting = &slots;
    uintptr_t waiting[PREFETCH_DEPTH];
    size_t in = 0;
    size_t out = 0;
    for (size_t traced = 0;;) {
        struct packet *packet = tracer.queue->current;
        while (in - out < PREFETCH_DEPTH && packet->count && traced < STEP_BYTES) {
            uintptr_t work = packet->words[--packet->count];
            __builtin_prefetch((const void *)(work - WORD));
            __builtin_prefetch((const void *)(work + WORD)); /* the first slots may be a line on */
            waiting[in++ % PREFETCH_DEPTH] = work;
        }
        if (in != out) {
            traced += object_trace(&tracer, waiting[out++ % PREFETCH_DEPTH]);
        } else if (slots.in != slots.out) {
            slot_queue_drain(&slots, slot_resume, &tracer);
        } else {
            return;
        }
    }
}

/* A young cycle reads the cards of all old objects, with those that were kept for the aged ones.
 * One that inherits old marking reads those of the objects that have been traced already, and the
 * owed cards too. */
static void stripe_trace(struct tracer tracer, struct stripe stripe) {
    const struct marker *marker = tracer.marker;
    const struct space *space = marker->space;
    bool young = !marker->condemned.old;
    uint8_t *kept = marker->condemned.aged ? space->write_cards : space->read_cards;
    uint8_t *other = marker->inherits ? space->owed_cards : kept;
    if (stripe.region) {
        if (stripe.region->old_bytes > stripe.region->aged_bytes) {
            cards_visit(space, other, young ? BITMAP_LIVE : BITMAP_OLD_MARK, stripe.range, 0,
                        field_trace, &tracer);
        }
        return;
    }
    struct range part;
    for (ref_t object; (object = large_next(space, &stripe.range, &part)) != 0;) {
        const struct large_page *page = large_page_of(space, object);
        if (LOAD(&page->has_refs, RELAXED) &&
            (young ? LOAD(&page->epoch, RELAXED) == EPOCH_OLD : LOAD(&page->old_marked, RELAXED))) {
            cards_visit(space, other, BITMAP_LIVE, part, object, field_trace, &tracer);
        }
    }
}

static bool cards_trace(struct tracer tracer) {
    struct stripe stripe;
    if (!stripes_take(&tracer.marker->cards, &stripe)) {
        return false;
    }
    struct slot_queue slots = {0};
    tracer.waiting = &slots;
    stripe_trace(tracer, stripe);
    slot_queue_drain(&slots, slot_trace, &tracer);
    return true;
}

static bool sources_trace(struct marker *marker, unsigned worker) {
    struct tracer tracer = tracer_for(marker, worker);
    if (stacks_step(&marker->world->stacks, stack_trace, &tracer) ||
        roots_scan_next(marker->roots, slot_trace, &tracer) || cards_trace(tracer)) {
        return true;
    }
    /* What is kept for an absent thread may be every object, and its old marks would outlast the
     * absence. The cycle that inherits them reads these sets itself. */
    tracer.seeds = false;
    return absences_step(&marker->world->absences, marker->space,
                         condemned_records(marker->condemned), captured_trace, &tracer);
}

static bool marker_step(void *argument, unsigned worker) {
    struct marker *marker = argument;
    struct work_queue *queue = &marker->pool.queues[worker];
    if (queue->current->count || work_queue_refill(queue)) {
        queue_drain(marker, worker);
        breakpoint(marker->listeners, BREAK_MARK_STEP, 0);
    } else if (!marker->has_sources || !sources_trace(marker, worker)) {
        return false;
    }
    if (gang_hungry(marker->gang) && work_queue_share(queue)) {
        gang_offer(marker->gang);
    }
    return true;
}

static void marker_leave(void *argument, unsigned worker) {
    struct marker *marker = argument;
    work_queue_leave(&marker->pool.queues[worker]);
    if (marker->seeded) {
        work_queue_leave(&marker->seeded->pool.queues[worker]);
    }
    struct tallies *tallies = &marker->tallies[worker];
    for (size_t i = 0; i < TALLY_ENTRIES; i++) {
        tally_flush(marker, tallies, &tallies->entries[i]);
    }
    FETCH_ADD(&marker->marked_bytes, tallies->flushed, RELAXED);
    tallies->flushed = 0;
}

struct job marker_job(struct marker *marker) {
    return (struct job){marker_step, marker_leave, marker};
}

void marker_revive_slot(void *marker, void *slot, slot_kind_t kind) {
    struct tracer tracer = tracer_for(marker, 0);
    slot_trace(&tracer, slot, kind);
}

void marker_revive(struct marker *marker, slot_t *slot) {
    marker_revive_slot(marker, slot, SLOT_WIDE);
}

bool marker_review_ephemerons(struct marker *marker) {
    ASSERT(gang_is_idle(marker->gang), "no worker to be tracing while keys are set to be awaited");
    riffle_ephemeron *first = EXCHANGE(&marker->ephemerons.pending, NULL, RELAXED);
    for (riffle_ephemeron *pair = first, *next; pair; pair = next) {
        next = pair->next;
        if (marker_wants(marker, pair->key)) {
            ephemerons_await_key(&marker->ephemerons, pair);
        } else {
            marker_revive(marker, &pair->value);
        }
    }
    return first != NULL;
}

void marker_open(struct marker *marker, struct condemned condemned, bool clears_soft) {
    ASSERT(marker->world->barriers.marking == MARKING_OFF && !work_pool_has_work(&marker->pool),
           "marking to open with the store barrier off, and with no work left from the last");
    starts_forget(marker->space);
    marker->condemned = condemned;
    marker->clears_soft = clears_soft;
    STORE(&marker->gate, 0, RELAXED);
}

void marker_begin(struct marker *marker) {
    bool young = !marker->condemned.old;
    marker->cards = young || marker->inherits ? stripes_begin(marker->space, LARGE_REFS, young)
                                              : (struct stripes){0};
    marker->has_sources = true;
    stacks_rewind(&marker->world->stacks);
    roots_begin_scan(marker->roots, young && !marker->seeded);
}

bool marker_init(struct marker *marker, size_t max_heap) {
    unsigned workers = gang_size(marker->gang);
    marker->tallies = native_alloc(workers * sizeof *marker->tallies);
    const struct space *space = marker->space;
    bool is_old = marker->bitmap == BITMAP_OLD_MARK;
    struct overflow overflow = overflow_over(space->overflow_bits[is_old],
                                             space->overflow_summaries[is_old], space->size / WORD);
    /* An object's bit there is that of its header, since the side tables open with the heap. */
    return work_pool_init(&marker->pool, workers, max_heap / QUEUE_DIVISOR, overflow,
                          space->base + WORD) &&
           marker->tallies && (is_old || ephemerons_init(&marker->ephemerons, max_heap));
}

void marker_destroy(struct marker *marker) {
    ephemerons_destroy(&marker->ephemerons);
    work_pool_destroy(&marker->pool);
    native_free(marker->tallies);
}
