#include "error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "frame.h"
#include "printer.h"

enum { CULPRIT_MAX_ITEMS = 20 };

_Thread_local struct error error_state;
_Thread_local value *stack_top;
static _Thread_local const value *top_limit;
static _Thread_local jmp_buf *catcher;
static _Thread_local uintptr_t stack_limit;

bool error_catch(void (*body)(void *), void *argument) {
    jmp_buf here, *outer = catcher;
    value *top = stack_top;
    if (setjmp(here)) {
        stack_top = top; /* the jump skipped every pop */
        catcher = outer;
        return false;
    }
    catcher = &here;
    body(argument);
    catcher = outer;
    return true;
}

void error_raise(value culprit, const char *format, ...) {
    FILE *out = fmemopen(error_state.message, sizeof error_state.message - 1, "w");
    if (out) {
        if (error_state.primitive) {
            (void)fprintf(out, "%s: ", error_state.primitive);
        }
        va_list arguments;
        va_start(arguments, format);
        (void)vfprintf(out, format, arguments);
        va_end(arguments);
        if (culprit) {
            (void)fputc(' ', out);
            if (!value_print(&(struct printer){out, true, CULPRIT_MAX_ITEMS}, culprit)) {
                (void)fputs("...", out);
            }
        }
        (void)fclose(out);
    }
    error_state.primitive = NULL;
    longjmp(*catcher, 1);
}

void stack_allow(size_t bytes) {
    stack_limit = (uintptr_t)__builtin_frame_address(0) - bytes;
    top_limit = stack_top + bytes / sizeof(value);
}

bool stack_is_full(void) {
    return (uintptr_t)__builtin_frame_address(0) < stack_limit || stack_top > top_limit;
}

void stack_check(void) {
    if (stack_is_full()) {
        error_raise(NONE, "recursion is too deep");
    }
}
