/* Each container and its standard twin take the same random calls, while everything moves. */
#include <deque>
#include <map>
#include <random>

#include "fixture.hpp"

namespace {

constexpr long ROUNDS = 12, STEPS = 500;
std::mt19937_64 generator; /* NOLINT(cert-*): main seeds it */

long below(size_t limit) {
    return static_cast<long>(generator() % limit);
}

/* A riffle::string, a pair and a tuple must be traced too. */
struct edge {
    edge() = default;
    edge(long n)
        : number(n), name(std::to_string(n)), ends(n, item_new(n)), more(item_new(n), 'c') {}
    long number = 0;
    riffle::string name;
    std::pair<long, riffle::member<item>> ends;
    std::tuple<riffle::member<item>, char> more;
    RIFFLE_FIELDS(name, ends, more);
};

/* An element stands for a number, which its twin holds. A blank one stands for 0. */
long number_of(const riffle::member<item> &one) {
    return one ? one->value : 0;
}
long number_of(const edge &one) {
    REQUIRE(one.number == 0 || one.name == std::to_string(one.number));
    REQUIRE(number_of(one.ends.second) == one.number &&
            number_of(std::get<0>(one.more)) == one.number);
    return one.number;
}
template <class V> auto element_for(long n) {
    if constexpr (std::is_same_v<V, edge>) {
        return n;
    } else {
        return item_new(n);
    }
}

template <class T> struct holder {
    T ours;
    RIFFLE_FIELDS(ours);
};

/* The container is a field. Between rounds only a root holds it, so all of it may move. */
template <class Ours, class Step, class Compare> void run_rounds(Step step, Compare compare) {
    riffle::heap heap("max_heap=32m,heuristics=aggressive,verify=on");
    riffle::root<holder<Ours>> kept;
    attached(heap, [&] { kept = riffle::make<holder<Ours>>(); });
    for (long round = 0; round < ROUNDS; round++) {
        attached(heap, [&] {
            for (long i = 0; i < STEPS; i++) {
                step(kept->ours, round % 4 != 3);
            }
        });
        heap.collect();
        attached(heap, [&] { compare(std::as_const(kept->ours)); });
    }
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) >= ROUNDS);
    assert_true(heap.stat(RIFFLE_STAT_EVACUATED_BYTES) > 0);
}

template <class Ours> void sequences_compare(const Ours &ours, const std::deque<long> &twin) {
    REQUIRE(ours.empty() == twin.empty() && ours.size() == twin.size());
    REQUIRE(std::equal(ours.rbegin(), ours.rend(), twin.rbegin(), twin.rend(),
                       [](const auto &one, long n) { return number_of(one) == n; }));
}

template <class Ours> void sequence_step(Ours &ours, std::deque<long> &twin, bool grows) {
    using V = typename Ours::value_type;
    const long n = 1 + below(1000);
    const long at = below(twin.size() + 1);
    const long span = below(std::min<size_t>(twin.size() - static_cast<size_t>(at), 8) + 1);
    const auto count = static_cast<size_t>(below(4));
    const auto place = ours.begin() + at;
    const auto twin_place = twin.begin() + at;
    switch (twin.empty() ? below(5) : grows ? below(12) : 5 + below(7)) {
    case 0:
        ours.push_back(element_for<V>(n));
        twin.push_back(n);
        break;
    case 1:
        REQUIRE(number_of(ours.emplace_back(element_for<V>(n))) == twin.emplace_back(n));
        break;
    case 2:
        REQUIRE(number_of(*ours.insert(place, element_for<V>(n))) == *twin.insert(twin_place, n));
        break;
    case 3: {
        const auto added = ours.insert(place, count, element_for<V>(n));
        REQUIRE(added - ours.begin() == at);
        twin.insert(twin_place, count, n);
        break;
    }
    case 4: { /* a part of itself */
        const std::vector<long> part(twin_place, twin_place + span);
        ours.insert(ours.begin() + at / 2, place, place + span);
        twin.insert(twin.begin() + at / 2, part.begin(), part.end());
        ours.resize(ours.size() + count);
        twin.resize(twin.size() + count);
        break;
    }
    case 5:
        ours.pop_back();
        twin.pop_back();
        break;
    case 6: {
        const auto next = ours.erase(place, place + span / 2);
        REQUIRE(next - ours.begin() == at);
        twin.erase(twin_place, twin_place + span / 2);
        break;
    }
    case 7:
        ours.at(static_cast<size_t>(at) % ours.size()) = element_for<V>(n);
        twin.at(static_cast<size_t>(at) % twin.size()) = n;
        break;
    case 8:
        ours.push_back(ours.front());
        twin.push_back(twin.front());
        ours.erase(ours.begin());
        twin.erase(twin.begin());
        break;
    case 9:
        std::sort(place, place + span,
                  [](const V &a, const V &b) { return number_of(a) < number_of(b); });
        std::sort(twin_place, twin_place + span);
        break;
    case 10:
        if (n % 40 == 0) {
            Ours copy = ours;
            ours.clear();
            ours.shrink_to_fit();
            Ours moved = std::move(copy);
            swap(ours, moved);
            REQUIRE(moved.empty());
        }
        break;
    default:
        ours.resize(ours.size() - count % ours.size());
        twin.resize(twin.size() - count % twin.size());
    }
    REQUIRE(ours.size() == twin.size() && (twin.empty() || number_of(ours.back()) == twin.back()));
}

template <class Ours> void a_vector_matches(void **) {
    std::deque<long> twin;
    run_rounds<Ours>([&](Ours &ours, bool grows) { sequence_step(ours, twin, grows); },
                     [&](const Ours &ours) { sequences_compare(ours, twin); });
}

/* The element at one end must keep its address, whatever happens at the other. */
void a_deque_matches(void **) {
    using Ours = riffle::deque<item>;
    std::deque<long> twin;
    const auto step = [&](Ours &ours, bool grows) {
        sequence_step(ours, twin, grows);
        const auto *last = twin.empty() ? nullptr : &ours.back();
        for (long i = below(grows ? 6 : 2); i > 0; i--) {
            ours.push_front(item_new(i));
            twin.push_front(i);
        }
        for (long i = below(5); i > 0 && twin.size() > 1; i--) {
            REQUIRE(number_of(ours.front()) == twin.front());
            ours.pop_front();
            twin.pop_front();
        }
        REQUIRE(!last || last == &ours.back());
    };
    run_rounds<Ours>(step, [&](const Ours &ours) { sequences_compare(ours, twin); });
}

template <class Ours, class Key> void sorted_maps_check(Key (*key_for)(long)) {
    std::map<Key, long, typename Ours::key_compare> twin;
    const auto same = [](const auto &a, const auto &b) {
        const Key key = a.first; /* NOLINT(performance-unnecessary-copy-initialization) */
        return key == b.first && number_of(a.second) == b.second;
    };
    const auto step = [&](Ours &ours, bool grows) {
        const auto agree = [&](auto a, auto b) {
            REQUIRE(b == twin.end() ? a == ours.end() : a != ours.end() && same(*a, *b));
        };
        const Key key = key_for(below(1000));
        const long n = 1 + below(1000);
        const auto place = ours.lower_bound(key);
        const auto twin_place = twin.lower_bound(key);
        switch (grows ? below(6) : 4 + below(3)) {
        case 0:
            ours[key] = item_new(twin[key] = n);
            break;
        case 1:
            REQUIRE(ours.insert({key, item_new(n)}).second == twin.insert({key, n}).second);
            break;
        case 2:
            agree(ours.emplace(key, item_new(n)).first, twin.emplace(key, n).first);
            break;
        case 3:
            agree(ours.insert_or_assign(key, item_new(n)).first,
                  twin.insert_or_assign(key, n).first);
            break;
        case 4:
            REQUIRE(ours.erase(key) == twin.erase(key));
            return;
        default:
            if (twin_place != twin.end()) {
                agree(ours.erase(place), twin.erase(twin_place));
            } else {
                Ours copy = ours;
                REQUIRE(copy == ours);
                ours = std::move(copy);
            }
            return;
        }
        agree(place, twin_place); /* an insertion leaves iterators valid */
        const Key other = key_for(below(1000));
        agree(ours.find(other), twin.find(other));
        agree(ours.upper_bound(other), twin.upper_bound(other));
        REQUIRE(ours.count(other) == twin.count(other) && number_of(ours.at(key)) == twin.at(key));
    };
    run_rounds<Ours>(step, [&](const Ours &ours) {
        REQUIRE(ours.size() == twin.size());
        REQUIRE(std::equal(ours.rbegin(), ours.rend(), twin.rbegin(), twin.rend(), same));
        for (auto at = ours.begin(); at != ours.end(); ++at) {
            const auto [low, high] = std::minmax({node_of(at)->height_on(riffle::detail::lower),
                                                  node_of(at)->height_on(riffle::detail::higher)});
            REQUIRE(high - low <= 1 && node_of(at)->height == high + 1);
        }
    });
}

void a_sorted_map_matches(void **) {
    sorted_maps_check<riffle::sorted_map<std::string, item>, std::string>(
        [](long n) { return std::string(static_cast<size_t>(n % 30), 'k') + std::to_string(n); });
    sorted_maps_check<riffle::sorted_map<long, item, std::greater<>>, long>(
        [](long n) { return n; });
}

struct lighter {
    bool operator()(const item *a, const item *b) const { return a->value < b->value; }
};

struct queues {
    using ranked = std::pair<long, riffle::member<item>>;
    std::priority_queue<ranked, riffle::value_vector<ranked>, std::greater<>> nearest;
    std::priority_queue<riffle::member<item>, riffle::vector<item>, lighter> heaviest;
    std::queue<riffle::member<item>, riffle::deque<item>> oldest;
    std::stack<riffle::member<item>, riffle::vector<item>> newest;
    RIFFLE_FIELDS(nearest, heaviest, oldest, newest);
};

void the_standard_queues_work_over_these_as_fields(void **) {
    std::priority_queue<long, std::vector<long>, std::greater<>> nearest;
    std::priority_queue<long> heaviest;
    std::queue<long> oldest;
    std::stack<long> newest;
    const auto compare = [&](const queues &ours) {
        REQUIRE(ours.nearest.size() == nearest.size() && ours.oldest.size() == oldest.size());
        REQUIRE(nearest.empty() || (ours.nearest.top().second->value == nearest.top() &&
                                    ours.heaviest.top()->value == heaviest.top() &&
                                    ours.oldest.front()->value == oldest.front() &&
                                    ours.newest.top()->value == newest.top()));
    };
    const auto step = [&](queues &ours, bool grows) {
        if (const long n = below(1000); nearest.empty() || below(4) < (grows ? 3 : 1)) {
            ours.nearest.emplace(n, item_new(n));
            ours.heaviest.emplace(item_new(n));
            ours.oldest.push(item_new(n));
            ours.newest.push(item_new(n));
            [n](auto &...twins) { (twins.push(n), ...); }(nearest, heaviest, oldest, newest);
        } else {
            [](auto &...all) { (all.pop(), ...); }(nearest, heaviest, oldest, newest, ours.nearest,
                                                   ours.heaviest, ours.oldest, ours.newest);
        }
        compare(ours);
    };
    run_rounds<queues>(step, compare);
}

} // namespace

int main() {
    const char *given = std::getenv("TEST_SEED");
    const unsigned long seed = given ? std::strtoul(given, nullptr, 10) : std::random_device()();
    std::printf("To draw the same numbers, set TEST_SEED=%lu\n", seed);
    static_cast<void>(std::fflush(stdout));
    generator.seed(seed);
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_matches<riffle::value_vector<edge>>),
        cmocka_unit_test(a_vector_matches<riffle::vector<item>>),
        cmocka_unit_test(a_deque_matches),
        cmocka_unit_test(a_sorted_map_matches),
        cmocka_unit_test(the_standard_queues_work_over_these_as_fields),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
