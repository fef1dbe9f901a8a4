#include "tests/support/company.h"

#include <errno.h>
#include <stdlib.h>
#include <ucontext.h>

#include "tests/support/framed.h"

#define BREATHER (200 * MICROSECOND)
#define FIBER_STACK (64 * KB)
#define FIBERS 8

struct cache {
    RIFFLE_SOFT_REF(struct node) list;
};
static RIFFLE_TYPE(cache_type, struct cache, list);

static void *precise_run(void *argument) {
    struct company *company = argument;
    struct framed framed;
    REQUIRE(riffle_attach_precise(company->heap) == 0);
    framed_push(&framed);
    framed.nodes[1] = riffle_new(&cache_type);
    while (!LOAD(&company->done, RELAXED)) {
        framed_list(&framed.nodes[0], 50);
        struct node *cached =
            riffle_exchange(&((struct cache *)framed.nodes[1])->list, framed.nodes[0]);
        REQUIRE(!cached || list_is_whole(cached, 50));
        nap(BREATHER);
        REQUIRE(list_is_whole(framed.nodes[0], 50));
    }
    riffle_frame_pop(&framed.frame);
    return NULL;
}

static __thread ucontext_t scheduler, *running;

static void fiber_run(void) {
    for (;;) {
        struct node *list = list_new(20);
        riffle_fiber_switch(NULL);
        swapcontext(running, &scheduler);
        REQUIRE(list_is_whole(list, 20));
    }
}

static NEVER_INLINE riffle_fiber *fiber_prepare(ucontext_t *context, char *stack) {
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_STACK};
    makecontext(context, fiber_run, 0);
    return riffle_fiber_new(stack, FIBER_STACK);
}

static void *fibers_run(void *argument) {
    struct company *company = argument;
    ucontext_t contexts[FIBERS];
    riffle_fiber *fibers[FIBERS];
    char *stacks = malloc(FIBERS * FIBER_STACK);
    REQUIRE(stacks && riffle_attach(company->heap) == 0);
    for (size_t i = 0; i < FIBERS; i++) {
        fibers[i] = fiber_prepare(&contexts[i], stacks + i * FIBER_STACK);
    }
    /* The sanitizers do not follow swapcontext. */
    for (size_t turn = 0; !SANITIZED && !LOAD(&company->done, RELAXED); turn++) {
        running = &contexts[turn % FIBERS];
        riffle_fiber_switch(fibers[turn % FIBERS]);
        swapcontext(&scheduler, running);
        nap(BREATHER);
    }
    for (size_t i = 0; i < FIBERS; i++) {
        riffle_fiber_free(fibers[i]);
    }
    free(stacks);
    return NULL;
}

static void slot_look(size_t depth, const riffle_frame *frame, const void *slot, void *object,
                      void *heap) {
    (void)depth, (void)frame, (void)slot;
    REQUIRE(!object || space_holds(&((riffle_heap *)heap)->collector.space, (ref_t)object));
}

static void object_look(void *object, void *unused) {
    (void)unused;
    REQUIRE(riffle_type_name(riffle_type_of(object)));
}

static void *inspector_run(void *argument) {
    struct company *company = argument;
    REQUIRE(riffle_attach(company->heap) == 0);
    for (size_t round = 1; !LOAD(&company->done, RELAXED); round++) {
        int ids[16];
        size_t count = size_min(riffle_list_threads(company->heap, ids, 16), 16);
        int status = round % 16
                         ? riffle_inspect_frames(ids[round % count], slot_look, company->heap)
                         : riffle_inspect_heap(object_look, NULL);
        REQUIRE(status == 0 || status == ESRCH);
        nap(25 * BREATHER);
    }
    return NULL;
}

static void *careless_run(void *argument) {
    struct company *company = argument;
    uint64_t state = test_seed();
    REQUIRE(riffle_attach(company->heap) == 0);
    struct node *holder = node_new(0, list_new(30));
    while (!LOAD(&company->done, RELAXED)) {
        struct node *list = list_new(20);
        uint64_t duration = random_below(&state, company->longest_lapse);
        if (random_below(&state, 4)) {
            nanosleep(&(struct timespec){.tv_nsec = (long)duration}, NULL);
        } else { /* barriers, but no safepoint */
            for (uint64_t end = clock_now() + duration; clock_now() < end;) {
                struct node *first = riffle_load(&holder->next);
                riffle_store(&holder->next, NULL);
                REQUIRE(first->value == 29 && riffle_load(&first->next)->value == 28);
                riffle_store(&holder->next, first);
            }
        }
        REQUIRE(list_is_whole(list, 20) && list_is_whole(riffle_load(&holder->next), 30));
        riffle_store(&holder->next, list_new(30));
    }
    return NULL;
}

void company_start(struct company *company, riffle_heap *heap, uint64_t longest_lapse) {
    *company = (struct company){.heap = heap, .longest_lapse = longest_lapse};
    (void)test_seed(); /* drawn here, before a second thread can ask for it */
    company->threads[0] = thread_start(precise_run, company);
    company->threads[1] = thread_start(fibers_run, company);
    company->threads[2] = thread_start(inspector_run, company);
    company->threads[3] = thread_start(careless_run, company);
}

void company_stop(struct company *company) {
    STORE(&company->done, true, RELAXED);
    for (size_t i = 0; i < COUNT_OF(company->threads); i++) {
        thread_join(company->threads[i]);
    }
}
