/* Frame-local objects, the escape barrier, and inspectors. */
#include <errno.h>
#include <unistd.h>

#include "tests/support/framed.h"

static riffle_heap *heap;

static bool in_heap(const void *object) {
    return space_holds(&heap->collector.space, (ref_t)object);
}

/* Two local nodes that point at each other. The first also holds a list in the heap. */
struct ring {
    struct framed framed;
    RIFFLE_LOCAL(struct node) storage[2];
    uint32_t hash;
};

static void ring_push(struct ring *ring) {
    struct node **nodes = ring->framed.nodes;
    framed_push(&ring->framed);
    framed_list(&nodes[0], 10);
    struct node *list = nodes[0];
    for (size_t i = 0; i < 2; i++) {
        nodes[i] = riffle_local_new(&ring->framed.frame, &node_type, &ring->storage[i],
                                    sizeof ring->storage[i]);
        nodes[i]->value = 100 + (long)i;
    }
    riffle_store(&nodes[0]->next, nodes[1]);
    riffle_store(&nodes[1]->next, nodes[0]);
    riffle_store(&nodes[0]->other, list);
    riffle_set_user_bits(nodes[1], RIFFLE_USER_BITS, 6);
    ring->hash = riffle_hash(nodes[0]);
}

static void ring_check(struct ring *ring) {
    struct node **nodes = ring->framed.nodes;
    REQUIRE(nodes[0]->value == 100 && riffle_hash(nodes[0]) == ring->hash);
    REQUIRE(riffle_user_bits(nodes[1]) == 6 && riffle_type_of(nodes[1]) == &node_type);
    REQUIRE(riffle_load(&nodes[0]->next) == nodes[1] && riffle_load(&nodes[1]->next) == nodes[0]);
    struct node *list = riffle_load(&nodes[0]->other);
    REQUIRE(list->value == 9 && riffle_load(&list->next)->value == 8);
}

static void heap_precise(const char *options) {
    heap = heap_new("verify=on,%s", options);
    riffle_detach();
    assert_int_equal(riffle_attach_precise(heap), 0);
}

static void the_owner_makes_an_object_and_what_it_reaches_escape(void **state) {
    (void)state;
    heap_precise("max_heap=8m,heuristics=aggressive");
    struct ring rings[2];
    ring_push(&rings[0]);
    ring_push(&rings[1]);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    ring_check(&rings[0]);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES), 20 * 32);
    struct node *escaped = riffle_escape(rings[0].framed.nodes[0]);
    assert_ptr_equal(escaped, rings[0].framed.nodes[0]);
    assert_ptr_equal(riffle_escape(escaped), escaped);
    assert_true(in_heap(rings[0].framed.nodes[1]) && !in_heap(rings[1].framed.nodes[0]));
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    ring_check(&rings[0]);
    ring_check(&rings[1]);
    char small[8];
    assert_null(riffle_local_new(&rings[0].framed.frame, &node_type, small, sizeof small));
    riffle_heap_destroy(heap);
}

static void slot_tally(size_t depth, const riffle_frame *frame, const void *slot, void *object,
                       void *tally) {
    const struct node *node = object;
    REQUIRE((const char *)slot - (const char *)frame->slots <= 8 && (!node || in_heap(node)));
    if (node && node->value >= 100) {
        REQUIRE(riffle_load(&riffle_load(&node->next)->next) == node);
        *(size_t *)tally += 1 + depth;
    }
}

/* The guard against slow leaks may refuse one allocation that has room, but not two in a row. */
static void heap_fill(struct node **list) {
    for (int refusals = 0; refusals < 2;) {
        struct node *node = RIFFLE_NEW(node_type);
        refusals = node ? 0 : refusals + 1;
        if (node) {
            riffle_store(&node->next, *list);
            *list = node;
        }
    }
}

static void without_room_the_inspection_fails_and_the_thread_is_unchanged(void **state) {
    (void)state;
    heap_precise("max_heap=1m");
    struct ring ring;
    struct framed ballast;
    ring_push(&ring);
    /* A node alone might fit in what a full collection leaves at the end of a region. */
    struct bulk {
        char bytes[4000];
    };
    static RIFFLE_TYPE(bulk_type, struct bulk);
    RIFFLE_LOCAL(struct bulk) bulk;
    riffle_store(&ring.framed.nodes[1]->other,
                 riffle_local_new(&ring.framed.frame, &bulk_type, &bulk, sizeof bulk));
    framed_push(&ballast);
    heap_fill(&ballast.nodes[0]);
    size_t tally = 0;
    assert_int_equal(riffle_inspect_frames(gettid(), slot_tally, &tally), ENOMEM);
    assert_null(riffle_escape(ring.framed.nodes[0]));
    assert_false(in_heap(ring.framed.nodes[0]) || in_heap(ring.framed.nodes[1]) || tally);
    ring_check(&ring);
    ballast.nodes[0] = NULL;
    uint64_t full_cycles = riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES);
    assert_int_equal(riffle_inspect_frames(gettid(), slot_tally, &tally), 0);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), full_cycles);
    assert_int_equal(tally, 2 * 2);
    ring_check(&ring);
    assert_int_equal(riffle_inspect_frames(-5, slot_tally, &tally), ESRCH);
    riffle_heap_destroy(heap);
}

static void node_tally(void *object, void *tally) {
    *(size_t *)tally += riffle_type_of(object) == &node_type;
}

static void the_heap_walk_gives_each_reachable_object_once(void **state) {
    (void)state;
    heap_precise("max_heap=8m");
    struct ring ring;
    struct framed pairs;
    ring_push(&ring);
    framed_push(&pairs);
    riffle_handle *strong = riffle_handle_new(node_new(0, NULL));
    riffle_handle *weak = riffle_weak_handle_new(node_new(0, NULL));
    pairs.nodes[0] = node_new(0, NULL);
    pairs.nodes[0] = (void *)riffle_ephemeron_new(riffle_handle_get(strong), pairs.nodes[0]);
    pairs.nodes[1] = node_new(0, NULL);
    pairs.nodes[1] = (void *)riffle_ephemeron_new(riffle_handle_get(weak), pairs.nodes[1]);
    garbage_make(100 * KB);
    size_t tally = 0;
    assert_int_equal(riffle_inspect_heap(node_tally, &tally), 0);
    assert_int_equal(tally, 12 + 2);
    ring_check(&ring);
    riffle_heap_destroy(heap);
}

static void values_sum(void *object, void *sum) {
    if (riffle_type_of(object) != &node_type) {
        const struct node *node = riffle_load((node_slot *)object);
        *(long *)sum += node->value;
    }
}

static void the_heap_walk_leaves_out_an_array_that_check_has_marked_as_outgrown(void **state) {
    (void)state;
    heap = heap_new("max_heap=8m,check=on");
    node_slot *outgrown = riffle_new_refs(1);
    riffle_store(&outgrown[0], node_new(7, NULL));
    node_slot *grown = riffle_grow(outgrown, 2);
    long sum = 0;
    assert_int_equal(riffle_inspect_heap(values_sum, &sum), 0);
    assert_int_equal(sum, 7);
    riffle_keep_alive(outgrown);
    riffle_keep_alive(grown);
    riffle_heap_destroy(heap);
}

static bool done;
static size_t escapes_seen;

static void *owner_run(void *unused) {
    REQUIRE(riffle_attach_precise(heap) == 0);
    for (int round = 0; round < 20; round++) {
        struct ring ring;
        ring_push(&ring);
        for (long i = 0; i < 200; i++) {
            ring.framed.nodes[1]->value++;
            garbage_make(200);
            ring_check(&ring);
            if (i == 100 && round % 4 == 0) {
                REQUIRE(riffle_escape(ring.framed.nodes[1]));
            }
        }
        nap(50 * MICROSECOND);
        REQUIRE(ring.framed.nodes[1]->value == 301);
        FETCH_ADD(&escapes_seen, round % 4 && in_heap(ring.framed.nodes[0]), RELAXED);
        riffle_frame_pop(&ring.framed.frame);
    }
    return unused; /* and is detached as it exits */
}

static void *inspector_run(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    for (size_t round = 0, tally = 0; !LOAD(&done, RELAXED); round++) {
        int ids[8];
        size_t count = riffle_list_threads(heap, ids, COUNT_OF(ids));
        int status = round % 8 ? riffle_inspect_frames(ids[round % count], slot_tally, &tally)
                               : riffle_inspect_heap(node_tally, &tally);
        REQUIRE(status == 0 || status == ESRCH);
    }
    return unused;
}

static void inspectors_race_with_the_collector_each_other_and_thread_exit(void **state) {
    (void)state;
    heap_precise("max_heap=8m,heuristics=aggressive");
    pthread_t inspectors[] = {thread_start(inspector_run, NULL), thread_start(inspector_run, NULL)};
    uint64_t deadline = clock_now() + HANG;
    while (LOAD(&escapes_seen, RELAXED) < 100 ||
           riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) < 50) {
        pthread_t owners[] = {thread_start(owner_run, NULL), thread_start(owner_run, NULL)};
        thread_join(owners[0]);
        thread_join(owners[1]);
        assert_true(clock_now() < deadline);
    }
    STORE(&done, true, RELAXED);
    thread_join(inspectors[0]);
    thread_join(inspectors[1]);
    assert_true(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_owner_makes_an_object_and_what_it_reaches_escape),
        cmocka_unit_test(without_room_the_inspection_fails_and_the_thread_is_unchanged),
        cmocka_unit_test(the_heap_walk_gives_each_reachable_object_once),
        cmocka_unit_test(the_heap_walk_leaves_out_an_array_that_check_has_marked_as_outgrown),
        cmocka_unit_test(inspectors_race_with_the_collector_each_other_and_thread_exit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
