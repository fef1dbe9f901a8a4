/* Destructors keep up with the program, their malloc memory starts collections, and exit destroys
 * nothing under a running thread. */
#include "fixture.hpp"

#include <mutex>
#include <sys/wait.h>

namespace {

using namespace std::chrono_literals;
constexpr size_t MB = 1 << 20;

#if defined(__SANITIZE_THREAD__)
#define RACES_WATCHED true
#elif defined(__has_feature)
#define RACES_WATCHED __has_feature(thread_sanitizer)
#else
#define RACES_WATCHED false
#endif

/* ThreadSanitizer is slow to fill memory, and its shadow makes each byte count several times. */
constexpr size_t BODY = RACES_WATCHED ? MB / 16 : MB;

std::atomic<long> alive, most_alive, inside, most_inside;

void raise_to(std::atomic<long> &most, long now) {
    for (long seen = most; seen < now && !most.compare_exchange_weak(seen, now);) {
    }
}

uint64_t whole_cycles(const riffle::heap &heap) {
    return heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) - heap.stat(RIFFLE_STAT_YOUNG_CYCLES);
}

struct request {
    request(size_t size, std::chrono::microseconds takes) : body(size, 'x'), delay(takes) {
        raise_to(most_alive, ++alive);
    }
    ~request() {
        raise_to(most_inside, ++inside);
        REQUIRE(body.empty() || body.back() == 'x');
        for (auto end = std::chrono::steady_clock::now() + delay;
             std::chrono::steady_clock::now() < end;) {
        }
        --inside, --alive;
    }
    request(const request &) = delete;
    request &operator=(const request &) = delete;

    std::string body;
    std::chrono::microseconds delay;
};

void requests_make(riffle::heap &heap, long count, size_t size, std::chrono::microseconds delay) {
    const auto make = [&] {
        const riffle::attachment here(heap);
        for (long i = 0; i < count / 2; i++) {
            riffle::make<request>(size, delay);
        }
    };
    std::thread other(make);
    make();
    other.join();
}

/* Nothing else would start one: the objects themselves take less than the smallest nursery. The
 * bound leaves room for AddressSanitizer, which holds back 256 MB of what is freed. */
void malloc_memory_of_dead_objects_starts_collections(void **) {
    {
        riffle::heap heap;
        requests_make(heap, 1500, BODY, 0us);
        assert_in_range(most_alive, 1, 400);
        assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > 2);
        assert_int_equal(heap.stat(RIFFLE_STAT_FULL_CYCLES), 0);
    }
    assert_int_equal(alive, 0);
}

void allocation_slows_to_the_pace_of_one_thread(void **) {
    {
        riffle::heap heap;
        requests_make(heap, 3000, BODY / 2, 400us);
        assert_in_range(most_alive, 1, 800);
        assert_true(heap.stat(RIFFLE_STAT_STALLS) > 0);
    }
    assert_int_equal(alive, 0);
    assert_int_equal(most_inside, 1);
}

void growth_that_is_alive_starts_few_collections(void **) {
    riffle::heap heap;
    const riffle::attachment here(heap);
    riffle::vector<request> kept;
    for (int i = 0; i < 128; i++) {
        kept.push_back(riffle::make<request>(BODY, 0us));
    }
    for (int i = 0; i < (RACES_WATCHED ? 5000 : 200000); i++) {
        riffle::make<request>(size_t{0}, 0us);
    }
    assert_in_range(whole_cycles(heap), 1, 40);
    for (const auto &one : kept) {
        assert_int_equal(one->body.size(), BODY);
    }
}

/* Each waits until it has had company. */
struct sociable {
    sociable() { ++alive; }
    ~sociable() {
        raise_to(most_inside, ++inside);
        await([] { return most_inside > 1; });
        --inside, --alive;
    }
    sociable(const sociable &) = delete;
    sociable &operator=(const sociable &) = delete;
};

void parallel_destructors_run_at_once_and_each_runs_once(void **) {
    riffle::heap heap(nullptr, riffle::destructors::parallel);
    attached(heap, [] {
        for (int i = 0; i < 20000; i++) {
            riffle::make<sociable>();
        }
    });
    heap.collect();
    await([] { return alive <= 0; });
    assert_int_equal(alive, 0);
    assert_true(most_inside > 1 && whole_cycles(heap) > 0);
}

std::mutex registry;

struct registered : request {
    registered() : request(BODY / 4, 0us) {}
    ~registered() { const std::lock_guard<std::mutex> locked(registry); }
    registered(const registered &) = delete;
    registered &operator=(const registered &) = delete;
};

void a_thread_that_holds_the_destructors_lock_goes_on(void **) {
    riffle::heap heap;
    attached(heap, [] {
        const std::lock_guard<std::mutex> locked(registry);
        for (int i = 0; i < 600; i++) {
            riffle::make<registered>();
        }
        REQUIRE(alive == 600);
    });
    assert_true(whole_cycles(heap) > 0);
    heap.collect();
    await([] { return alive == 0; });
}

/* The exit status of a child, which is 0 only if `body` returns. */
template <class Body> int status_of(Body body) {
    static_cast<void>(std::fflush(nullptr));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        body();
        std::exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* So that no test finds memory that malloc has kept from an earlier one. */
template <void (*test)(void **)> void apart(void **state) {
    const auto body = [state] {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        test(state);
    };
    assert_int_equal(status_of(body), 0);
}

std::atomic<long> rounds;

struct fatal {
    explicit fatal(int given) : status(given) {}
    ~fatal() { _exit(status); }
    fatal(const fatal &) = delete;
    fatal &operator=(const fatal &) = delete;
    int status;
};

/* Its destructor runs after the heap's, and requires that the worker still gets on. */
struct witness {
    ~witness() {
        for (const long seen = rounds; rounds < seen + 3; std::this_thread::yield()) {
        }
    }
};

void exit_beside_a_worker(bool stays_attached) {
    static const witness last;
    static riffle::heap heap;
    std::thread([stays_attached] {
        REQUIRE(riffle_attach(heap) == 0);
        const riffle::root<fatal> mine = riffle::make<fatal>(3);
        for (;; rounds++) {
            if (!stays_attached) {
                riffle_detach();
                std::this_thread::sleep_for(5ms);
                REQUIRE(riffle_attach(heap) == 0);
            }
            garbage_make(10000);
            REQUIRE(mine->status == 3);
        }
    }).detach();
    await([] { return rounds > 0; });
}

void exit_leaves_a_static_heap_to_the_threads_that_use_it(void **) {
    assert_int_equal(status_of([] { exit_beside_a_worker(true); }), 0);
    assert_int_equal(status_of([] { exit_beside_a_worker(false); }), 0);
}

void exit_destroys_the_objects_of_a_heap_whose_threads_have_ended(void **) {
    const auto body = [] {
        static riffle::heap heap;
        std::thread(pause).detach(); /* which has nothing to do with Riffle */
        static riffle::root<fatal> &kept = *new riffle::root<fatal>;
        attached(heap, [] { kept = riffle::make<fatal>(7); });
    };
    assert_int_equal(status_of(body), 7);
}

struct quitter {
    ~quitter() { std::exit(5); }
};

void a_destructor_may_call_exit(void **) {
    const auto body = [] {
        static riffle::heap heap;
        attached(heap, [] { riffle::make<quitter>(); });
        heap.collect();
        pause();
    };
    assert_int_equal(status_of(body), 5);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(exit_leaves_a_static_heap_to_the_threads_that_use_it),
        cmocka_unit_test(exit_destroys_the_objects_of_a_heap_whose_threads_have_ended),
        cmocka_unit_test(a_destructor_may_call_exit),
        cmocka_unit_test(apart<malloc_memory_of_dead_objects_starts_collections>),
        cmocka_unit_test(apart<allocation_slows_to_the_pace_of_one_thread>),
        cmocka_unit_test(apart<growth_that_is_alive_starts_few_collections>),
        cmocka_unit_test(apart<parallel_destructors_run_at_once_and_each_runs_once>),
        cmocka_unit_test(apart<a_thread_that_holds_the_destructors_lock_goes_on>),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
