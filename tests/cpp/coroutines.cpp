/* The locals of coroutines, while they run, rest and change threads. */
#include <deque>

#include "fixture.hpp"

namespace {

/* Starts suspended, and yields items. */
class generator {
  public:
    struct promise_type : riffle::promise_base {
        item *current = nullptr;
        generator get_return_object() { return generator(handle::from_promise(*this)); }
        static std::suspend_always initial_suspend() { return {}; }
        static std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(item *value) {
            current = value;
            return {};
        }
        static void return_void() {}
        static void unhandled_exception() { throw; }
    };
    using handle = std::coroutine_handle<promise_type>;

    explicit generator(handle own) : own_(own) {}
    generator(generator &&other) noexcept : own_(std::exchange(other.own_, {})) {}
    ~generator() {
        if (own_) {
            own_.destroy();
        }
    }
    void resume() const { own_.resume(); }
    item *next() const {
        resume();
        return own_.promise().current;
    }

  private:
    handle own_;
};

/* Each step drops its last pointer to one item, and holds the only pointer to a new one. */
generator count_from(const item *first, size_t litter) {
    item *list = item_new(first->value, item_new(-first->value));
    for (long n = first->value;; n++) {
        garbage_make(litter);
        REQUIRE(list->value == n && list->next->value == -n && first->value <= n);
        item *next = item_new(n + 1, item_new(-n - 1));
        garbage_make(litter);
        co_yield std::exchange(list, next);
    }
}

void locals_survive_suspension_and_a_change_of_thread(void **) {
    constexpr long COUNT = 1000;
    constexpr long STEPS = 100;
    riffle::heap heap("max_heap=16m");
    std::deque<std::pair<generator, long>> queue;
    riffle::mutex lock;
    attached(heap, [&] {
        for (long i = 0; i < COUNT; i++) {
            queue.emplace_back(count_from(item_new(i), 256), i);
        }
    });
    shake(heap);
    const auto serve = [&](bool attaches) {
        for (long i = 0; i < COUNT * STEPS / 3; i++) {
            std::unique_lock<riffle::mutex> held(lock);
            auto [one, expected] = std::move(queue.front());
            queue.pop_front();
            held.unlock();
            if (attaches) {
                const item *given = one.next();
                garbage_make(256);
                REQUIRE(given->value == expected && given->next->value == -expected);
            } else {
                one.resume();
            }
            held.lock();
            queue.emplace_back(std::move(one), expected + 1);
        }
    };
    std::thread stranger(serve, false);
    std::thread other([&] { attached(heap, [&] { serve(true); }); });
    attached(heap, [&] { serve(true); });
    stranger.join();
    other.join();
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > 3);
    queue.clear();
    heap.collect();
    assert_in_range(heap.stat(RIFFLE_STAT_LIVE_BYTES), 0, 64 << 10); /* one chunk is kept */
}

void a_running_coroutine_lives_through_many_cycles(void **) {
    riffle::heap heap("max_heap=8m");
    const riffle::attachment here(heap);
    const generator one = count_from(item_new(0), 3 << 20);
    for (long i = 0; i < 20; i++) {
        assert_int_equal(one.next()->value, i);
    }
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > 2);
}

/* It has rested for so long that young cycles skip it. It then takes a young object across a
 * blocking scope in which cycles pass. */
generator sleep_then_take(riffle::heap &heap) {
    RIFFLE_BLOCKING(attached(heap, [] { garbage_make(12 << 20); }));
    item *young = item_new(41);
    co_yield nullptr;
    co_yield young;
}

void a_frame_that_has_rested_is_read_again_once_it_runs(void **) {
    riffle::heap heap("max_heap=8m");
    std::vector<generator> kept;
    attached(heap, [&] { kept.push_back(sleep_then_take(heap)); });
    attached(heap, [] { garbage_make(12 << 20); });
    attached(heap, [&] { REQUIRE(!kept[0].next()); });
    attached(heap, [] { garbage_make(12 << 20); });
    attached(heap, [&] { REQUIRE(kept[0].next()->value == 41); });
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > 2);
}

generator throw_at_once() {
    const riffle::root<item> held = item_new(1);
    if (held) {
        throw std::runtime_error("thrown");
    }
    co_return;
}

void an_exception_leaves_a_borrowed_attachment(void **) {
    riffle::heap heap("max_heap=8m");
    std::vector<generator> kept;
    attached(heap, [&] { kept.push_back(throw_at_once()); });
    std::string message;
    try {
        kept[0].resume();
    } catch (const std::runtime_error &error) {
        message = error.what();
    }
    assert_string_equal(message.c_str(), "thrown");
    assert_null(riffle_current_heap());
}

generator count_in_a_precise_frame(riffle_map *map) {
    for (long n = 0;; n++) {
        void *slots[1] = {nullptr};
        riffle_frame frame;
        riffle_frame_push(&frame, slots, map);
        slots[0] = item_new(n);
        riffle_collect(riffle_current_heap(), RIFFLE_COLLECT_CONCURRENT);
        riffle_frame_pop(&frame);
        co_yield static_cast<item *>(slots[0]);
    }
}

void a_precise_frame_may_lie_among_a_coroutine_s_locals(void **) {
    riffle::heap heap("max_heap=16m");
    const riffle::attachment here(heap);
    riffle_map *map = riffle_map_new();
    riffle_map_set(map, 0, RIFFLE_MAP_WIDE, 1, nullptr);
    {
        const generator counter = count_in_a_precise_frame(map);
        for (long n = 0; n < 3; n++) {
            assert_int_equal(counter.next()->value, n);
        }
    }
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) >= 3);
    riffle_map_free(map);
}

struct lease {
    bool *ended;
    ~lease() { *ended = true; }
};

generator hold_a_lease(bool *ended) {
    const auto held = riffle::make<lease>(ended);
    co_yield nullptr;
    co_yield nullptr;
}

void a_local_in_a_suspended_frame_holds_off_a_destructor(void **) {
    bool ended = false;
    riffle::heap heap("max_heap=8m", riffle::destructors::manual);
    std::vector<generator> kept;
    attached(heap, [&] { kept.emplace_back(hold_a_lease(&ended)).resume(); });
    shake(heap);
    assert_int_equal(heap.run_destructors(), 0);
    kept.clear();
    shake(heap);
    assert_int_equal(heap.run_destructors(), 1);
    assert_true(ended);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(locals_survive_suspension_and_a_change_of_thread),
        cmocka_unit_test(a_running_coroutine_lives_through_many_cycles),
        cmocka_unit_test(a_frame_that_has_rested_is_read_again_once_it_runs),
        cmocka_unit_test(an_exception_leaves_a_borrowed_attachment),
        cmocka_unit_test(a_local_in_a_suspended_frame_holds_off_a_destructor),
        cmocka_unit_test(a_precise_frame_may_lie_among_a_coroutine_s_locals),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
