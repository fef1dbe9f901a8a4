/* The checking build, which looks for objects while the collector sweeps and reuses memory. */
#include <riffle/glue.h>
#include <sched.h>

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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_may_look_at_a_buffer_just_before_that_is_forgotten),
        cmocka_unit_test(a_look_survives_a_header_that_turns_into_data),
    };
    return variants_run(tests, COUNT_OF(tests));
}
