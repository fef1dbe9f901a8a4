/* Reference maps, against a plain array with a letter for each 4 bytes. */
#include <stdio.h>

#include "tests/support/fixture.h"

enum { HALF_WORDS = 120 };

/* 'w' and 'W' are the halves of a wide reference, 'n' is a narrow one, and 0 is none. */
struct plain {
    char halves[HALF_WORDS];
};

static bool plain_set(struct plain *plain, size_t offset, bool wide, size_t count) {
    struct plain result = *plain;
    if (offset % (wide ? 8 : 4)) {
        return false;
    }
    for (size_t i = offset / 4; i < offset / 4 + count * (wide ? 2 : 1); i++) {
        if (result.halves[i] && (result.halves[i] == 'n') == wide) {
            return false;
        }
        result.halves[i] = (wide ? "wW" : "nn")[i % 2];
    }
    *plain = result;
    return true;
}

static bool plain_merge(struct plain *plain, const struct plain *from) {
    struct plain result = *plain;
    for (size_t i = 0; i < HALF_WORDS; i++) {
        char half = from->halves[i];
        if (half && half != 'W' && !plain_set(&result, i * 4, half == 'w', 1)) {
            return false;
        }
    }
    *plain = result;
    return true;
}

static void assert_same(const riffle_map *map, const struct plain *plain) {
    char expected[2048] = "{";
    size_t length = 1;
    size_t end = 0;
    for (size_t i = 0; i < HALF_WORDS; i++) {
        char half = plain->halves[i];
        end = half ? i * 4 + 4 : end;
        if (half && half != 'W') {
            length += (size_t)sprintf(expected + length, "%s%zu:%s", length > 1 ? " " : "", i * 4,
                                      half == 'w' ? "wide" : "narrow");
        }
    }
    expected[length++] = '}';
    char text[2048];
    assert_int_equal(riffle_map_print(map, NULL, 0), length);
    assert_int_equal(riffle_map_print(map, text, sizeof text), length);
    assert_string_equal(text, expected);
    assert_true(riffle_map_verify(map, end, NULL));
    assert_true(end == 0 || !riffle_map_verify(map, end - 1, NULL));
}

static riffle_map *map_draw(uint64_t *random, struct plain *plain) {
    riffle_map *map = riffle_map_new();
    *plain = (struct plain){{0}};
    for (uint64_t n = random_below(random, 6); n > 0; n--) {
        size_t offset = random_below(random, 200) * 2;
        size_t count = random_below(random, 8);
        bool wide = random_below(random, 2);
        assert_int_equal(
            riffle_map_set(map, offset, wide ? RIFFLE_MAP_WIDE : RIFFLE_MAP_NARROW, count, NULL),
            plain_set(plain, offset, wide, count));
        assert_same(map, plain);
    }
    return map;
}

static void maps_agree_with_the_plain_model(void **state) {
    (void)state;
    uint64_t random = test_seed();
    for (int round = 0; round < 3000; round++) {
        struct plain plains[2];
        riffle_map *a = map_draw(&random, &plains[0]);
        riffle_map *b = map_draw(&random, &plains[1]);
        bool same = memcmp(&plains[0], &plains[1], sizeof plains[0]) == 0;
        assert_int_equal(riffle_map_equal(a, b), same);
        assert_int_equal(riffle_map_hash(a) == riffle_map_hash(b), same);
        assert_int_equal(riffle_map_merge(a, b, NULL), plain_merge(&plains[0], &plains[1]));
        assert_same(a, &plains[0]);

        riffle_map *clone = riffle_map_clone(a);
        assert_true(riffle_map_grow(clone, random_below(&random, 5000), NULL));
        assert_true(riffle_map_set_entry(clone, 4000, RIFFLE_MAP_WIDE, NULL));
        assert_false(riffle_map_equal(a, clone));
        assert_true(riffle_map_set_entry(clone, 4000, RIFFLE_MAP_NONE, NULL));
        assert_true(riffle_map_equal(a, clone) && riffle_map_hash(a) == riffle_map_hash(clone));
        riffle_map_free(a);
        riffle_map_free(b);
        riffle_map_free(clone);
    }
}

static void each_refusal_names_its_cause(void **state) {
    (void)state;
    riffle_error error;
    riffle_map *wide = riffle_map_new();
    riffle_map *narrow = riffle_map_new();
    assert_true(riffle_map_set(wide, 8, RIFFLE_MAP_WIDE, 1, NULL));
    assert_true(riffle_map_set(narrow, 12, RIFFLE_MAP_NARROW, 1, NULL));
    assert_int_equal(riffle_map_entry(narrow, 8), RIFFLE_MAP_NARROW_HIGH);
    assert_false(riffle_map_set(wide, 4, RIFFLE_MAP_WIDE, 1, &error));
    assert_contains(error.message, "offset 4 is misaligned");
    assert_false(riffle_map_set_entry(wide, 0, RIFFLE_MAP_WIDE | RIFFLE_MAP_NARROW, &error));
    assert_contains(error.message, "illegal pattern");
    assert_false(riffle_map_merge(wide, narrow, &error));
    assert_contains(error.message, "offset 8 would be both wide and narrow");
    assert_false(riffle_map_set(wide, 16, RIFFLE_MAP_DERIVED, 1, &error));
    assert_contains(error.message, "derived");
    assert_false(riffle_map_set(wide, 16, RIFFLE_MAP_WIDE, SIZE_MAX, &error));
    assert_contains(error.message, "2 GB");
    char cut[5];
    assert_int_equal(riffle_map_print(wide, cut, sizeof cut), 8);
    assert_string_equal(cut, "{8:w");
    riffle_map_free(wide);
    riffle_map_free(narrow);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_agree_with_the_plain_model),
        cmocka_unit_test(each_refusal_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
