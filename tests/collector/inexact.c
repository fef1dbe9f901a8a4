/* Tagged and inner slots at each phase of a cycle, and in the collections that take over from one.
 */
#include <stdlib.h>
#include <string.h>

#include "regions/sweep.h"
#include "tests/support/keepsake.h"
#include "tests/support/stage.h"

enum { COUNT = 2000 };

static NEVER_INLINE void keepsakes_make(struct stage *stage) {
    struct keepsake *keepsakes = RIFFLE_NEW_STRUCTS(keepsake_type, COUNT);
    riffle_store(&stage->roots[0], keepsakes);
    for (size_t i = 0; i < COUNT; i++) {
        keepsake_fill(&keepsakes[i], i);
        garbage_make(256);
    }
}

static void keepsakes_check(struct stage *stage) {
    const struct keepsake *keepsakes = riffle_load(&stage->roots[0]);
    for (size_t i = 0; i < COUNT; i++) {
        assert_true(keepsake_is_whole(&keepsakes[i], i));
    }
}

static uint64_t word_peek(struct stage *stage, size_t index) {
    return slot_peek(&((struct keepsake *)riffle_load(&stage->roots[0]))[index].word);
}

static const enum phase phases[] = {
    PHASE_INIT_MARK, PHASE_MARK,     PHASE_FINAL_MARK,  PHASE_PIN,
    PHASE_SWEEP,     PHASE_EVACUATE, PHASE_UPDATE_REFS, PHASE_FINAL_UPDATE_REFS};

static void loads_are_right_after_every_phase(void **state) {
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        struct stage *stage = stage_new(*state, "");
        keepsakes_make(stage);
        stage_run_to(stage, AFTER(phases[i]));
        keepsakes_check(stage);
        stage_finish(stage);
        stage_scribble(stage);
        keepsakes_check(stage);
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

static void tagged_targets_move_and_fixed_ones_do_not(void **state) {
    for (int full = 0; full < 2; full++) {
        struct stage *stage = stage_new(*state, "");
        keepsakes_make(stage);
        struct keepsake *before = malloc(COUNT * sizeof *before);
        memcpy(before, riffle_load(&stage->roots[0]), COUNT * sizeof *before);
        if (full) {
            collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
        } else {
            stage_finish(stage);
        }
        const struct keepsake *after = riffle_load(&stage->roots[0]);
        size_t moved = 0;
        for (size_t i = 0; i < COUNT; i++) {
            moved += slot_peek(&before[i].word) != slot_peek(&after[i].word);
            assert_int_equal(slot_peek(&before[i].inner), slot_peek(&after[i].inner));
        }
        assert_true(moved > COUNT / 4);
        stage_scribble(stage);
        keepsakes_check(stage);
        assert_collections(stage->heap, !full, 0, full);
        free(before);
        stage_free(stage);
    }
}

static void a_full_collection_finds_the_copies_of_an_abandoned_cycle(void **state) {
    struct stage *stage = stage_new(*state, "");
    keepsakes_make(stage);
    stage_run_to(stage, AT(BREAK_REGION_EMPTIED));
    pthread_t requester = thread_start(stage_request_full, stage->heap);
    AWAIT(LOAD(&stage->heap->control.demands.interrupt, RELAXED) == INTERRUPT_ABANDON);
    riffle_detach();
    stage_finish_attached(stage);
    thread_join(requester);
    assert_int_equal(riffle_attach(stage->heap), 0);
    stage_scribble(stage);
    keepsakes_check(stage);
    assert_collections(stage->heap, 0, 0, 1);
    stage_free(stage);
}

/* The new object is never traced, so only the barrier on the old slot can keep the targets. */
static void what_is_overwritten_during_marking_is_kept(void **state) {
    struct stage *stage = stage_new(*state, "");
    keepsakes_make(stage);
    stage_run_to(stage, AFTER(PHASE_INIT_MARK));
    struct keepsake *old = riffle_load(&stage->roots[0]);
    riffle_store(&stage->roots[0], riffle_clone(old));
    for (size_t i = 0; i < COUNT; i++) {
        keepsake_fill(&old[i], 0);
    }
    stage_finish(stage);
    stage_scribble(stage);
    keepsakes_check(stage);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

#define JIT(T, name) (*(T *)((char *)riffle_current_context() + RIFFLE_JIT_##name))

static void jit_store(void *slot, unsigned kind, uint64_t word) {
    uintptr_t offset = (uintptr_t)slot - JIT(uintptr_t, BASE);
    STORE(&JIT(void *, STORING), slot, RELAXED);
    RIFFLE_IN_ORDER_();
    if (kind == RIFFLE_JIT_CONSERVATIVE ||
        (uintptr_t)slot - JIT(uintptr_t, FRESH_START) >= JIT(uintptr_t, FRESH_SIZE)) {
        if (JIT(uint8_t, MARKING)) {
            riffle_store_barrier_(slot, kind, (void *)word);
            return;
        }
        if (offset < JIT(uintptr_t, CARDED_SIZE)) {
            uint8_t *cards = JIT(uint8_t *, CARDS);
            STORE(cards - 1 - (offset >> JIT(uint8_t, REGION_SHIFT)), 1, RELAXED);
            STORE(&cards[offset >> RIFFLE_JIT_CARD_SHIFT], 1, RELAXED);
        }
    }
    STORE((slot_t *)slot, word, RELEASE);
    RIFFLE_IN_ORDER_();
    STORE(&JIT(void *, STORING), NULL, RELAXED);
}

/* Moves the words and the inner pointer of each keepsake to another array, as a JIT's code does. */
static void *jit_run(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    struct keepsake *from = riffle_load(&stage->roots[0]);
    struct keepsake *to = RIFFLE_NEW_STRUCTS(keepsake_type, COUNT);
    riffle_store(&stage->roots[0], to);
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t word = slot_peek(&from[i].word);
        uint64_t inner = slot_peek(&from[i].inner);
        uint64_t any = slot_peek(&from[i].any);
        if (JIT(uint8_t, FORWARDING)) {
            any = riffle_load_word_slow_(&from[i].any, RIFFLE_JIT_CONSERVATIVE);
            word = riffle_load_word_slow_(&from[i].word, RIFFLE_JIT_SCHEME(BOXED, BOXED));
            inner = (uintptr_t)riffle_load_slow_(&from[i].inner, RIFFLE_JIT_INNER);
        }
        jit_store(&from[i].word, RIFFLE_JIT_TAGGED, 0);
        jit_store(&from[i].inner, RIFFLE_JIT_INNER, 0);
        jit_store(&to[i].word, RIFFLE_JIT_TAGGED, word);
        jit_store(&to[i].inner, RIFFLE_JIT_INNER, inner);
        jit_store(&from[i].any, RIFFLE_JIT_CONSERVATIVE, 0);
        jit_store(&to[i].any, RIFFLE_JIT_CONSERVATIVE, any);
        riffle_store_value(&to[i].value, riffle_load_value(&from[i].value));
        to[i].seed = from[i].seed;
    }
    riffle_detach();
    return NULL;
}

static void the_sequences_of_a_jit_are_right_after_every_phase(void **state) {
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        struct stage *stage = stage_new(*state, "");
        keepsakes_make(stage);
        stage_run_to(stage, AFTER(phases[i]));
        thread_join(thread_start(jit_run, stage));
        stage_finish(stage);
        stage_scribble(stage);
        keepsakes_check(stage);
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

static void an_old_holder_keeps_young_targets(void **state) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], RIFFLE_NEW_STRUCTS(keepsake_type, COUNT));
    stage_age(stage);
    for (size_t i = 0; i < COUNT; i++) {
        keepsake_fill((struct keepsake *)riffle_load(&stage->roots[0]) + i, i);
    }
    stage_finish(stage);
    stage_scribble(stage);
    keepsakes_check(stage);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void a_swap_never_fails_because_the_target_moved(void **state) {
    struct stage *stage = stage_new(*state, "");
    keepsakes_make(stage);
    stage_run_to(stage, AFTER(PHASE_EVACUATE));
    struct keepsake *keepsakes = riffle_load(&stage->roots[0]);
    size_t stale = 0;
    for (size_t i = 1; i < COUNT; i += 4) {
        boxed_slot twin;
        memcpy(&twin, &keepsakes[i].word, sizeof twin);
        uint64_t word = riffle_load_word(&twin);
        stale += word != word_peek(stage, i);
        assert_false(riffle_cas_word(&keepsakes[i].word, word ^ 1, 0));
        assert_true(riffle_cas_word(&keepsakes[i].word, word, word));
        riffle_value_slot value_twin;
        memcpy(&value_twin, &keepsakes[i].value, sizeof value_twin);
        riffle_value value = riffle_load_value(&value_twin);
        assert_false(riffle_cas_value(&keepsakes[i].value, riffle_value_of_double(1), value));
        assert_true(riffle_cas_value(&keepsakes[i].value, value, value));
    }
    assert_true(stale > 0);
    stage_finish(stage);
    keepsakes_check(stage);
    stage_free(stage);
}

/* One does not match, one leads into a live object, and one to a dead one's second word. */
static void words_that_are_no_references_are_left_alone(void **state) {
    struct stage *stage = stage_new(*state, "");
    static boxed_slot words[3];
    garbage_make(64 * KB);
    uintptr_t live = (uintptr_t)node_new(7, NULL);
    riffle_store(&stage->roots[0], (void *)live);
    const uint64_t numbers[] = {live, BOXED | (live + WORD),
                                BOXED | ((uintptr_t)list_new(100) + WORD)};
    assert_int_equal(riffle_root_add(stage->heap, words, COUNT_OF(words)), 0);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        riffle_store_word(&words[i], numbers[i]);
    }
    stage_finish(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 32);
    assert_int_not_equal(slot_peek(&stage->roots[0]), live);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        assert_int_equal(riffle_load_word(&words[i]), numbers[i]);
        riffle_store_word(&words[i], 0);
    }
    stage_free(stage);
}

static NEVER_INLINE uint64_t boxed_among_garbage(void) {
    garbage_make(64 * KB);
    uint64_t word = boxed_new(31);
    garbage_make(64 * KB);
    return word;
}

static void a_tagged_word_in_a_local_holds_its_object(void **state) {
    struct stage *stage = stage_new(*state, "");
    volatile uint64_t word = boxed_among_garbage();
    stack_scrub();
    stage_finish_attached(stage);
    stage_scribble(stage);
    assert_int_equal(boxed_node(word)->value, 31);
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static void a_fixed_object_dies_like_any_other(void **state) {
    struct stage *stage = stage_new(*state, "");
    static RIFFLE_INNER_REF(long) root;
    assert_int_equal(riffle_root_add(stage->heap, &root, 1), 0);
    struct node *node = riffle_fix(node_new(5, list_new(3)));
    riffle_handle *weak = riffle_weak_handle_new(node);
    riffle_store(&root, &node->value);
    stage_finish(stage);
    assert_ptr_equal(riffle_handle_get(weak), node);
    assert_true(list_is_whole(riffle_load(&node->next), 3));
    riffle_store(&root, NULL);
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    assert_true(riffle_handle_is_cleared(weak));
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 0);
    assert_collections(stage->heap, 2, 0, 0);
    stage_free(stage);
}

/* A root is a loose slot, whatever it is declared as. */
static void a_misaligned_root_is_an_immediate_unless_its_object_is_fixed(void **state) {
    struct stage *stage = stage_new(*state, "");
    char *movable = (char *)list_new(3) + 1;
    char *fixed = (char *)riffle_fix(list_new(5)) + 1;
    riffle_store(&stage->roots[0], movable);
    riffle_store(&stage->roots[1], fixed);
    stage_finish(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 5 * 32);
    assert_ptr_equal(riffle_load(&stage->roots[0]), movable);
    assert_ptr_equal(riffle_load(&stage->roots[1]), fixed);
    stage_free(stage);
}

/* A full collection works out where these go from the object before, since their headers are full.
 */
static void tags_survive_the_slide_of_objects_that_have_hashes(void **state) {
    struct stage *stage = stage_new(*state, "");
    garbage_make(64 * KB);
    struct keepsake *keepsakes = RIFFLE_NEW_STRUCTS(keepsake_type, COUNT);
    riffle_store(&stage->roots[0], keepsakes);
    for (size_t i = 0; i < COUNT; i++) {
        riffle_store_word(&keepsakes[i].word, boxed_new(i));
        (void)riffle_hash(boxed_node(riffle_load_word(&keepsakes[i].word)));
    }
    uint64_t before = word_peek(stage, 1);
    collect_detached(stage->heap, RIFFLE_COLLECT_FULL);
    assert_int_not_equal(word_peek(stage, 1), before);
    for (size_t i = 0; i < COUNT; i++) {
        const struct node *node = boxed_node(word_peek(stage, i));
        assert_true(node && node->value == (long)i);
    }
    stage_free(stage);
}

/* The test takes the sweep's first step itself, after which only its mark shows the object. */
static void a_pointer_has_a_base_in_the_middle_of_a_sweep(void **state) {
    struct stage *stage = stage_new(*state, "verify=off");
    const struct space *space = &stage->collector->space;
    riffle_store(&stage->roots[0], list_new(3));
    stage_run_to(stage, AFTER(PHASE_FINAL_MARK));
    struct node *node = stage_node(stage, 0);
    sweep_forget_buffers(space, region_of(space, (ref_t)node));
    assert_ptr_equal(riffle_base(&node->value), node);
    stage_finish(stage);
    stage_free(stage);
}

struct watcher {
    RIFFLE_WEAK_REF(struct node) watched;
};
static RIFFLE_TYPE(watcher_type, struct watcher, watched);

static void asking_and_copying_keep_no_weak_target_alive(void **state) {
    for (size_t i = 0; i < 3; i++) {
        struct stage *stage = stage_new(*state, "");
        struct watcher *from = RIFFLE_NEW_STRUCTS(watcher_type, 2);
        riffle_store(&stage->roots[0], from);
        riffle_store(&stage->roots[1], list_new(1));
        riffle_store(&from[0].watched, list_new(1));
        riffle_store(&from[1].watched, stage_node(stage, 1));
        stage_run_to(stage, AFTER(phases[i]));
        from = riffle_load(&stage->roots[0]);
        assert_int_equal(riffle_is_cleared(&from[0].watched), phases[i] == PHASE_FINAL_MARK);
        struct watcher *to = riffle_resize(from, 4);
        riffle_copy_weak(&to[2].watched, &from[0].watched);
        riffle_copy_weak(&to[3].watched, &from[1].watched);
        riffle_store(&stage->roots[0], to);
        stage_finish(stage);
        to = riffle_load(&stage->roots[0]);
        for (size_t k = 0; k < 4; k++) {
            assert_int_equal(riffle_is_cleared(&to[k].watched), k % 2 == 0);
            assert_ptr_equal(riffle_load(&to[k].watched), k % 2 ? stage_node(stage, 1) : NULL);
        }
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

static void asking_keeps_no_key_of_an_ephemeron_alive(void **state) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], list_new(1));
    riffle_store(&stage->roots[1], riffle_ephemeron_new(stage_node(stage, 0), list_new(2)));
    riffle_store(&stage->roots[2], riffle_ephemeron_new(list_new(1), list_new(2)));
    stage_run_to(stage, AFTER(PHASE_MARK));
    assert_false(riffle_ephemeron_is_cleared(riffle_load(&stage->roots[2])));
    stage_finish(stage);
    assert_true(riffle_ephemeron_is_cleared(riffle_load(&stage->roots[2])));
    assert_false(riffle_ephemeron_is_cleared(riffle_load(&stage->roots[1])));
    assert_true(list_is_whole(riffle_ephemeron_value(riffle_load(&stage->roots[1])), 2));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loads_are_right_after_every_phase),
        cmocka_unit_test(tagged_targets_move_and_fixed_ones_do_not),
        cmocka_unit_test(a_full_collection_finds_the_copies_of_an_abandoned_cycle),
        cmocka_unit_test(what_is_overwritten_during_marking_is_kept),
        cmocka_unit_test(the_sequences_of_a_jit_are_right_after_every_phase),
        cmocka_unit_test(an_old_holder_keeps_young_targets),
        cmocka_unit_test(a_swap_never_fails_because_the_target_moved),
        cmocka_unit_test(words_that_are_no_references_are_left_alone),
        cmocka_unit_test(a_tagged_word_in_a_local_holds_its_object),
        cmocka_unit_test(a_fixed_object_dies_like_any_other),
        cmocka_unit_test(a_misaligned_root_is_an_immediate_unless_its_object_is_fixed),
        cmocka_unit_test(tags_survive_the_slide_of_objects_that_have_hashes),
        cmocka_unit_test(a_pointer_has_a_base_in_the_middle_of_a_sweep),
        cmocka_unit_test(asking_and_copying_keep_no_weak_target_alive),
        cmocka_unit_test(asking_keeps_no_key_of_an_ephemeron_alive),
    };
    return variants_run(tests, COUNT_OF(tests));
}
