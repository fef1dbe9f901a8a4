/* A mutator: one thread's record on one heap, and the context that the inline code reads.
 *
 *                  opens a blocking scope               a request finds it blocked
 *     RUNNING  <-------------------------->  BLOCKED  ------------------------------>  PARKED
 *      |   ^                                                                           ^  ^  |
 *      v   | answers a handshake          answers a pause, or opens a scope            |  |  |
 *      ASKED  -------------------------------------------------------------------------'  |  |
 *        |                                                                                |  v
 *        '---- is late, and gets a signal ---->  INTERRUPTED  ----------------------------' RUNNING
 *
 * A blocked thread keeps its buffers, so a short wait costs one capture and two atomic operations.
 * A parked thread has given its buffers up, and requests no longer look at it. Every change of the
 * barriers comes with a request, so a thread that was never parked has missed none. */
#ifndef THREADS_THREAD_H
#define THREADS_THREAD_H

#include "os/callers.h"
#include "os/task.h"
#include "threads/stack.h"
#include "tlab/gclab.h"
#include "tlab/tlab.h"

/* A larger buffer takes the inbox's lock less often, and makes each thread's record larger. */
#define SATB_BUFFER_WORDS 128

#define NO_SAMPLE UINTPTR_MAX

enum thread_state {
    THREAD_RUNNING,
    THREAD_ASKED,
    THREAD_BLOCKED,
    THREAD_PARKED,
    THREAD_INTERRUPTED
};

enum marking {
    MARKING_OFF,
    MARKING_ENTERING, /* its stack is not marked yet, so a store marks both the old and new value */
    MARKING_ON        /* a store marks the value that it overwrites */
};

/* Set in the context's copy under the option `check`, so that every store takes the slow path. */
#define MARKING_AUDITED 0x80

static inline enum marking context_marking(void) {
    return (enum marking)(RIFFLE_CONTEXT->marking & ~MARKING_AUDITED);
}

/* What a thread's barriers do. The world has the newest state, and each thread has a copy. */
struct barriers {
    uint8_t marking; /* an enum marking */
    bool forwarding;
    uint8_t *cards; /* NULL without generations */
};

/* What the collector has seen of a thread that it is waiting for. See stragglers.c. */
struct watch {
    uint64_t round;        /* in which these figures were taken */
    uint64_t cpu_ns;       /* its CPU time at the last look */
    uint64_t burnt_ns;     /* how much of that it is known to have spent outside the library */
    uint64_t asleep_since; /* or 0 */
    unsigned signals;      /* the looks since it became a straggler, each of which may send one */
    bool straggler, warned;
    bool woken; /* it was asleep when a signal was sent */
};

/* A signal that has been sent to a thread, and where its handler writes. See interruption.h. */
struct summons {
    unsigned state; /* atomic */
    bool asleep;    /* as the signal was sent */
    struct capture capture;
};

/* A heap has one `struct roots` (roots/roots.h) for each. Marking reads the first, and all are
 * updated. */
enum root_set { ROOTS_STRONG, ROOTS_WEAK, ROOTS_FINALIZABLE, ROOT_SETS };

/* The free handles that a thread holds. Both lists are linked through the handles. */
struct handle_lease {
    struct handle_block *block;
    slot_t *handles; /* of that block */
    slot_t *returns; /* of others */
    size_t return_count;
};

struct thread {
    unsigned state; /* atomic */
    struct world *world;
    const struct space *space;

    /* The owner's. While it is not running, they belong to whoever holds the world's lock. */
    struct labs tlab;
    struct gclab gclab;
    size_t satb_count;
    struct handle_lease leases[ROOT_SETS];
    struct barriers barriers;
    uint64_t pass;          /* the last pass over the stacks that it has answered */
    struct stack *stack;    /* the one that it runs on */
    struct stack *home;     /* its own */
    struct stack *borrowed; /* NULL, or what stands for `home` during a nested attach; attach.c */
    size_t words_at_switch; /* how many of the capture's date from before it switched to `stack` */

    /* The owner's, and atomic so that the collector can peek at them. */
    bool precise;
    bool latching; /* it may hold a table's latch; containers/latch.h */
    bool armed;    /* it has been interrupted, and has not called the library since */
    bool exposed;  /* it has asked for its context, and so may run code that a JIT emitted */
    const void *last_call; /* where the program last called the library from */

    /* The owner's alone. */
    bool inspecting;      /* blocked, and yet allowed to read the heap */
    bool escaping;        /* inside riffle_escape */
    bool overran_outside; /* its next allocation waits for outside memory to be collected */
    unsigned blocking_depth;
    uintptr_t guard;  /* a precise thread is inside a call of ours whose frames lie below this */
    ref_t last_large; /* the large object that it allocated last, until its next capture */
    uint64_t hash_state;
    size_t unpoisoned;         /* under poison: allocated since it last waited for a cycle */
    uintptr_t sample_at;       /* the limit stays at or below it, for the allocation profile */
    struct call_site callback; /* the last to the out-of-memory callback, until it returns */

    /* Under the world's lock. */
    riffle_context *context;
    struct task task;
    bool computing; /* atomic: it was interrupted while it computed, and has not answered since */
    struct watch watch;
    struct summons *summons;  /* NULL until it first needs one; atomic */
    LIST_ENTRY(thread) link;  /* among all */
    LIST_ENTRY(thread) peers; /* among the awake ones, or else the parked ones that compute */
    bool has_peers;

    ref_t satb[SATB_BUFFER_WORDS]; /* marked by this thread, and not yet traced */
};

/* NULL on an unattached thread. */
static inline struct thread *thread_current(void) {
    return RIFFLE_CONTEXT->thread;
}

/* A JIT's store does not show the slow path its new value. So while an exposed thread is entering
 * marking, it marks all that it could store: its stack, and whatever it loads or allocates. */
static inline bool thread_marks_all_it_holds(const struct thread *thread) {
    return UNLIKELY(thread->barriers.marking == MARKING_ENTERING) && thread->exposed;
}

/* The rest is for the thread itself. */

/* Copies the thread's barriers and buffer to its context. Leaves the frames as they are. */
void thread_fill_context(struct thread *thread);

/* Sends every allocation to the slow path, which can say what is wrong, and turns barriers off. */
void thread_clear_context(void);

/* Sends every allocation, poll, load and store to its slow path. A signal handler may call it. */
void thread_arm_context(struct thread *thread);

/* Call it before asking whether the thread's stack holds `frame`, or the frames of its callees. */
static inline void thread_follow_stack(const struct thread *thread, uintptr_t frame) {
    if (UNLIKELY(frame - STACK_MARGIN < thread->stack->range.start) && thread->stack->grows) {
        task_grow_stack(&thread->stack->range, frame);
    }
}

/* Records in `thread->stack` what the thread's locals and frames hold now. */
void thread_capture(struct thread *thread);

/* Around any use of `tlab`: inline code bumps the context's copy of its top. */
static inline void thread_read_top(struct thread *thread) {
    thread->tlab.main.top = RIFFLE_CONTEXT->top;
}
void thread_publish_tlab(const struct thread *thread);

/* A request sets the state and then zeroes the limit; this sets the limit and then reads the
 * state. With no fence here each may miss the other. That is rare, and the requester zeroes the
 * limit again while it waits. A fence would wait for every cache miss of the allocation. */
static inline void thread_publish_limit(const struct thread *thread, uintptr_t limit) {
    STORE(&RIFFLE_CONTEXT->limit, limit, RELAXED);
    RIFFLE_IN_ORDER_();
    if (LOAD(&thread->state, RELAXED) == THREAD_ASKED) {
        STORE(&RIFFLE_CONTEXT->limit, 0, RELAXED);
    }
}

/* Has the calling function's locals, and those of its callees, scanned even on a precise thread,
 * until it returns. */
#define THREAD_GUARD(thread)                                                                       \
    __attribute__((cleanup(guard_end), unused)) struct guard guard_ =                              \
        guard_begin(thread, (uintptr_t)__builtin_dwarf_cfa())

struct guard {
    struct thread *thread;
    uintptr_t outer;
};

static inline struct guard guard_begin(struct thread *thread, uintptr_t frame) {
    struct guard guard = {thread, thread->guard};
    thread->guard = size_max(frame, thread->guard);
    return guard;
}

static inline void guard_end(const struct guard *guard) {
    guard->thread->guard = guard->outer;
}

#endif
