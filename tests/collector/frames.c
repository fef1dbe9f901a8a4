/* Precise threads and their frames, and parked stacks. */
#include <stdlib.h>

#include "tests/support/framed.h"
#include "tests/support/stage.h"

static struct stage *stage_precise(void **state, const char *options) {
    struct stage *stage = stage_new(*state, options);
    riffle_detach();
    assert_int_equal(riffle_attach_precise(stage->heap), 0);
    return stage;
}

static void mapped_slots_and_registers_keep_their_objects_and_are_updated(void **state) {
    for (int kind = 0; kind < 3; kind++) {
        struct stage *stage = stage_precise(state, "");
        struct {
            long plain;
            int filler;
            RIFFLE_REF32(struct node) narrow;
        } registers = {0};
        riffle_map *map = riffle_map_new();
        assert_true(riffle_map_set(map, 12, RIFFLE_MAP_NARROW, 1, NULL));
        struct framed framed;
        framed_push(&framed);
        framed.frame.registers = &registers;
        framed.frame.register_map = map;
        garbage_make(KB);
        framed_list(&framed.nodes[0], 10);
        riffle_store(&registers.narrow, node_new(0, NULL));
        framed.nodes[1] = (struct node *)0x11;
        struct node *volatile unmapped = node_new(1, NULL);
        registers.plain = (long)unmapped;
        struct node *before = framed.nodes[0];
        stage->order.stopped = kind == 1;
        stage->order.scope = kind == 2 ? SCOPE_FULL : stage->scope;
        stage_finish_attached(stage);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 11 * 32);
        stage_scribble(stage);
        assert_ptr_not_equal(framed.nodes[0], before);
        assert_true(list_is_whole(framed.nodes[0], 10));
        assert_true(list_is_whole(riffle_load(&registers.narrow), 1));
        assert_true(registers.plain == (long)unmapped && framed.nodes[1] == (void *)0x11);

        framed.frame.map = NULL;
        riffle_collect(stage->heap, RIFFLE_COLLECT_FULL);
        assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 32);
        riffle_frame_pop(&framed.frame);
        riffle_map_free(map);
        stage_free(stage);
    }
}

static void a_resuming_thread_catches_up_on_its_own_frames(void **state) {
    enum { DEPTH = 100000 };
    struct stage *stage = stage_precise(state, "");
    struct framed *frames = calloc(DEPTH, sizeof *frames);
    for (long i = 0; i < DEPTH; i++) {
        framed_push(&frames[i]);
        frames[i].nodes[1] = node_new(i, NULL);
    }
    struct marker *marker = &stage->collector->marker;
    struct node *before = frames[0].nodes[1];
    riffle_blocking_begin();
    stage_run_attached_to(stage, BEFORE(PHASE_MARK));
    assert_true(marker_wants(marker, (ref_t)before)); /* no handshake has read them */
    riffle_blocking_end();
    assert_false(marker_wants(marker, (ref_t)before));
    riffle_blocking_begin();
    stage_run_attached_to(stage, BEFORE(PHASE_EVACUATE));
    assert_ptr_equal(frames[0].nodes[1], before);
    riffle_blocking_end();
    assert_ptr_not_equal(frames[0].nodes[1], before);
    stage_finish_attached(stage);
    stage_scribble(stage);
    for (long i = 0; i < DEPTH; i++) {
        REQUIRE(frames[i].nodes[1]->value == i);
    }
    riffle_frame_unwind(NULL);
    free(frames);
    stage_free(stage);
}

static jmp_buf landing;

static NEVER_INLINE void descend_and_jump(int depth) {
    struct framed framed;
    framed_push(&framed);
    framed_list(&framed.nodes[0], 100);
    if (depth == 0) {
        longjmp(landing, 1);
    }
    if (depth > 0) {
        descend_and_jump(depth - 1);
    }
    riffle_frame_pop(&framed.frame);
}

static void a_longjmp_unwinds_frames(void **state) {
    static struct framed framed;
    struct stage *stage = stage_precise(state, "");
    framed_push(&framed);
    framed_list(&framed.nodes[0], 5);
    riffle_frame *top = riffle_frame_top();
    if (!setjmp(landing)) {
        descend_and_jump(20);
    }
    riffle_frame_unwind(top);
    stage_finish_attached(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 5 * 32);
    assert_true(list_is_whole(framed.nodes[0], 5));
    stage_free(stage);
}

static int nodes_compare(const void *a, const void *b, void *heap) {
    static unsigned calls;
    if (calls++ % 50 == 0) {
        riffle_collect(heap, RIFFLE_COLLECT_FULL);
    }
    return (int)(((const struct node *)a)->value - ((const struct node *)b)->value);
}

static void the_arguments_of_a_call_are_safe_on_a_precise_thread(void **state) {
    struct stage *stage = stage_precise(state, "max_heap=2m,verify=off");
    struct framed framed;
    framed_push(&framed);
    framed.nodes[0] = riffle_new_refs(100);
    for (long i = 0; i < 100; i++) {
        struct node *node = node_new(i * 37 % 100, NULL);
        riffle_store((node_slot *)framed.nodes[0] + i, node);
    }
    for (int i = 0; i < 10000; i++) { /* each is the only reference to the last */
        void *original = framed.nodes[0];
        framed.nodes[0] = NULL;
        framed.nodes[0] = riffle_clone(original);
    }
    assert_true(riffle_stat(stage->heap, RIFFLE_STAT_DEGENERATED_CYCLES) >= 3);
    riffle_sort_refs(framed.nodes[0], 100, nodes_compare, stage->heap);
    for (long i = 0; i < 100; i++) {
        assert_int_equal(riffle_load((node_slot *)framed.nodes[0] + i)->value, i);
    }
    stage_free(stage);
}

static void a_nested_plain_attach_has_its_locals_scanned(void **state) {
    struct stage *stage = stage_precise(state, "");
    assert_int_equal(riffle_attach(stage->heap), 0);
    struct node *list = list_new(10);
    assert_int_equal(riffle_attach_precise(stage->heap), 0);
    stage_finish_attached(stage);
    riffle_detach();
    stage_scribble(stage);
    assert_true(list_is_whole(list, 10));
    riffle_detach();
    riffle_collect(stage->heap, RIFFLE_COLLECT_FULL);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 0);
    riffle_keep_alive(list);
    stage_free(stage);
}

/* A parked fiber whose capture and frames are written by hand, so that no stack is switched. */
static struct stack *fiber_holding(const void *word, riffle_frame *frames) {
    static uintptr_t unused[8];
    struct stack *fiber = (struct stack *)riffle_fiber_new(unused, sizeof unused);
    capture_add(&fiber->capture, (uintptr_t)word);
    fiber->frames = frames;
    return fiber;
}

static const struct place fiber_places[] = {
    {AT_END, PHASE_INIT_MARK}, {AT_END, PHASE_FINAL_MARK}, {AT_END, PHASE_PIN}};

typedef struct node *hand_over_fn(struct stack *fiber, const struct framed *framed);

static struct node *fiber_end(struct stack *fiber, const struct framed *framed) {
    struct node *result = framed->nodes[0];
    riffle_fiber_free((riffle_fiber *)fiber);
    return result;
}

/* It resumes, and yields with nothing in its locals or its frames. */
static struct node *fiber_let_go(struct stack *fiber, const struct framed *framed) {
    struct thread *thread = thread_current();
    struct stack *own = thread->stack;
    riffle_fiber_switch((riffle_fiber *)fiber);
    fiber->capture.count = 0;
    fiber->frames = NULL;
    thread_move_to_stack(thread, own);
    return framed->nodes[0];
}

static void result_survives(const struct variant *variant, hand_over_fn *hand_over) {
    for (size_t i = 0; i < 2 * COUNT_OF(fiber_places); i++) {
        bool from_frame = i % 2;
        struct stage *stage = stage_new(variant, "verify=off");
        struct framed *framed = calloc(1, sizeof *framed);
        framed_push(framed);
        garbage_make(KB);
        framed_list(&framed->nodes[0], 10);
        riffle_frame_pop(&framed->frame);
        struct stack *fiber = from_frame ? fiber_holding(NULL, &framed->frame)
                                         : fiber_holding(framed->nodes[0], NULL);
        stage_run_to(stage, fiber_places[i / 2]);
        struct node *result = hand_over(fiber, framed);
        free(framed);
        stage_finish_attached(stage);
        stage_scribble(stage);
        assert_true(list_is_whole(result, 10));
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

static void a_result_taken_from_a_fiber_outlives_it(void **state) {
    result_survives(*state, fiber_end);
}

static void a_result_that_a_fiber_yields_outlives_its_locals(void **state) {
    result_survives(*state, fiber_let_go);
}

static void a_resuming_fiber_catches_up_on_its_frames(void **state) {
    for (size_t i = 0; i < COUNT_OF(fiber_places); i++) {
        struct stage *stage = stage_new(*state, "verify=off");
        struct framed framed;
        framed_push(&framed);
        garbage_make(KB);
        framed_list(&framed.nodes[0], 10);
        riffle_frame_pop(&framed.frame);
        struct stack *fiber = fiber_holding(NULL, &framed.frame);
        stage_run_to(stage, fiber_places[i]);
        thread_take_stack(thread_current(), fiber);
        stage_finish(stage);
        stage_scribble(stage);
        assert_true(list_is_whole(framed.nodes[0], 10));
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

static void a_pointer_just_past_the_end_keeps_an_object_in_place(void **state) {
    struct stage *stage = stage_new(*state, "");
    const char *end = (char *)memset(riffle_new_bytes(48), 7, 48) + 48;
    fiber_holding(end, NULL);
    stage_finish(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 56);
    stage_scribble(stage);
    assert_true(riffle_length(end - 48) == 48 && end[-48] == 7 && end[-1] == 7);
    stage_free(stage);
}

static void young_cycles_skip_fibers_that_have_long_been_parked(void **state) {
    enum { FIBERS = 1000 };
    struct stage *stage = stage_new(*state, "");
    struct stack **fibers = calloc(FIBERS, sizeof(struct stack *));
    for (long i = 0; i < FIBERS; i++) {
        fibers[i] = fiber_holding(node_new(i, NULL), NULL);
    }
    for (int cycle = 0; cycle < 4; cycle++) {
        stage_finish(stage);
    }
    size_t read = world_stack_bytes(&stage->collector->world) / sizeof(struct stack);
    assert_true(scope_is_young(stage->order.scope) ? read == 0 : read >= FIBERS);

    thread_take_stack(thread_current(), fibers[7]); /* it runs, and comes to hold a young object */
    fibers[7]->capture.words[0] = (uintptr_t)node_new(7, NULL);
    stage_finish(stage);
    stage->order.scope = SCOPE_WHOLE;
    stage_finish(stage);
    stage_scribble(stage);
    for (long i = 0; i < FIBERS; i++) {
        assert_int_equal(((struct node *)fibers[i]->capture.words[0])->value, i);
    }
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), FIBERS * 32);
    assert_collections(stage->heap, 6, 0, 0);
    free(fibers);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mapped_slots_and_registers_keep_their_objects_and_are_updated),
        cmocka_unit_test(a_resuming_thread_catches_up_on_its_own_frames),
        cmocka_unit_test(a_longjmp_unwinds_frames),
        cmocka_unit_test(the_arguments_of_a_call_are_safe_on_a_precise_thread),
        cmocka_unit_test(a_nested_plain_attach_has_its_locals_scanned),
        cmocka_unit_test(a_result_taken_from_a_fiber_outlives_it),
        cmocka_unit_test(a_result_that_a_fiber_yields_outlives_its_locals),
        cmocka_unit_test(a_resuming_fiber_catches_up_on_its_frames),
        cmocka_unit_test(young_cycles_skip_fibers_that_have_long_been_parked),
        cmocka_unit_test(a_pointer_just_past_the_end_keeps_an_object_in_place),
    };
    return variants_run(tests, COUNT_OF(tests));
}
