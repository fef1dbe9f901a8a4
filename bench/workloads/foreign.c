/* foreign: the latency of the service of `serve`, beside a thread that never announces its calls.
 *
 * That thread is attached. With no blocking scope and no poll, it compresses 8 MB with zlib, runs a
 * query in SQLite and sleeps for 200 ms, over and over. zlib reads and writes arrays of the heap
 * under test, and every result is checked.
 *
 * The service warms up with 600,000 requests, then times 250,000, of which one is due every 40 us.
 * It sleeps between them, so it and a collector fit on one core and leave another to that thread.
 * The checksum is the service's. */
#include <sqlite3.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <zlib.h>

#include "harness/report.h"
#include "harness/threads.h"
#include "harness/workload.h"
#include "workloads/table.h"

enum { ROWS = 2000000, SLEEP_NS = 200000000 };
#define FOREIGN_PACE ((struct pace){.interval_ns = 40000, .sleeps = true})

static pthread_barrier_t both_ready;
static atomic_bool finished;

/* Letters at random, which take zlib longer than real text does. */
static unsigned char *text_create(size_t size) {
    unsigned char *text = mem_new_huge_bytes(size);
    struct random random = random_for_thread(1);
    for (size_t i = 0; i < size; i++) {
        text[i] = (unsigned char)('a' + random_next(&random) % 26);
        mem_poll();
    }
    return text;
}

static void call_zlib(const unsigned char *text, size_t size, unsigned char *packed,
                      unsigned char *unpacked) {
    uLongf packed_size = compressBound(size);
    uLongf unpacked_size = size;
    memset(unpacked, 0, size);
    if (compress(packed, &packed_size, text, size) != Z_OK ||
        uncompress(unpacked, &unpacked_size, packed, packed_size) != Z_OK ||
        unpacked_size != size || memcmp(unpacked, text, size) != 0) {
        system_fail("zlib did not give the text back");
    }
}

static void call_sqlite(sqlite3 *database, int64_t rows) {
    static const char sum_to_n[] = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n "
                                   "WHERE i < ?) SELECT sum(i) FROM n";
    sqlite3_stmt *query = NULL;
    if (sqlite3_prepare_v2(database, sum_to_n, -1, &query, NULL) != SQLITE_OK ||
        sqlite3_bind_int64(query, 1, rows) != SQLITE_OK || sqlite3_step(query) != SQLITE_ROW ||
        sqlite3_column_int64(query, 0) != rows * (rows + 1) / 2) {
        system_fail("SQLite did not give the sum");
    }
    sqlite3_finalize(query);
}

/* A real program allocates between such calls, and that is a safepoint. So each call makes the
 * thread late anew. */
static void allocate_a_little(void) {
    mem_free_array(filled(64, 0));
}

/* Gives the number of rounds. */
static uint64_t call_foreign_code(const void *argument, unsigned index) {
    (void)index;
    const struct config *config = argument;
    size_t size = config_objects(config, 8.0 * MB);
    unsigned char *text = text_create(size);
    unsigned char *packed = mem_new_huge_bytes(compressBound(size));
    unsigned char *unpacked = mem_new_huge_bytes(size);
    sqlite3 *database = NULL;
    if (sqlite3_open(":memory:", &database) != SQLITE_OK) {
        system_fail("cannot open a database");
    }
    threads_meet(&both_ready);
    threads_meet(&both_ready); /* the service has warmed up */
    uint64_t rounds = 0;
    for (; !finished; rounds++) {
        allocate_a_little();
        call_zlib(text, size, packed, unpacked);
        allocate_a_little();
        call_sqlite(database, config_objects(config, ROWS));
        allocate_a_little();
        system_sleep_until(system_now_ns() + config_objects(config, SLEEP_NS));
    }
    sqlite3_close(database);
    return rounds;
}

static uint64_t foreign_run(const struct config *config) {
    struct latencies latencies = latencies_create(config_operations(config, 250000));
    system_check(pthread_barrier_init(&both_ready, NULL, 2), "pthread_barrier_init");
    struct thread neighbour;
    thread_start(&neighbour, call_foreign_code, config, 1);
    /* Its large arrays come first, because Boehm finds no room for them in a used heap. */
    threads_meet(&both_ready);
    struct table table = table_fill(config_objects(config, TABLE_SLOTS), 0);
    uint64_t sum = table_serve(&table, config_operations(config, 600000));

    /* By default the kernel may end a sleep 50 us late. */
    if (prctl(PR_SET_TIMERSLACK, 1UL) != 0) {
        system_fail("cannot set the timer slack");
    }
    threads_meet(&both_ready);
    uint64_t collections = mem_collections();
    sum += table_serve_paced(&table, FOREIGN_PACE, latencies);
    report_add("timed_collections", (double)(mem_collections() - collections));
    finished = true;
    report_add("foreign_rounds", (double)thread_join(&neighbour));
    report_add_latencies(latencies);
    return sum;
}

const struct workload foreign_workload = {"foreign", 1024, 1, foreign_run};
