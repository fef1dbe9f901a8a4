/* Conservative words keep their objects alive and in place, and are never changed. Weak tagged
 * words are cleared by their own mask. */
#include "collect/old_marking.h"
#include "tests/support/keepsake.h"
#include "tests/support/stage.h"

enum { COUNT = 300 };
enum { ROOT_WORDS, ROOT_NODES, ROOT_WEAK };

typedef RIFFLE_CONSERVATIVE_WORD word_slot;

struct pair {
    word_slot first, second;
};
static RIFFLE_TYPE(pair_type, struct pair, first, second);

/* The start, a field, an odd byte, just past the end, and the start under a tag. */
static uint64_t word_for(const struct node *node, size_t i) {
    static const uint64_t offsets[] = {0, 8, 19, sizeof(struct node), BOXED};
    return (uintptr_t)node + offsets[i % COUNT_OF(offsets)];
}

static struct node *node_for(uint64_t word, size_t i) {
    return (struct node *)(word - word_for(NULL, i));
}

/* Scattered thinly, so that any collection would like to move them. */
static NEVER_INLINE void nodes_make(struct stage *stage) {
    node_slot *nodes = riffle_new_refs(COUNT);
    riffle_store(&stage->roots[ROOT_NODES], nodes);
    for (size_t i = 0; i < COUNT; i++) {
        riffle_store(&nodes[i], node_new((long)i, list_new(2)));
        garbage_make(2 * KB);
    }
}

static struct node *node_at(struct stage *stage, size_t i) {
    return riffle_load(&((node_slot *)riffle_load(&stage->roots[ROOT_NODES]))[i]);
}

static word_slot *words_of(struct stage *stage) {
    return riffle_load(&stage->roots[ROOT_WORDS]);
}

static NEVER_INLINE void words_fill(struct stage *stage, word_slot *words) {
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t word = word_for(node_at(stage, i), i);
        if (i % 2) {
            riffle_store_word(&words[i], word);
        } else {
            assert_true(riffle_cas_word(&words[i], riffle_load_word(&words[i]), word));
        }
    }
}

static NEVER_INLINE void words_make(struct stage *stage) {
    (void)riffle_new_bytes(1); /* so that the array is likely to lie in the fresh buffer */
    riffle_store(&stage->roots[ROOT_WORDS], RIFFLE_NEW_WORDS(word_slot, COUNT));
    words_fill(stage, words_of(stage));
}

static void words_check(struct stage *stage, const word_slot *words) {
    stage_scribble(stage);
    for (size_t i = 0; i < COUNT; i++) {
        struct node *node = node_for(riffle_load_word(&words[i]), i);
        assert_int_equal(node->value, i);
        assert_true(list_is_whole(riffle_load(&node->next), 2));
        assert_true(!riffle_load(&stage->roots[ROOT_NODES]) || node_at(stage, i) == node);
    }
}

static void a_word_alone_keeps_its_object_through_each_kind_of_collection(void **state) {
    struct stage *stage = stage_new(*state, "");
    nodes_make(stage);
    words_make(stage);
    riffle_store(&stage->roots[ROOT_NODES], NULL);
    for (int round = 0; round < 4; round++) {
        stage->order.stopped = round == 2;
        stage->order.scope = round == 3 ? SCOPE_FULL : stage->scope;
        stage_finish(stage);
        words_check(stage, words_of(stage));
    }
    assert_true(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_collections(stage->heap, 2, 1, 1);
    stage_free(stage);
}

static NEVER_INLINE void locals_fill(struct stage *stage, volatile uint64_t *locals) {
    for (size_t i = 0; i < COUNT; i++) {
        locals[i] = word_for(node_at(stage, i), i);
    }
}

static void a_word_on_a_stack_keeps_its_object_even_under_a_tag(void **state) {
    for (int full = 0; full < 2; full++) {
        struct stage *stage = stage_new(*state, "");
        volatile uint64_t locals[COUNT];
        nodes_make(stage);
        locals_fill(stage, locals);
        riffle_store(&stage->roots[ROOT_NODES], NULL);
        stage->order.scope = full ? SCOPE_FULL : stage->scope;
        stage_finish_attached(stage);
        stage_scribble(stage);
        for (size_t i = 0; i < COUNT; i++) {
            struct node *node = node_for(locals[i], i);
            locals[i] = 0; /* or a later case might find it */
            assert_int_equal(node->value, i);
            assert_true(list_is_whole(riffle_load(&node->next), 2));
        }
        assert_collections(stage->heap, !full, 0, full);
        stage_free(stage);
    }
}

static void an_object_moves_once_no_word_leads_to_it(void **state) {
    for (int full = 0; full < 2; full++) {
        struct stage *stage = stage_new(*state, "");
        uintptr_t before[COUNT];
        nodes_make(stage);
        words_make(stage);
        stage_finish(stage);
        for (size_t i = 0; i < COUNT; i++) {
            before[i] = ~(uintptr_t)node_at(stage, i);
            riffle_store_word(&words_of(stage)[i], i % 2 ? i : word_for(node_at(stage, i), i));
        }
        stage->order.scope = full ? SCOPE_FULL : SCOPE_WHOLE;
        stage_finish(stage);
        size_t moved[2] = {0};
        for (size_t i = 0; i < COUNT; i++) {
            moved[i % 2] += (uintptr_t)node_at(stage, i) != ~before[i];
        }
        assert_int_equal(moved[0], 0);
        assert_in_range(moved[1], COUNT / 2 - 2, COUNT / 2);
        assert_collections(stage->heap, 2 - full, 0, full);
        stage_free(stage);
    }
}

/* In each of these places the marker will not read the new slots. A weak handle brings the weak
 * phase, after which the store barrier no longer marks. */
static const struct place late_places[] = {{AT_END, PHASE_INIT_MARK},
                                           {AT_END, PHASE_FINAL_MARK},
                                           {AT_END, PHASE_WEAK},
                                           {AT_END, PHASE_PIN}};

static NEVER_INLINE void pairs_make(struct stage *stage) {
    any_slot *pairs = riffle_new_refs(COUNT);
    riffle_store(&stage->roots[ROOT_WORDS], pairs);
    for (size_t i = 0; i < COUNT; i++) {
        struct pair *pair = RIFFLE_NEW(pair_type);
        riffle_store_word(&pair->second, word_for(node_at(stage, i), i));
        riffle_store(&pairs[i], pair);
    }
}

static void a_word_that_is_stored_late_in_a_cycle_pins_too(void **state) {
    for (size_t n = 0; n < 2 * COUNT_OF(late_places); n++) {
        struct stage *stage = stage_new(*state, "");
        nodes_make(stage);
        riffle_handle *weak = riffle_weak_handle_new(node_new(0, NULL));
        stage_run_to(stage, late_places[n / 2]);
        (n % 2 ? pairs_make : words_make)(stage);
        stage_finish(stage);
        for (size_t i = 0; n % 2 && i < COUNT; i++) {
            struct pair *pair = riffle_load(&((any_slot *)words_of(stage))[i]);
            assert_ptr_equal(node_for(riffle_load_word(&pair->second), i), node_at(stage, i));
        }
        if (n % 2 == 0) {
            words_check(stage, words_of(stage));
        }
        assert_true(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
        assert_collections(stage->heap, 1, 0, 0);
        riffle_handle_free(weak);
        stage_free(stage);
    }
}

static void a_root_pins_even_if_it_is_added_after_marking(void **state) {
    static word_slot words[COUNT];
    for (int late = 0; late < 2; late++) {
        struct stage *stage = stage_new(*state, "");
        nodes_make(stage);
        words_fill(stage, words);
        if (late) {
            stage_run_to(stage, AFTER(PHASE_FINAL_MARK));
        }
        assert_int_equal(riffle_root_add(stage->heap, words, COUNT), 0);
        stage_finish(stage);
        words_check(stage, words);
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

static void the_pins_that_old_marking_finds_pass_to_the_cycle_that_inherits(void **state) {
    (void)state;
    struct stage *stage = stage_new(&variants[0], "");
    nodes_make(stage);
    words_make(stage);
    stage_age(stage);
    stage->order.scope = SCOPE_SEEDING;
    stage_finish(stage);
    riffle_blocking_begin();
    control_borrow(&stage->heap->control);
    old_marking_advance(stage->collector, stage_never_stop, NULL);
    control_give_back(&stage->heap->control);
    riffle_blocking_end();
    stage->order.scope = SCOPE_YOUNG;
    stage_finish(stage);
    stage->order.scope = SCOPE_INHERITING;
    stage_finish(stage);
    words_check(stage, words_of(stage));
    assert_true(riffle_stat(stage->heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_collections(stage->heap, 3, 0, 0);
    stage_free(stage);
}

/* The numbers are the addresses of originals that have been copied, of garbage, and of the parts of
 * the heap that are closed. */
static void a_number_is_never_changed(void **state) {
    struct stage *stage = stage_new(*state, "");
    const struct space *space = &stage->collector->space;
    uint64_t numbers[COUNT];
    uint64_t random = test_seed();
    nodes_make(stage);
    for (size_t i = 0; i < COUNT; i++) {
        size_t reach = i % 3 == 1 ? MB : space->size;
        numbers[i] =
            ~(i % 3 ? space->base + random_below(&random, reach) : (uintptr_t)node_at(stage, i));
    }
    stage_run_to(stage, BEFORE(PHASE_UPDATE_REFS));
    riffle_store(&stage->roots[ROOT_WORDS], RIFFLE_NEW_WORDS(word_slot, COUNT));
    for (size_t i = 0; i < COUNT; i++) {
        riffle_store_word(&words_of(stage)[i], ~numbers[i]);
    }
    pthread_t requester = thread_start(stage_request_full, stage->heap);
    AWAIT(LOAD(&stage->heap->control.demands.interrupt, RELAXED) == INTERRUPT_ABANDON);
    riffle_detach();
    stage_finish_attached(stage);
    thread_join(requester);
    assert_int_equal(riffle_attach(stage->heap), 0);
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    for (size_t i = 0; i < COUNT; i++) {
        assert_int_equal(riffle_load_word(&words_of(stage)[i]), ~numbers[i]);
        assert_int_equal(node_at(stage, i)->value, i);
    }
    assert_collections(stage->heap, 1, 0, 1);
    stage_free(stage);
}

typedef RIFFLE_WEAK_TAGGED(BOXED, BOXED) weak_word;

/* By the index: a live object, a dead one, and a number that is a dead object's address. */
static NEVER_INLINE void weak_words_make(struct stage *stage, uint64_t numbers[COUNT]) {
    weak_word *weak = RIFFLE_NEW_WORDS(weak_word, COUNT);
    riffle_store(&stage->roots[ROOT_WEAK], weak);
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t word = i % 3 ? boxed_new(i) : BOXED | 5 | (uintptr_t)node_at(stage, i);
        riffle_store_word(&weak[i], word);
        numbers[i] = ~(word & ~BOXED);
    }
}

static void a_weak_tagged_word_is_cleared_or_moved_and_a_number_stays(void **state) {
    for (int full = 0; full < 2; full++) {
        struct stage *stage = stage_new(*state, "");
        uint64_t numbers[COUNT];
        nodes_make(stage);
        weak_words_make(stage, numbers);
        if (!full) { /* the slots have been discovered by then */
            stage_run_to(stage, AFTER(PHASE_MARK));
        }
        weak_word *weak = riffle_load(&stage->roots[ROOT_WEAK]);
        weak_word *copies = RIFFLE_NEW_WORDS(weak_word, COUNT);
        riffle_store(&stage->roots[ROOT_WORDS], copies);
        for (size_t i = 0; i < COUNT; i++) {
            if (i % 3 == 2) {
                riffle_store_word(&weak[i], ~numbers[i]);
            }
            riffle_copy_weak(&copies[i], &weak[i]);
        }
        stage->order.scope = full ? SCOPE_FULL : stage->scope;
        stage_finish(stage);
        stage_scribble(stage);
        for (size_t n = 0; n < (size_t)2 * COUNT; n++) {
            size_t i = n / 2;
            weak = riffle_load(&stage->roots[n % 2 ? ROOT_WEAK : ROOT_WORDS]);
            const uint64_t expected[] = {BOXED | 5 | (uintptr_t)node_at(stage, i), 0, ~numbers[i]};
            assert_int_equal(riffle_is_cleared(&weak[i]), i % 3 == 1);
            assert_int_equal(riffle_load_word(&weak[i]), expected[i % 3]);
        }
        assert_collections(stage->heap, !full, 0, full);
        stage_free(stage);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_word_alone_keeps_its_object_through_each_kind_of_collection),
        cmocka_unit_test(a_word_on_a_stack_keeps_its_object_even_under_a_tag),
        cmocka_unit_test(an_object_moves_once_no_word_leads_to_it),
        cmocka_unit_test(a_word_that_is_stored_late_in_a_cycle_pins_too),
        cmocka_unit_test(a_root_pins_even_if_it_is_added_after_marking),
        cmocka_unit_test(the_pins_that_old_marking_finds_pass_to_the_cycle_that_inherits),
        cmocka_unit_test(a_number_is_never_changed),
        cmocka_unit_test(a_weak_tagged_word_is_cleared_or_moved_and_a_number_stays),
    };
    return variants_run(tests, COUNT_OF(tests));
}
