/* Suspended coroutines, each of which holds a cell in a local. */
#include <riffle.hpp>

extern "C" {
#include "cost/cost.h"
}

namespace {

struct sleeper {
    struct promise_type : riffle::promise_base {
        sleeper get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        static std::suspend_never initial_suspend() { return {}; }
        static std::suspend_never final_suspend() noexcept { return {}; }
        static void return_void() {}
        static void unhandled_exception() { std::terminate(); }
    };
    std::coroutine_handle<> handle;
};

sleeper cell_hold(size_t index) {
    const cell *held = cell_new(index);
    co_await std::suspend_always();
    cell_check(held, index);
}

void coroutines_hold(const trial *trial) {
    std::vector<sleeper> all;
    for (size_t i = 0; i < trial->count; i++) {
        all.push_back(cell_hold(i));
    }
    trial_measure(trial);
    for (const sleeper &one : all) {
        one.handle.resume();
    }
}

} // namespace

extern "C" {
extern const workload coroutines_cost;
COST_WORKLOAD(coroutines, 10000, false);
}
