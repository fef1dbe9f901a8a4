/* Objects that stay young for a second cycle, and all that must go on remembering them. */
#include <stdio.h>
#include <stdlib.h>

#include "collect/old_marking.h"
#include "tests/support/stage.h"

enum { LENGTH = 10, NODE_BYTES = 32 };

enum age { AGE_NEW, AGE_AGED, AGE_OLD };

/* Whether the test's cycles move all that they can, or nothing. */
static bool moving;

static struct stage *stage_ageing(void) {
    struct stage *stage = stage_new(&variants[3], "");
    stage->order.selection.most_bytes = moving ? SIZE_MAX : 0;
    return stage;
}

static enum age age_of(struct stage *stage, const void *object) {
    const struct space *space = &stage->collector->space;
    if (!bitmap_test(space, BITMAP_LIVE, (ref_t)object)) {
        return AGE_NEW;
    }
    return bitmap_test(space, BITMAP_AGED, (ref_t)object) ? AGE_AGED : AGE_OLD;
}

static void assert_nodes(struct stage *stage, size_t old, size_t aged) {
    assert_int_equal(stage->collector->aged_bytes, aged * NODE_BYTES);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), (old + aged) * NODE_BYTES);
}

/* Runs young cycles until the list that root 0's node leads to is old, and checks it after each. */
static void list_must_last(struct stage *stage) {
    for (int i = 0; i < 3; i++) {
        stage->order.scope = SCOPE_YOUNG;
        stage_finish(stage);
        stage_scribble(stage);
        assert_true(list_is_whole(riffle_load(&stage_node(stage, 0)->next), LENGTH));
    }
    assert_nodes(stage, 1 + LENGTH, 0);
}

static void a_survivor_is_old_after_its_second_cycle(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    riffle_store(&stage->roots[0], list_new(LENGTH));
    riffle_store(&stage->roots[1], list_new(2 * LENGTH));
    riffle_handle *watch = riffle_weak_handle_new(stage_node(stage, 1));
    ref_t born_at = slot_peek(&stage->roots[0]);
    stage_finish(stage);
    assert_int_equal(slot_peek(&stage->roots[0]) != born_at, moving);
    assert_nodes(stage, 0, 3 * LENGTH);
    riffle_store(&stage->roots[1], list_new(4 * LENGTH));
    stage_finish(stage);
    assert_true(riffle_handle_is_cleared(watch));
    assert_nodes(stage, LENGTH, 4 * LENGTH);
    stage->order.ages = false;
    riffle_store(&stage->roots[2], list_new(LENGTH));
    stage_finish(stage);
    assert_nodes(stage, 6 * LENGTH, 0);
    stage_scribble(stage);
    assert_true(list_is_whole(stage_node(stage, 0), LENGTH));
    assert_true(list_is_whole(stage_node(stage, 1), 4 * LENGTH));
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_YOUNG_CYCLES), 3);
    assert_collections(stage->heap, 3, 0, 0);
    stage_free(stage);
}

static void the_memory_of_dead_aged_objects_is_free_again(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    for (size_t root = 0; root < STAGE_ROOTS; root++) {
        riffle_store(&stage->roots[root], list_new(32 * KB / NODE_BYTES));
    }
    stage_finish(stage);
    size_t used = riffle_stat(stage->heap, RIFFLE_STAT_USED_BYTES);
    for (size_t root = 0; root < STAGE_ROOTS; root += 2) {
        riffle_store(&stage->roots[root], NULL);
    }
    stage_finish(stage);
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_USED_BYTES), used / 3, used / 8 * 5);
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

static void an_object_remembers_a_younger_one_whatever_its_own_age(void **state) {
    (void)state;
    for (unsigned kind = 0; kind < 2 * (AGE_OLD + 1); kind++) {
        struct stage *stage = stage_ageing();
        riffle_store(&stage->roots[0], node_new(0, NULL));
        for (unsigned cycles = 0; cycles < kind / 2; cycles++) {
            stage_finish(stage);
        }
        assert_int_equal(age_of(stage, stage_node(stage, 0)), kind / 2);
        riffle_store(&stage_node(stage, 0)->next, list_new(LENGTH));
        stage->order.scope = kind % 2 ? SCOPE_YOUNG : SCOPE_WHOLE;
        stage_finish(stage);
        assert_int_equal(age_of(stage, riffle_load(&stage_node(stage, 0)->next)), AGE_AGED);
        list_must_last(stage);
        assert_collections(stage->heap, kind / 2 + 4, 0, 0);
        stage_free(stage);
    }
}

static void a_survivor_remembers_what_was_born_during_its_cycle(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    riffle_store(&stage->roots[0], node_new(0, NULL));
    stage_run_to(stage, BEFORE(PHASE_FINAL_MARK));
    riffle_store(&stage_node(stage, 0)->next, list_new(LENGTH));
    stage_finish(stage);
    list_must_last(stage);
    assert_collections(stage->heap, 4, 0, 0);
    stage_free(stage);
}

static void a_large_array_remembers_its_elements(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    node_slot *slots = riffle_new_refs(50000);
    riffle_store(&slots[40000], list_new(LENGTH));
    riffle_store(&stage->roots[0], slots);
    for (int i = 0; i < 3; i++) {
        stage_finish(stage);
        stage_scribble(stage);
        assert_int_equal(age_of(stage, riffle_load(&slots[40000])), i ? AGE_OLD : AGE_AGED);
        assert_true(list_is_whole(riffle_load(&slots[40000]), LENGTH));
    }
    assert_collections(stage->heap, 3, 0, 0);
    stage_free(stage);
}

/* Only the card of an old node leads to them. */
static void a_large_object_is_aged_too(void **state) {
    (void)state;
    for (int lasts = 0; lasts < 2; lasts++) {
        struct stage *stage = stage_ageing();
        riffle_store(&stage->roots[0], node_new(0, NULL));
        stage_age(stage);
        riffle_store(&stage_node(stage, 0)->other, memset(riffle_new_bytes(MB), 7, MB));
        riffle_handle *watch = riffle_weak_handle_new(riffle_load(&stage_node(stage, 0)->other));
        stage_finish(stage);
        assert_in_range(stage->collector->aged_bytes, MB, MB + LARGE_PAGE_SIZE);
        if (!lasts) {
            riffle_store(&stage_node(stage, 0)->other, NULL);
        }
        stage_finish(stage);
        assert_int_equal(stage->collector->aged_bytes, 0);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES) > MB, lasts);
        const char *bytes = riffle_handle_get(watch);
        assert_true(lasts ? bytes && bytes[MB - 1] == 7 : !bytes);
        assert_collections(stage->heap, 2, 0, 0);
        stage_free(stage);
    }
}

/* Roots 0 and 1 are the head and the tail. A node that leaves keeps its link. */
static void queue_pump(struct stage *stage, long count) {
    for (long i = 0; i < count; i++) {
        struct node *tail = stage_node(stage, 1);
        riffle_store(&tail->next, node_new(tail->value + 1, NULL));
        riffle_store(&stage->roots[1], riffle_load(&tail->next));
        riffle_store(&stage->roots[0], riffle_load(&stage_node(stage, 0)->next));
    }
}

static void the_nodes_that_have_left_a_queue_keep_no_others(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    /* An old neighbour, since the cards of a region with no old object are not even read. */
    riffle_store(&stage->roots[2], node_new(0, NULL));
    stage_finish(stage);
    riffle_store(&stage->roots[1], node_new(1, NULL));
    riffle_store(&stage->roots[0], node_new(0, stage_node(stage, 1)));
    for (long cycles = 1; cycles <= 4; cycles++) {
        queue_pump(stage, 1000);
        stage_finish(stage);
        assert_nodes(stage, 1, 2);
        assert_int_equal(stage_node(stage, 0)->value, cycles * 1000);
    }
    assert_collections(stage->heap, 5, 0, 0);
    stage_free(stage);
}

static void a_handle_keeps_an_aged_object(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    riffle_handle *handle = riffle_handle_new(list_new(LENGTH));
    for (int i = 0; i < 3; i++) {
        stage_finish(stage);
        assert_nodes(stage, i ? LENGTH : 0, i ? 0 : LENGTH);
    }
    stage_scribble(stage);
    assert_true(list_is_whole(riffle_handle_get(handle), LENGTH));
    assert_collections(stage->heap, 3, 0, 0);
    stage_free(stage);
}

static void list_finalize(void *list, void *whole) {
    *(unsigned *)whole += list_is_whole(list, LENGTH);
}

static void a_ready_finalizer_keeps_its_aged_object(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    unsigned whole = 0;
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(riffle_add_finalizer(list_new(LENGTH), list_finalize, &whole), 0);
        stage_finish(stage);
        assert_nodes(stage, i * LENGTH, LENGTH);
    }
    stage_scribble(stage);
    assert_int_equal(riffle_run_finalizers(0), 3);
    assert_int_equal(whole, 3);
    assert_collections(stage->heap, 3, 0, 0);
    stage_free(stage);
}

static void the_profile_sees_aged_objects_die(void **state) {
    (void)state;
    struct stage *stage = stage_new(&variants[3], "profile_interval=1k");
    riffle_store(&stage->roots[0], list_new(10000));
    for (int dead = 0; dead < 2; dead++) {
        stage_finish(stage);
        char *text = NULL;
        size_t size = 0;
        FILE *file = open_memstream(&text, &size);
        assert_true(riffle_write_report(stage->heap, RIFFLE_REPORT_PROFILE, file) == 0);
        assert_int_equal(fclose(file), 0);
        assert_int_equal(strncmp(text, "heap profile: 0: 0 ", 19) == 0, dead);
        free(text);
        riffle_store(&stage->roots[0], NULL);
    }
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

static sem_t resting, woken;

static void *sleeper_run(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    struct node *list = list_new(LENGTH);
    riffle_blocking_begin();
    sem_post(&resting);
    sem_wait(&woken);
    riffle_blocking_end();
    REQUIRE(list_is_whole(list, LENGTH));
    riffle_detach();
    return NULL;
}

static void a_resting_stack_is_read_until_all_that_it_holds_is_old(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    REQUIRE(sem_init(&resting, 0, 0) == 0 && sem_init(&woken, 0, 0) == 0);
    stage_run_to(stage, BEFORE(PHASE_MARK));
    pthread_t sleeper = thread_start(sleeper_run, stage);
    REQUIRE(RIFFLE_BLOCKING(sem_wait(&resting)) == 0);
    for (int i = 0; i < 5; i++) {
        stage_finish(stage);
    }
    assert_nodes(stage, LENGTH, 0);
    stage_scribble(stage);
    sem_post(&woken);
    thread_join(sleeper);
    assert_collections(stage->heap, 5, 0, 0);
    stage_free(stage);
}

static void old_marking_passes_over_aged_objects(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    riffle_store(&stage->roots[0], node_new(0, NULL));
    stage_age(stage);
    riffle_store(&stage_node(stage, 0)->next, list_new(LENGTH));
    stage->order.scope = SCOPE_SEEDING;
    stage_finish(stage);
    riffle_blocking_begin();
    control_borrow(&stage->heap->control);
    old_marking_advance(stage->collector, stage_never_stop, NULL);
    control_give_back(&stage->heap->control);
    riffle_blocking_end();
    const struct space *space = &stage->collector->space;
    assert_true(bitmap_test(space, BITMAP_OLD_MARK, slot_peek(&stage->roots[0])));
    assert_false(bitmap_test(space, BITMAP_OLD_MARK, slot_peek(&stage_node(stage, 0)->next)));
    stage->order.scope = SCOPE_INHERITING;
    stage_finish(stage);
    stage->order.scope = SCOPE_WHOLE;
    list_must_last(stage);
    assert_collections(stage->heap, 5, 0, 0);
    stage_free(stage);
}

static void a_full_collection_leaves_nothing_aged(void **state) {
    (void)state;
    struct stage *stage = stage_ageing();
    riffle_store(&stage->roots[0], node_new(0, list_new(LENGTH)));
    riffle_store(&stage->roots[1], list_new(LENGTH));
    stage_finish(stage);
    riffle_store(&stage->roots[1], NULL);
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    assert_nodes(stage, 1 + LENGTH, 0);
    list_must_last(stage);
    assert_collections(stage->heap, 4, 0, 1);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_survivor_is_old_after_its_second_cycle),
        cmocka_unit_test(the_memory_of_dead_aged_objects_is_free_again),
        cmocka_unit_test(an_object_remembers_a_younger_one_whatever_its_own_age),
        cmocka_unit_test(a_survivor_remembers_what_was_born_during_its_cycle),
        cmocka_unit_test(a_large_object_is_aged_too),
        cmocka_unit_test(a_large_array_remembers_its_elements),
        cmocka_unit_test(the_nodes_that_have_left_a_queue_keep_no_others),
        cmocka_unit_test(a_handle_keeps_an_aged_object),
        cmocka_unit_test(a_ready_finalizer_keeps_its_aged_object),
        cmocka_unit_test(the_profile_sees_aged_objects_die),
        cmocka_unit_test(a_resting_stack_is_read_until_all_that_it_holds_is_old),
        cmocka_unit_test(old_marking_passes_over_aged_objects),
        cmocka_unit_test(a_full_collection_leaves_nothing_aged),
    };
    int failures = cmocka_run_group_tests_name("in place", tests, NULL, NULL);
    moving = true;
    return failures + cmocka_run_group_tests_name("moving", tests, NULL, NULL);
}
