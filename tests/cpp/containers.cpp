/* The containers, and the standard algorithms on them. */
#include <numeric>

#include "fixture.hpp"
#include "hidden.hpp"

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

struct arc {
    long key, order;
    riffle::member<item> to;
    RIFFLE_FIELDS(to);
    bool operator<(const arc &other) const { return key < other.key; }
};

constexpr size_t ARCS = 300; /* more than any library sorts without a buffer */
struct graph {
    riffle::value_vector<arc> growing;
    std::array<arc, ARCS> fixed;
    riffle::deque<item> waiting;
    RIFFLE_FIELDS(growing, fixed, waiting);
};

/* The checking build finds a copy in malloc memory, whether or not a cycle is there to spoil it. */
void require_seen(const riffle::member<item> &element) {
    riffle_check_(&element, RIFFLE_LOOSE_, element.get(), __FILE__, __LINE__);
}

template <class Iterator> void stable_algorithms_check(Iterator first, Iterator last) {
    long order = 0;
    for (Iterator at = first; at != last; ++at, ++order) {
        *at = {order * 7 % 10, order, item_new(order)};
    }
    long comparisons = 0;
    const auto less = [&](const arc &a, const arc &b) {
        if (++comparisons % 400 == 0) {
            riffle_collect(riffle_current_heap(), RIFFLE_COLLECT_CONCURRENT);
        }
        require_seen(a.to);
        require_seen(b.to);
        return a < b;
    };
    const Iterator middle =
        std::stable_partition(first, last, [](const arc &one) { return one.key % 2 == 0; });
    REQUIRE(middle - first == ARCS / 2 && middle[-1].key % 2 == 0 && middle->key % 2 == 1);
    std::stable_sort(first, middle, less);
    std::stable_sort(middle, last);
    std::inplace_merge(first, middle, last, less);
    REQUIRE(std::is_sorted(first, last, [](const arc &a, const arc &b) {
        return std::tie(a.key, a.order) < std::tie(b.key, b.order);
    }));
    REQUIRE(std::all_of(first, last, [](const arc &one) { return one.to->value == one.order; }));
}

void the_stable_algorithms_keep_members_out_of_malloc_memory(void **) {
    riffle::heap heap("max_heap=8m");
    const riffle::attachment here(heap);
    auto *kept = riffle::make<graph>();
    kept->growing.resize(ARCS);
    stable_algorithms_check(kept->growing.begin(), kept->growing.end());
    stable_algorithms_check(kept->fixed.rbegin(), kept->fixed.rend());
    for (long i = 0; i < long{ARCS}; i++) {
        kept->waiting.push_front(item_new(i));
    }
    std::stable_sort(kept->waiting.begin(), kept->waiting.end(), [](const auto &a, const auto &b) {
        require_seen(a);
        return a->value < b->value;
    });
    REQUIRE(counts_up({kept->waiting.begin(), kept->waiting.end()}, ARCS));
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > 0);
}

void a_library_with_hidden_visibility_shares_a_map(void **) {
    riffle::heap heap("max_heap=8m");
    riffle::root<registry> kept;
    attached(heap, [&] {
        kept = riffle::make<registry>();
        kept->put(1, riffle::make<tenant>(10));
        REQUIRE(tenant_add_after(kept, 1) == 10);
    });
    shake(heap);
    attached(heap, [&] { REQUIRE(kept->get(2)->quota == 11); });
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(algorithms_work_on_a_vector),
        cmocka_unit_test(strings_compare_and_join),
        cmocka_unit_test(threads_share_a_map),
        cmocka_unit_test(the_stable_algorithms_keep_members_out_of_malloc_memory),
        cmocka_unit_test(a_library_with_hidden_visibility_shares_a_map),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
