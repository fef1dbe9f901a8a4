/* riffle-demo: a service whose heap is compacted beside it, is then overloaded, and recovers. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"
#include "service.h"

enum { NORMAL, OVERLOAD, RECOVERY, PHASES };
enum { EXIT_USAGE = 2, TICK_NS = 50 * 1000 * 1000 };

/* How long a phase may overrun on a slow machine, while it has not yet shown what it is for. */
#define PATIENCE_SECONDS 60.0

static const char usage[] =
    "Usage: riffle-demo [--seconds N]\n"
    "Runs a service in a Riffle heap for about N seconds (default 10), overloads the heap,\n"
    "and checks the data. RIFFLE_LOG=stderr shows the collector's side.\n";

static bool normal_is_shown(struct sample phase) {
    return phase.concurrent > 0 && phase.moved > 0;
}

/* The cycle that clears the dropped data away belongs to the overload too. */
static bool overload_is_shown(struct sample phase) {
    return !service_is_leaking() && phase.used < phase.limit / 4 * 3;
}

static bool recovery_is_shown(struct sample phase) {
    return phase.concurrent > 1; /* the first may have begun during the overload */
}

static const struct phase {
    const char *name, *story;
    double share; /* of the time asked for */
    bool (*is_shown)(struct sample);
} phases[PHASES] = {
    {"Normal", "objects are moved while the threads use them", 0.8, normal_is_shown},
    {"Overload", "the threads leak until allocation gives NULL, then drop the leak", 0,
     overload_is_shown},
    {"Recovery", "the same heap, back to concurrent cycles", 0.2, recovery_is_shown},
};

/* Takes over from the sample in `*now`, and leaves its last one there. */
static struct sample phase_run(const struct phase *phase, riffle_heap *heap, double seconds,
                               struct sample *now) {
    struct sample before = *now;
    struct sample result;
    double length = seconds * phase->share;
    report_phase(phase->name, phase->story);
    for (bool over = false; !over;) {
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
        *now = sample_take(heap);
        result = sample_since(*now, before);
        over = result.seconds >= length + (phase->is_shown(result) ? 0 : PATIENCE_SECONDS);
        report_status(*now, before, over);
    }
    return result;
}

static bool claim_report(bool holds, const char *claim) {
    printf("%-7s%s\n", holds ? "ok" : "FAILED", claim);
    return holds;
}

static bool results_report(const struct sample results[PHASES], uint64_t faults) {
    report_summary_heading();
    for (int i = 0; i < PHASES; i++) {
        report_summary(phases[i].name, results[i]);
    }
    putchar('\n');
    bool good = claim_report(normal_is_shown(results[NORMAL]), "objects moved while threads ran");
    good &= claim_report(results[OVERLOAD].degenerated > 0, "under overload a cycle degenerated");
    good &= claim_report(results[OVERLOAD].full > 0 && service_refusals() > 0,
                         "a full GC ran before allocation gave NULL");
    good &= claim_report(recovery_is_shown(results[RECOVERY]), "concurrent cycles resumed");
    good &= claim_report(faults == 0, "every response and every session held the right data");
    return good;
}

static double arguments_parse(int argc, char **argv) {
    if (argc == 1) {
        return 10;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        (void)fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    }
    const char *text = argc == 3 && strcmp(argv[1], "--seconds") == 0 ? argv[2] : NULL;
    if (argc == 2 && strncmp(argv[1], "--seconds=", strlen("--seconds=")) == 0) {
        text = argv[1] + strlen("--seconds=");
    }
    if (!text) {
        (void)fputs(usage, stderr);
        exit(EXIT_USAGE);
    }
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0 && seconds <= 86400)) {
        (void)fprintf(
            stderr, "riffle-demo: --seconds takes a number above 0, up to 86400, not '%s'\n", text);
        exit(EXIT_USAGE);
    }
    return seconds;
}

/* This thread only watches, so it stays unattached and may sleep as it likes. */
int main(int argc, char **argv) {
    double seconds = arguments_parse(argc, argv);
    riffle_error error;
    riffle_heap *heap = riffle_heap_create("max_heap=192m", &error);
    if (!heap) {
        (void)fprintf(stderr, "riffle-demo: %s\n", error.message);
        return EXIT_FAILURE;
    }
    struct sample now = sample_take(heap);
    int status = service_start(heap);
    if (status != 0) {
        (void)fprintf(stderr, "riffle-demo: cannot start the service: %s\n", strerror(status));
        return EXIT_FAILURE;
    }
    printf("%d threads serve requests on %d shared sessions in a heap of %" PRIu64 " MB.\n",
           SERVICE_THREADS, SERVICE_SESSIONS, now.limit >> 20);

    struct sample results[PHASES];
    results[NORMAL] = phase_run(&phases[NORMAL], heap, seconds, &now);
    service_start_leak();
    results[OVERLOAD] = phase_run(&phases[OVERLOAD], heap, seconds, &now);
    results[RECOVERY] = phase_run(&phases[RECOVERY], heap, seconds, &now);

    bool good = results_report(results, service_finish());
    printf("Only degenerated and full collections pause. The longest handshake held one thread for "
           "%.3f ms.\n",
           (double)riffle_stat(heap, RIFFLE_STAT_MAX_HANDSHAKE_NS) / 1e6);
    riffle_heap_destroy(heap);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
