/* A heap whose collections start only when the test says, and stop where it says.
 *
 * The test's thread is detached whenever the collector runs freely, so that stale words on its
 * stack pin nothing, and attached whenever the collector is halted. */
#ifndef TESTS_STAGE_H
#define TESTS_STAGE_H

#include <semaphore.h>

#include "tests/support/fixture.h"

/* The kinds of cycle. A test that takes its variant from `*state` is run with each. */
struct variant {
    const char *name, *mode;
    bool young, ages;
};
extern const struct variant variants[4];
int variants_run(const struct CMUnitTest *tests, size_t count);

struct place {
    enum { AT_BEGIN = 1, AT_END, AT_BREAK } kind;
    int which; /* a phase or a breakpoint */
};
#define BEFORE(phase) ((struct place){AT_BEGIN, phase})
#define AFTER(phase) ((struct place){AT_END, phase})
#define AT(breakpoint) ((struct place){AT_BREAK, breakpoint})

/* Halts the first thread that comes to a place. */
struct halt {
    unsigned armed; /* atomic */
    sem_t reached, released;
    ref_t object;
};

#define STAGE_ROOTS 8

struct stage {
    riffle_heap *heap;
    struct collector *collector;
    enum scope scope; /* of its variant */
    struct collection order;
    any_slot roots[STAGE_ROOTS];
    struct halt collector_halt, barrier_halt;
    pthread_t driver;
    bool driving;
    unsigned ended[PHASE_COUNT]; /* atomic: how often each phase has */
    const char *degenerated_at;  /* the first time */
};

/* With the verifier on, unless `options` turn it off. Cycles move all that they can. */
struct stage *stage_new(const struct variant *variant, const char *options);
void stage_free(struct stage *stage);

/* Starts a cycle, or lets the halted one go on, until it comes to `place` or to its end. */
void stage_run_to(struct stage *stage, struct place place);
void stage_finish(struct stage *stage);

/* The same with the caller attached throughout, so that its locals count. */
void stage_run_attached_to(struct stage *stage, struct place place);
void stage_finish_attached(struct stage *stage);

/* The same with a caller that never blocks, and so answers each handshake by itself. `place` must
 * not lie between the rounds of a handshake, where the thread that answers last is the one halted.
 */
void stage_poll_to(struct stage *stage, struct place place);

/* Lets the halted collector go on, and returns with its next request unanswered by the caller. */
void stage_await_request(struct stage *stage);

/* Makes all that is reachable old, and forgets that a collection ran. */
void stage_age(struct stage *stage);

/* Overwrites the heap's free memory, so that a dangling reference finds garbage. */
void stage_scribble(struct stage *stage);

void halt_arm(struct halt *halt, struct place place);
void halt_await(struct halt *halt);
void halt_release(struct halt *halt);

static inline ref_t slot_peek(const void *slot) {
    return LOAD((const slot_t *)slot, ACQUIRE);
}

static inline struct node *stage_node(struct stage *stage, size_t root) {
    return riffle_load(&stage->roots[root]);
}

/* For old_marking_advance, to let it finish. */
bool stage_never_stop(void *unused);

/* A thread's body, which asks the heap for a full collection. */
void *stage_request_full(void *heap);

#endif
