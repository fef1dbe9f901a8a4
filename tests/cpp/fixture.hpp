/* What the tests of riffle.hpp share. */
#ifndef TESTS_CPP_FIXTURE_HPP
#define TESTS_CPP_FIXTURE_HPP

#include <csetjmp>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <riffle.hpp>

extern "C" {
#include <cmocka.h>
}

/* cmocka's assertions work on the main thread only. This works anywhere. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? static_cast<void>(0) : requirement_fail(__FILE__, __LINE__, #condition))

[[noreturn]] inline void requirement_fail(const char *file, int line, const char *text) {
    static_cast<void>(std::fprintf(stderr, "%s:%d: %s\n", file, line, text));
    std::abort();
}

struct item {
    long value;
    riffle::member<item> next;
    RIFFLE_FIELDS(next);
};

inline item *item_new(long value, item *next = nullptr) {
    return riffle::make<item>(value, next);
}

/* Filled, so that it shows where it is mistaken for a live object. */
inline void garbage_make(size_t bytes) {
    for (size_t done = 0; done < bytes; done += 64) {
        std::memset(riffle_new_bytes(48), 0x55, 48);
    }
}

/* So that no word of a call that has returned keeps an object. */
__attribute__((noinline, no_sanitize("address"))) inline void stack_scrub() {
    char below[16 << 10] = {};
    riffle_keep_alive(below);
}

/* Runs on a thread of its own, so that no stale word on a stack keeps or pins anything afterwards.
 */
template <class Body> void attached(riffle::heap &heap, Body body) {
    std::thread thread([&] {
        const riffle::attachment here(heap);
        body();
    });
    const riffle::blocking scope;
    thread.join();
}

/* A concurrent and a full collection, and garbage over what they have freed. */
inline void shake(riffle::heap &heap) {
    const uint64_t cycles = heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES);
    const uint64_t fulls = heap.stat(RIFFLE_STAT_FULL_CYCLES);
    heap.collect();
    heap.collect(RIFFLE_COLLECT_FULL);
    attached(heap, [] { garbage_make(1 << 20); });
    REQUIRE(heap.stat(RIFFLE_STAT_CONCURRENT_CYCLES) > cycles);
    REQUIRE(heap.stat(RIFFLE_STAT_FULL_CYCLES) > fulls);
}

/* For what has no event to wait on. The limit only ends a hang. */
template <class Condition> void await(Condition holds) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
    while (!holds()) {
        REQUIRE(std::chrono::steady_clock::now() < deadline);
        const riffle::blocking scope;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

#endif
