#include "os/event.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"

static int futex_clock(const struct ck_ec_ops *ops, struct timespec *now) {
    (void)ops;
    return clock_gettime(CLOCK_MONOTONIC, now);
}

/* The kit offers ever longer deadlines, to cover a wake-up that its single-producer mode can lose.
 * This mode loses none, so the caller's own deadline serves, and an idle thread stays asleep. */
static void futex_sleep(const struct ck_ec_wait_state *state, const uint32_t *address,
                        uint32_t expected, const struct timespec *backoff) {
    (void)backoff;
    int saved_errno = errno;
    syscall(SYS_futex, address, FUTEX_WAIT_BITSET_PRIVATE, expected, state->data, NULL,
            FUTEX_BITSET_MATCH_ANY);
    errno = saved_errno;
}

static void futex_wake(const struct ck_ec_ops *ops, const uint32_t *address) {
    (void)ops;
    syscall(SYS_futex, address, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static const struct ck_ec_ops futex_ops = {
    .gettime = futex_clock, .wait32 = futex_sleep, .wake32 = futex_wake, .busy_loop_iter = 1};
static const struct ck_ec_mode futex_mode = {.ops = &futex_ops, .single_producer = false};

uint32_t event_value(const struct event *event) {
    return ck_ec32_value(&event->count);
}

void event_signal(struct event *event) {
    /* The kit orders only earlier stores, and in assembly that ThreadSanitizer cannot see. */
    FETCH_ADD(&event->count.counter, 0, RELEASE);
    ck_ec32_inc(&event->count, &futex_mode);
}

bool event_wait(struct event *event, uint32_t seen, uint64_t deadline) {
    struct timespec time = {(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
    struct timespec *until = deadline == NEVER ? NULL : &time;
    (void)ck_ec32_wait_pred(&event->count, &futex_mode, seen, NULL, until, until);
    return event_value(event) != seen;
}

void event_sleep_until(uint64_t deadline) {
    struct event nobody = {0};
    (void)event_wait(&nobody, 0, deadline);
}

void event_spin(const struct event *event, uint32_t seen, uint64_t duration) {
    uint64_t deadline = clock_now() + duration;
    while (event_value(event) == seen && clock_now() < deadline) {
        ck_pr_stall();
    }
}
