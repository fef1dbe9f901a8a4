#include "harness/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* What HotSpot uses for -XX:+ExitOnOutOfMemoryError. */
enum { EXIT_OUT_OF_MEMORY = 3 };

static uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t system_now_ns(void) {
    return clock_ns(CLOCK_MONOTONIC);
}

double system_seconds_since(uint64_t start_ns) {
    return (double)(system_now_ns() - start_ns) / 1e9;
}

void system_sleep_until(uint64_t due_ns) {
    struct timespec due = {(time_t)(due_ns / 1000000000U), (long)(due_ns % 1000000000U)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR) {
    }
}

double system_cpu_seconds(void) {
    return (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e9;
}

static double status_mb(const char *label) {
    FILE *status = fopen("/proc/self/status", "re");
    if (!status) {
        system_fail("cannot read /proc/self/status");
    }
    double kb = 0;
    char line[256];
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, label, strlen(label)) == 0) {
            kb = strtod(line + strlen(label), NULL);
            break;
        }
    }
    (void)fclose(status);
    return kb / 1024;
}

double system_rss_mb(void) {
    return status_mb("VmRSS:");
}

double system_peak_rss_mb(void) {
    return status_mb("VmHWM:");
}

void system_fail(const char *message) {
    (void)fprintf(stderr, "bench: %s\n", message);
    _Exit(EXIT_FAILURE);
}

void system_check(int error, const char *call) {
    if (error != 0) {
        (void)fprintf(stderr, "bench: %s: %s\n", call, strerror(error));
        _Exit(EXIT_FAILURE);
    }
}

void system_out_of_memory(void) {
    (void)fputs("bench: out of memory\n", stderr);
    _Exit(EXIT_OUT_OF_MEMORY);
}
