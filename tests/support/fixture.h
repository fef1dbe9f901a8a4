/* What every test needs: cmocka, a heap, threads, child processes and seeds. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "api/heap.h"
#include "base/report.h"
#include "os/clock.h"
#include "os/sanitizers.h"

#if defined(__SANITIZE_ADDRESS__) || UNDER_THREAD_SANITIZER
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED __has_feature(address_sanitizer)
#else
#define SANITIZED 0
#endif

/* Under qemu, whose own memory counts in the RSS, and whose own locks put threads to sleep. */
#ifndef EMULATED
#define EMULATED 0
#endif

/* cmocka's assertions work on the main thread of the main process only. This works anywhere. */
#define REQUIRE(condition) CHECK(condition, "%s:%d: %s", __FILE__, __LINE__, #condition)

/* For waits on what must happen. It is far beyond any honest delay, and only ends a hang. */
#define HANG (60 * SECOND)

struct node {
    RIFFLE_REF(struct node) next;
    RIFFLE_REF(void) other;
    long value;
};
RIFFLE_DECLARE_TYPE(node_type, struct node);
typedef RIFFLE_REF(struct node) node_slot;
typedef RIFFLE_REF(void) any_slot;

struct node *node_new(long value, struct node *next);

/* A list of the values count - 1 down to 0, and whether a list is that. */
struct node *list_new(long count);
bool list_is_whole(struct node *list, long count);

/* Allocates `bytes` that nothing keeps, filled so that they show where they are mistaken for live.
 */
void garbage_make(size_t bytes);

/* A heap that ignores the environment, with the caller attached. */
riffle_heap *heap_new(const char *format, ...) PRINTF_LIKE(1);

/* Asserts how many collections of each kind have run. */
#define assert_collections(heap, concurrent, degenerated, full)                                    \
    do {                                                                                           \
        assert_int_equal(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES), concurrent);            \
        assert_int_equal(riffle_stat(heap, RIFFLE_STAT_DEGENERATED_CYCLES), degenerated);          \
        assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), full);                        \
    } while (0)

/* Collects with the caller detached, so that no stale word on its stack keeps or pins anything. */
void collect_detached(riffle_heap *heap, riffle_collection kind);

/* Zeroes the dead part of the caller's stack, and the stale pointers that calls have left there. */
void stack_scrub(void);

/* Keeps the caller busy with loads until it is no longer watched. */
void watch_outlast(void);

/* What an allocation does that has found no room, whether or not there is some. */
enum demand_state demand_room(riffle_heap *heap);

pthread_t thread_start(void *(*run)(void *), void *argument);

/* Both wait inside a blocking scope. */
void *thread_join(pthread_t thread);
void nap(uint64_t duration);

/* Waits until `condition` holds, for things that have no event to wait on. */
#define AWAIT(condition)                                                                           \
    for (uint64_t deadline_ = clock_now() + HANG; !(condition); nap(MILLISECOND))                  \
    CHECK(clock_now() < deadline_, "%s:%d: waited in vain for %s", __FILE__, __LINE__, #condition)

struct outcome {
    int status; /* the exit code, or 128 + the signal */
    char errors[16384];
};

/* Runs `body` in a forked child, and collects what it writes to stderr. */
struct outcome in_child(void (*body)(void));

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part)) {                                                                 \
            fail_msg("expected \"%s\" in: %s", part, text);                                        \
        }                                                                                          \
    } while (0)

/* From TEST_SEED, or else from the clock. Printed once. */
uint64_t test_seed(void);

static inline uint64_t random_below(uint64_t *state, uint64_t bound) {
    *state += UINT64_C(0x9e3779b97f4a7c15);
    return bits_mix(*state) % bound;
}

/* A figure from /proc/self/status: "Threads", or in bytes "VmRSS" and the like. */
size_t process_status(const char *name);
size_t process_mappings(void);

#endif
