#include "threads/deputy.h"

#include <string.h>

#include "threads/frames.h"

/* A stack with this many words takes about a tenth of a millisecond to read. */
#define DEEP_WORDS 8192

/* The deputy keeps its room until it has this many times what is wanted. */
#define SPARE_FACTOR 4

/* The words of its capture and its frames; or 0 if it is shallow, or has frame-local objects. */
static size_t stack_depth(const struct stack *stack) {
    size_t words = stack->capture.count;
    for (const riffle_frame *frame = stack->frames; frame; frame = frame->caller_) {
        if (frame->locals_) {
            return 0;
        }
        words += frame_most_slots(frame);
    }
    return words < DEEP_WORDS ? 0 : words;
}

static void depth_note(struct deputy *deputy, size_t words) {
    if (words > LOAD(&deputy->deepest, RELAXED)) {
        STORE(&deputy->deepest, words, RELAXED);
    }
}

void deputy_hear_of(struct deputy *deputy, const struct stack *stack) {
    depth_note(deputy, stack_depth(stack));
}

void deputy_prepare(struct deputy *deputy, struct stacks *stacks) {
    size_t wanted =
        size_max(EXCHANGE(&deputy->deepest, 0, RELAXED), EXCHANGE(&deputy->offered, 0, RELAXED));
    if (deputy->stack && wanted < deputy->stack->capture.capacity / SPARE_FACTOR) {
        stack_free(deputy->stack);
        deputy->stack = NULL;
    }
    if (wanted && !deputy->stack) {
        deputy->stack = stack_new(stacks, (struct range){0, 0});
    }
    if (deputy->stack) {
        lock_acquire(&deputy->stack->lock);
        deputy->stack->is_deputy = true;
        (void)capture_reserve(&deputy->stack->capture, wanted);
        lock_release(&deputy->stack->lock);
    }
}

struct copying {
    uintptr_t base;
    uintptr_t *to;
};

static void slot_copy(void *argument, void *slot, slot_kind_t kind) {
    struct copying *copying = argument;
    ref_t address = word_address(slot_read(copying->base, slot, kind), kind);
    *copying->to++ = address % WORD ? 0 : address;
}

/* As slot_copy for each, but with no branch. */
static void values_copy(struct copying *copying, struct range values, slot_kind_t kind) {
    bool tagged = slot_is_tagged(kind);
    uint64_t mask = tagged ? slot_unpack(kind >> 8) : ~RIFFLE_ADDRESS_BITS_;
    uint64_t match = tagged ? slot_unpack(kind >> 32) : 0;
    uintptr_t *to = copying->to;
    for (const slot_t *slot = (const slot_t *)values.start; slot < (slot_t *)values.end; slot++) {
        *to++ = *slot & RIFFLE_ADDRESS_BITS_ & -(uint64_t)((*slot & mask) == match);
    }
    copying->to = to;
}

static void words_copy(struct capture *capture, const struct stack *stack, uintptr_t base) {
    struct copying copying = {base, capture->words + capture->count};
    memcpy(copying.to, stack->capture.words, stack->capture.count * WORD);
    copying.to += stack->capture.count;
    for (const riffle_frame *frame = stack->frames; frame; frame = frame->caller_) {
        slot_kind_t kind = 0;
        struct range values = frame_values(frame, &kind);
        if (kind) {
            values_copy(&copying, values, kind);
        } else {
            frame_visit(frame, slot_copy, &copying);
        }
    }
    capture->count = (size_t)(copying.to - capture->words);
}

bool deputy_stand_in(struct deputy *deputy, const struct stack *stack, uint64_t pass) {
    size_t words = stack_depth(stack);
    if (LIKELY(!words)) {
        return false;
    }
    FETCH_ADD(&deputy->offered, pass & PASS_PINS ? 0 : words, RELAXED);
    struct stack *other = deputy->stack;
    if (!other) {
        return false;
    }
    lock_acquire(&other->lock);
    bool fits = other->capture.count + words <= other->capture.capacity;
    if (fits) {
        stack_set_running(other, 0); /* which leaves it behind, and not dormant */
        words_copy(&other->capture, stack, RIFFLE_CONTEXT->base);
    }
    lock_release(&other->lock);
    return fits;
}
