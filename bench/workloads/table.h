/* The service behind `cache` and `serve`: a large table of entries, and requests that make
 * short-lived garbage, read two entries, and one time in four replace one. */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include <stdbool.h>

#include "harness/latency.h"
#include "harness/random.h"
#include "memory/memory.h"

enum { TABLE_SLOTS = 1000000 };

typedef MEM_REF(struct entry) entry_ref;

/* Holds a plain pointer to an object, so it lives on the stack of the thread that filled it. */
struct table {
    entry_ref *entries;
    uint32_t slots;
    struct random random;
};

struct table table_fill(uint32_t slots, unsigned thread_index);

/* Replaces a random entry. */
void table_replace(struct table *table);

/* Serves `count` requests back to back, and gives their checksum. */
uint64_t table_serve(struct table *table, uint32_t count);

/* How often a request is due, and how the thread passes the time until then. */
struct pace {
    uint64_t interval_ns;
    bool sleeps; /* in a blocking scope; otherwise it spins, and polls */
};

#define SERVE_PACE ((struct pace){.interval_ns = 10000})

/* Serves one request per sample, at a fixed rate. Each is timed from when it was due, so that a
 * stop counts against every request that it held up and not just the one that it hit. */
uint64_t table_serve_paced(struct table *table, struct pace pace, struct latencies latencies);

#endif
