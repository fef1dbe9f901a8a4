/* The part of riffle.hpp that waits in a blocking scope. Both classes are used as their namesakes
 * in the standard library are. An object that has one as a field never moves. */
#ifndef RIFFLE_WAITING_HPP
#define RIFFLE_WAITING_HPP

#include <condition_variable>
#include <mutex>

#include "heap.hpp"

namespace riffle {

class mutex {
  public:
    mutex() = default;
    ~mutex() { pthread_mutex_destroy(&mutex_); }
    mutex(const mutex &) = delete;
    mutex &operator=(const mutex &) = delete;

    void lock() noexcept { riffle_mutex_lock(&mutex_); }
    bool try_lock() noexcept { return pthread_mutex_trylock(&mutex_) == 0; }
    void unlock() noexcept { pthread_mutex_unlock(&mutex_); }
    pthread_mutex_t *native_handle() noexcept { return &mutex_; }

  private:
    pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

/* It takes any lock. A predicate is called outside the blocking scope, so it may use the heap. */
class condition_variable {
  public:
    void notify_one() noexcept { inner_.notify_one(); }
    void notify_all() noexcept { inner_.notify_all(); }

    template <class Lock> void wait(Lock &lock) {
        const blocking scope;
        inner_.wait(lock);
    }

    template <class Lock, class Predicate> void wait(Lock &lock, Predicate ready) {
        while (!ready()) {
            wait(lock);
        }
    }

    template <class Lock, class Time> std::cv_status wait_until(Lock &lock, const Time &deadline) {
        const blocking scope;
        return inner_.wait_until(lock, deadline);
    }

    template <class Lock, class Time, class Predicate>
    bool wait_until(Lock &lock, const Time &deadline, Predicate ready) {
        while (!ready()) {
            if (wait_until(lock, deadline) == std::cv_status::timeout) {
                return ready();
            }
        }
        return true;
    }

    template <class Lock, class Duration, class... Predicate>
    auto wait_for(Lock &lock, const Duration &longest, Predicate... ready) {
        return wait_until(lock, std::chrono::steady_clock::now() + longest, std::move(ready)...);
    }

  private:
    std::condition_variable_any inner_;
};

} // namespace riffle

#endif
