/* A tail call is a turn of the loop in expression_eval: whatever finds one leaves its expression
 * and scope in that function's slots, and gives NONE. */
#include "eval.h"

#include "error.h"
#include "frame.h"
#include "scope.h"
#include "symbol.h"

static value list_second(value list) {
    return pair_car(pair_cdr(list));
}

static value form_begin(value *rest, value *scope) {
    if (*rest == NIL) {
        return UNSPECIFIED;
    }
    for (; pair_cdr(*rest) != NIL; *rest = pair_cdr(*rest)) {
        expression_eval(pair_car(*rest), *scope);
    }
    *rest = pair_car(*rest);
    return NONE;
}

/* ---- Calls ---------------------------------------------------------------------------------- */

static value closure_new(value name, value parameters, value body, value scope) {
    FRAME(name, parameters, body, scope){name, parameters, body, scope};
    struct closure *closure = allocation_check(RIFFLE_NEW(closure_type));
    riffle_store_word(&closure->name, v->name);
    riffle_store_word(&closure->parameters, v->parameters);
    riffle_store_word(&closure->body, v->body);
    riffle_store_word(&closure->scope, v->scope);
    return (value)closure;
}

/* Gives the scope in which the body runs. */
static value closure_bind(struct closure *closure, value arguments) {
    FRAME(name, parameters, arguments, scope){
        riffle_load_word(&closure->name), riffle_load_word(&closure->parameters), arguments, NONE};
    v->scope = scope_new(riffle_load_word(&closure->scope));
    for (; value_is_pair(v->parameters) && v->arguments != NIL;
         v->parameters = pair_cdr(v->parameters), v->arguments = pair_cdr(v->arguments)) {
        scope_define(v->scope, pair_car(v->parameters), pair_car(v->arguments));
    }
    if (v->parameters != NIL && !value_is_pair(v->parameters)) {
        scope_define(v->scope, v->parameters, v->arguments);
    } else if (v->parameters != v->arguments) {
        error_raise(NONE, "%s: too %s arguments", v->name ? symbol_name(v->name) : "lambda",
                    v->arguments == NIL ? "few" : "many");
    }
    return v->scope;
}

static bool builtin_takes(const struct builtin *builtin, long count) {
    return count >= builtin->min && (builtin->max == MANY || count <= builtin->max);
}

static value primitive_call(const struct builtin *builtin, value arguments) {
    FRAME(arg[3], rest){{NONE}, arguments};
    error_state.primitive = builtin->name;
    long count = list_length(v->rest);
    if (!builtin_takes(builtin, count)) {
        error_raise(NONE, "too %s arguments", count < builtin->min ? "few" : "many");
    }
    if (builtin->max == MANY) {
        v->arg[0] = v->rest;
    } else {
        for (long i = 0; i < count; i++, v->rest = pair_cdr(v->rest)) {
            v->arg[i] = pair_car(v->rest);
        }
    }
    value result = builtin->primitive(v->arg);
    error_state.primitive = NULL;
    return result;
}

/* From (f a (b c)), gives (f a b c). The caller makes the call, which is thus a tail call. */
static value primitive_apply(value *arg) {
    FRAME(first, last){NIL, NIL};
    for (; pair_cdr(arg[0]) != NIL; arg[0] = pair_cdr(arg[0])) {
        list_append(&v->first, &v->last, pair_car(arg[0]));
    }
    arg[0] = pair_car(arg[0]);
    for (long n = list_length(arg[0]); n > 0; n--, arg[0] = pair_cdr(arg[0])) {
        list_append(&v->first, &v->last, pair_car(arg[0]));
    }
    return v->first;
}

/* `*call` is a procedure followed by its arguments. Not inlined, so that its slots take no stack
 * while operands are evaluated. */
static __attribute__((noinline)) value call_start(value *call, value *scope) {
    for (const struct builtin *builtin; (builtin = value_as_builtin(pair_car(*call)));) {
        *call = primitive_call(builtin, pair_cdr(*call));
        if (builtin->primitive != primitive_apply) {
            return *call;
        }
    }
    value callee = pair_car(*call);
    *scope = closure_bind(value_expect(callee, value_is(callee, &closure_type), "a procedure"),
                          pair_cdr(*call));
    *call = riffle_load_word(&((struct closure *)pair_car(*call))->body);
    return form_begin(call, scope);
}

static value call_finish(value call) {
    FRAME(call, scope){call, NIL};
    value result = call_start(&v->call, &v->scope);
    return result ? result : expression_eval(v->call, v->scope);
}

static void thunk_run(void *slot) {
    value *thunk = slot;
    *thunk = call_finish(pair_new(*thunk, NIL));
}

/* (try thunk handler) gives what the thunk does or, after an error, (handler message). */
static value primitive_try(value *arg) {
    error_state.primitive = NULL;
    if (error_catch(thunk_run, &arg[0])) {
        return arg[0];
    }
    value arguments = pair_new(string_new(error_state.message), NIL);
    return call_finish(pair_new(arg[1], arguments));
}

/* ---- Special forms -------------------------------------------------------------------------- */

static value form_quote(value *rest, value *scope) {
    (void)scope;
    return pair_car(*rest);
}

static value form_lambda(value *rest, value *scope) {
    return closure_new(NONE, pair_car(*rest), pair_cdr(*rest), *scope);
}

static value form_define(value *rest, value *scope) {
    value head = pair_car(*rest);
    if (value_is_pair(head)) {
        symbol_get(pair_car(head), "a variable's name");
        value closure = closure_new(pair_car(head), pair_cdr(head), pair_cdr(*rest), *scope);
        scope_define(*scope, pair_car(pair_car(*rest)), closure);
    } else if (pair_cdr(pair_cdr(*rest)) == NIL) {
        value x = expression_eval(list_second(*rest), *scope);
        scope_define(*scope, pair_car(*rest), x);
    } else {
        error_raise(head, "syntax error: more than one value for");
    }
    return UNSPECIFIED;
}

static value form_set(value *rest, value *scope) {
    value x = expression_eval(list_second(*rest), *scope);
    scope_set(*scope, pair_car(*rest), x);
    return UNSPECIFIED;
}

static value form_if(value *rest, value *scope) {
    if (expression_eval(pair_car(*rest), *scope) == FALSE) {
        *rest = pair_cdr(*rest);
    }
    if (pair_cdr(*rest) == NIL) {
        return UNSPECIFIED;
    }
    *rest = list_second(*rest);
    return NONE;
}

static value form_when(value *rest, value *scope) {
    bool holds = expression_eval(pair_car(*rest), *scope) != FALSE;
    *rest = holds ? pair_cdr(*rest) : NIL;
    return form_begin(rest, scope);
}

static value form_unless(value *rest, value *scope) {
    bool holds = expression_eval(pair_car(*rest), *scope) != FALSE;
    *rest = holds ? NIL : pair_cdr(*rest);
    return form_begin(rest, scope);
}

static value form_cond(value *rest, value *scope) {
    for (; *rest != NIL; *rest = pair_cdr(*rest)) {
        if (list_measure(pair_car(*rest)) < 1) {
            error_raise(pair_car(*rest), "syntax error: bad clause");
        }
        value test = expression_eval(pair_car(pair_car(*rest)), *scope);
        if (test != FALSE) {
            *rest = pair_cdr(pair_car(*rest));
            return *rest == NIL ? test : form_begin(rest, scope);
        }
    }
    return UNSPECIFIED;
}

static value operands_eval_while(bool truth, value *rest, value *scope) {
    if (*rest == NIL) {
        return boolean_new(truth);
    }
    for (; pair_cdr(*rest) != NIL; *rest = pair_cdr(*rest)) {
        value x = expression_eval(pair_car(*rest), *scope);
        if ((x != FALSE) != truth) {
            return x;
        }
    }
    return form_begin(rest, scope);
}

static value form_and(value *rest, value *scope) {
    return operands_eval_while(true, rest, scope);
}

static value form_or(value *rest, value *scope) {
    return operands_eval_while(false, rest, scope);
}

/* Evaluates the first of `*bindings`. */
static value binding_eval(value *bindings, value *scope) {
    if (!value_is_pair(*bindings) || list_measure(pair_car(*bindings)) != 2) {
        error_raise(*bindings, "syntax error: bad bindings");
    }
    return expression_eval(list_second(pair_car(*bindings)), *scope);
}

/* Gives the names in `bindings`, and defines each in `*inner`, with its value in `*outer`. */
static value bindings_define(value bindings, value *inner, value *outer) {
    FRAME(bindings, first, last){bindings, NIL, NIL};
    for (; v->bindings != NIL; v->bindings = pair_cdr(v->bindings)) {
        value x = binding_eval(&v->bindings, outer);
        scope_define(*inner, pair_car(pair_car(v->bindings)), x);
        list_append(&v->first, &v->last, pair_car(pair_car(v->bindings)));
    }
    return v->first;
}

static value form_let(value *rest, value *scope) {
    FRAME(name, home, inner){NONE, *scope, NONE};
    if (value_is_symbol(pair_car(*rest))) {
        v->name = pair_car(*rest);
        *rest = pair_cdr(*rest);
        v->home = scope_new(*scope);
    }
    v->inner = scope_new(v->home);
    value names = bindings_define(pair_car(*rest), &v->inner, scope);
    *rest = pair_cdr(*rest);
    if (v->name) {
        value loop = closure_new(v->name, names, *rest, v->home);
        scope_define(v->home, v->name, loop);
    }
    *scope = v->inner;
    return form_begin(rest, scope);
}

static value form_letrec(value *rest, value *scope) {
    *scope = scope_new(*scope);
    bindings_define(pair_car(*rest), scope, scope);
    *rest = pair_cdr(*rest);
    return form_begin(rest, scope);
}

static value form_let_star(value *rest, value *scope) {
    FRAME(bindings, x){pair_car(*rest), NONE};
    for (; v->bindings != NIL; v->bindings = pair_cdr(v->bindings)) {
        v->x = binding_eval(&v->bindings, scope);
        *scope = scope_new(*scope);
        scope_define(*scope, pair_car(pair_car(v->bindings)), v->x);
    }
    *scope = scope_new(*scope);
    *rest = pair_cdr(*rest);
    return form_begin(rest, scope);
}

const struct builtin eval_builtins[] = {
    {"quote", 1, 1, NULL, form_quote},
    {"lambda", 2, MANY, NULL, form_lambda},
    {"define", 2, MANY, NULL, form_define},
    {"set!", 2, 2, NULL, form_set},
    {"begin", 0, MANY, NULL, form_begin},
    {"if", 2, 3, NULL, form_if},
    {"when", 2, MANY, NULL, form_when},
    {"unless", 2, MANY, NULL, form_unless},
    {"cond", 1, MANY, NULL, form_cond},
    {"and", 0, MANY, NULL, form_and},
    {"or", 0, MANY, NULL, form_or},
    {"let", 2, MANY, NULL, form_let},
    {"let*", 2, MANY, NULL, form_let_star},
    {"letrec", 2, MANY, NULL, form_letrec},
    {"apply", 2, MANY, primitive_apply, NULL},
    {"try", 2, 2, primitive_try, NULL},
    {0},
};

/* ---- The loop ------------------------------------------------------------------------------- */

value expression_eval(value expression, value scope) {
    FRAME(x, scope, first, last){expression, scope, NIL, NIL};
    stack_check();
    for (value result = NONE;; riffle_poll()) {
        if (value_is_symbol(v->x)) {
            return scope_get(v->scope, v->x);
        }
        if (!value_is_pair(v->x) && v->x != NIL) {
            return v->x;
        }
        long operands = list_measure(v->x) - 1;
        value head = operands < 0 ? NIL : pair_car(v->x);
        const struct builtin *builtin =
            value_is_symbol(head) ? symbol_get(head, "")->builtin : NULL;
        bool is_form = builtin && builtin->form;
        if (operands < 0 || (is_form && !builtin_takes(builtin, operands))) {
            error_raise(v->x, "syntax error: bad form");
        }
        if (is_form) {
            v->x = pair_cdr(v->x);
            result = builtin->form(&v->x, &v->scope);
        } else {
            for (; v->x != NIL; v->x = pair_cdr(v->x)) {
                list_append(&v->first, &v->last, expression_eval(pair_car(v->x), v->scope));
            }
            v->x = v->first;
            v->first = v->last = NIL;
            result = call_start(&v->x, &v->scope);
        }
        if (result) {
            return result;
        }
    }
}
