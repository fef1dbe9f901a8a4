#include "printer.h"

#include <limits.h>
#include <stdlib.h>

#include "error.h"
#include "frame.h"
#include "symbol.h"

_Thread_local FILE *printer_output;

static void text_print(struct printer *printer, const char *text) {
    (void)fputs(text, printer->out);
}

static void string_quote(struct printer *printer, const char *text) {
    text_print(printer, "\"");
    for (; *text; text++) {
        text_print(printer, *text == '"'    ? "\\\""
                            : *text == '\\' ? "\\\\"
                            : *text == '\n' ? "\\n"
                                            : (char[]){*text, 0});
    }
    text_print(printer, "\"");
}

static bool list_print(struct printer *printer, value list) {
    FRAME(rest){list};
    if (list_measure(v->rest) == LIST_CIRCULAR) {
        return false;
    }
    for (const char *gap = "("; value_is_pair(v->rest); gap = " ") {
        text_print(printer, gap);
        if (!value_print(printer, pair_car(v->rest))) {
            return false;
        }
        v->rest = pair_cdr(v->rest);
    }
    if (v->rest != NIL) {
        text_print(printer, " . ");
        if (!value_print(printer, v->rest)) {
            return false;
        }
    }
    text_print(printer, ")");
    return true;
}

static bool vector_print(struct printer *printer, value vector) {
    FRAME(vector){vector};
    text_print(printer, "#(");
    for (size_t i = 0; i < riffle_length(value_address(v->vector)); i++) {
        text_print(printer, i ? " " : "");
        riffle_poll();
        if (!value_print(printer, riffle_load_word((value_slot *)v->vector + i))) {
            return false;
        }
    }
    text_print(printer, ")");
    return true;
}

bool value_print(struct printer *printer, value x) {
    if (printer->budget-- <= 0 || stack_is_full()) {
        return false;
    }
    if (value_is_pair(x)) {
        return list_print(printer, x);
    }
    if (value_is(x, &vector_type)) {
        return vector_print(printer, x);
    }
    if (value_is_integer(x)) {
        (void)fprintf(printer->out, "%ld", integer_get(x));
    } else if (value_is(x, riffle_bytes_type())) {
        (printer->quoted ? string_quote : text_print)(printer, string_get(x));
    } else if (value_is_symbol(x)) {
        text_print(printer, symbol_name(x));
    } else {
        text_print(printer, x == NIL           ? "()"
                            : x == TRUE        ? "#t"
                            : x == FALSE       ? "#f"
                            : x == UNSPECIFIED ? "#<unspecified>"
                                               : "#<procedure>");
    }
    return true;
}

void value_display(value x, bool quoted) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        error_raise(NONE, "out of memory");
    }
    bool whole = value_print(&(struct printer){out, quoted, LONG_MAX}, x);
    bool written = fclose(out) == 0;
    if (whole && written) {
        riffle_blocking_begin(); /* a pipe may be full */
        written = fwrite(text, 1, size, printer_output) == size;
        riffle_blocking_end();
    }
    free(text);
    if (!whole || !written) {
        error_raise(NONE, whole ? "cannot write the output" : "the value is circular or too deep");
    }
}
