/* The option `check` catches each slip that the guide lists, in a program that is built as usual.
 * Each is made just once: to new objects, old ones, roots, and objects that die at once. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/model.h"
#include "tests/support/stage.h"

enum { COUNT = 4 };

static int direction = 1;

static int slots_compare(const void *a, const void *b) {
    return slot_read(0, a, SLOT_WIDE) < slot_read(0, b, SLOT_WIDE) ? direction : -direction;
}

static void assign_a_slot(struct node *a, struct node *b, node_slot *array) {
    (void)array;
    a->next = b->next;
}

static void assign_a_struct(struct node *a, struct node *b, node_slot *array) {
    (void)array;
    *a = *b;
}

static void move_slots(struct node *a, struct node *b, node_slot *array) {
    (void)a, (void)b;
    memmove(array, array + 1, (COUNT - 1) * sizeof *array);
}

static void zero_slots(struct node *a, struct node *b, node_slot *array) {
    (void)a, (void)b;
    memset(array, 0, COUNT * sizeof *array);
}

static void sort_slots(struct node *a, struct node *b, node_slot *array) {
    (void)a, (void)b;
    direction = slots_compare(&array[0], &array[1]); /* so that they are not in order already */
    qsort(array, COUNT, sizeof *array, slots_compare);
}

static void (*slip)(struct node *a, struct node *b, node_slot *array);
static size_t age;
static enum { IN_LIVE_OBJECTS, IN_DYING_OBJECTS, IN_LAST_OBJECTS, IN_ROOTS, PLACES } place;

static struct node root_node;
static node_slot root_array[COUNT];

static void slip_make(void) {
    riffle_heap *heap = heap_new("max_heap=16m,check=on");
    REQUIRE(riffle_root_add(heap, &root_node.next, 2) == 0);
    REQUIRE(riffle_root_add(heap, root_array, COUNT) == 0);
    struct node *a = place == IN_ROOTS ? &root_node : list_new(2);
    struct node *b = list_new(3);
    node_slot *array = place == IN_ROOTS ? root_array : riffle_new_refs(COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        riffle_store(&array[i], list_new(1));
    }
    garbage_make(age);
    (void)fputs("about to slip\n", stderr);
    slip(a, b, array);
    if (place == IN_DYING_OBJECTS) {
        collect_detached(heap, RIFFLE_COLLECT_CONCURRENT);
    } else if (place == IN_LAST_OBJECTS) {
        riffle_heap_destroy(heap);
    } else {
        garbage_make(64 * KB);
    }
    riffle_keep_alive(a);
    riffle_keep_alive(array);
}

static void a_slot_that_is_written_without_a_barrier_is_found(void **state) {
    (void)state;
    if (UNDER_THREAD_SANITIZER) {
        skip(); /* it reports the slip first, as a race with the collector */
    }
    static __typeof__(slip) slips[] = {assign_a_slot, assign_a_struct, move_slots, zero_slots,
                                       sort_slots};
    for (size_t i = 0; i < 2 * COUNT_OF(slips) * PLACES; i++) {
        size_t which = i / 2 / PLACES;
        slip = slips[which];
        place = i / 2 % PLACES;
        age = i % 2 * 64 * KB;
        struct outcome outcome = in_child(slip_make);
        assert_contains(outcome.errors, "about to slip");
        assert_contains(outcome.errors, "no barrier stored there");
        const char *holder = which < 2 ? "the field next" : "of the \"refs\"";
        assert_contains(outcome.errors, place == IN_ROOTS ? "the root" : holder);
        assert_int_equal(outcome.status, 128 + SIGABRT);
    }
}

static NEVER_INLINE struct node *pair_new(void) {
    return node_new(1, node_new(7, NULL));
}

static void raw_load_make(void) {
    heap_new("max_heap=16m,check=on");
    struct node *holder = pair_new();
    stack_scrub();
    garbage_make(64 * KB);
    const struct node *raw = NULL;
    memcpy(&raw, &holder->next, sizeof(void *));
    (void)fprintf(stderr, "read %lx\n", raw->value);
}

static void a_load_without_a_barrier_reads_poison(void **state) {
    (void)state;
    if (UNDER_THREAD_SANITIZER) {
        skip(); /* it reports the slip first, as a race with the collector */
    }
    struct outcome outcome = in_child(raw_load_make);
    assert_contains(outcome.errors,
                    sanitizers.bounds ? "use-after-poison" : "read d8d8d8d8d8d8d8d8");
}

static void a_range_of_roots_may_change_hands_and_hold_plain_data(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m,check=on");
    for (long round = 0; round < 3; round++) {
        assert_int_equal(riffle_root_add(heap, &root_node.next, 2), 0);
        riffle_store(&root_node.next, list_new(10 + round));
        garbage_make(64 * KB);
        assert_true(list_is_whole(riffle_load(&root_node.next), 10 + round));
        STORE((slot_t *)&root_node.other, 16 * (size_t)round, RELAXED);
        garbage_make(64 * KB);
        riffle_root_remove(heap, &root_node.next);
        memset(&root_node, 0, sizeof root_node);
    }
    assert_true(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > 3);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    riffle_heap_destroy(heap);
}

static void memory_may_be_reused_while_a_cycle_sweeps(void **state) {
    (void)state;
    struct stage *stage = stage_new(&variants[0], "check=on,move_every=1000000000");
    any_slot *slots = riffle_new_refs(40000);
    riffle_store(&slots[1], slots);
    volatile uintptr_t hidden = ~(uintptr_t)slots;
    stage_run_to(stage, AT(BREAK_LARGE_SWEPT));
    riffle_store(&stage->roots[0], riffle_new_refs(40000));
    stage_finish(stage);
    slots = riffle_load(&stage->roots[0]);
    assert_int_equal((uintptr_t)slots, ~hidden);
    assert_null(riffle_load(&slots[1]));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void heap_end(void) {
    riffle_heap_destroy(riffle_current_heap());
}

static bool storing; /* atomic */

static void *stores_run(void *heap) {
    REQUIRE(riffle_attach(heap) == 0);
    struct node *node = node_new(1, NULL);
    STORE(&storing, true, RELAXED);
    for (size_t i = 0; LOAD(&storing, RELAXED); i++) {
        riffle_store(&node->next, i % 2 ? node : NULL);
        riffle_poll();
    }
    riffle_detach();
    return NULL;
}

static void a_store_that_a_fork_cuts_short_is_no_slip(void **state) {
    (void)state;
    if (SANITIZED || EMULATED) {
        skip(); /* neither takes well to a fork beside threads */
    }
    riffle_heap *heap = heap_new("max_heap=16m,check=on");
    pthread_t thread = thread_start(stores_run, heap);
    AWAIT(LOAD(&storing, RELAXED));
    for (int i = 0; i < 30; i++) {
        struct outcome outcome = in_child(heap_end);
        assert_string_equal(outcome.errors, "");
        assert_int_equal(outcome.status, 0);
    }
    STORE(&storing, false, RELAXED);
    thread_join(thread);
    riffle_heap_destroy(heap);
}

static struct model *model;

static void *model_run(void *seed) {
    model_mutate(model, (uintptr_t)seed, SANITIZED ? 300 : 2000);
    return NULL;
}

static void a_correct_program_passes(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=64m,check=on");
    model = model_new(heap, test_seed());
    pthread_t threads[] = {thread_start(model_run, (void *)(test_seed() + 1)),
                           thread_start(model_run, (void *)(test_seed() + 2))};
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_join(threads[i]);
    }
    assert_true(model_check(model) > 0);
    assert_true(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 1);
    model_free(model);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slot_that_is_written_without_a_barrier_is_found),
        cmocka_unit_test(a_load_without_a_barrier_reads_poison),
        cmocka_unit_test(a_range_of_roots_may_change_hands_and_hold_plain_data),
        cmocka_unit_test(memory_may_be_reused_while_a_cycle_sweeps),
        cmocka_unit_test(a_store_that_a_fork_cuts_short_is_no_slip),
        cmocka_unit_test(a_correct_program_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
