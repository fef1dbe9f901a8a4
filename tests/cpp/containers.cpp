/* The containers, and the standard algorithms on them. */
#include <numeric>

#include "fixture.hpp"

namespace {

constexpr long COUNT = 2000;

struct padding {
    long unused = 0;
};
struct padded : padding, item {};

/* A pointer into an object, which is the harder case. */
item *inner_item(long value) {
    padded *object = riffle::make<padded>();
    object->value = value;
    return object;
}

struct shelf {
    riffle::vector<item> items;
    riffle::member<riffle::vector<item>> spare;
    riffle::string label;
    riffle::map<std::string, item> by_name;
    RIFFLE_FIELDS(items, spare, label, by_name);
};

/* It allocates, so that collections run in the middle of a sort. */
bool comes_first(const item *a, const item *b) {
    garbage_make(512);
    return a->value < b->value;
}

bool counts_up(const riffle::vector<item> &items, long count) {
    long next = 0;
    return std::all_of(items.begin(), items.end(),
                       [&](const item *one) { return one->value == next++; }) &&
           next == count;
}

void algorithms_work_on_a_vector(void **) {
    riffle::heap heap("max_heap=8m");
    riffle::root<shelf> kept;
    attached(heap, [&] {
        kept = riffle::make<shelf>();
        kept->spare = riffle::make<riffle::vector<item>>();
        for (long i = 0; i < COUNT; i++) {
            kept->items.push_back(inner_item(i * 7 % COUNT));
            kept->spare->insert(kept->spare->begin(), item_new(i));
        }
        std::sort(kept->items.begin(), kept->items.end(), comes_first);
        for (int i = 0; i < 10; i++) {
            std::rotate(kept->spare->begin(), kept->spare->begin() + 700, kept->spare->end());
            std::stable_sort(kept->spare->begin(), kept->spare->end(), comes_first);
        }
    });
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > 0);
    shake(heap);
    attached(heap, [&] {
        REQUIRE(counts_up(kept->items, COUNT) && counts_up(*kept->spare, COUNT));
        riffle::vector<item> copy = kept->items;
        copy.erase(
            std::remove_if(copy.begin(), copy.end(), [](item *one) { return one->value > 9; }),
            copy.end());
        copy.pop_back();
        REQUIRE(counts_up(copy, 9) && kept->items.size() == COUNT && copy.at(8) == kept->items[8]);
        kept->items = std::move(copy);
        long sum = 0;
        for (const item *one : kept->items) {
            sum += one->value;
        }
        REQUIRE(sum == 36);
    });
}

void strings_compare_and_join(void **) {
    riffle::heap heap("max_heap=8m");
    riffle::root<shelf> kept;
    attached(heap, [&] {
        kept = riffle::make<shelf>();
        REQUIRE(kept->label.empty() && *kept->label.c_str() == 0);
        kept->label = riffle::string("a\0b", 3) + "c";
        kept->label += std::string("d");
    });
    shake(heap);
    attached(heap, [&] {
        const riffle::string label = kept->label;
        REQUIRE(label == std::string_view("a\0bcd", 5) && label == kept->label && "a" != label);
        REQUIRE(label < "b" && std::count(label.begin(), label.end(), 'c') == 1 &&
                label.str().size() == 5);
    });
}

void threads_share_a_map(void **) {
    riffle::heap heap("max_heap=16m");
    riffle::root<shelf> kept;
    attached(heap, [&] { kept = riffle::make<shelf>(); });
    const auto count = [&] {
        const riffle::attachment here(heap);
        for (long i = 0; i < 10 * COUNT; i++) {
            const std::string name = std::to_string(i % COUNT);
            item *seen = kept->by_name.put_if_absent(name, inner_item(0));
            while (!kept->by_name.replace(
                name, seen, i % 3 ? inner_item(seen->value + 1) : item_new(seen->value + 1))) {
                seen = kept->by_name.get(name);
            }
        }
    };
    std::thread other(count);
    count();
    other.join();
    shake(heap);
    attached(heap, [&] {
        riffle::map<long, item> by_number;
        for (const auto &[name, one] : kept->by_name) {
            REQUIRE(one->value == 20);
            by_number.put(std::stol(std::string(name)), one);
        }
        REQUIRE(by_number.erase(5) && !by_number.contains(5) && by_number.size() == COUNT - 1);
        REQUIRE(std::accumulate(by_number.begin(), by_number.end(), 5L,
                                [](long sum, const auto &entry) { return sum + entry.first; }) ==
                COUNT * (COUNT - 1) / 2);
    });
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(algorithms_work_on_a_vector),
        cmocka_unit_test(strings_compare_and_join),
        cmocka_unit_test(threads_share_a_map),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
