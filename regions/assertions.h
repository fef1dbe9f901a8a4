/* Assertions about one object, for the debug build. See ASSERT. */
#ifndef REGIONS_ASSERTIONS_H
#define REGIONS_ASSERTIONS_H

#include "base/report.h"
#include "regions/space.h"

struct place_text {
    char text[96];
};

/* Where an object lies, such as "in region 3, which is pinned". Takes any word. */
struct place_text place_text(const struct space *space, ref_t ref);

_Noreturn void assertion_fail(const struct space *space, ref_t object, const char *file, int line,
                              const char *expected);

/* `expected` completes the sentence 'expected the "node" at 0x... (in region 3, ...)'. */
#define ASSERT_OF(space, object, condition, expected)                                              \
    (!ASSERTING || (condition) ? (void)0                                                           \
                               : assertion_fail(space, object, __FILE__, __LINE__, expected))

#endif
