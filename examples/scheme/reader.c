/* Each function takes a cursor into the text and moves it past what it reads. */
#include "reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "error.h"
#include "frame.h"
#include "symbol.h"

static value datum_read(const char **at);

/* Gives the next character that matters. */
static char blanks_skip(const char **at) {
    for (;; ++*at) {
        if (**at == ';') {
            *at += strcspn(*at, "\n");
        }
        if (!isspace((unsigned char)**at)) {
            return **at;
        }
        error_state.line += **at == '\n';
    }
}

static size_t token_size(const char *text) {
    return strcspn(text, " \t\n\v\f\r()\";'");
}

static _Noreturn void syntax_fail(long line, const char *problem) {
    error_state.line = line;
    error_raise(NONE, "syntax error: %s", problem);
}

static value list_read(const char **at) {
    FRAME(first, last){NIL, NIL};
    long line = error_state.line;
    for (++*at; blanks_skip(at) != ')';) {
        if (!**at) {
            syntax_fail(line, "this ( is never closed");
        }
        if (**at == '.' && token_size(*at) == 1 && v->first != NIL) {
            ++*at;
            value tail = datum_read(at);
            pair_set_cdr(v->last, tail);
            if (blanks_skip(at) != ')') {
                syntax_fail(error_state.line, "expected ) after a dotted tail");
            }
        } else {
            list_append(&v->first, &v->last, datum_read(at));
        }
    }
    ++*at;
    return v->first;
}

static value string_read(const char **at) {
    static const char escapes[] = "nt\\\"", meanings[] = "\n\t\\\"";
    size_t size = 0;
    for (const char *c = ++*at; *c != '"'; c++, size++) {
        c += *c == '\\';
        if (!*c) {
            syntax_fail(error_state.line, "this string is never closed");
        }
    }
    char *string = allocation_check(riffle_new_bytes(size + 1));
    for (size_t i = 0; i < size; i++, ++*at) {
        error_state.line += **at == '\n';
        string[i] = **at;
        if (**at == '\\') {
            const char *escape = strchr(escapes, *++*at);
            if (!escape) {
                syntax_fail(error_state.line, "unknown escape in a string");
            }
            string[i] = meanings[escape - escapes];
        }
    }
    ++*at;
    return (value)string;
}

value integer_parse(const char *text, size_t size) {
    size_t sign = *text == '-' || *text == '+';
    if (size <= sign || strspn(text + sign, "0123456789") != size - sign) {
        return FALSE;
    }
    return integer_new(strtol(text, NULL, 10)); /* what strtol clamps is out of range too */
}

static value atom_read(const char **at) {
    const char *text = *at;
    size_t size = token_size(text);
    *at += size;
    value integer = integer_parse(text, size);
    if (integer != FALSE) {
        return integer;
    }
    if (size == 2 && text[0] == '#' && strchr("tf", text[1])) {
        return boolean_new(text[1] == 't');
    }
    bool is_fraction = isdigit((unsigned char)*text) && strspn(text, "0123456789./") == size;
    if (strchr("#`,[]", *text) || (size == 1 && *text == '.') || is_fraction) {
        error_raise(NONE, "syntax error: unexpected %.*s", size < 40 ? (int)size : 40, text);
    }
    return symbol_intern((value)memcpy(allocation_check(riffle_new_bytes(size + 1)), text, size));
}

static value quotation_read(const char **at) {
    FRAME(rest){NIL};
    ++*at;
    v->rest = pair_new(datum_read(at), NIL);
    value quote = symbol_intern(string_new("quote"));
    return pair_new(quote, v->rest);
}

static value datum_read(const char **at) {
    stack_check();
    switch (blanks_skip(at)) {
    case '\0':
        syntax_fail(error_state.line, "unexpected end of file");
    case ')':
        syntax_fail(error_state.line, "unexpected )");
    case '(':
        return list_read(at);
    case '"':
        return string_read(at);
    case '\'':
        return quotation_read(at);
    default:
        if (strncmp(*at, "#(", 2) == 0) {
            ++*at;
            return vector_from_list(list_read(at));
        }
        return atom_read(at);
    }
}

value program_read(const char *text) {
    FRAME(first, last){NIL, NIL};
    for (error_state.line = 1; blanks_skip(&text);) {
        long line = error_state.line;
        value form = datum_read(&text);
        list_append(&v->first, &v->last, pair_new(integer_new(line), form));
    }
    return v->first;
}
