#ifndef TESTS_PACKAGE_REQUIRE_H
#define TESTS_PACKAGE_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (void)(fprintf(stderr, "failed: %s\n", #condition), exit(1)))

#endif
