#include "threads/stack.h"

#include "base/native.h"
#include "regions/ageing.h"

void stacks_init(struct stacks *stacks) {
    *stacks = (struct stacks){.cycle = 1};
    lock_init(&stacks->lock, LOCK_STACK_LIST);
    TAILQ_INIT(&stacks->list);
}

static void stack_destroy(struct stack *stack) {
    capture_destroy(&stack->capture);
    native_free_spare(&stack->stacks->spare, stack);
}

void stacks_destroy(struct stacks *stacks) {
    for (struct stack *stack = TAILQ_FIRST(&stacks->list), *next; stack; stack = next) {
        next = TAILQ_NEXT(stack, link);
        stack_destroy(stack);
    }
    native_free_spare(&stacks->spare, NULL);
}

struct stack *stack_new(struct stacks *stacks, struct range range) {
    struct stack *stack = native_alloc_spare(&stacks->spare, sizeof *stack);
    if (stack) {
        stack->stacks = stacks;
        stack->range = range;
        stack->users = 1;
        capture_init(&stack->capture);
        lock_init(&stack->lock, LOCK_STACK);
        lock_acquire(&stacks->lock);
        stack->pass = LOAD(&stacks->pass, ACQUIRE);
        TAILQ_INSERT_HEAD(&stacks->list, stack, link);
        lock_release(&stacks->lock);
    }
    return stack;
}

static void stack_unlink(struct stack *stack) {
    struct stacks *stacks = stack->stacks;
    if (stacks->next == stack) {
        STORE(&stacks->next, TAILQ_NEXT(stack, link), RELEASE);
    }
    TAILQ_REMOVE(&stacks->list, stack, link);
}

static void stack_let_go(struct stack *stack) {
    lock_acquire(&stack->stacks->lock);
    bool last = --stack->users == 0;
    if (last) {
        stack_unlink(stack);
    }
    lock_release(&stack->stacks->lock);
    if (last) {
        stack_destroy(stack);
    }
}

void stack_free(struct stack *stack) {
    lock_acquire(&stack->lock);
    stack->capture.count = 0;
    stack->frames = NULL;
    lock_release(&stack->lock);
    stack_let_go(stack);
}

static void stack_set_dormant(struct stack *stack, bool dormant) {
    lock_acquire(&stack->stacks->lock);
    stack_unlink(stack);
    stack->dormant = dormant;
    if (dormant) {
        TAILQ_INSERT_TAIL(&stack->stacks->list, stack, link);
    } else {
        TAILQ_INSERT_HEAD(&stack->stacks->list, stack, link);
    }
    lock_release(&stack->stacks->lock);
}

void stacks_begin_pass(struct stacks *stacks, unsigned kind) {
    if (!(kind & PASS_PINS)) {
        STORE(&stacks->read_bytes, 0, RELAXED);
    }
    STORE(&stacks->pass, align_down(stacks->pass, PASS_KINDS) + PASS_KINDS + kind, RELEASE);
}

uint64_t stack_behind(const struct stack *stack) {
    uint64_t pass = LOAD(&stack->stacks->pass, ACQUIRE);
    return stack->pass == pass || (stack->dormant && (pass & PASS_YOUNG)) ? 0 : pass;
}

void stack_set_running(struct stack *stack, uint64_t pass) {
    stack->pass = pass;
    stack->rested = 0;
    stack->unhealed = false;
    if (UNLIKELY(stack->dormant)) {
        stack_set_dormant(stack, false);
    }
}

void stack_refresh(struct stack *stack) {
    lock_acquire(&stack->lock);
    stack_set_running(stack, LOAD(&stack->stacks->pass, RELAXED));
    lock_release(&stack->lock);
}

bool stack_claim(struct stack *stack) {
    uint64_t pass = stack_behind(stack);
    if (!pass) {
        return false;
    }
    stack->pass = pass;
    stack->unhealed = false;
    if (pass & PASS_PINS) {
        return !stack->capture.stale;
    }
    if (stack->thread_id && !stack->rested) {
        stack_count_capture(stack, pass);
    }
    if (stack->rested < CYCLES_UNTIL_OLD) {
        stack->rested++;
    } else if (pass & PASS_YOUNG) {
        stack_set_dormant(stack, true);
        return false;
    }
    FETCH_ADD(&stack->stacks->read_bytes, sizeof *stack + stack->capture.count * WORD, RELAXED);
    return !stack->capture.stale;
}

void stacks_rewind(struct stacks *stacks) {
    lock_acquire(&stacks->lock);
    STORE(&stacks->next, TAILQ_FIRST(&stacks->list), RELAXED);
    lock_release(&stacks->lock);
}

bool stacks_step(struct stacks *stacks, stack_visitor *visit, void *argument) {
    if (!LOAD(&stacks->next, ACQUIRE)) {
        return false;
    }
    lock_acquire(&stacks->lock);
    struct stack *stack = stacks->next;
    if (stack && stack->dormant && (LOAD(&stacks->pass, RELAXED) & PASS_YOUNG)) {
        stack = NULL;
    }
    STORE(&stacks->next, stack ? TAILQ_NEXT(stack, link) : NULL, RELAXED);
    if (stack) {
        stack->users++;
    }
    lock_release(&stacks->lock);
    if (stack) {
        lock_acquire(&stack->lock);
        visit(argument, stack);
        if (UNLIKELY(stack->is_deputy) && !stack_behind(stack)) {
            stack->capture.count = 0;
        }
        lock_release(&stack->lock);
        stack_let_go(stack);
    }
    return stack != NULL;
}

void stacks_forget_locks(struct stacks *stacks) {
    struct stack *stack = NULL;
    TAILQ_FOREACH (stack, &stacks->list, link) {
        lock_init(&stack->lock, LOCK_STACK);
    }
}
