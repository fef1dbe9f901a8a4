// riffle.hpp, used as docs/cpp.md shows it.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <unordered_set>
#include <vector>

#include <riffle.hpp>

#define REQUIRE(...) ((__VA_ARGS__) ? void() : require_fail(#__VA_ARGS__, __LINE__))

namespace {

[[noreturn]] void require_fail(const char *condition, int line) {
    (void)std::fprintf(stderr, "%s:%d: expected %s\n", __FILE__, line, condition);
    std::abort();
}

const char *const moving = "env_prefix=none,max_heap=64m,heuristics=aggressive";

// Collects in both ways, and overwrites whatever was freed by mistake.
void collect(riffle::heap &heap) {
    uint64_t cycles = riffle_stat(heap.get(), RIFFLE_STAT_CONCURRENT_CYCLES);
    uint64_t full = riffle_stat(heap.get(), RIFFLE_STAT_FULL_CYCLES);
    heap.collect();
    heap.collect(RIFFLE_COLLECT_FULL);
    REQUIRE(riffle_stat(heap.get(), RIFFLE_STAT_CONCURRENT_CYCLES) > cycles);
    REQUIRE(riffle_stat(heap.get(), RIFFLE_STAT_FULL_CYCLES) > full);
    riffle::attachment here(heap);
    for (int i = 0; i < 1000; i++) {
        std::fill_n(static_cast<char *>(riffle_new_bytes(1000)), 1000, 'x');
    }
}

class user {
  public:
    explicit user(std::string called) : name(std::move(called)) {}

    void hire(user *other) {
        team.push_back(other);
        other->boss = this;
    }

    std::string report() const {
        std::string text;
        for (const user *one : team) {
            text += one->name + " works for " + one->boss->name;
        }
        return text;
    }

  private:
    std::string name;
    riffle::member<user> boss;
    riffle::vector<user> team;
    RIFFLE_FIELDS(boss, team);
};

riffle::root<user> chief;

void a_global_root_keeps_a_graph_and_may_outlast_its_heap() {
    riffle::heap heap(moving);
    {
        riffle::attachment here(heap);
        chief = riffle::make<user>("ann");
        chief->hire(riffle::make<user>("bob"));
    }
    collect(heap);
    riffle::attachment here(heap);
    REQUIRE(chief->report() == "bob works for ann");
}

struct point {
    explicit point(long at) : value(at) {}
    long value;
    riffle::member<point> next;
    RIFFLE_FIELDS(next);
};

struct edge {
    riffle::member<const point> to;
    RIFFLE_FIELDS(to);
};

struct named {
    virtual ~named() = default;
    riffle::string name;
    RIFFLE_FIELDS(name);
};

struct shape {
    virtual ~shape() = default;
    virtual long size() const = 0;
    std::array<edge, 2> edges;
    RIFFLE_FIELDS(edges);
};

struct line final : named, shape {
    long size() const override { return edges[1].to->value - edges[0].to->value; }
    riffle::weak<point> mark;
    RIFFLE_FIELDS(mark);
};

void a_pointer_may_lead_to_any_base_and_a_weak_one_becomes_null() {
    riffle::heap heap(moving);
    riffle::root<shape> kept;
    {
        riffle::attachment here(heap);
        auto *made = riffle::make<line>();
        made->name = riffle::string("diagonal");
        made->edges[0].to = riffle::make<point>(3);
        made->edges[1].to = riffle::make<point>(10);
        point *mark = riffle::make<point>(5);
        made->mark = mark;
        REQUIRE(made->mark == mark && made->mark->value == 5);
        riffle_keep_alive(mark);
        kept = made;
    }
    collect(heap);
    riffle::attachment here(heap);
    shape *raw = kept;
    REQUIRE(raw->size() == 7);
    auto *whole = dynamic_cast<line *>(kept.get());
    REQUIRE(whole->name.view() == "diagonal" && whole->mark == nullptr);
}

std::atomic<long> destroyed;

struct resource {
    explicit resource(long number) : part(riffle::make<point>(number)) {}
    ~resource() { destroyed += part->value; }
    riffle::member<point> part;
    RIFFLE_FIELDS(part);
    RIFFLE_MAY_MOVE(resource);
};

struct cursor {
    char text[8] = "inside";
    const char *at = text;
    RIFFLE_NEVER_MOVES(cursor);
};

void each_destructor_runs_once(riffle::destructors how) {
    destroyed = 0;
    {
        riffle::heap heap(moving, how);
        riffle::root<resource> kept;
        riffle::root<cursor> fixed;
        {
            riffle::attachment here(heap);
            riffle::make<resource>(1);
            kept = riffle::make<resource>(10);
            fixed = riffle::make<cursor>();
        }
        collect(heap);
        riffle::attachment here(heap);
        if (how == riffle::destructors::manual) {
            REQUIRE(destroyed == 0);
            heap.run_destructors();
            REQUIRE(destroyed == 1);
        }
        REQUIRE(kept->part->value == 10 && fixed->at == fixed->text);
    }
    REQUIRE(destroyed == 11);
}

struct shop {
    riffle::vector<point> stock;
    riffle::map<std::string, user> staff;
    riffle::map<int, point> prices;
    RIFFLE_FIELDS(stock, staff, prices);
};

void containers_suit_the_standard_algorithms() {
    riffle::heap heap(moving);
    riffle::attachment here(heap);
    shop *ours = riffle::make<shop>();
    for (int i = 0; i < 100; i++) {
        ours->stock.push_back(riffle::make<point>(99 - i));
        ours->prices.put(i, ours->stock[i]);
    }
    std::stable_sort(ours->stock.begin(), ours->stock.end(),
                     [](const point *a, const point *b) { return a->value < b->value; });
    user *ann = riffle::make<user>("ann");
    user *bob = riffle::make<user>("bob");
    ann->hire(bob);
    REQUIRE(ours->staff.put_if_absent("chief", bob) == bob);
    REQUIRE(ours->staff.replace("chief", bob, ann));
    collect(heap);

    REQUIRE(ours->stock.size() == 100 && ours->stock[7]->value == 7);
    user *found = ours->staff.get("chief");
    REQUIRE(found->report() == "bob works for ann");
    REQUIRE(ours->prices.erase(0) && !ours->prices.get(0));
    int count = 0;
    for (auto [key, price] : ours->prices) {
        count += key + price->value == 99;
    }
    REQUIRE(count == 99);

    std::unordered_set<riffle::root<point>> hashed;
    std::set<riffle::root<point>> ordered;
    for (point *one : ours->stock) {
        hashed.insert(one);
        ordered.insert(one);
    }
    collect(heap);
    riffle::root<point> wanted = ours->stock[7].get();
    REQUIRE(hashed.count(wanted) == 1 && ordered.count(wanted) == 1 && ordered.size() == 100);
}

void threads_pass_objects_in_roots() {
    riffle::heap heap(moving);
    riffle::attachment here(heap);
    riffle::mutex mutex;
    riffle::condition_variable changed;
    riffle::root<point> letter;
    std::thread sender([&] {
        riffle::attachment there(heap);
        std::lock_guard<riffle::mutex> lock(mutex);
        letter = riffle::make<point>(42);
        changed.notify_one();
    });
    {
        std::unique_lock<riffle::mutex> lock(mutex);
        changed.wait(lock, [&] { return letter != nullptr; });
    }
    {
        riffle::blocking scope;
        sender.join();
    }
    collect(heap);
    REQUIRE(letter->value == 42);
}

void failures_are_exceptions() {
    int caught = 0;
    try {
        riffle::heap heap("max_heap=plenty");
    } catch (const riffle::error &error) {
        caught += std::string(error.what()).find("max_heap") != std::string::npos;
    }
    riffle::heap heap("env_prefix=none,max_heap=2m");
    riffle::attachment here(heap);
    riffle::root<point> list;
    try {
        for (;;) {
            point *first = riffle::make<point>(0);
            first->next = list;
            list = first;
        }
    } catch (const std::bad_alloc &) {
        caught++;
    }
    REQUIRE(caught == 2);
}

struct task {
    struct promise_type : riffle::promise_base {
        task get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
    std::coroutine_handle<> handle;
};

task greet(std::string *said) {
    riffle::string *text = riffle::make<riffle::string>("kept");
    co_await std::suspend_always();
    *said = text->view();
}

void a_suspended_coroutine_keeps_its_locals() {
    riffle::heap heap(moving);
    std::string said;
    task waiting;
    {
        riffle::attachment here(heap);
        waiting = greet(&said);
    }
    collect(heap);
    std::thread([&] { waiting.handle.resume(); }).join();
    REQUIRE(said == "kept");
}

} // namespace

int main() { // NOLINT(bugprone-exception-escape): one that escapes fails the test
    a_global_root_keeps_a_graph_and_may_outlast_its_heap();
    a_pointer_may_lead_to_any_base_and_a_weak_one_becomes_null();
    each_destructor_runs_once(riffle::destructors::manual);
    each_destructor_runs_once(riffle::destructors::own_thread);
    containers_suit_the_standard_algorithms();
    threads_pass_objects_in_roots();
    failures_are_exceptions();
    a_suspended_coroutine_keeps_its_locals();
}
