/* What people write with raw pointers and standard containers, and expect to work here too. */
#include <map>
#include <set>
#include <sstream>

#include "fixture.hpp"

namespace {

constexpr long COUNT = 1000;

struct early {
    RIFFLE_FIELDS(strong, faint);
    riffle::member<item> strong;
    riffle::weak<item> faint;
};

/* NOLINTBEGIN(modernize-use-nullptr) */
template <class Pointer> void nulls_check(Pointer &pointer, item *object) {
    REQUIRE((pointer = object) == object && (pointer = nullptr) == nullptr);
    REQUIRE((pointer = object) != 0 && (pointer = 0) == 0);
    REQUIRE((pointer = object) && !(pointer = NULL));
    REQUIRE((pointer = object) && !(pointer = {}));
    pointer = object;
    pointer.reset();
    REQUIRE(!pointer && !Pointer(0) && !Pointer(NULL) && !Pointer(nullptr));
}
/* NOLINTEND(modernize-use-nullptr) */

void every_spelling_of_null_clears_a_pointer(void **) {
    riffle::heap heap("max_heap=64m");
    const riffle::attachment here(heap);
    auto *holder = riffle::make<early>(item_new(1));
    riffle::root kept = holder->strong;
    nulls_check(holder->strong, kept);
    nulls_check(holder->faint, kept);
    nulls_check(kept, kept);
}

void fields_may_be_listed_before_they_are_declared(void **) {
    riffle::heap heap("max_heap=64m");
    riffle::root<early> kept;
    attached(heap, [&] { kept = riffle::make<early>(item_new(1), item_new(2)); });
    shake(heap);
    attached(heap, [&] { REQUIRE(kept->strong->value == 1 && !kept->faint); });
}

void roots_stay_in_order_as_keys_while_the_heap_is_compacted(void **) {
    riffle::heap heap("max_heap=64m");
    std::vector<riffle::root<item>> all;
    std::set<riffle::root<item>> rising;
    std::map<std::pair<riffle::root<item>, int>, long, std::greater<>> falling;
    attached(heap, [&] {
        for (long i = 0; i < 2 * COUNT; i++) {
            garbage_make(512);
            all.emplace_back(item_new(i));
            if (i % 2) {
                rising.insert(all.back());
            } else {
                falling[{all.back(), 0}] = i;
            }
        }
        /* These stay where they are in any case, so others that moved would pass them. */
        for (size_t i = 0; i < all.size(); i += 7) {
            riffle_fix(all[i].get());
        }
    });
    shake(heap);
    attached(heap, [&] {
        for (const riffle::root<item> &one : all) {
            REQUIRE(one->value % 2 ? rising.count(one) == 1 : falling.count({one, 0}) == 1);
        }
    });
}

void an_aggregate_takes_arguments_as_a_constructor_would(void **) {
    struct extent {
        double scale;
        int count;
        long rest;
    };
    riffle::heap heap("max_heap=64m");
    const riffle::attachment here(heap);
    const extent *made = riffle::make<extent>(1, 2);
    REQUIRE(made->scale > 0.5 && made->count == 2 && made->rest == 0);
}

void a_vector_fills_compares_and_inserts_a_range_of_its_own(void **) {
    riffle::heap heap("max_heap=64m");
    const riffle::attachment here(heap);
    item *a = item_new(1);
    item *b = item_new(2);
    riffle::vector<item> items(2, a);
    items.push_back(b);
    const auto *added = items.insert(items.begin() + 1, items.begin() + 1, items.end());
    REQUIRE(added == items.begin() + 1 && items == riffle::vector<item>({a, a, b, a, b}));
    REQUIRE(items != riffle::vector<item>(5, nullptr));
}

void a_string_goes_to_a_stream_whole(void **) {
    riffle::heap heap("max_heap=64m");
    const riffle::attachment here(heap);
    std::ostringstream out;
    out << riffle::string("a\0b", 3) << riffle::string();
    REQUIRE(out.str() == std::string("a\0b", 3));
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_null_clears_a_pointer),
        cmocka_unit_test(fields_may_be_listed_before_they_are_declared),
        cmocka_unit_test(roots_stay_in_order_as_keys_while_the_heap_is_compacted),
        cmocka_unit_test(an_aggregate_takes_arguments_as_a_constructor_would),
        cmocka_unit_test(a_vector_fills_compares_and_inserts_a_range_of_its_own),
        cmocka_unit_test(a_string_goes_to_a_stream_whole),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
