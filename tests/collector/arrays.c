/* Short arrays, which have no length word, and arrays that grow in place. */
#include <errno.h>
#include <string.h>

#include "tests/support/stage.h"

enum { LENGTHS = 1100 };

static bool bytes_are(const unsigned char *bytes, size_t from, size_t to, unsigned char value) {
    while (from < to && bytes[from] == value) {
        from++;
    }
    return from >= to;
}

static NEVER_INLINE void arrays_make(struct stage *stage) {
    any_slot *all = riffle_new_refs((size_t)2 * LENGTHS);
    riffle_store(&stage->roots[0], all);
    for (size_t n = 0; n < LENGTHS; n++) {
        void *bytes = n % 2 ? riffle_new_raw_bytes(n) : riffle_new_bytes(n);
        assert_true(n % 2 || bytes_are(bytes, 0, n, 0));
        node_slot *refs = riffle_resize(riffle_new_refs((n + 40) % 80), n % 80);
        for (size_t i = 0; i < n % 80; i++) {
            riffle_store(&refs[i], node_new((long)i, NULL));
        }
        (void)riffle_hash(memset(bytes, (int)n, n));
        riffle_store(&all[2 * n], n % 3 ? bytes : riffle_clone(bytes));
        riffle_store(&all[2 * n + 1], n % 3 ? refs : riffle_clone(refs));
    }
}

static void an_array_of_any_length_keeps_its_length_type_and_contents(void **state) {
    struct stage *stage = stage_new(*state, "");
    stage_scribble(stage);
    arrays_make(stage);
    for (int round = 0; round < 2; round++) {
        stage->order.scope = round ? SCOPE_FULL : stage->scope;
        stage_finish(stage);
        stage_scribble(stage);
        any_slot *all = riffle_load(&stage->roots[0]);
        for (size_t n = 0; n < LENGTHS; n++) {
            unsigned char *bytes = riffle_load(&all[2 * n]);
            node_slot *refs = riffle_load(&all[2 * n + 1]);
            assert_true(riffle_length(bytes) == n && bytes_are(bytes, 0, n, (unsigned char)n));
            assert_int_equal(riffle_length(refs), n % 80);
            assert_ptr_equal(riffle_type_of(bytes), riffle_bytes_type());
            assert_ptr_equal(riffle_type_of(refs), riffle_refs_type());
            for (size_t i = 0; i < n % 80; i++) {
                assert_int_equal(riffle_load(&refs[i])->value, i);
            }
        }
    }
    assert_collections(stage->heap, 1, 0, 1);
    stage_free(stage);
}

static void a_short_array_has_a_header_of_one_word(void **state) {
    struct stage *stage = stage_new(*state, "");
    riffle_store(&stage->roots[0], riffle_new_refs(3));
    riffle_store(&stage->roots[1], riffle_strdup("fifteen letters"));
    stage_finish(stage);
    assert_int_equal(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES),
                     32 + 24 + (sanitizers.bounds ? 32 : 0));
    stage_free(stage);
}

static void a_room_holds_its_length_with_at_most_a_quarter_to_spare(void **state) {
    (void)state;
    for (size_t n = 4; n < 2048 * GB; n += n / 64 + 1) {
        assert_in_range(room_capacity(room_for(n)), n, n + n / 4);
        assert_in_range(room_for(n), 1, UINT8_MAX);
    }
}

static void appending_copies_a_bounded_multiple_of_the_result(void **state) {
    struct stage *stage = stage_new(*state, "");
    size_t end = sanitizers.bounds ? 4 * KB : 2 * MB;
    size_t copied = 0;
    unsigned char *bytes = riffle_new_bytes(0);
    for (size_t n = 0; n < end; n += 100) {
        unsigned char *grown = riffle_grow(bytes, n + 100);
        copied += grown != bytes ? n : 0;
        assert_true(riffle_length(grown) == n + 100 && bytes_are(grown, n, n + 100, 0));
        bytes = grown;
        memset(bytes + n, 7, 100);
    }
    assert_true(bytes_are(bytes, 0, end, 7));
    assert_true(sanitizers.bounds || copied < 4 * end);
    bytes = riffle_grow(riffle_grow(bytes, end - 501), end);
    assert_true(bytes_are(bytes, 0, end - 501, 7) && bytes_are(bytes, end - 501, end, 0));
    riffle_store(&stage->roots[0], riffle_grow(bytes, 10));
    stage_finish(stage);
    assert_in_range(riffle_stat(stage->heap, RIFFLE_STAT_LIVE_BYTES), 10, 64);
    stage_free(stage);
}

static NEVER_INLINE void stack_resize(struct stage *stage, size_t length) {
    node_slot *nodes = riffle_load(&stage->roots[0]);
    size_t before = riffle_length(nodes);
    if (length < before) { /* the new holder is never traced */
        riffle_store(&stage->roots[1], node_new((long)before - 1, riffle_load(&nodes[before - 1])));
    }
    nodes = riffle_grow(nodes, length);
    riffle_store(&stage->roots[0], nodes);
    for (size_t i = before; i < length; i++) {
        assert_null(riffle_load(&nodes[i]));
        riffle_store(&nodes[i], node_new((long)i, NULL));
    }
}

static void an_array_of_references_grows_and_is_cut_after_every_phase(void **state) {
    static const enum phase phases[] = {PHASE_INIT_MARK, PHASE_FINAL_MARK, PHASE_PIN,
                                        PHASE_EVACUATE, PHASE_UPDATE_REFS};
    for (size_t n = 0; n < 2 * COUNT_OF(phases); n++) {
        struct stage *stage = stage_new(*state, "");
        size_t length = n % 2 ? 70 : 110;
        riffle_store(&stage->roots[0], riffle_new_refs(0));
        stack_resize(stage, 100);
        garbage_make(256 * KB);
        stage_run_to(stage, AFTER(phases[n / 2]));
        stack_resize(stage, length);
        for (int round = 0; round < 2; round++) {
            stage_finish(stage);
            stage_scribble(stage);
            node_slot *nodes = riffle_load(&stage->roots[0]);
            assert_int_equal(riffle_length(nodes), length);
            for (size_t i = 0; i < length; i++) {
                assert_int_equal(riffle_load(&nodes[i])->value, i);
            }
            assert_true(n % 2 == 0 || riffle_load(&stage_node(stage, 1)->next)->value == 99);
        }
        assert_collections(stage->heap, 2, 0, 0);
        stage_free(stage);
    }
}

struct owner {
    int resource;
    char text[];
};
static RIFFLE_TYPE_WITH_BYTES(owner_type, text, struct owner);

static void owner_release(void *object, void *sum) {
    *(int *)sum += ((struct owner *)object)->resource;
}

static void a_copy_takes_over_the_user_bits_and_the_type_s_finalizer(void **state) {
    static int released;
    struct stage *stage = stage_new(*state, "");
    assert_int_equal(riffle_set_type_finalizer(&owner_type, owner_release, &released), 0);
    struct owner *owner = riffle_fix(RIFFLE_NEW_FLEX(owner_type, 1));
    owner->resource = 3;
    riffle_set_user_bits(owner, RIFFLE_USER_BITS, 9);
    owner = riffle_grow(riffle_grow(owner, 50), 500);
    assert_true(riffle_user_bits(owner) == 9 && (header_load((ref_t)owner) & HEADER_FIXED));
    released = 0;
    assert_int_equal(riffle_run_all_finalizers(stage->heap), 1);
    assert_int_equal(released, 3);
    stage_free(stage);
}

static void growing_fails_only_if_the_length_itself_does_not_fit(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("max_heap=16m");
    unsigned char *bytes = memset(riffle_new_bytes(7 * MB), 1, 7 * MB);
    assert_non_null(bytes = riffle_grow(bytes, 7 * MB + 1));
    assert_true(!riffle_grow(bytes, 15 * MB) && errno == ENOMEM);
    assert_true(!riffle_grow(bytes, SIZE_MAX) && errno == ENOMEM);
    assert_true(riffle_length(bytes) == 7 * MB + 1 && bytes_are(bytes, 0, 7 * MB, 1));
    assert_true(!riffle_grow(NULL, 1) && errno == EINVAL);
    assert_true(!riffle_grow(node_new(0, NULL), 1) && errno == EINVAL);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_of_any_length_keeps_its_length_type_and_contents),
        cmocka_unit_test(a_short_array_has_a_header_of_one_word),
        cmocka_unit_test(a_room_holds_its_length_with_at_most_a_quarter_to_spare),
        cmocka_unit_test(appending_copies_a_bounded_multiple_of_the_result),
        cmocka_unit_test(an_array_of_references_grows_and_is_cut_after_every_phase),
        cmocka_unit_test(a_copy_takes_over_the_user_bits_and_the_type_s_finalizer),
        cmocka_unit_test(growing_fails_only_if_the_length_itself_does_not_fit),
    };
    return variants_run(tests, COUNT_OF(tests));
}
