/* Stacks. Each thread has one, and a fiber is one that threads take turns to run on.
 *
 * The collector reads every stack in a pass: one to mark, and later one to pin what must not move.
 * A pass begins with a handshake, in which each running thread reads its own stack. The stacks that
 * are still behind afterwards are all at rest, with a capture, and the workers read those. A thread
 * that wants to run on such a stack before a worker has got to it reads it first, or "catches up".
 *
 * A stack that has been at rest for CYCLES_UNTIL_OLD cycles holds only old objects. It becomes
 * dormant, and young cycles skip it. Dormant stacks are at the end of the list. */
#ifndef THREADS_STACK_H
#define THREADS_STACK_H

#include <sys/queue.h>
#include <sys/types.h>

#include "base/lock.h"
#include "threads/capture.h"

/* A pass's number ends in these bits, so that one load gives both the pass and its kind. */
enum pass_kind {
    PASS_PINS = 1, /* otherwise it marks */
    PASS_YOUNG = 2,
    PASS_KINDS = 4
};

struct stack {
    struct stacks *stacks;
    struct range range;
    bool is_deputy; /* see deputy.h */
    bool grows;     /* it is the main thread's own, which may lower the start of its range */

    /* These belong to the thread that runs on it. Others read them only while it is at rest. */
    struct capture capture;
    riffle_frame *frames; /* the context has the newer value while it runs */
    pid_t thread_id;      /* of the thread that is on it; 0 if it has been switched away from */
    uint64_t left_in;     /* the cycle in which that last happened */

    struct lock lock; /* guards these three, and is held while the stack is read */
    uint64_t pass;    /* the last that it has been read for */
    unsigned rested;  /* the passes for marking since it last ran */
    bool unhealed;    /* its words have been pinned, and its frames have yet to be rewritten */

    /* Under the list's lock. `dormant` changes under both locks, so either will do to read it. */
    bool dormant;
    unsigned users; /* its owner, and each worker that has taken it */
    TAILQ_ENTRY(stack) link;
};

struct stacks {
    uint64_t pass;     /* atomic */
    uint64_t cycle;    /* atomic: how many collections have begun to mark, plus 1 */
    size_t read_bytes; /* atomic: what the last pass for marking read */
    void *spare;       /* a record to use again */

    struct lock lock; /* guards the rest. While every thread is stopped the list does not change. */
    TAILQ_HEAD(stack_list, stack) list;
    struct stack *next; /* for the workers; atomic, so that it can be peeked at */
};

void stacks_init(struct stacks *stacks);
void stacks_destroy(struct stacks *stacks);

/* Before the handshakes that begin marking. */
static inline void stacks_begin_cycle(struct stacks *stacks) {
    FETCH_ADD(&stacks->cycle, 1, RELAXED);
}

static inline uint64_t stacks_cycle(const struct stacks *stacks) {
    return LOAD(&stacks->cycle, RELAXED);
}

/* An empty stack. NULL if the process is out of memory. */
struct stack *stack_new(struct stacks *stacks, struct range range);
void stack_free(struct stack *stack);

/* As a handshake begins, or while every thread is stopped. `kind` is a set of enum pass_kind. */
void stacks_begin_pass(struct stacks *stacks, unsigned kind);

/* Under the stack's lock. Gives the current pass if the stack has yet to be read for it, or 0. */
uint64_t stack_behind(const struct stack *stack);

/* Under the stack's lock, once a thread has caught up with it and is about to run on it. `pass` is
 * the last that this thread has answered. If that is not the current one, the stack stays behind,
 * because the thread may yet put unmarked objects on it. */
void stack_set_running(struct stack *stack, uint64_t pass);

/* For a stack that a thread has run on since the last cycle. It counts even if the thread was
 * blocked as the pass began, since one that has to wait for the collector mostly is. */
static inline void stack_count_capture(const struct stack *stack, uint64_t pass) {
    FETCH_ADD(&stack->stacks->read_bytes, pass & PASS_PINS ? 0 : stack->capture.stack_bytes,
              RELAXED);
}

/* Between collections, for a stack that is at rest and has been given a young object to hold. */
void stack_refresh(struct stack *stack);

/* For workers. After rewinding, each step locks one more stack and calls `visit`, and gives false
 * once all are taken. In a young pass the dormant ones are left out. */
typedef void stack_visitor(void *argument, struct stack *stack);
void stacks_rewind(struct stacks *stacks);
bool stacks_step(struct stacks *stacks, stack_visitor *visit, void *argument);

/* For a worker's visitor: gives whether it must read the stack, which is then behind no longer. */
bool stack_claim(struct stack *stack);

/* In the child of a fork, where a thread that no longer exists may have held a stack's lock. */
void stacks_forget_locks(struct stacks *stacks);

#endif
