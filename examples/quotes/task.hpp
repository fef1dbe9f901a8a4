/* The coroutines of this service, and how they wait for Asio. asio::awaitable has a promise of its
 * own, whose frame the collector cannot see, so these use Asio's callbacks. */
#ifndef QUOTES_TASK_HPP
#define QUOTES_TASK_HPP

#include <utility>

#include <asio.hpp>
#include <riffle.hpp>

/* Starts at once, and frees itself at its end. */
struct task {
    struct promise_type : riffle::promise_base {
        static task get_return_object() { return {}; }
        static std::suspend_never initial_suspend() { return {}; }
        static std::suspend_never final_suspend() noexcept { return {}; }
        static void return_void() {}
        static void unhandled_exception() { std::terminate(); }
    };
};

/* `co_await completion(start)` calls `start` with a handler for an Asio operation, and gives
 * whether that succeeded. The coroutine goes on on whichever thread runs the handler. */
template <class Start> class completion : public std::suspend_always {
  public:
    explicit completion(Start start) : start_(std::move(start)) {}

    /* `start` is moved out first, since the handler may run, and end the coroutine, at any moment.
     */
    void await_suspend(std::coroutine_handle<> waiting) {
        Start(std::move(start_))(handler(waiting, &succeeded_));
    }
    bool await_resume() const { return succeeded_; }

  private:
    /* Destroys the coroutine if the operation is dropped, as at shutdown. */
    class handler {
      public:
        handler(std::coroutine_handle<> waiting, bool *succeeded)
            : waiting_(waiting), succeeded_(succeeded) {}
        handler(handler &&other) noexcept
            : waiting_(std::exchange(other.waiting_, {})), succeeded_(other.succeeded_) {}
        ~handler() {
            if (waiting_) {
                waiting_.destroy();
            }
        }
        void operator()(std::error_code error, size_t = 0) {
            *succeeded_ = !error;
            std::exchange(waiting_, {}).resume();
        }

      private:
        std::coroutine_handle<> waiting_;
        bool *succeeded_;
    };

    Start start_;
    bool succeeded_ = false;
};

#endif
