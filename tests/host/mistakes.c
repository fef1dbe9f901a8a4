/* Each mistake that the checking build and the poison option catch, with its message. */
#define RIFFLE_CHECK

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/framed.h"
#include "tests/support/keepsake.h"

/* Says which line the message must name, and then makes the mistake on it. */
#define MISTAKE(statement)                                                                         \
    ((void)fprintf(stderr, "%s:%d: \n", __FILE__, __LINE__), (void)(statement))

static riffle_heap *heap;

static struct node *first_node(void) {
    heap = heap_new("max_heap=16m");
    return node_new(1, NULL);
}

static void leave_out_a_field(void) {
    static RIFFLE_TYPE(partial_type, struct node, next);
    struct node *node = first_node();
    MISTAKE(riffle_store(&RIFFLE_NEW(partial_type)->other, node));
}

static void use_an_unregistered_global(void) {
    static node_slot global;
    MISTAKE(riffle_store(&global, first_node()));
}

static void use_malloc_memory(void) {
    node_slot *slot = calloc(1, sizeof *slot);
    MISTAKE(riffle_cas(slot, NULL, first_node()));
    free(slot);
}

static void store_an_interior_pointer(void) {
    struct node *node = first_node();
    MISTAKE(riffle_store(&node->other, &node->value));
}

static struct node *stale_node(void) {
    struct node *node = first_node();
    collect_detached(heap, RIFFLE_COLLECT_FULL);
    return node;
}

static void store_a_stale_pointer(void) {
    struct node *stale = stale_node();
    node_slot *array = riffle_new_refs(100000);
    MISTAKE(riffle_store(&array[2], stale));
}

static void load_through_a_stale_pointer(void) {
    struct node *stale = stale_node();
    MISTAKE(riffle_load(&stale->next));
}

static void mix_two_heaps(void) {
    struct node *foreign = first_node();
    struct node *node = first_node();
    MISTAKE(riffle_exchange(&node->next, foreign));
}

static void store_a_local_object(void) {
    struct node *node = first_node();
    struct framed framed;
    RIFFLE_LOCAL(struct node) storage;
    framed_push(&framed);
    struct node *local = riffle_local_new(&framed.frame, &node_type, &storage, sizeof storage);
    riffle_store(&local->next, local);
    MISTAKE(riffle_store(&node->next, local));
}

static void load_while_blocking(void) {
    struct node *node = first_node();
    riffle_blocking_begin();
    MISTAKE(riffle_load(&node->next));
}

static void unpin_twice(void) {
    struct node *node = first_node();
    riffle_pin(node);
    riffle_unpin(node);
    MISTAKE(riffle_unpin(node));
}

static void point_into_a_movable_object(void) {
    struct node *node = first_node();
    struct keepsake *keepsake = RIFFLE_NEW(keepsake_type);
    MISTAKE(riffle_store(&keepsake->inner, (unsigned char *)&node->value));
}

static void tag_the_high_bits(void) {
    struct node *node = first_node();
    MISTAKE(riffle_store(&node->other, (void *)((uintptr_t)node | BOXED)));
}

static void share_a_union_with_a_number(void) {
    struct cell {
        union {
            double number;
            RIFFLE_REF(struct node) node;
        } as;
    };
    static RIFFLE_TYPE(cell_type, struct cell, as.node);
    struct node *node = first_node();
    struct cell *cell = RIFFLE_NEW(cell_type);
    cell->as.number = 1.5;
    MISTAKE(riffle_store(&cell->as.node, node));
}

static void hide_the_type_of_a_tagged_root(void) {
    static boxed_slot root;
    (void)first_node();
    REQUIRE(riffle_root_add(heap, (void *)&root, 1) == 0);
    MISTAKE(riffle_store_word(&root, boxed_new(1)));
}

static const struct mistake {
    void (*make)(void);
    const char *where, *what;
} mistakes[] = {
    {leave_out_a_field, "at offset 8 of \"struct node\"", "not listed in its RIFFLE_TYPE"},
    {use_an_unregistered_global, "the slot at", "call riffle_root_add"},
    {use_malloc_memory, "the slot at", "call riffle_root_add"},
    {store_an_interior_pointer, "field other at offset 8 of \"struct node\"", "interior"},
    {store_a_stale_pointer, "at offset 16 of \"refs\"", "given a stale pointer"},
    {load_through_a_stale_pointer, "the slot at", "the pointer to it is stale"},
    {mix_two_heaps, "field next", "another heap"},
    {store_a_local_object, "field next", "call riffle_escape"},
    {load_while_blocking, "field next", "inside a blocking scope"},
    {point_into_a_movable_object, "field inner", "call riffle_fix"},
    {tag_the_high_bits, "field other", "tag in its high bits"},
    {share_a_union_with_a_number, "field as.node", "cannot share a union"},
    {hide_the_type_of_a_tagged_root, "the slot at", "a root of another kind"},
    {unpin_twice, "riffle_unpin", "no riffle_pin to match"},
};

static void the_checking_build_stops_at_the_faulty_line(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        struct outcome outcome = in_child(mistakes[i].make);
        char *message = strchr(outcome.errors, '\n');
        *message++ = '\0';
        assert_contains(message, outcome.errors);
        assert_contains(message, mistakes[i].where);
        assert_contains(message, mistakes[i].what);
        assert_int_equal(outcome.status, 128 + SIGABRT);
    }
}

static node_slot shared[64];

static void *correct_run(void *seed) {
    static struct node sentinel;
    uint64_t random = (uintptr_t)seed;
    REQUIRE(riffle_attach(heap) == 0);
    for (long i = 0; i < (SANITIZED ? 20000 : 100000); i++) {
        node_slot local = {0};
        struct node *other = riffle_load(&shared[random_below(&random, 64)]);
        riffle_store(&local, node_new(i, other && other->value % 8 ? other : &sentinel));
        struct node *node = riffle_load(&local);
        riffle_store(&node->other, i % 2 ? (void *)(i << 3 | 1) : riffle_new_refs(i % 5));
        REQUIRE(riffle_load(&node->next)->value >= 0 && !riffle_load(&sentinel.next));
        riffle_store(&shared[random_below(&random, 64)], node);
    }
    return NULL;
}

static void a_correct_program_passes_while_everything_moves(void **state) {
    if (UNDER_THREAD_SANITIZER) {
        skip(); /* the checks read buffers that other threads are filling, and try again */
    }
    heap = heap_new("max_heap=16m,%s", (const char *)*state);
    memset(shared, 0, sizeof shared);
    assert_int_equal(riffle_root_add(heap, shared, COUNT_OF(shared)), 0);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i] = thread_start(correct_run, (void *)bits_mix(test_seed() + i));
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        thread_join(threads[i]);
    }
    assert_true(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    riffle_heap_destroy(heap);
}

static struct node *volatile global;

/* On a precise thread, so that no stale word on the stack holds the node in place. */
static void keep_a_plain_pointer_in_a_global(void) {
    setenv("RIFFLE_POISON", "1", 1);
    heap = riffle_heap_create(NULL, NULL);
    REQUIRE(riffle_attach_precise(heap) == 0);
    global = node_new(7, NULL);
    riffle_handle *handle = riffle_handle_new(global);
    garbage_make(64 * KB);
    REQUIRE(((struct node *)riffle_handle_get(handle))->value == 7);
    (void)fprintf(stderr, "about to use it\n");
    (void)fprintf(stderr, "survived with %ld\n", global->value);
}

static void under_poison_a_stale_pointer_fails_at_its_first_use(void **state) {
    (void)state;
    for (int run = 0; run < 5; run++) {
        struct outcome outcome = in_child(keep_a_plain_pointer_in_a_global);
        assert_contains(outcome.errors, "about to use it");
        assert_null(strstr(outcome.errors, "survived"));
        assert_int_not_equal(outcome.status, 0);
        if (__asan_poison_memory_region) {
            assert_contains(outcome.errors, "use-after-poison");
        }
    }
}

int main(void) {
    static char aggressive[] = "heuristics=aggressive";
    static char poison[] = "poison=on,verify=on";
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checking_build_stops_at_the_faulty_line),
        cmocka_unit_test(under_poison_a_stale_pointer_fails_at_its_first_use),
        cmocka_unit_test_prestate(a_correct_program_passes_while_everything_moves, aggressive),
        cmocka_unit_test_prestate(a_correct_program_passes_while_everything_moves, poison),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
