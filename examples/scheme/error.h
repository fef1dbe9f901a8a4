/* Errors, which leave by longjmp, and the guard that turns a stack overflow into one. */
#ifndef SCHEME_ERROR_H
#define SCHEME_ERROR_H

#include "value.h"

struct error {
    long line;             /* being read, or on which the running top-level form starts */
    const char *primitive; /* that is running, or NULL */
    char message[256];     /* outside the heap, which may be full */
};
extern _Thread_local struct error error_state;

/* Calls `body`, and says whether it ended without an error. */
bool error_catch(void (*body)(void *), void *argument);

/* The message ends with `culprit`, unless that is NONE. */
_Noreturn void error_raise(value culprit, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Lets this thread use `bytes` more of its own stack, and of its value stack. */
void stack_allow(size_t bytes);
bool stack_is_full(void);
void stack_check(void);

#endif
