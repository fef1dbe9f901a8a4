/* A mutator: one thread's record on one heap, and the context that the inline code reads.
 *
 *                  opens a blocking scope               a request finds it blocked
 *     RUNNING  <-------------------------->  BLOCKED  ------------------------------>  PARKED
 *      |   ^                                                                           ^     |
 *      v   | answers a handshake          answers a pause, or opens a scope            |     |
 *      ASKED  -------------------------------------------------------------------------'     |
 *                  or is late, and goes absent (absence.h)                                   v
 *                                                                                         RUNNING
 * A blocked thread keeps its buffers, so a short wait costs one capture and two atomic operations.
 * A parked thread has given its buffers up, and requests no longer look at it. Every change of the
 * barriers comes with a request, so a thread that was never parked has missed none. */
#ifndef THREADS_THREAD_H
#define THREADS_THREAD_H

#include "os/callers.h"
#include "os/task.h"
#include "threads/holdings.h"
#include "tlab/gclab.h"
#include "tlab/tlab.h"

/* A larger buffer takes the inbox's lock less often, and makes each thread's record larger. */
#define SATB_BUFFER_WORDS 128

#define NO_SAMPLE UINTPTR_MAX

enum thread_state { THREAD_RUNNING, THREAD_ASKED, THREAD_BLOCKED, THREAD_PARKED };

enum marking {
    MARKING_OFF,
    MARKING_ENTERING, /* its stack is not marked yet, so a store marks both the old and new value */
    MARKING_ON        /* a store marks the value that it overwrites */
};

static inline enum marking context_marking(void) {
    return (enum marking)RIFFLE_CONTEXT->marking;
}

/* What a thread's barriers do. The world has the newest state, and each thread has a copy. */
struct barriers {
    uint8_t marking; /* an enum marking */
    bool pinning;    /* a store to a conservative word pins its object; regions/word_pins.h */
    bool forwarding;
    uint8_t *cards; /* NULL without generations */
};

/* What the collector has seen of a thread that it is waiting for. See stragglers.c. */
struct lateness {
    uint64_t round;         /* in which these figures were taken */
    uint64_t cpu_ns, calls; /* its own at the last look */
    uint64_t burnt_ns;      /* how much CPU time it is known to have spent outside the library */
    uint64_t asleep_since;  /* or 0 */
    unsigned attempts;      /* to go on without it, since it became a straggler */
    bool sighted, straggler, counted, warned;
    bool ripe; /* the requester has chosen to go on without it */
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
    struct absences *absences; /* the world's */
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
    bool switched;          /* to `stack`, since its last capture */
    struct watch watch;
    struct let_go let_go;    /* not handed in yet */
    struct absence *absence; /* or NULL; atomic */

    /* The owner's, and atomic so that the collector can peek at them. */
    bool precise;
    bool latching;         /* it may hold a table's latch; threads/latch.h */
    uint64_t calls;        /* how often it has entered the library */
    const void *last_call; /* where the program last called the library from */

    /* The owner's alone. */
    bool inspecting;      /* blocked, and yet allowed to read the heap */
    bool escaping;        /* inside riffle_escape */
    bool collects;        /* it is the control thread, so no allocation may wait; control/chore.h */
    bool overran_outside; /* its next allocation waits for outside memory to be collected */
    unsigned blocking_depth;
    uintptr_t guard; /* a precise thread is inside a call of ours whose frames lie below this */
    uint64_t hash_state;
    size_t unpoisoned;         /* under poison: allocated since it last waited for a cycle */
    uint64_t unpoisoned_count; /* the same in objects */
    uintptr_t sample_at;       /* the limit stays at or below it, for the allocation profile */
    struct call_site callback; /* the last to the out-of-memory callback, until it returns */

    /* Under the world's lock. */
    riffle_context *context;
    struct task task;
    bool armed; /* atomic: its context may be, so its calls must look; see arming.h */
    struct lateness lateness;
    struct summons *summons;  /* atomic: NULL, or that of a signal that is on its way */
    LIST_ENTRY(thread) link;  /* among all */
    LIST_ENTRY(thread) peers; /* among the awake ones */
    bool has_peers;

    ref_t satb[SATB_BUFFER_WORDS]; /* marked by this thread, and not yet traced */
};

/* NULL on an unattached thread. */
static inline struct thread *thread_current(void) {
    return RIFFLE_CONTEXT->thread;
}

/* Whether it is precise, or has precise frames. */
bool thread_has_frames(const struct thread *thread);

/* The rest is for the thread itself. */

/* Copies the thread's barriers and buffer to its context. Leaves the frames as they are. */
void thread_fill_context(struct thread *thread);

/* Sends every allocation to the slow path, which can say what is wrong, and turns barriers off. */
void thread_clear_context(void);

/* The part of thread_fill_context that turns the barriers on and off. */
void thread_publish_flags(const struct thread *thread);

/* Call it before asking whether the thread's stack holds `frame`, or the frames of its callees. */
static inline void thread_follow_stack(const struct thread *thread, uintptr_t frame) {
    if (UNLIKELY(frame - STACK_MARGIN < thread->stack->range.start) && thread->stack->grows) {
        task_grow_stack(&thread->stack->range, frame);
    }
}

/* Records in `thread->stack` what the thread's locals and frames hold now. */
void thread_capture(struct thread *thread);

/* After any use of `tlab`, which thread_read_top (watch.h) must precede. */
void thread_publish_tlab(const struct thread *thread);

static inline void thread_publish_fresh(const struct thread *thread) {
    const struct lab *lab = &thread->tlab.main;
    bool every_store =
        thread->barriers.marking == MARKING_ENTERING || thread->space->checks || thread->absence;
    RIFFLE_CONTEXT->fresh_start = lab->start;
    STORE(&RIFFLE_CONTEXT->fresh_size, every_store ? 0 : lab->end - lab->start, RELAXED);
}

/* Whether its next safepoint has something to do. */
static inline bool thread_is_wanted(const struct thread *thread) {
    return LOAD(&thread->state, RELAXED) == THREAD_ASKED || thread->watch.due;
}

/* A request sets the state and then zeroes the limit; this sets the limit and then reads the
 * state. With no fence here each may miss the other. That is rare, and the requester zeroes the
 * limit again while it waits. A fence would wait for every cache miss of the allocation. */
static inline void thread_publish_limit(const struct thread *thread, uintptr_t limit) {
    STORE(&RIFFLE_CONTEXT->limit, limit, RELAXED);
    RIFFLE_IN_ORDER_();
    if (thread_is_wanted(thread)) {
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
