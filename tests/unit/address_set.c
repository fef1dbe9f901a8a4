#include "base/address_set.h"

#include "base/native.h"
#include "tests/support/fixture.h"

#define BASE ((uintptr_t)1 << 40)
#define WORDS 200000

static void set_compare(const struct address_set *set, const bool *model) {
    size_t expected = 0;
    for (size_t i = 0; i < WORDS; i++) {
        expected += model[i];
    }
    for (size_t i = 0; i < set->count; i++) {
        struct address_block block = set->blocks[i];
        for (uintptr_t address; (address = address_block_take(&block)) != 0; expected--) {
            assert_true(model[(address - BASE) / WORD]);
        }
    }
    assert_int_equal(expected, 0);
}

static bool address_is_in(void *model, uintptr_t address) {
    return ((bool *)model)[(address - BASE) / WORD];
}

static void a_set_agrees_with_an_array_of_flags(void **state) {
    (void)state;
    static bool model[WORDS];
    uint64_t random = test_seed();
    size_t bytes = native_bytes();
    struct address_set set = {0};
    for (int round = 0; round < 40; round++) {
        struct address_set other = {0};
        for (uint64_t count = random_below(&random, 1000); count > 0; count--) {
            size_t word = random_below(&random, WORDS);
            model[word] = true;
            address_set_add(count % 2 ? &set : &other, BASE + word * WORD);
        }
        address_set_take_all(&set, &other);
        assert_int_equal(other.count, 0);
        set_compare(&set, model);
        size_t spared = random_below(&random, WORDS >> random_below(&random, 12));
        memset(model + spared, 0, WORDS - spared);
        address_set_sift(&set, address_is_in, model);
        set_compare(&set, model);
        assert_true(set.count <= align_up(spared * WORD, ADDRESS_BLOCK_SIZE) / ADDRESS_BLOCK_SIZE);
        assert_true(set.capacity <= size_max(4 * set.count, 16));
    }
    address_set_clear(&set);
    assert_int_equal(native_bytes(), bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_set_agrees_with_an_array_of_flags)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
