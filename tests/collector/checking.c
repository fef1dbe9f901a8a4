/* The checking build, which looks for objects while the collector sweeps and reuses memory. */
#include <riffle/glue.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "os/pages.h"
#include "regions/anchors.h"
#include "regions/locate.h"
#include "tests/support/stage.h"

#define LENGTH 100

static bool looked; /* atomic, and relaxed: nothing orders a look before the collector's work */

static void *cycle_release_unseen(void *argument) {
    struct stage *stage = argument;
    while (!LOAD(&looked, RELAXED)) {
        sched_yield();
    }
    halt_release(&stage->collector_halt);
    REQUIRE(pthread_join(stage->driver, NULL) == 0);
    return NULL;
}

/* Only ThreadSanitizer can tell a look that it was not told of. */
static void it_may_look_at_a_buffer_just_before_that_is_forgotten(void **state) {
    struct stage *stage = stage_new(*state, "");
    struct node *list = list_new(LENGTH);
    garbage_make(200 * KB);
    stage_run_attached_to(stage, BEFORE(PHASE_CLEANUP));
    STORE(&looked, false, RELAXED);
    pthread_t other = thread_start(cycle_release_unseen, stage);
    riffle_check_(&list->next, SLOT_WIDE, list, __FILE__, __LINE__);
    STORE(&looked, true, RELAXED);
    thread_join(other);
    stage->driving = false;
    assert_true(list_is_whole(list, LENGTH));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static bool overwriting; /* atomic */

static void *header_overwrite(void *object) {
    header_t header = header_load((ref_t)object);
    while (LOAD(&overwriting, RELAXED)) {
        STORE(header_place((ref_t)object), HEADER_TYPE_MASK, RELAXED);
        STORE(header_place((ref_t)object), header, RELAXED);
    }
    return NULL;
}

/* The other thread stands for one that has been given the dead object's memory. */
static void a_look_survives_a_header_that_turns_into_data(void **state) {
    struct stage *stage = stage_new(*state, "");
    struct node *dead = node_new(0, NULL);
    const struct node *live = node_new(1, NULL);
    STORE(&overwriting, true, RELAXED);
    pthread_t other = thread_start(header_overwrite, dead);
    for (size_t looks = 0, seen[2] = {0}; looks < 200000 || !seen[0] || !seen[1]; looks++) {
        ref_t found = locate_object(&stage->collector->space, (uintptr_t)&live->value, ALL_RECORDS);
        assert_true(found == 0 || found == (ref_t)live);
        seen[found != 0]++;
    }
    STORE(&overwriting, false, RELAXED);
    thread_join(other);
    assert_collections(stage->heap, 0, 0, 0);
    stage_free(stage);
}

static struct stage *stalled_stage;
static uintptr_t page_size;
static volatile sig_atomic_t faults;

/* Holds the search where it is. The cleanup cannot end meanwhile, but gets the time to. */
static void search_stall(int signal, siginfo_t *info, void *context) {
    (void)signal;
    (void)context;
    pages_allow((void *)align_down((uintptr_t)info->si_addr, page_size), page_size, true);
    if (faults++ == 0) {
        halt_release(&stalled_stage->collector_halt);
        event_sleep_until(clock_now() + 50 * MILLISECOND);
    }
}

/* The page before the node's holds only garbage, and a search for the node starts there. */
static NEVER_INLINE struct node *node_after_dead_page(const struct space *space) {
    garbage_make(2 * page_size);
    for (;;) {
        uintptr_t node = (uintptr_t)node_new(7, NULL);
        uintptr_t page = align_down(node - WORD, page_size);
        if (anchor_before(space, region_range(space, region_of(space, node)), node) < page &&
            node - page > 2 * CACHE_LINE) {
            return (struct node *)node;
        }
    }
}

static void poison_takes_no_page_from_under_a_look(void **state) {
    if (SANITIZED) {
        skip();
    }
    struct stage *stage = stalled_stage = stage_new(*state, "poison=on");
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    struct node *node = node_after_dead_page(&stage->collector->space);
    stack_scrub();
    stage_run_attached_to(stage, BEFORE(PHASE_CLEANUP));
    struct sigaction stalling = {.sa_sigaction = search_stall, .sa_flags = SA_SIGINFO};
    struct sigaction usual;
    faults = 0;
    assert_int_equal(sigaction(SIGSEGV, &stalling, &usual), 0);
    pages_allow((void *)(align_down((uintptr_t)node, page_size) - page_size), page_size, false);
    riffle_check_(&node->next, SLOT_WIDE, NULL, __FILE__, __LINE__);
    assert_int_equal(sigaction(SIGSEGV, &usual, NULL), 0);
    assert_int_equal(faults, 1);
    thread_join(stage->driver);
    stage->driving = false;
    assert_int_equal(node->value, 7);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_may_look_at_a_buffer_just_before_that_is_forgotten),
        cmocka_unit_test(a_look_survives_a_header_that_turns_into_data),
        cmocka_unit_test(poison_takes_no_page_from_under_a_look),
    };
    return variants_run(tests, COUNT_OF(tests));
}
