/* A system with pages of 64 KB, as many arm64 ones have. The library asks getpagesize, so this
 * program answers in libc's place. */
#include <unistd.h>

#include "tests/support/memory.h"

int getpagesize(void) {
    return 64 * KB;
}

#define SIZE 66000

/* Fills the empty slots while there is room. Gives the first that stays empty. */
static size_t slots_fill(any_slot *slots) {
    for (size_t i = 0;; i++) {
        if (!riffle_load(&slots[i])) {
            unsigned char *bytes = riffle_new_bytes(SIZE);
            if (!bytes) {
                return i;
            }
            REQUIRE(bytes[0] == 0 && memcmp(bytes, bytes + 1, SIZE - 1) == 0);
            riffle_store(&slots[i], memset(bytes, 1 + (int)(i % 251), SIZE));
        }
    }
}

static void large_objects_share_pages_and_keep_their_contents_as_others_go(void **state) {
    (void)state;
    size_t before = resident_peak_reset();
    riffle_heap *heap = heap_new("max_heap=64m");
    any_slot *slots = riffle_new_refs(2000);
    uint64_t random = test_seed();
    for (int round = 0; round < 4; round++) {
        size_t count = slots_fill(slots);
        assert_true(count * SIZE > 64 * MB / 100 * 85);
        for (size_t i = 0; i < count; i++) {
            const unsigned char *bytes = riffle_load(&slots[i]);
            assert_true(bytes[0] == 1 + i % 251 && memcmp(bytes, bytes + 1, SIZE - 1) == 0);
            if (random_below(&random, 4)) {
                riffle_store(&slots[i], NULL);
            }
        }
        riffle_trim(heap);
        assert_in_range(riffle_stat(heap, RIFFLE_STAT_COMMITTED_BYTES), 0, 36 * MB);
    }
    assert_in_range(resident_peak_above(before), 0, budget_of(64 * MB));
    riffle_heap_destroy(heap);
}

int main(void) {
    if (SANITIZED) {
        return skip_for_shadow_memory();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_objects_share_pages_and_keep_their_contents_as_others_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
