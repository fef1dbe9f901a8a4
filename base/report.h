/* The three ways in which Riffle says that something is wrong. */
#ifndef BASE_REPORT_H
#define BASE_REPORT_H

#include <riffle.h>

#include "os/util.h"

/* For a failure that the caller can handle. `error` may be NULL. Always gives false. */
bool report_error(riffle_error *error, const char *format, ...) PRINTF_LIKE(2);

/* One line on stderr. Keeps errno. */
void report_warning(const char *format, ...) PRINTF_LIKE(1);

/* For a bug in the program or in Riffle, after which the heap cannot be trusted. */
_Noreturn void report_fatal(const char *format, ...) PRINTF_LIKE(1);

/* Stays on in release builds. The message says what was expected. */
#define CHECK(condition, ...) (LIKELY(condition) ? (void)0 : report_fatal(__VA_ARGS__))

/* A call and no constant, or static analysis would take what only an assertion reads for unused. */
#define ASSERTING build_has_assertions()
ALWAYS_INLINE bool build_has_assertions(void) {
#ifdef NDEBUG
    return false;
#else
    return true;
#endif
}

/* An invariant that only the debug build checks, though every build compiles it. The message
 * completes the sentence "expected ...". For one about an object, see regions/assertions.h. */
#define ASSERT(condition, format, ...)                                                             \
    CHECK(!ASSERTING || (condition), "%s:%d: expected " format, __FILE__, __LINE__, ##__VA_ARGS__)

/* Replaces control characters in a user's text, so that it cannot break a line of output. */
void report_make_printable(char *text);

#endif
