/* Clocks, memory figures and ways to give up. */
#ifndef BENCH_SYSTEM_H
#define BENCH_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

#define MB ((size_t)1048576)

uint64_t system_now_ns(void);
double system_seconds_since(uint64_t start_ns);

/* Sleeps on after a signal. It opens no blocking scope. */
void system_sleep_until(uint64_t due_ns);

/* User and system time of all threads so far. */
double system_cpu_seconds(void);

double system_rss_mb(void);
double system_peak_rss_mb(void);

__attribute__((noreturn)) void system_fail(const char *message);

/* Fails unless `error`, the errno value that `call` gave, is 0. */
void system_check(int error, const char *call);

/* Exits with the status by which the driver tells a budget that is too small from a crash. */
__attribute__((cold, noreturn)) void system_out_of_memory(void);

#endif
