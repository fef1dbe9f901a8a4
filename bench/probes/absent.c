/* Threads that wait outside blocking scopes. Each probe has a twin, NAME-scoped, that uses them.
 *
 * connections: 200 threads serve requests on a shared table of 100 MB, and each waits in `read` for
 * its next. The busiest gets 1,500 a second, and the idlest one in twenty seconds. Every 50 ms one
 * of them ends, and a new one takes its place. They block every signal, so none can help.
 *
 * bursts: the same with a third of the reads, each of which brings up to 16 requests. So the
 * threads do little but allocate and load, which is what watching slows down.
 *
 * joiner: the main thread loads 500 MB, and waits in `pthread_join` while two workers replace that
 * data over and over for a minute. It reports the RSS at the end. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "harness/threads.h"
#include "probes/probe.h"

enum { CONNECTIONS = 200, TICKS = 15000, TICK_NS = 1000000, READS_PER_TICK = 30 };
enum { TICKS_PER_TURNOVER = 50, LONGEST_BURST = 16, WORKERS = 2 };

static bool scoped, bursting;
static riffle_handle *entries;
static uint32_t slots;

static struct table table_join(unsigned index) {
    return (struct table){riffle_handle_get(entries), slots, random_for_thread(index)};
}

static void table_share(const struct config *config, double megabytes) {
    slots = config_objects(config, SLOTS_IN_400_MB * megabytes / 400);
    entries = riffle_handle_new(table_fill(slots, 0).entries);
}

struct connection {
    struct thread thread;
    int ends[2];
};

/* A byte is the size of a batch, and the end of the pipe ends the thread. */
static uint64_t connection_serve(const void *argument, unsigned index) {
    const struct connection *connection = argument;
    for (struct table table = table_join(index);;) {
        unsigned char batch = 0;
        ssize_t count = scoped ? RIFFLE_BLOCKING(read(connection->ends[0], &batch, 1))
                               : read(connection->ends[0], &batch, 1);
        if (count == 0) {
            return 0;
        }
        (void)table_serve(&table, batch);
    }
}

static void connection_open(struct connection *connection, unsigned index) {
    system_check(pipe(connection->ends) ? errno : 0, "pipe");
    thread_start(&connection->thread, connection_serve, connection, index);
}

static void connection_close(struct connection *connection) {
    close(connection->ends[1]);
    thread_join(&connection->thread);
    close(connection->ends[0]);
}

/* Each connection gets 5% less of the work than the one before. */
static unsigned connection_pick(struct random *random) {
    unsigned index = 0;
    while (random_next(random) % 20) {
        index++;
    }
    return index % CONNECTIONS;
}

static uint64_t connections_run(const struct config *config) {
    static struct connection connections[CONNECTIONS];
    table_share(config, 100);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    unsigned opened = 0;
    for (; opened < CONNECTIONS; opened++) {
        connection_open(&connections[opened], opened);
    }
    struct random random = random_for_thread(0);
    riffle_blocking_begin();
    uint64_t start = system_now_ns();
    for (uint64_t tick = 1, ticks = config_operations(config, TICKS); tick <= ticks; tick++) {
        for (int i = 0; i < (bursting ? READS_PER_TICK / 3 : READS_PER_TICK); i++) {
            unsigned char batch =
                (unsigned char)(1 + random_next(&random) % (bursting ? LONGEST_BURST : 1));
            int to = connections[connection_pick(&random)].ends[1];
            system_check(write(to, &batch, 1) == 1 ? 0 : errno, "write");
        }
        if (tick % TICKS_PER_TURNOVER == 0) {
            struct connection *leaver = &connections[random_next(&random) % CONNECTIONS];
            connection_close(leaver);
            connection_open(leaver, opened++);
        }
        system_sleep_until(start + tick * TICK_NS);
    }
    for (size_t i = 0; i < CONNECTIONS; i++) {
        connection_close(&connections[i]);
    }
    riffle_blocking_end();
    return 0;
}

static uint64_t entries_replace(const void *due, unsigned index) {
    struct table table = table_join(index);
    while (system_now_ns() < *(const uint64_t *)due) {
        for (int i = 0; i < 1000; i++) {
            table_replace(&table);
        }
    }
    return 0;
}

static uint64_t joiner_run(const struct config *config) {
    table_share(config, 500);
    uint64_t due = system_now_ns() + (uint64_t)(config->work * 60e9);
    struct thread workers[WORKERS];
    for (unsigned i = 0; i < WORKERS; i++) {
        thread_start(&workers[i], entries_replace, &due, i + 1);
    }
    for (size_t i = 0; i < WORKERS; i++) {
        system_check(scoped ? RIFFLE_BLOCKING(pthread_join(workers[i].id, NULL))
                            : pthread_join(workers[i].id, NULL),
                     "pthread_join");
    }
    report_add("end_rss_mb", system_rss_mb());
    return 0;
}

static uint64_t connections_scoped_run(const struct config *config) {
    scoped = true;
    return connections_run(config);
}

static uint64_t bursts_run(const struct config *config) {
    bursting = true;
    return connections_run(config);
}

static uint64_t bursts_scoped_run(const struct config *config) {
    scoped = true;
    return bursts_run(config);
}

static uint64_t joiner_scoped_run(const struct config *config) {
    scoped = true;
    return joiner_run(config);
}

const struct workload connections_probe = {"connections", 0, 1, connections_run};
const struct workload connections_scoped_probe = {"connections-scoped", 0, 1,
                                                  connections_scoped_run};
const struct workload bursts_probe = {"bursts", 0, 1, bursts_run};
const struct workload bursts_scoped_probe = {"bursts-scoped", 0, 1, bursts_scoped_run};
const struct workload joiner_probe = {"joiner", 0, 1, joiner_run};
const struct workload joiner_scoped_probe = {"joiner-scoped", 0, 1, joiner_scoped_run};
