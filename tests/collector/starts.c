/* The cache of objects' starts says yes only for a start, in whatever memory is used again. */
#include "regions/starts.h"
#include "tests/support/stage.h"

#define COUNT 2000

static uintptr_t objects[COUNT];

/* Each is filled with copies of a header, so that no word inside it can be judged by its neighbour.
 */
static NEVER_INLINE void objects_make(uint64_t *random) {
    for (size_t i = 0; i < COUNT; i++) {
        size_t words = random_below(random, i % 50 ? 8 : 100);
        uint64_t *object = riffle_new_bytes(words * WORD);
        for (size_t at = 0; at < words; at++) {
            object[at] = RIFFLE_BYTES_HEADER_;
        }
        objects[i] = (uintptr_t)object;
    }
}

static void only_an_object_s_start_is_taken_for_one(void **state) {
    struct stage *stage = stage_new(*state, "");
    const struct space *space = &stage->collector->space;
    uint64_t random = test_seed();
    for (int round = 0; round < 4; round++) {
        objects_make(&random);
        stage_run_to(stage, AFTER(PHASE_INIT_MARK));
        for (size_t n = 0; n < (size_t)2 * COUNT; n++) {
            uintptr_t object = objects[random_below(&random, COUNT)];
            assert_true(starts_include(space, object));
            for (uintptr_t inside = object + WORD; inside <= object_extent(object).end;
                 inside += WORD) {
                assert_false(starts_include(space, inside));
            }
        }
        stage_finish(stage);
    }
    assert_collections(stage->heap, 4, 0, 0);
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_object_s_start_is_taken_for_one),
    };
    return variants_run(tests, COUNT_OF(tests));
}
