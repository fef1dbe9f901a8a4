/* The part of riffle.hpp that has heaps, and the scopes in which a thread uses one. */
#ifndef RIFFLE_HEAP_HPP
#define RIFFLE_HEAP_HPP

#include <atomic>
#include <csignal>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <unistd.h>

#include "glue.h"

namespace riffle {

class error : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

/* Attaches this thread until the end of the scope. It nests as riffle_attach does. */
class attachment {
  public:
    explicit attachment(riffle_heap *to) {
        if (int status = riffle_attach(to)) {
            throw error("cannot attach the thread: " + std::generic_category().message(status));
        }
    }
    ~attachment() { riffle_detach(); }
    attachment(const attachment &) = delete;
    attachment &operator=(const attachment &) = delete;
};

/* A blocking scope: put one around a wait. */
class blocking {
  public:
    blocking() noexcept { riffle_blocking_begin(); }
    ~blocking() { riffle_blocking_end(); }
    blocking(const blocking &) = delete;
    blocking &operator=(const blocking &) = delete;
};

/* Who runs the destructors of dead objects: a thread of the heap's, or heap::run_destructors. */
enum class destructors { own_thread, manual };

class heap {
  public:
    /* `options` are those of riffle_heap_create. Throws riffle::error. */
    explicit heap(const char *options = nullptr, destructors who = destructors::own_thread) {
        riffle_error why{};
        heap_.reset(riffle_heap_create(options, &why));
        if (!heap_) {
            throw error(why.message);
        }
        if (who == destructors::own_thread) {
            const signal_shield shield(get());
            reaper_ = std::make_unique<std::thread>(&heap::reap, this);
        }
    }
    explicit heap(const std::string &options, destructors who = destructors::own_thread)
        : heap(options.c_str(), who) {}

    /* Destroys every object that is left, live or not. Other threads must have detached. */
    ~heap() {
        ending_ = true;
        riffle_end_waiting_(get());
        if (reaper_ && getpid() == process_) {
            const blocking scope;
            reaper_->join();
        } else {
            static_cast<void>(
                reaper_.release()); /* in the child of a fork there is no such thread */
        }
        while (riffle_current_heap() == get()) {
            riffle_detach();
        }
        do {
            riffle_queue_all_(get());
        } while (queued_run() > 0);
    }
    heap(const heap &) = delete;
    heap &operator=(const heap &) = delete;

    /* For the functions of riffle.h. */
    riffle_heap *get() const noexcept { return heap_.get(); }
    operator riffle_heap *() const noexcept { return get(); }

    /* As riffle_collect. The destructors of what died may still be waiting to run. */
    void collect(riffle_collection kind = RIFFLE_COLLECT_CONCURRENT) const {
        riffle_collect(get(), kind);
    }
    void trim() const { riffle_trim(get()); }
    uint64_t stat(riffle_stat_id id) const { return riffle_stat(get(), id); }

    /* Runs the destructors that are waiting, on this thread, and gives their number. */
    size_t run_destructors() const {
        const attachment here(get());
        return riffle_run_finalizers(0);
    }

  private:
    struct closer {
        void operator()(riffle_heap *closed) const noexcept { riffle_heap_destroy(closed); }
    };

    /* A new thread inherits this mask, and so takes no signal that the host waits for elsewhere. */
    class signal_shield {
      public:
        explicit signal_shield(const riffle_heap *of) noexcept {
            pthread_sigmask(SIG_BLOCK, nullptr, &before_);
            riffle_block_signals_(of);
        }
        ~signal_shield() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
        signal_shield(const signal_shield &) = delete;
        signal_shield &operator=(const signal_shield &) = delete;

      private:
        sigset_t before_{};
    };

    size_t queued_run(uint64_t wait_ns = 0) const noexcept {
        if (riffle_attach(get()) != 0) {
            std::this_thread::yield(); /* the process is out of memory */
            return 0;
        }
        size_t count = riffle_run_finalizers(wait_ns);
        riffle_detach();
        return count;
    }

    void reap() const noexcept {
        riffle_name_thread_("riffle-destroy");
        while (!ending_) {
            queued_run(UINT64_MAX);
        }
    }

    std::unique_ptr<riffle_heap, closer> heap_;
    std::atomic<bool> ending_{false};
    pid_t process_ = getpid();
    std::unique_ptr<std::thread> reaper_;
};

namespace detail {

template <class T> T *allocated(T *object) {
    if (__builtin_expect(!object, 0)) {
        throw std::bad_alloc();
    }
    return object;
}

inline void allocated(bool done) {
    if (!done) {
        throw std::bad_alloc();
    }
}

} // namespace detail
} // namespace riffle

#endif
