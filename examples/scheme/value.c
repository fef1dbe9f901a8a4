#include "value.h"

#include <limits.h>

#include "error.h"
#include "frame.h"

RIFFLE_TYPE(pair_type, struct pair, car, cdr);
RIFFLE_TYPE(closure_type, struct closure, name, parameters, body, scope);
RIFFLE_TYPE_WITH_REFS(vector_type, items, struct vector);

void *value_expect(value x, bool fits, const char *noun) {
    if (!fits) {
        error_raise(x, "expected %s, got", noun);
    }
    return value_address(x);
}

void *allocation_check(void *object) {
    if (!object) {
        error_raise(NONE, "the heap is full");
    }
    return object;
}

value integer_new(long n) {
    if (n < LONG_MIN / 2 || n > LONG_MAX / 2) {
        error_raise(NONE, "integer overflow");
    }
    return (value)n << 1 | 1;
}

long integer_get(value x) {
    if (!value_is_integer(x)) {
        error_raise(x, "expected an integer, got");
    }
    return (intptr_t)x >> 1;
}

value string_new(const char *text) {
    return (value)allocation_check(riffle_strdup(text));
}

char *string_get(value x) {
    return value_expect(x, value_is(x, riffle_bytes_type()), "a string");
}

value pair_new(value car, value cdr) {
    FRAME(car, cdr){car, cdr};
    struct pair *pair = allocation_check(RIFFLE_NEW(pair_type)); /* may move both */
    riffle_store_word(&pair->car, v->car);
    riffle_store_word(&pair->cdr, v->cdr);
    return (value)pair | TAG_PAIR;
}

struct pair *pair_get(value x) {
    return value_expect(x, value_is_pair(x), "a pair");
}

value pair_car(value pair) {
    return riffle_load_word(&pair_get(pair)->car);
}

value pair_cdr(value pair) {
    return riffle_load_word(&pair_get(pair)->cdr);
}

void pair_set_cdr(value pair, value cdr) {
    riffle_store_word(&pair_get(pair)->cdr, cdr);
}

void list_append(value *first, value *last, value item) {
    value pair = pair_new(item, NIL);
    if (*first == NIL) {
        *first = pair;
    } else {
        pair_set_cdr(*last, pair);
    }
    *last = pair;
}

long list_measure(value list) {
    FRAME(rest, landmark){list, NIL};
    long length = 0;
    for (; value_is_pair(v->rest); v->rest = pair_cdr(v->rest), length++) {
        if (v->rest == v->landmark) {
            return LIST_CIRCULAR;
        }
        /* Moved at each power of two, it ends up inside any cycle for a whole lap. */
        if ((length & (length - 1)) == 0) {
            v->landmark = v->rest;
        }
        riffle_poll();
    }
    return v->rest == NIL ? length : LIST_DOTTED;
}

long list_length(value list) {
    FRAME(list){list};
    long length = list_measure(v->list);
    if (length < 0) {
        error_raise(v->list, "expected a list, got");
    }
    return length;
}

value vector_from_list(value list) {
    FRAME(rest, vector){list, NONE};
    v->vector = (value)allocation_check(RIFFLE_NEW_FLEX(vector_type, list_length(v->rest)));
    for (size_t i = 0; v->rest != NIL; i++, v->rest = pair_cdr(v->rest)) {
        riffle_store_word((value_slot *)v->vector + i, pair_car(v->rest));
        riffle_poll();
    }
    return v->vector;
}
