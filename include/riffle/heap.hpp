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

/* Who runs the destructors of dead objects: one thread of the heap's, heap::run_destructors, or
 * several threads of the heap's at once. */
enum class destructors { own_thread, manual, parallel };

class heap {
  public:
    /* `options` are those of riffle_heap_create. Throws riffle::error. */
    explicit heap(const char *options = nullptr, destructors who = destructors::own_thread) {
        riffle_error why{};
        heap_ = riffle_heap_create(options, &why);
        if (!heap_) {
            throw error(why.message);
        }
        if (int status = riffle_heap_begin_(heap_, who != destructors::manual,
                                            who == destructors::parallel)) {
            riffle_heap_end_(heap_);
            throw error("cannot start a thread for destructors: " +
                        std::generic_category().message(status));
        }
    }
    explicit heap(const std::string &options, destructors who = destructors::own_thread)
        : heap(options.c_str(), who) {}

    /* Destroys every object that is left, live or not. Other threads must have detached. But if
     * `exit` calls this while another thread that has used a heap is running, it destroys nothing,
     * and that thread may go on. */
    ~heap() { riffle_heap_end_(heap_); }
    heap(const heap &) = delete;
    heap &operator=(const heap &) = delete;

    /* For the functions of riffle.h. */
    riffle_heap *get() const noexcept { return heap_; }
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
    riffle_heap *heap_;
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
