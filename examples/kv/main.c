/* riffle-kv: a key-value server that speaks the Redis protocol, with its data in a Riffle heap.
 *
 * The main thread deals connections out to the workers. It is not attached while it does, so its
 * waits need no blocking scope. */
#include <arpa/inet.h>
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "budget.h"
#include "metrics.h"
#include "store.h"
#include "text.h"
#include "worker.h"

enum { MAX_THREADS = 64, EXIT_USAGE = 2, ACCEPT_RETRY_MS = 50 };

static const char usage[] =
    "Usage: riffle-kv [--port N] [--threads N] [--metrics-port N]\n"
    "A key-value server that speaks the Redis protocol on 127.0.0.1.\n\n"
    "  --port N          the port to listen on; 0 picks a free one (default 6380)\n"
    "  --threads N       event loops, from 1 to 64 (default 4)\n"
    "  --metrics-port N  also serve /metrics for Prometheus on this port; 0 picks one\n"
    "  --help            show this text\n\n"
    "Commands: PING ECHO GET SET DEL INCR MGET MSET DBSIZE FLUSHALL INFO.\n"
    "A key or value may have up to 8 MiB. RIFFLE_MAX_HEAP=256m limits the heap, and\n"
    "RIFFLE_HELP=1 lists the collector's other flags.\n";

struct settings {
    int port, threads;
    int metrics_port; /* -1 for none */
};

/* It skips exit handlers, since libuv's must not run while workers do. */
static _Noreturn __attribute__((format(printf, 2, 3))) void process_fail(int status,
                                                                         const char *format, ...) {
    char message[sizeof(riffle_error)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "riffle-kv: %s\n", message);
    _exit(status);
}

static int option_parse(const char *name, const char *text, int min, int max) {
    long long value = 0;
    if (!integer_parse(text, strlen(text), &value) || value < min || value > max) {
        process_fail(EXIT_USAGE, "%s takes a number from %d to %d, not '%s'", name, min, max, text);
    }
    return (int)value;
}

static struct settings settings_parse(int argc, char **argv) {
    static const struct option options[] = {{"port", required_argument, NULL, 'p'},
                                            {"threads", required_argument, NULL, 't'},
                                            {"metrics-port", required_argument, NULL, 'm'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    struct settings settings = {.port = 6380, .threads = 4, .metrics_port = -1};
    for (int option = 0; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'p') {
            settings.port = option_parse("--port", optarg, 0, UINT16_MAX);
        } else if (option == 't') {
            settings.threads = option_parse("--threads", optarg, 1, MAX_THREADS);
        } else if (option == 'm') {
            settings.metrics_port = option_parse("--metrics-port", optarg, 0, UINT16_MAX);
        } else if (option == 'h') {
            (void)fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        } else {
            process_fail(EXIT_USAGE, "try --help");
        }
    }
    if (optind < argc) {
        process_fail(EXIT_USAGE, "unexpected argument '%s'; try --help", argv[optind]);
    }
    return settings;
}

/* Replaces a `*port` of 0 with the one that the system picked. */
static int listener_open(int *port) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)*port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, (struct sockaddr *)&address, size) || listen(listener, SOMAXCONN) ||
        getsockname(listener, (struct sockaddr *)&address, &size)) {
        process_fail(EXIT_FAILURE, "cannot listen on 127.0.0.1:%d: %s", *port, strerror(errno));
    }
    *port = ntohs(address.sin_port);
    return listener;
}

/* Gives a descriptor that becomes readable on SIGINT or SIGTERM. Later threads inherit the mask. */
static int signals_open(void) {
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &ending, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    if (signals < 0) {
        process_fail(EXIT_FAILURE, "cannot watch for signals: %s", strerror(errno));
    }
    return signals;
}

static riffle_heap *heap_open(void) {
    riffle_error error;
    riffle_heap *heap = riffle_heap_create(NULL, &error);
    if (!heap) {
        process_fail(EXIT_FAILURE, "%s", error.message);
    }
    int status = riffle_attach(heap);
    if (status != 0 || (status = store_init(heap)) != 0) {
        process_fail(EXIT_FAILURE, "cannot set up the table: %s", strerror(status));
    }
    riffle_detach();
    budget_init(heap);
    return heap;
}

static void listener_run(int listener, int signals, struct worker *workers, int count) {
    struct pollfd watched[] = {{.fd = signals, .events = POLLIN},
                               {.fd = listener, .events = POLLIN}};
    for (int next = 0; poll(watched, 2, -1) < 0 || !watched[0].revents;) {
        int connection = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (connection >= 0) {
            worker_give(&workers[next], connection);
            next = (next + 1) % count;
        } else if (errno != EAGAIN && errno != ECONNABORTED) {
            /* Out of descriptors: the connection stays queued, and trying at once would spin. */
            (void)poll(watched, 1, ACCEPT_RETRY_MS);
        }
    }
}

int main(int argc, char **argv) {
    static struct worker workers[MAX_THREADS];
    struct settings settings = settings_parse(argc, argv);
    int signals = signals_open();
    int listener = listener_open(&settings.port);
    int metrics_listener = settings.metrics_port < 0 ? -1 : listener_open(&settings.metrics_port);
    riffle_heap *heap = heap_open();
    for (int i = 0; i < settings.threads; i++) {
        int status = worker_start(&workers[i], heap);
        if (status != 0) {
            process_fail(EXIT_FAILURE, "cannot start a thread: %s", strerror(status));
        }
    }
    printf("riffle-kv: listening on 127.0.0.1:%d\n", settings.port);
    struct metrics metrics;
    if (metrics_listener >= 0) {
        int status = metrics_start(&metrics, heap, metrics_listener);
        if (status != 0) {
            process_fail(EXIT_FAILURE, "cannot start a thread: %s", strerror(status));
        }
        printf("riffle-kv: metrics at http://127.0.0.1:%d/metrics\n", settings.metrics_port);
    }
    (void)fflush(stdout);

    listener_run(listener, signals, workers, settings.threads);

    close(listener);
    if (metrics_listener >= 0) {
        metrics_stop(&metrics);
    }
    for (int i = 0; i < settings.threads; i++) {
        worker_stop(&workers[i]);
    }
    riffle_heap_destroy(heap);
    return EXIT_SUCCESS;
}
