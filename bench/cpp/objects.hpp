/* Objects as each manager's users write them in C++. A field is a `field<T>`, a local is a
 * `local<T>`, or a `guarded<T>` if it may lead to a destructor. A class derives from `object` and
 * lists its fields in FIELDS. */
#ifndef BENCH_OBJECTS_HPP
#define BENCH_OBJECTS_HPP

#include <cmath>
#include <memory>
#include <string>
#include <vector>

#if defined(BENCH_RIFFLE)

#include <riffle.hpp>

struct object {};
template <class T> using field = riffle::member<T>;
template <class T> using local = T *;
template <class T> using guarded = riffle::local<T>;
template <class T> using sequence = riffle::vector<T>;
using riffle::make;
using text = riffle::string;
#define FIELDS RIFFLE_FIELDS
#define POLL riffle_poll

#else

#define FIELDS(...) static_assert(true)
#define POLL() static_cast<void>(0)

#ifdef BENCH_BOEHM

#define GC_THREADS
#define GC_INCLUDE_NEW
#include <gc/gc_allocator.h>
#include <gc/gc_cpp.h>

using object = gc;
template <class T> using field = T *;
template <class T> using local = T *;
template <class T> using sequence = std::vector<T *, gc_allocator<T *>>;
using text = std::basic_string<char, std::char_traits<char>, gc_allocator<char>>;
template <class T, class... Arguments> T *make(Arguments &&...arguments) {
    return new T(std::forward<Arguments>(arguments)...);
}

#else

struct object {};
template <class T> using field = std::shared_ptr<T>;
template <class T> using local = std::shared_ptr<T>;
template <class T> using guarded = std::shared_ptr<T>;
template <class T> using sequence = std::vector<std::shared_ptr<T>>;
using text = std::string;
template <class T, class... Arguments> local<T> make(Arguments &&...arguments) {
    return std::make_shared<T>(std::forward<Arguments>(arguments)...);
}

#endif
#endif

/* What is live at the end is not torn down, as in C. */
template <class T> void abandon(T &&kept) {
    static_cast<void>(::new std::remove_reference_t<T>[1] { std::forward<T>(kept) });
}

extern "C" {
#include "harness/random.h"
#include "harness/threads.h"
#include "harness/workload.h"
}

#endif
