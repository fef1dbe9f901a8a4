/* Text on its way to a buffer, a stream or a sink. Numbers are written from integers, so that the
 * host's locale cannot turn a point into a comma. After a failed write the rest is dropped. */
#ifndef INSPECT_OUTPUT_H
#define INSPECT_OUTPUT_H

#include <stdio.h>

#include "base/sink.h"

/* With neither a stream nor a sink, what does not fit in the buffer is only counted. */
struct output {
    char *buffer;
    size_t size;
    FILE *stream;
    struct sink *sink;

    size_t filled; /* in the buffer */
    size_t total;  /* ever written */
    int status;    /* 0, or the errno value of the first failure */
};

#define OUTPUT_INTO(array) ((struct output){.buffer = (array), .size = sizeof(array)})

void output_bytes(struct output *output, const char *bytes, size_t length);
void output_text(struct output *output, const char *text);
void output_number(struct output *output, uint64_t number);

/* For at most 500 bytes. */
void output_printf(struct output *output, const char *format, ...) PRINTF_LIKE(2);

/* A user's text in double quotes, with JSON's escapes, and U+FFFD for each byte that is not UTF-8.
 * With `ascii`, letters beyond ASCII are escaped too. */
void output_quoted(struct output *output, const char *text, bool ascii);

/* Passes on what the buffer holds, and gives `status`. */
int output_flush(struct output *output);

/* A time in `unit`, rounded to three decimals. */
struct decimal {
    char text[32];
};
struct decimal decimal_of(uint64_t ns, uint64_t unit);

#endif
