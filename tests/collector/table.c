/* The table's races. A reader takes no lock and has no breakpoint, so a test takes a reader's steps
 * itself, and lets a writer act between them. */
#include "containers/directory.h"
#include "tests/support/stage.h"

enum { MANY = 2000 };

static riffle_table *table_in(struct stage *stage) {
    return riffle_load(&stage->roots[0]);
}

static struct stage *stage_with_table(const struct variant *variant, unsigned flags) {
    struct stage *stage = stage_new(variant, "");
    riffle_store(&stage->roots[0], riffle_table_new(flags));
    return stage;
}

static void key_put(struct stage *stage, long key) {
    assert_true(riffle_table_put(table_in(stage), &key, sizeof key, node_new(key, NULL)));
}

static bool key_remove(struct stage *stage, long key) {
    return riffle_table_remove(table_in(stage), &key, sizeof key);
}

static struct node *key_get(struct stage *stage, long key) {
    return riffle_table_get(table_in(stage), &key, sizeof key);
}

/* A reader's first step, in a table of one entry. */
static struct finding entry_find(struct stage *stage) {
    struct finding found = segment_find_from(directory_find(table_in(stage), 0), 0);
    assert_non_null(found.cell);
    return found;
}

/* A rebuilt segment gives out serial numbers from 0 again, though its entries keep theirs. */
static void a_reader_notices_that_its_cell_was_emptied_and_filled(void **state) {
    for (int rebuilt = 0; rebuilt < 2; rebuilt++) {
        struct stage *stage = stage_with_table(*state, 0);
        key_put(stage, 1);
        assert_true(!rebuilt || directory_grow(table_in(stage), 0));
        struct finding found = entry_find(stage);
        assert_ptr_equal(cell_value(found.cell, 0, found.label), key_get(stage, 1));
        struct segment *segment = directory_find(table_in(stage), 0);
        assert_true(latch_take(&segment->latch));
        const void *key = cell_key(found.cell, 0);
        segment_erase(segment, found.cell);
        assert_true(segment_insert(segment, found.label & ~LABEL_SERIAL, key, segment));
        latch_leave(&segment->latch, LATCH_OPEN);
        assert_ptr_equal(entry_find(stage).cell, found.cell);
        assert_null(cell_value(found.cell, 0, found.label));
        stage_free(stage);
    }
}

static void a_rebuilt_segment_serves_its_readers_and_refuses_writers(void **state) {
    struct stage *stage = stage_with_table(*state, 0);
    key_put(stage, 1);
    struct segment *old = directory_find(table_in(stage), 0);
    struct finding found = entry_find(stage);
    assert_true(directory_grow(table_in(stage), 0));
    assert_false(latch_take(&old->latch));
    assert_ptr_equal(cell_value(found.cell, 0, found.label), key_get(stage, 1));
    stage_free(stage);
}

static void segments_split_and_merge_after_every_phase(void **state) {
    static const enum phase phases[] = {PHASE_INIT_MARK, PHASE_FINAL_MARK, PHASE_PIN,
                                        PHASE_EVACUATE, PHASE_UPDATE_REFS};
    for (size_t i = 0; i < COUNT_OF(phases); i++) {
        struct stage *stage = stage_with_table(*state, 0);
        for (long key = 0; key < MANY; key++) {
            key_put(stage, key);
        }
        stage_run_to(stage, AFTER(phases[i]));
        for (long key = MANY; key < 2 * MANY; key++) {
            key_put(stage, key);
        }
        size_t most = table_in(stage)->segments;
        for (long key = 0; key < 2 * MANY; key++) {
            assert_true(key % 20 == 0 || key_remove(stage, key));
        }
        assert_true(table_in(stage)->segments < most);
        stage_finish(stage);
        stage_scribble(stage);
        for (long key = 0; key < 2 * MANY; key++) {
            struct node *node = key_get(stage, key);
            assert_int_equal(node ? node->value : -1, key % 20 ? -1 : key);
        }
        assert_collections(stage->heap, 1, 0, 0);
        stage_free(stage);
    }
}

static void a_rebuild_during_marking_keeps_no_weak_value_alive(void **state) {
    struct stage *stage = stage_with_table(*state, RIFFLE_TABLE_WEAK_VALUES);
    key_put(stage, 1);
    key_put(stage, 2);
    riffle_store(&stage->roots[1], key_get(stage, 2));
    stage_run_to(stage, AFTER(PHASE_INIT_MARK));
    assert_true(directory_grow(table_in(stage), 0));
    stage_finish(stage);
    assert_null(key_get(stage, 1));
    assert_ptr_equal(key_get(stage, 2), stage_node(stage, 1));
    assert_collections(stage->heap, 1, 0, 0);
    stage_free(stage);
}

static bool writing; /* atomic */

static void *key_toggle(void *argument) {
    struct stage *stage = argument;
    REQUIRE(riffle_attach(stage->heap) == 0);
    for (long key = 0; LOAD(&writing, RELAXED);) {
        REQUIRE(key_remove(stage, key) ||
                riffle_table_put(table_in(stage), &key, sizeof key, table_in(stage)));
    }
    riffle_detach();
    return NULL;
}

/* A count of a weak table takes each latch, and relies on this if the control thread is shedding.
 */
static void whoever_takes_a_latch_finds_the_earlier_stays_counted(void **state) {
    struct stage *stage = stage_with_table(*state, 0);
    key_put(stage, 1);
    STORE(&writing, true, RELAXED);
    pthread_t writer = thread_start(key_toggle, stage);
    for (size_t looks = 0, seen[2] = {0}; looks < 200000 || !seen[0] || !seen[1]; looks++) {
        struct segment *segment = directory_find(table_in(stage), 0);
        if (latch_try(&segment->latch)) {
            REQUIRE(LOAD(&table_in(stage)->count, RELAXED) == segment->count);
            seen[segment->count - 1]++;
            latch_leave(&segment->latch, LATCH_OPEN);
        }
        riffle_poll();
    }
    STORE(&writing, false, RELAXED);
    thread_join(writer);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_notices_that_its_cell_was_emptied_and_filled),
        cmocka_unit_test(a_rebuilt_segment_serves_its_readers_and_refuses_writers),
        cmocka_unit_test(segments_split_and_merge_after_every_phase),
        cmocka_unit_test(a_rebuild_during_marking_keeps_no_weak_value_alive),
        cmocka_unit_test(whoever_takes_a_latch_finds_the_earlier_stays_counted),
    };
    return variants_run(tests, COUNT_OF(tests));
}
