/* Roots on threads that are not attached, waiting, and signals. */
#include <array>
#include <future>

#include "fixture.hpp"

namespace {

constexpr long COUNT = 5000;

void any_thread_may_copy_and_destroy_a_root(void **) {
    riffle::heap heap("max_heap=16m");
    std::function<long()> task;
    attached(heap, [&] { task = [kept = riffle::root(item_new(7))] { return kept->value; }; });
    std::function<long()> copy = task;
    task = nullptr;
    shake(heap);
    attached(heap, [&] { REQUIRE(copy() == 7); });
    copy = nullptr;
    heap.collect();
    assert_int_equal(heap.stat(RIFFLE_STAT_LIVE_BYTES), 0);
}

struct mailbox {
    riffle::mutex lock;
    riffle::condition_variable changed;
    riffle::member<item> letter;
    RIFFLE_FIELDS(letter);
};

void a_mutex_and_a_condition_variable_wait_in_a_blocking_scope(void **) {
    riffle::heap heap("max_heap=16m,interrupt=off");
    const riffle::attachment here(heap);
    const auto box = riffle::make<mailbox>();
    std::thread sender([&heap, theirs = riffle::root(box)] {
        const riffle::attachment there(heap);
        for (long i = 0; i < COUNT; i++) {
            std::unique_lock<riffle::mutex> held(theirs->lock);
            theirs->changed.wait(held, [&] { return !theirs->letter; });
            theirs->letter = item_new(i);
            if (i % 500 == 0) {
                heap.collect(); /* which would wait for ever for a thread that is not in a scope */
            }
            theirs->changed.notify_all();
        }
    });
    for (long i = 0; i < COUNT; i++) {
        std::unique_lock<riffle::mutex> held(box->lock);
        box->changed.wait(held, [&] { return box->letter != nullptr; });
        REQUIRE(box->letter.exchange(nullptr)->value == i);
        box->changed.notify_all();
    }
    RIFFLE_BLOCKING(sender.join());
    std::unique_lock<riffle::mutex> held(box->lock);
    assert_false(box->changed.wait_for(held, std::chrono::milliseconds(1), [] { return false; }));
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) >= COUNT / 500);
}

void a_member_is_a_lock_free_stack(void **) {
    riffle::heap heap("max_heap=16m");
    riffle::root<item> head;
    attached(heap, [&] { head = item_new(0); });
    const auto push = [&] {
        const riffle::attachment here(heap);
        for (long i = 0; i < COUNT; i++) {
            garbage_make(4096); /* over twice the heap in all, so that a cycle must end */
            item *top = head->next;
            while (!head->next.compare_exchange(top, item_new(top ? top->value + 1 : 1, top))) {
                top = head->next;
            }
        }
    };
    std::thread other(push);
    push();
    other.join();
    attached(heap, [&] {
        long expected = 2 * COUNT;
        for (const item *one = head->next; one; one = one->next) {
            REQUIRE(one->value == expected--);
        }
        REQUIRE(expected == 0);
    });
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > 0);
}

bool is_blocked(int signal) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, signal) == 1;
}

struct mask_witness {
    std::promise<std::array<bool, 3>> *seen;
    ~mask_witness() {
        seen->set_value({is_blocked(SIGTERM), is_blocked(SIGSEGV), is_blocked(SIGUSR2)});
    }
};

void the_thread_of_destructors_leaves_the_hosts_signals_alone(void **) {
    std::promise<std::array<bool, 3>> seen;
    riffle::heap heap("max_heap=16m,interrupt_signal=usr2");
    assert_false(is_blocked(SIGTERM));
    attached(heap, [&] { riffle::make<mask_witness>(&seen); });
    heap.collect();
    const auto [termination, fault, interruption] = seen.get_future().get();
    assert_true(termination);
    assert_false(fault || interruption);
    assert_true(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > 0);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(any_thread_may_copy_and_destroy_a_root),
        cmocka_unit_test(a_mutex_and_a_condition_variable_wait_in_a_blocking_scope),
        cmocka_unit_test(a_member_is_a_lock_free_stack),
        cmocka_unit_test(the_thread_of_destructors_leaves_the_hosts_signals_alone),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
