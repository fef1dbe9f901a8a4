#include "base/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/task.h"

void report_make_printable(char *text) {
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == 0x7f) {
            *text = '?';
        }
    }
}

bool report_error(riffle_error *error, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
        report_make_printable(error->message);
    }
    return false;
}

/* Bypasses stdio's lock on stderr, which a stopped thread may hold. */
__attribute__((format(printf, 2, 0))) static void report_line(const char *level, const char *format,
                                                              va_list arguments) {
    TASK_DEFER_CANCELLING();
    char text[1024];
    (void)vsnprintf(text, sizeof text, format, arguments);
    report_make_printable(text);
    (void)dprintf(STDERR_FILENO, "riffle: %s: %s\n", level, text);
}

void report_warning(const char *format, ...) {
    int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    report_line("warning", format, arguments);
    va_end(arguments);
    errno = saved_errno;
}

void report_fatal(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report_line("fatal", format, arguments);
    va_end(arguments);
    abort();
}
