#include "collect/satb.h"

#include <sched.h>

#include "regions/assertions.h"
#include "threads/frames.h"

/* The gate's word: two flags, a count of the barriers that are handing over an object, and a count
 * of those that have done so, which lets a compare-and-swap see that one came and went. */
#define GATE_CLOSING UINT64_C(1)
#define GATE_CLOSED UINT64_C(2)
#define GATE_INSIDE UINT64_C(4)
#define GATE_PASSED (UINT64_C(1) << 32)

void satb_begin_closing(struct marker *marker) {
    FETCH_OR(&marker->gate, GATE_CLOSING, RELAXED); /* a weak copy may be inside already */
}

bool satb_close(struct marker *marker) {
    uint64_t gate = LOAD(&marker->gate, ACQUIRE);
    if (gate % GATE_PASSED >= GATE_INSIDE) {
        sched_yield(); /* that barrier may be waiting for this CPU */
        return false;
    }
    return !work_pool_has_work(&marker->pool) &&
           CAS(&marker->gate, &gate, gate | GATE_CLOSED, ACQ_REL, RELAXED);
}

bool satb_is_closed(const struct marker *marker) {
    return LOAD(&marker->gate, ACQUIRE) & GATE_CLOSED;
}

static NEVER_INLINE bool object_hand_over(struct marker *marker, ref_t ref) {
    struct judge judge = marker_judge(marker);
    if (satb_is_closed(marker)) { /* spares the loads of many dead objects two writes each */
        return !marker_wants(marker, ref);
    }
    bool closed = FETCH_ADD(&marker->gate, GATE_INSIDE, ACQ_REL) & GATE_CLOSED;
    bool unmarked = judge_ref(&judge, ref, !closed) == VERDICT_UNMARKED;
    if (unmarked && !closed) {
        breakpoint(marker->listeners, BREAK_HANDING_OVER, ref);
        work_pool_post(&marker->pool, &ref, 1);
    }
    FETCH_ADD(&marker->gate, GATE_PASSED - GATE_INSIDE, RELEASE);
    return !(unmarked && closed);
}

bool satb_keep(struct marker *marker, struct thread *thread, ref_t ref) {
    struct judge judge = marker_judge(marker);
    bool open = !(LOAD(&marker->gate, RELAXED) & GATE_CLOSING);
    if (judge_ref(&judge, ref, open) != VERDICT_UNMARKED) {
        return true;
    }
    if (!open) {
        return object_hand_over(marker, ref);
    }
    thread->satb[thread->satb_count++] = ref;
    if (thread->satb_count == SATB_BUFFER_WORDS) {
        satb_flush(marker, thread);
    }
    return true;
}

/* The trace may be past the slot, or never come to it, so this discovers it. It passes the gate,
 * or the weak slots could be cleared between the test and the store. */
void satb_store_weakly(struct marker *marker, slot_t *slot, slot_kind_t kind, uintptr_t word) {
    ref_t ref = marker_target(marker, word, kind);
    if (!marker_wants(marker, ref)) {
        STORE(slot, word, RELEASE);
        return;
    }
    bool closed = FETCH_ADD(&marker->gate, GATE_INSIDE, ACQ_REL) & GATE_CLOSED;
    breakpoint(marker->listeners, BREAK_HANDING_OVER, ref);
    STORE(slot, closed && marker_wants(marker, ref) ? 0 : word, RELEASE);
    if (!closed) {
        marker_discover_weak(marker, slot, kind);
    }
    FETCH_ADD(&marker->gate, GATE_PASSED - GATE_INSIDE, RELEASE);
}

/* Looks the word up, and does not trust it, even if its kind of slot is an exact one. */
static ref_t word_look_up(const struct marker *marker, uintptr_t word, slot_kind_t kind) {
    return judge_locate(marker->space, marker->condemned, word,
                        slot_is_exact(kind) ? slot_tagged(~RIFFLE_ADDRESS_BITS_, 0) : kind);
}

void satb_keep_if_object(struct marker *marker, struct thread *thread, uintptr_t word,
                         slot_kind_t kind) {
    if (!slot_is_exact(kind) || marker_wants(marker, word)) {
        satb_keep(marker, thread, word_look_up(marker, word, kind));
    }
}

void satb_keep_unbuffered(void *marker, ref_t object) {
    struct judge judge = marker_judge(marker);
    if (judge_ref(&judge, object, true) == VERDICT_UNMARKED) {
        work_pool_post(&((struct marker *)marker)->pool, &object, 1);
    }
}

struct stack_reader {
    struct marker *marker;
    struct thread *thread;
    struct marker *seeded; /* or NULL */
};

static void frame_slot_keep(void *argument, void *slot, slot_kind_t kind) {
    const struct stack_reader *reader = argument;
    ref_t word = slot_read(reader->marker->space->base, slot, kind);
    satb_keep_if_object(reader->marker, reader->thread, word, kind);
    if (reader->seeded) {
        satb_keep_unbuffered(reader->seeded, word_look_up(reader->seeded, word, kind));
    }
}

static void captured_keep(void *argument, ref_t object) {
    const struct stack_reader *reader = argument;
    satb_keep(reader->marker, reader->thread, object);
    if (reader->seeded) {
        satb_keep_unbuffered(reader->seeded, object);
    }
}

static void words_keep(struct stack_reader reader, const struct capture *capture) {
    capture_visit(capture, reader.marker->space, condemned_records(reader.marker->condemned),
                  captured_keep, &reader);
}

void satb_keep_words(struct marker *marker, struct thread *thread, const struct capture *capture) {
    words_keep((struct stack_reader){marker, thread, NULL}, capture);
}

void satb_keep_stack(struct marker *marker, struct thread *thread, const struct stack *stack) {
    struct stack_reader reader = {marker, thread, marker->seeded};
    words_keep(reader, &stack->capture);
    frames_visit(stack->frames, frame_slot_keep, &reader);
}

void satb_flush(struct marker *marker, struct thread *thread) {
    if (thread->satb_count) {
        ASSERT_OF(marker->space, thread->satb[0], !satb_is_closed(marker),
                  "to have been handed to the workers before marking closed");
        work_pool_post(&marker->pool, thread->satb, thread->satb_count);
        thread->satb_count = 0;
    }
}
