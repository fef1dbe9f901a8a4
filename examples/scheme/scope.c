#include "scope.h"

#include "error.h"
#include "frame.h"
#include "symbol.h"

/* A user bit on each symbol that any thread has bound, so that finding `car` needs no search. */
#define EVER_BOUND 1U

static const struct builtin *builtin_named(value symbol) {
    return symbol_get(symbol, "a variable's name")->builtin;
}

static value binding_find(value scope, value symbol) {
    if (!(riffle_user_bits(value_address(symbol)) & EVER_BOUND)) {
        return NONE;
    }
    for (; scope != NIL; scope = pair_cdr(scope)) {
        for (value rest = pair_car(scope); rest != NIL; rest = pair_cdr(rest)) {
            if (pair_car(pair_car(rest)) == symbol) {
                return pair_car(rest);
            }
        }
    }
    return NONE;
}

value scope_new(value outer) {
    return pair_new(NIL, outer);
}

void scope_define(value scope, value symbol, value x) {
    FRAME(scope){scope};
    const struct builtin *builtin = builtin_named(symbol);
    if (builtin && builtin->form) {
        error_raise(symbol, "syntax error: cannot bind the keyword");
    }
    if (!(riffle_user_bits(value_address(symbol)) & EVER_BOUND)) {
        riffle_set_user_bits(value_address(symbol), EVER_BOUND, EVER_BOUND);
    }
    /* A second definition replaces the first, whose value must be free to die. */
    for (value rest = pair_car(scope); rest != NIL; rest = pair_cdr(rest)) {
        if (pair_car(pair_car(rest)) == symbol) {
            pair_set_cdr(pair_car(rest), x);
            return;
        }
    }
    value binding = pair_new(symbol, x);
    value bindings = pair_new(binding, pair_car(v->scope));
    riffle_store_word(&pair_get(v->scope)->car, bindings);
}

value scope_get(value scope, value symbol) {
    value binding = binding_find(scope, symbol);
    if (binding) {
        return pair_cdr(binding);
    }
    const struct builtin *builtin = builtin_named(symbol);
    if (!builtin || builtin->form) {
        error_raise(symbol, builtin ? "syntax error: misplaced keyword" : "unbound variable:");
    }
    return (value)builtin | TAG_STATIC;
}

void scope_set(value scope, value symbol, value x) {
    const struct builtin *builtin = builtin_named(symbol);
    value binding = binding_find(scope, symbol);
    if (!binding) {
        error_raise(symbol, builtin ? "cannot set! the builtin" : "unbound variable:");
    }
    pair_set_cdr(binding, x);
}
