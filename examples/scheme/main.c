/* riffle-scheme: the command line, the heap, and a precise thread for each run of the program. */
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "eval.h"
#include "frame.h"
#include "primitives.h"
#include "printer.h"
#include "reader.h"
#include "scope.h"
#include "symbol.h"

enum { MAX_THREADS = 256, MAX_STACK_MB = 65536, MB = 1 << 20, EXIT_USAGE = 2 };

/* Below the deepest recursion: room for the collector's slow paths, stdio and thread-local data. */
enum { STACK_RESERVE = 2 * MB };

static const char usage[] =
    "usage: riffle-scheme [--threads N] [--stack MB] FILE\n"
    "Runs a Scheme program on a Riffle heap.\n"
    "\n"
    "  --threads N  run it on N threads at once (default 1). They share the heap and the\n"
    "               symbols, but no variables. Their outputs are printed in turn at the end.\n"
    "  --stack MB   each thread's room for recursion (default 512)\n"
    "  --help       print this\n"
    "\n"
    "RIFFLE_MAX_HEAP and the other flags apply; RIFFLE_HELP=1 lists them.\n";

/* Written before any thread starts. */
static struct {
    long threads, stack_mb;
    const char *path;
    char *text;
    riffle_heap *heap;
} job = {.threads = 1, .stack_mb = 512};

struct run {
    pthread_t thread;
    FILE *out;
    char *output; /* what `out` has gathered, unless it is stdout */
    size_t output_size;
    bool ok;
    struct error error;
};

static _Noreturn __attribute__((format(printf, 2, 3))) void process_fail(int status,
                                                                         const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("riffle-scheme: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

static long option_number(const char *name, long max) {
    char *end = NULL;
    long n = strtol(optarg, &end, 10);
    if (*end || n < 1 || n > max) {
        process_fail(EXIT_USAGE, "%s takes a number from 1 to %ld, not '%s'", name, max, optarg);
    }
    return n;
}

static void options_parse(int argc, char **argv) {
    static const struct option options[] = {{"threads", required_argument, NULL, 't'},
                                            {"stack", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 't') {
            job.threads = option_number("--threads", MAX_THREADS);
        } else if (option == 's') {
            job.stack_mb = option_number("--stack", MAX_STACK_MB);
        } else {
            (void)fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (optind != argc - 1) {
        process_fail(EXIT_USAGE, "expected one FILE; see --help");
    }
    job.path = argv[optind];
}

static char *file_read(const char *path) {
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "r");
    ssize_t size = file ? getdelim(&text, &capacity, '\0', file) : -1;
    if (!file || !feof(file)) {
        process_fail(EXIT_FAILURE, "cannot read %s: %s", path,
                     size > 0 ? "it is not text" : strerror(errno));
    }
    (void)fclose(file);
    if (size < 0) {
        free(text);
        return NULL;
    }
    return text;
}

/* Runs `text` in a new scope inside `outer`, and gives that scope. */
static value text_run(const char *text, value outer) {
    FRAME(scope, forms){outer, NIL};
    v->scope = scope_new(v->scope);
    for (v->forms = program_read(text); v->forms != NIL; v->forms = pair_cdr(v->forms)) {
        error_state.line = integer_get(pair_car(pair_car(v->forms)));
        expression_eval(pair_cdr(pair_car(v->forms)), v->scope);
    }
    return v->scope;
}

static void program_run(void *text) {
    text_run(text ? text : "", text_run(prelude_text, NIL));
}

/* Runs `body` as a precise thread with a value stack. Gives whether it ended without an error. */
static bool interpreter_run(void (*body)(void *), void *argument) {
    value *bottom = stack_top = malloc(job.stack_mb * MB + STACK_RESERVE);
    int status = bottom ? riffle_attach_precise(job.heap) : ENOMEM;
    if (status != 0) {
        process_fail(EXIT_FAILURE, "cannot attach a thread: %s", strerror(status));
    }
    riffle_value_stack values;
    riffle_frame_push_tagged_stack(&values, bottom, &stack_top, 1, 0);
    stack_allow(job.stack_mb * MB);
    bool ok = error_catch(body, argument);
    riffle_frame_pop(&values.frame);
    riffle_detach();
    free(bottom);
    return ok;
}

static void *thread_main(void *argument) {
    struct run *run = argument;
    printer_output = run->out;
    run->ok = interpreter_run(program_run, job.text);
    run->error = error_state;
    return NULL;
}

static void builtins_install(void *unused) {
    (void)unused;
    symbol_table_create();
    symbol_table_reserve(eval_builtins);
    symbol_table_reserve(primitive_builtins);
}

static void heap_open(void) {
    riffle_error error;
    job.heap = riffle_heap_create(NULL, &error);
    if (!job.heap) {
        process_fail(EXIT_FAILURE, "%s", error.message);
    }
    if (!interpreter_run(builtins_install, NULL)) {
        process_fail(EXIT_FAILURE, "out of memory");
    }
}

static void run_start(struct run *run) {
    run->out = job.threads == 1 ? stdout : open_memstream(&run->output, &run->output_size);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, job.stack_mb * MB + STACK_RESERVE);
    int status = run->out ? pthread_create(&run->thread, &attributes, thread_main, run) : errno;
    if (status != 0) {
        process_fail(EXIT_FAILURE, "cannot start a thread with a --stack of %ld MB: %s",
                     job.stack_mb, strerror(status));
    }
    pthread_attr_destroy(&attributes);
}

static bool run_finish(struct run *run) {
    pthread_join(run->thread, NULL);
    if (run->out != stdout) {
        (void)fclose(run->out);
        (void)fwrite(run->output, 1, run->output_size, stdout);
        free(run->output);
    }
    bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (!run->ok) {
        (void)fprintf(stderr, "%s:%ld: %s\n", job.path, run->error.line, run->error.message);
    } else if (!written) {
        (void)fputs("riffle-scheme: cannot write the output\n", stderr);
    }
    return run->ok && written;
}

int main(int argc, char **argv) {
    static struct run runs[MAX_THREADS];
    options_parse(argc, argv);
    job.text = file_read(job.path);
    heap_open();
    for (long i = 0; i < job.threads; i++) {
        run_start(&runs[i]);
    }
    bool ok = true;
    for (long i = 0; i < job.threads; i++) {
        ok &= run_finish(&runs[i]);
    }
    riffle_heap_destroy(job.heap);
    free(job.text);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
