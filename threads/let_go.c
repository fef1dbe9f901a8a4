#include "threads/let_go.h"

#include "threads/frames.h"
#include "threads/watch.h"

static bool others_are_watched(const struct thread *thread) {
    return LOAD(&thread->absences->watchers, RELAXED) > thread->watch.counted;
}

bool let_go_matters(const struct thread *thread) {
    return LOAD(&thread->absences->watchers, RELAXED) != 0;
}

static void age_note(struct let_go *let_go, size_t age, uint64_t since) {
    let_go->since[age] = let_go->sets[age].count ? size_min(let_go->since[age], since) : since;
}

void let_go_word(struct thread *thread, uintptr_t word, uint64_t since) {
    watch_log(thread, word);
    word &= RIFFLE_ADDRESS_BITS_;
    if (others_are_watched(thread) && word - thread->space->base - 1 < thread->space->size) {
        size_t age =
            since + 1 >= stacks_cycle(thread->stack->stacks) ? LET_GO_RECENT : LET_GO_OLDER;
        age_note(&thread->let_go, age, since);
        address_set_add(&thread->let_go.sets[age], word);
    }
}

void let_go_capture(struct thread *thread, const struct capture *capture, uint64_t since) {
    for (size_t i = 0; i < capture->count; i++) {
        let_go_word(thread, capture->words[i], since);
    }
}

struct letting_go {
    struct thread *thread;
    uint64_t since;
};

static void slot_let_go(void *argument, void *slot, slot_kind_t kind) {
    const struct letting_go *letting = argument;
    let_go_word(letting->thread, slot_read(letting->thread->space->base, slot, kind),
                letting->since);
}

void let_go_stack(struct thread *thread, const struct stack *stack) {
    if (let_go_matters(thread)) {
        let_go_capture(thread, &stack->capture, stack->left_in);
        frames_visit(stack->frames, slot_let_go, &(struct letting_go){thread, stack->left_in});
    }
}

void let_go_take_all(struct let_go *let_go, struct let_go *other) {
    for (size_t age = 0; age < LET_GO_AGES; age++) {
        if (other->sets[age].count) {
            age_note(let_go, age, other->since[age]);
            address_set_take_all(&let_go->sets[age], &other->sets[age]);
        }
    }
}

void let_go_clear(struct let_go *let_go) {
    for (size_t age = 0; age < LET_GO_AGES; age++) {
        address_set_clear(&let_go->sets[age]);
    }
}
