#include "primitives.h"

#include <string.h>

#include "error.h"
#include "frame.h"
#include "printer.h"
#include "reader.h"
#include "symbol.h"

/* A primitive that is one expression. */
#define PRIMITIVE(name, result)                                                                    \
    static value primitive_##name(value *arg __attribute__((unused))) {                            \
        return (result);                                                                           \
    }

/* ---- Integers. With 63 bits each, only a product can overflow a long. ----------------------- */

static long divisor_get(value x) {
    long n = integer_get(x);
    if (n == 0) {
        error_raise(NONE, "division by zero");
    }
    return n;
}

static value integers_combine(char operation, value a, value b) {
    long n = integer_get(a);
    switch (operation) {
    case '+':
        return integer_new(n + integer_get(b));
    case '-':
        return integer_new(n - integer_get(b));
    case '/':
        return integer_new(n / divisor_get(b));
    default:
        if (__builtin_mul_overflow(n, integer_get(b), &n)) {
            error_raise(NONE, "integer overflow");
        }
        return integer_new(n);
    }
}

static value integers_fold(char operation, long identity, value *rest) {
    value result = integer_new(identity);
    if (*rest != NIL && pair_cdr(*rest) != NIL) {
        result = integer_new(integer_get(pair_car(*rest)));
        *rest = pair_cdr(*rest);
    }
    for (; *rest != NIL; *rest = pair_cdr(*rest)) {
        result = integers_combine(operation, result, pair_car(*rest));
        riffle_poll();
    }
    return result;
}

enum { LESS = 1, SAME = 2, MORE = 4 };

static value integers_compare(unsigned allowed, value *rest) {
    bool holds = true;
    for (long a = integer_get(pair_car(*rest)), b; (*rest = pair_cdr(*rest)) != NIL; a = b) {
        b = integer_get(pair_car(*rest));
        holds = holds && (allowed & (a < b ? LESS : a == b ? SAME : MORE));
        riffle_poll();
    }
    return boolean_new(holds);
}

static value primitive_modulo(value *arg) {
    long divisor = divisor_get(arg[1]);
    return integer_new((integer_get(arg[0]) % divisor + divisor) % divisor);
}

PRIMITIVE(add, integers_fold('+', 0, arg))
PRIMITIVE(subtract, integers_fold('-', 0, arg))
PRIMITIVE(multiply, integers_fold('*', 1, arg))
PRIMITIVE(divide, integers_fold('/', 1, arg))
PRIMITIVE(quotient, integers_combine('/', arg[0], arg[1]))
PRIMITIVE(remainder, integer_new(integer_get(arg[0]) % divisor_get(arg[1])))
PRIMITIVE(same, integers_compare(SAME, arg))
PRIMITIVE(less, integers_compare(LESS, arg))
PRIMITIVE(more, integers_compare(MORE, arg))
PRIMITIVE(at_most, integers_compare(LESS | SAME, arg))
PRIMITIVE(at_least, integers_compare(MORE | SAME, arg))

/* ---- Predicates ----------------------------------------------------------------------------- */

PRIMITIVE(is_eq, boolean_new(arg[0] == arg[1]))
PRIMITIVE(is_false, boolean_new(arg[0] == FALSE))
PRIMITIVE(is_null, boolean_new(arg[0] == NIL))
PRIMITIVE(is_list, boolean_new(list_measure(arg[0]) >= 0))
PRIMITIVE(is_integer, boolean_new(value_is_integer(arg[0])))
PRIMITIVE(is_pair, boolean_new(value_is_pair(arg[0])))
PRIMITIVE(is_symbol, boolean_new(value_is_symbol(arg[0])))
PRIMITIVE(is_string, boolean_new(value_is(arg[0], riffle_bytes_type())))
PRIMITIVE(is_vector, boolean_new(value_is(arg[0], &vector_type)))
PRIMITIVE(is_procedure, boolean_new(value_as_builtin(arg[0]) || value_is(arg[0], &closure_type)))

/* ---- Pairs and vectors ---------------------------------------------------------------------- */

static value primitive_set_car(value *arg) {
    riffle_store_word(&pair_get(arg[0])->car, arg[1]);
    return UNSPECIFIED;
}

static value_slot *vector_get(value x) {
    return value_expect(x, value_is(x, &vector_type), "a vector");
}

static size_t index_get(value x, size_t limit) {
    if ((size_t)integer_get(x) >= limit) {
        error_raise(x, "out of range:");
    }
    return integer_get(x);
}

static value_slot *vector_slot(value vector, value index) {
    return (value_slot *)vector + index_get(index, riffle_length(vector_get(vector)));
}

static value primitive_make_vector(value *arg) {
    size_t length = index_get(arg[0], PTRDIFF_MAX);
    arg[0] = (value)allocation_check(RIFFLE_NEW_FLEX(vector_type, length));
    for (size_t i = 0; i < length; i++, riffle_poll()) {
        riffle_store_word((value_slot *)arg[0] + i, arg[1] ? arg[1] : integer_new(0));
    }
    return arg[0];
}

static value primitive_vector_set(value *arg) {
    riffle_store_word(vector_slot(arg[0], arg[1]), arg[2]);
    return UNSPECIFIED;
}

PRIMITIVE(cons, pair_new(arg[0], arg[1]))
PRIMITIVE(car, pair_car(arg[0]))
PRIMITIVE(cdr, pair_cdr(arg[0]))
PRIMITIVE(set_cdr, (pair_set_cdr(arg[0], arg[1]), UNSPECIFIED))
PRIMITIVE(list, arg[0])
PRIMITIVE(length, integer_new(list_length(arg[0])))
PRIMITIVE(vector, vector_from_list(arg[0]))
PRIMITIVE(vector_ref, riffle_load_word(vector_slot(arg[0], arg[1])))
PRIMITIVE(vector_length, integer_new((long)riffle_length(vector_get(arg[0]))))

/* ---- Strings and symbols. No string is ever changed, so a symbol may share one. ------------- */

static size_t string_length(value x) {
    return riffle_length(string_get(x)) - 1;
}

static int strings_compare(value *arg) {
    return strcmp(string_get(arg[0]), string_get(arg[1]));
}

static value primitive_string_append(value *arg) {
    FRAME(rest, string){arg[0], NONE};
    size_t size = 0;
    for (; v->rest != NIL; v->rest = pair_cdr(v->rest), riffle_poll()) {
        size += string_length(pair_car(v->rest));
    }
    v->string = (value)allocation_check(riffle_new_bytes(size + 1));
    for (size = 0, v->rest = arg[0]; v->rest != NIL; v->rest = pair_cdr(v->rest), riffle_poll()) {
        value part = pair_car(v->rest);
        memcpy((char *)v->string + size, string_get(part), string_length(part));
        size += string_length(part);
    }
    return v->string;
}

static value primitive_substring(value *arg) {
    size_t end = arg[2] ? index_get(arg[2], string_length(arg[0]) + 1) : string_length(arg[0]);
    size_t start = index_get(arg[1], end + 1);
    char *string = allocation_check(riffle_new_bytes(end - start + 1));
    return (value)memcpy(string, string_get(arg[0]) + start, end - start);
}

static value primitive_integer_to_string(value *arg) {
    char text[24];
    (void)snprintf(text, sizeof text, "%ld", integer_get(arg[0]));
    return string_new(text);
}

PRIMITIVE(string_length, integer_new((long)string_length(arg[0])))
PRIMITIVE(string_same, boolean_new(strings_compare(arg) == 0))
PRIMITIVE(string_less, boolean_new(strings_compare(arg) < 0))
PRIMITIVE(string_to_integer, integer_parse(string_get(arg[0]), string_length(arg[0])))
PRIMITIVE(string_to_symbol, symbol_intern(arg[0]))
PRIMITIVE(symbol_to_string, (value)symbol_name(arg[0]))

/* ---- Output, errors and the collector ------------------------------------------------------- */

static value primitive_error(value *arg) {
    const char *message = string_get(pair_car(arg[0]));
    value rest = pair_cdr(arg[0]);
    error_state.primitive = NULL;
    error_raise(rest == NIL ? NONE : pair_cdr(rest) == NIL ? pair_car(rest) : rest, "%s", message);
}

static long stat_get(riffle_stat_id id) {
    return (long)riffle_stat(riffle_current_heap(), id);
}

PRIMITIVE(display, (value_display(arg[0], false), UNSPECIFIED))
PRIMITIVE(write, (value_display(arg[0], true), UNSPECIFIED))
PRIMITIVE(newline, (value_display(string_new("\n"), false), UNSPECIFIED))
PRIMITIVE(gc, (riffle_collect(riffle_current_heap(), RIFFLE_COLLECT_CONCURRENT), UNSPECIFIED))
PRIMITIVE(gc_cycles, integer_new(stat_get(RIFFLE_STAT_CONCURRENT_CYCLES)))
PRIMITIVE(gc_moved_bytes, integer_new(stat_get(RIFFLE_STAT_EVACUATED_BYTES)))
PRIMITIVE(symbol_count, integer_new(symbol_table_count()))
PRIMITIVE(symbol_hash, integer_new(riffle_hash(symbol_get(arg[0], "a symbol"))))

const struct builtin primitive_builtins[] = {
    {"+", 0, MANY, primitive_add, NULL},
    {"-", 1, MANY, primitive_subtract, NULL},
    {"*", 0, MANY, primitive_multiply, NULL},
    {"/", 1, MANY, primitive_divide, NULL},
    {"quotient", 2, 2, primitive_quotient, NULL},
    {"remainder", 2, 2, primitive_remainder, NULL},
    {"modulo", 2, 2, primitive_modulo, NULL},
    {"=", 1, MANY, primitive_same, NULL},
    {"<", 1, MANY, primitive_less, NULL},
    {">", 1, MANY, primitive_more, NULL},
    {"<=", 1, MANY, primitive_at_most, NULL},
    {">=", 1, MANY, primitive_at_least, NULL},
    {"eq?", 2, 2, primitive_is_eq, NULL},
    {"eqv?", 2, 2, primitive_is_eq, NULL},
    {"not", 1, 1, primitive_is_false, NULL},
    {"null?", 1, 1, primitive_is_null, NULL},
    {"list?", 1, 1, primitive_is_list, NULL},
    {"integer?", 1, 1, primitive_is_integer, NULL},
    {"number?", 1, 1, primitive_is_integer, NULL},
    {"pair?", 1, 1, primitive_is_pair, NULL},
    {"symbol?", 1, 1, primitive_is_symbol, NULL},
    {"string?", 1, 1, primitive_is_string, NULL},
    {"vector?", 1, 1, primitive_is_vector, NULL},
    {"procedure?", 1, 1, primitive_is_procedure, NULL},
    {"cons", 2, 2, primitive_cons, NULL},
    {"car", 1, 1, primitive_car, NULL},
    {"cdr", 1, 1, primitive_cdr, NULL},
    {"set-car!", 2, 2, primitive_set_car, NULL},
    {"set-cdr!", 2, 2, primitive_set_cdr, NULL},
    {"list", 0, MANY, primitive_list, NULL},
    {"length", 1, 1, primitive_length, NULL},
    {"vector", 0, MANY, primitive_vector, NULL},
    {"list->vector", 1, 1, primitive_vector, NULL},
    {"make-vector", 1, 2, primitive_make_vector, NULL},
    {"vector-ref", 2, 2, primitive_vector_ref, NULL},
    {"vector-set!", 3, 3, primitive_vector_set, NULL},
    {"vector-length", 1, 1, primitive_vector_length, NULL},
    {"string-length", 1, 1, primitive_string_length, NULL},
    {"string-append", 0, MANY, primitive_string_append, NULL},
    {"substring", 2, 3, primitive_substring, NULL},
    {"string=?", 2, 2, primitive_string_same, NULL},
    {"string<?", 2, 2, primitive_string_less, NULL},
    {"number->string", 1, 1, primitive_integer_to_string, NULL},
    {"string->number", 1, 1, primitive_string_to_integer, NULL},
    {"string->symbol", 1, 1, primitive_string_to_symbol, NULL},
    {"symbol->string", 1, 1, primitive_symbol_to_string, NULL},
    {"display", 1, 1, primitive_display, NULL},
    {"write", 1, 1, primitive_write, NULL},
    {"newline", 0, 0, primitive_newline, NULL},
    {"error", 1, MANY, primitive_error, NULL},
    {"gc", 0, 0, primitive_gc, NULL},
    {"gc-cycles", 0, 0, primitive_gc_cycles, NULL},
    {"gc-moved-bytes", 0, 0, primitive_gc_moved_bytes, NULL},
    {"symbol-count", 0, 0, primitive_symbol_count, NULL},
    {"symbol-hash", 1, 1, primitive_symbol_hash, NULL},
    {0},
};
